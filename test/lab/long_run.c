/* Repeats every kind of synchronisation, and expects the heap to stop growing. */
#include <malloc.h>

#include "test/mpi/expect.h"

enum { ROUNDS = 1000, CELLS = 64, SLACK = 16 << 10 };

static void round_of_epochs(MPI_Win win, MPI_Group all, int round)
{
    const int next = (rank + 1) % ranks, cell = round % CELLS;
    int got;
    MPI_Request request;
    MPI_Win_fence(0, win);
    MPI_Put(&round, 1, MPI_INT, next, cell, 1, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    MPI_Get(&got, 1, MPI_INT, next, cell, 1, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    EXPECT_EQUAL(got, round);
    MPI_Barrier(MPI_COMM_WORLD); /* rank 0 is no longer exposed */
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Rget_accumulate(&round, 1, MPI_INT, &got, 1, MPI_INT, 0, CELLS, 1, MPI_INT, MPI_MAX, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock(0, win);
    MPI_Issend(&round, 1, MPI_INT, next, 0, MPI_COMM_WORLD, &request);
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void)
{
    int *base;
    size_t used[3] = {SIZE_MAX, SIZE_MAX, SIZE_MAX}; /* at the least, since facts for mpiexec come and go */
    MPI_Win win;
    MPI_Group all;
    test_start(MPI_THREAD_SINGLE);
    MPI_Win_allocate((CELLS + 1) * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_get_group(win, &all);
    for (int stage = 0; stage < 3; stage++) {
        for (int round = 0; round < ROUNDS; round++) {
            round_of_epochs(win, all, round);
            const size_t now = mallinfo2().uordblks;
            used[stage] = now < used[stage] ? now : used[stage];
        }
    }
    EXPECT(used[2] < used[1] + SLACK, "the heap grew from %zu to %zu bytes", used[1], used[2]);
    MPI_Group_free(&all);
    MPI_Win_free(&win);
    return test_finish();
}
