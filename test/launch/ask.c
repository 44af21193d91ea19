/* Every rank asks at once for so many MiB, by MPI_Alloc_mem and then by each kind of allocated window. Rank 0
 * prints how many ranks got each. The causes of failures go to the file "causes". */
#include "test/mpi/expect.h"

static int count_granted(int error, FILE *causes)
{
    char text[MPI_MAX_ERROR_STRING];
    int granted = error == MPI_SUCCESS;
    if (error) {
        EXPECT_ERROR(error, MPI_ERR_NO_MEM);
        MPI_Error_string(error, text, &(int){0});
        fprintf(causes, "%s\n", text);
    }
    MPI_Allreduce(MPI_IN_PLACE, &granted, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return granted;
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FILE *causes = fopen("causes", "ae");
    EXPECT(argc == 2 && causes, "needs a size, and a directory to write in");
    const MPI_Aint size = strtol(argv[1], NULL, 10) << 20;
    void *base = NULL;
    int granted[3] = {count_granted(MPI_Alloc_mem(size, MPI_INFO_NULL, &base), causes)};
    MPI_Free_mem(base);
    for (int shared = 0; shared < 2; shared++) {
        MPI_Win win;
        MPI_Barrier(MPI_COMM_WORLD);
        const int error = (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(size, 1, MPI_INFO_NULL,
                                                                                MPI_COMM_WORLD, &base, &win);
        granted[1 + shared] = count_granted(error, causes);
        if (!error)
            MPI_Win_free(&win);
    }
    if (rank == 0)
        printf("%d %d %d\n", granted[0], granted[1], granted[2]);
    fclose(causes);
    return test_finish();
}
