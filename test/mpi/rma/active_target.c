/* Fence and post/start/complete/wait: what they order, their assertions, and the message patterns that
 * must not deadlock with them. */
/* ranks: 3 */
#include "window.h"

enum { ROUNDS = 30, LARGE = 4 << 20 };

/* A fence alone orders a store before a get, and a put before a load, though one rank lags. */
static void fence_orders_local_accesses(struct window *w)
{
    long *cell = w->base;
    for (long round = 1; round <= ROUNDS; round++) {
        long got = 0, mine = -round * w->ranks - w->rank;
        if (round % 10 == w->rank)
            nap(1);
        cell[0] = round * w->ranks + w->rank;
        MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOPUT, w->win);
        MPI_Get(&got, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
        MPI_Win_fence(MPI_MODE_NOSTORE, w->win);
        EXPECT_IN(w, got == round * w->ranks + w->next, "round %ld got %ld", round, got);
        MPI_Put(&mine, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
        MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED, w->win);
        EXPECT_IN(w, cell[0] == -round * w->ranks - w->previous, "round %ld holds %ld", round, cell[0]);
    }
}

/* A fence orders one origin's put before another origin's get. */
static void fence_orders_third_parties(struct window *w)
{
    const int far = (w->rank + 2) % w->ranks;
    MPI_Win_fence(0, w->win);
    for (long round = 1; round <= ROUNDS; round++) {
        long got = 0;
        MPI_Put(&round, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
        MPI_Win_fence(0, w->win);
        MPI_Get(&got, 1, MPI_LONG, far, window_at(w, far, 0), 1, MPI_LONG, w->win);
        MPI_Win_fence(0, w->win);
        EXPECT_IN(w, got == round, "round %ld got %ld", round, got);
    }
}

/* A ring, ended by MPI_Win_wait and MPI_Win_test in turn. Every third round promises MPI_MODE_NOCHECK. */
static void ring(struct window *w)
{
    MPI_Group from = group_of(w->comm, 1, &w->previous), to = group_of(w->comm, 1, &w->next);
    long *cell = w->base;
    w->mode = PSCW;
    for (long round = 1; round <= ROUNDS; round++) {
        const int nocheck = round % 3 ? 0 : MPI_MODE_NOCHECK;
        long got = 0;
        cell[0] = -round;
        MPI_Win_post(from, nocheck, w->win);
        if (nocheck)
            MPI_Barrier(w->comm);
        MPI_Win_start(to, nocheck, w->win);
        MPI_Get(&got, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
        MPI_Put(&round, 1, MPI_LONG, w->next, window_at(w, w->next, sizeof(long)), 1, MPI_LONG, w->win);
        MPI_Win_complete(w->win);
        if (round % 2)
            MPI_Win_wait(w->win);
        for (int done = round % 2; !done;)
            MPI_Win_test(w->win, &done);
        EXPECT_IN(w, got == -round && cell[1] == round, "round %ld got %ld and holds %ld", round, got,
                  cell[1]);
    }
    MPI_Group_free(&from);
    MPI_Group_free(&to);
}

/* Rank 2's early post is for rank 0's second epoch, and must not open the first, on the slow rank 1. */
static void posts_match_by_rank(struct window *w)
{
    long *cell = w->base;
    w->mode = PSCW;
    for (int target = 1; w->rank == 0 && target <= 2; target++) {
        MPI_Group group = group_of(w->comm, 1, &target);
        const long value = 40 + target;
        MPI_Win_start(group, 0, w->win);
        MPI_Put(&value, 1, MPI_LONG, target, window_at(w, target, 0), 1, MPI_LONG, w->win);
        MPI_Win_complete(w->win);
        MPI_Group_free(&group);
    }
    if (w->rank == 1 || w->rank == 2) {
        MPI_Group group = group_of(w->comm, 1, (int[]){0});
        nap(w->rank == 1 ? 10 : 0);
        cell[0] = -1;
        MPI_Win_post(group, 0, w->win);
        MPI_Win_wait(w->win);
        EXPECT_IN(w, cell[0] == 40 + w->rank, "holds %ld", cell[0]);
        MPI_Group_free(&group);
    }
}

/* Empty groups and epochs without operations end, and MPI_Win_test is false until all origins complete. */
static void empty_epochs(struct window *w)
{
    int done = 0;
    MPI_Win_post(MPI_GROUP_EMPTY, 0, w->win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, w->win);
    MPI_Win_complete(w->win);
    MPI_Win_wait(w->win);

    MPI_Group all;
    MPI_Win_get_group(w->win, &all);
    MPI_Win_post(all, MPI_MODE_NOSTORE | MPI_MODE_NOPUT, w->win);
    MPI_Win_start(all, 0, w->win);
    MPI_Win_test(w->win, &done);
    EXPECT(!done, "an exposure ended before this rank's own access did");
    MPI_Win_complete(w->win);
    MPI_Win_wait(w->win);
    MPI_Group_free(&all);
}

enum order { SEND_THEN_COMPLETE, COMPLETE_THEN_SEND, TEST_MOVES_SEND, SEND_THEN_UNLOCK, UNLOCK_THEN_SEND };

static void put_large(struct window *w, enum order order, MPI_Group peer, int *values)
{
    const bool locks = order >= SEND_THEN_UNLOCK;
    if (order == TEST_MOVES_SEND) {
        memset(values, 0, LARGE);
        MPI_Recv(values, LARGE, MPI_BYTE, 1, 1, w->comm, MPI_STATUS_IGNORE);
    }
    if (locks)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
    else
        MPI_Win_start(peer, 0, w->win);
    MPI_Put(values, LARGE, MPI_BYTE, 1, window_at(w, 1, 0), LARGE, MPI_BYTE, w->win);
    if (order == SEND_THEN_COMPLETE || order == SEND_THEN_UNLOCK)
        tell(w->comm, 1);
    if (locks)
        MPI_Win_unlock(1, w->win);
    else
        MPI_Win_complete(w->win);
    if (order == COMPLETE_THEN_SEND || order == UNLOCK_THEN_SEND)
        tell(w->comm, 1);
}

static void receive_large(struct window *w, enum order order, MPI_Group peer, const int *values)
{
    if (order < SEND_THEN_UNLOCK)
        MPI_Win_post(peer, 0, w->win);
    if (order == TEST_MOVES_SEND) {
        MPI_Request request;
        MPI_Isend(values, LARGE, MPI_BYTE, 0, 1, w->comm, &request);
        for (int done = 0; !done;)
            MPI_Win_test(w->win, &done);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return;
    }
    hear(w->comm, 0);
    if (order < SEND_THEN_UNLOCK)
        MPI_Win_wait(w->win);
}

/* A target that is blocked in a receive serves a large put, and one that polls moves a large send. */
static void large_put_and_message(struct window *w)
{
    int *values = zeroed(LARGE);
    MPI_Group peer = group_of(w->comm, 1, (int[]){w->rank == 0});
    for (enum order order = 0; order <= UNLOCK_THEN_SEND; order++) {
        w->mode = order < SEND_THEN_UNLOCK ? PSCW : LOCK_EXCLUSIVE;
        for (size_t i = 0; w->rank < 2 && i < LARGE / sizeof(int); i += 61)
            values[i] = (int)(i + order + 1);
        if (w->rank == 0)
            put_large(w, order, peer, values);
        else if (w->rank == 1)
            receive_large(w, order, peer, values);
        MPI_Barrier(w->comm);
        const void *part = window_hold(w);
        if (w->rank == 1)
            expect_bytes(w, "a large put", part, values, LARGE);
        window_release(w);
    }
    MPI_Group_free(&peer);
    free(values);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(sizeof(long), fence_orders_local_accesses);
    on_main_memories(sizeof(long), fence_orders_third_parties);
    on_main_memories(2 * sizeof(long), ring);
    on_main_memories(sizeof(long), posts_match_by_rank);
    on_main_memories(sizeof(long), empty_epochs);
    on_main_memories(LARGE, large_put_and_message);
    return test_finish();
}
