/* The first contact between two ranks, while rank 1 is computing, or after it has closed its port (refused).
 * Or rank 1 breaks the connection later (lost). */
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "test/mpi/expect.h"

/* The sockets at the port on which this process listens: the listener, or else what it has accepted. */
static void shut_sockets(bool listener)
{
    in_port_t port = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int fd = 0; fd < 256; fd++) {
            struct sockaddr_in address = {0};
            int listens = 0;
            if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
                address.sin_family != AF_INET)
                continue;
            getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
            if (listens)
                port = address.sin_port;
            if (pass == 1 && address.sin_port == port && listens == listener)
                shutdown(fd, SHUT_RDWR);
        }
    }
}

/* The ranks tell each other of a step through a file, since a message would be a contact. */
static const char *flag(void)
{
    static char path[4096];
    snprintf(path, sizeof path, "%s/contact.%d", getenv("TMPDIR"), getppid());
    return path;
}

static void raise_flag(void)
{
    fclose(fopen(flag(), "we"));
}

static void await_flag(void)
{
    while (unlink(flag()) != 0)
        ;
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    EXPECT(argc == 2 && ranks == 2, "give computing, refused or lost, and two ranks");
    const bool refused = strcmp(argv[1], "refused") == 0, lost = strcmp(argv[1], "lost") == 0;
    int word = rank == 0 ? 42 : 0;
    if (rank == 0) {
        if (refused)
            await_flag();
        MPI_Ssend(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        raise_flag();
        if (lost)
            MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (refused) {
        shut_sockets(true);
        raise_flag();
        pause();
    } else {
        MPI_Request request;
        MPI_Irecv(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
        await_flag();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(word, 42);
        if (lost) {
            shut_sockets(false);
            pause();
        }
    }
    return test_finish();
}
