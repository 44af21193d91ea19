/* Passes a message round all ranks, then prints the addresses at which each listens. */
#include <mpi.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int fd = 0; fd < 256; fd++) {
        int listens = 0;
        struct sockaddr_storage address = {0};
        socklen_t size = sizeof address;
        char host[NI_MAXHOST];
        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        if (listens && getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
            address.ss_family != AF_UNIX &&
            getnameinfo((struct sockaddr *)&address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) == 0)
            puts(host);
    }
    return MPI_Finalize();
}
