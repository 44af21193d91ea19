/* Makes the mistake that its argument names. */
#include <mpi.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *mistake = argc > 1 ? argv[1] : "";
    int value = 0;
    MPI_Comm comm;
    if (strcmp(mistake, "early") == 0)
        MPI_Comm_rank(MPI_COMM_WORLD, &value);
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (strcmp(mistake, "twice") == 0)
        MPI_Init(&argc, &argv);
    if (strcmp(mistake, "color") == 0)
        MPI_Comm_split(comm, -5, 0, &comm);
    if (strcmp(mistake, "own") == 0) {
        MPI_Add_error_class(&value);
        MPI_Add_error_string(value, "the %s teapot is empty");
        MPI_Comm_call_errhandler(comm, value);
    }
    MPI_Finalize();
    if (strcmp(mistake, "late") == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(mistake, "leftover") == 0)
        MPI_Barrier(comm);
    return 0;
}
