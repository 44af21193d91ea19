/* A program for other build systems to compile, as C or as C++: each rank puts a number into the next. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, ranks, length, *cell;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Get_library_version(library, &length);
    MPI_Comm_rank(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)), &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    const int number = 100 + rank;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&number, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    if (rank == 0)
        printf("%.5s: rank 0 of %d holds %d\n", library, ranks, *cell);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
