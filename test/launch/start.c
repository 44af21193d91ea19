/* Starts and finishes MPI. Given an argument, it also prints the mean resident and proportional KiB of a
 * rank. */
#include "test/mpi/expect.h"

int main(int argc, char **argv)
{
    (void)argv;
    test_start(MPI_THREAD_SINGLE);
    if (argc > 1) {
        long own[2], sum[2];
        MPI_Barrier(MPI_COMM_WORLD);
        FILE *file = fopen("/proc/self/smaps_rollup", "r");
        EXPECT(file && fscanf(file, "%*[^\n] Rss: %ld kB Pss: %ld", &own[0], &own[1]) == 2,
               "no memory figures");
        fclose(file);
        MPI_Allreduce(own, sum, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0)
            printf("%ld %ld\n", sum[0] / ranks, sum[1] / ranks);
    }
    return test_finish();
}
