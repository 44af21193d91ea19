/* Usage: traced [abort|crash]. One of each kind of epoch, on a window with an awkward name. */
#include <signal.h>
#include <string.h>

#include "test/mpi/expect.h"

int main(int argc, char **argv)
{
    int *base, got;
    MPI_Win win;
    MPI_Group all;
    MPI_Request request;
    test_start(MPI_THREAD_SINGLE);
    const int next = (rank + 1) % ranks;
    MPI_Win_allocate(64 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_set_name(win, "\"},\\\n</b>%s \xc3\xa9\xf0\x9f\xaa\x9f\xff!\xc3");
    MPI_Win_get_group(win, &all);
    MPI_Win_fence(0, win);
    for (int cell = 0; cell < 40; cell++)
        MPI_Put(&rank, 1, MPI_INT, next, cell, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    MPI_Get(&got, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Accumulate(&rank, 1, MPI_INT, next, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && rank == 1)
        strcmp(argv[1], "abort") == 0 ? MPI_Abort(MPI_COMM_WORLD, 5) : raise(SIGKILL);
    MPI_Rget(&got, 1, MPI_INT, next, 0, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush_local(next, win);
    MPI_Win_unlock(next, win);
    MPI_Group_free(&all);
    MPI_Win_free(&win);
    return test_finish();
}
