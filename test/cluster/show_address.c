/* Passes a message round all ranks, then prints the addresses at which each listens, or the ports, or
 * nothing. */
#include <mpi.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int fd = 0; fd < 256 && !getenv("SHOW_NOTHING"); fd++) {
        int listens = 0;
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        char host[NI_MAXHOST], port[NI_MAXSERV];
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens && getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
            address.ss_family != AF_UNIX &&
            getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                        NI_NUMERICHOST | NI_NUMERICSERV) == 0)
            puts(getenv("SHOW_PORT") ? port : host);
    }
    return MPI_Finalize();
}
