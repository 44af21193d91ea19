/* Prints its place in the job. Rank 0 first runs the command that it is given, or with "leak" loses memory.
 */
#include <string.h>

#include "test/mpi/expect.h"

#ifdef THREAD_LOCAL_BYTES
_Thread_local char scratch[THREAD_LOCAL_BYTES]; /* as a Fortran program's threadprivate arrays */
#endif

static void *volatile lost;

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    const char *task = argc > 1 && rank == 0 ? argv[1] : NULL;
    if (task && !strcmp(task, "leak"))
        for (int i = 0; i < 100; i++)
            lost = malloc(12345);
    else if (task)
        EXPECT_EQUAL(system(task), 0); // NOLINT(cert-env33-c)
    MPI_Barrier(MPI_COMM_WORLD);
    printf("%d/%d\n", rank, ranks);
    return test_finish();
}
