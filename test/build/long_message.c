/* For valgrind: branches on the last byte of a long message, received into fresh memory. */
#include <mpi.h>
#include <stdlib.h>

enum { SIZE = 200000 };

int main(void)
{
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char *data = rank == 0 ? calloc(SIZE, 1) : malloc(SIZE);
    if (rank == 0)
        MPI_Send(data, SIZE, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(data, SIZE, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (data[SIZE - 1] != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    free(data);
    return MPI_Finalize();
}
