/* Locks and flushes: who excludes whom, who must not wait, and what each flush completes. */
/* ranks: 4 */
#include "window.h"

#include <sched.h>

enum { ROUNDS = 20, LONGS = 5000 };

static void put_long(const struct window *w, int target, size_t index, const long *value)
{
    MPI_Put(value, 1, MPI_LONG, target, window_at(w, target, index * sizeof(long)), 1, MPI_LONG, w->win);
}

static void get_longs(const struct window *w, int target, int count, long *values)
{
    MPI_Get(values, count, MPI_LONG, target, window_at(w, target, 0), count, MPI_LONG, w->win);
}

/* Writers count in two cells, rank 0 by its own stores. Readers of both kinds never see them differ. */
static void exclusion(struct window *w)
{
    long pair[2], *own = w->base;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        if (w->rank == 0) {
            own[0]++;
            sched_yield();
            own[1]++;
        } else {
            get_longs(w, 0, 1, pair);
            MPI_Win_flush_local(0, w->win);
            pair[0]++;
            put_long(w, 0, 0, pair);
            MPI_Win_flush(0, w->win);
            sched_yield();
            put_long(w, 0, 1, pair);
        }
        MPI_Win_unlock(0, w->win);

        if (round % 2)
            MPI_Win_lock_all(0, w->win);
        else
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        get_longs(w, 0, 2, pair);
        if (round % 2)
            MPI_Win_unlock_all(w->win);
        else
            MPI_Win_unlock(0, w->win);
        EXPECT_IN(w, pair[0] == pair[1], "a reader saw %ld and %ld", pair[0], pair[1]);
    }
    MPI_Barrier(w->comm);
    const long total = w->rank == 0 ? (long)ROUNDS * w->ranks : 0;
    window_expect(w, "counting under a lock", (long[]){total, total});
}

/* An epoch of puts alone, which a runtime may send with its lock, is exclusive too. */
static void short_epochs_are_whole(struct window *w)
{
    for (long round = 0; round < ROUNDS; round++) {
        long mine = round * w->ranks + w->rank, pair[2];
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        put_long(w, 1, 0, &mine);
        sched_yield();
        put_long(w, 1, 1, &mine);
        MPI_Win_unlock(1, w->win);
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, w->win);
        get_longs(w, 1, 2, pair);
        MPI_Win_unlock(1, w->win);
        EXPECT_IN(w, pair[0] == pair[1], "a reader saw %ld and %ld", pair[0], pair[1]);
    }
}

/* All ranks ask for lock_all while rank 1 holds an exclusive lock, and see what it wrote last. */
static void lock_all_waits_for_writer(struct window *w)
{
    const long values[] = {-1, 99};
    long got = 0;
    if (w->rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        put_long(w, 0, 0, &values[0]);
        MPI_Win_flush(0, w->win);
    }
    MPI_Barrier(w->comm);
    if (w->rank == 1) {
        nap(10);
        put_long(w, 0, 0, &values[1]);
        MPI_Win_unlock(0, w->win);
    }
    MPI_Win_lock_all(0, w->win);
    get_longs(w, 0, 1, &got);
    MPI_Win_unlock_all(w->win);
    EXPECT_IN(w, got == 99, "lock_all read %ld past an exclusive lock", got);
}

/* Rank 1 keeps a shared lock until it hears from rank 2, which first needs one of its own. Rank 3 asks
 * for the exclusive lock in between. A strictly queued lock deadlocks here. */
static void reader_passes_waiting_writer(struct window *w)
{
    long seen = 0, one = 1;
    if (w->rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        get_longs(w, 0, 1, &seen);
        MPI_Win_flush(0, w->win); /* the lock is now really held */
        tell(w->comm, 3);
        hear(w->comm, 2);
        MPI_Win_unlock(0, w->win);
    } else if (w->rank == 2) {
        hear(w->comm, 3);
        nap(30); /* lets the writer queue */
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        get_longs(w, 0, 1, &seen);
        MPI_Win_unlock(0, w->win);
        tell(w->comm, 1);
    } else if (w->rank == 3) {
        hear(w->comm, 1);
        tell(w->comm, 2);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        put_long(w, 0, 0, &one);
        MPI_Win_unlock(0, w->win);
    }
    MPI_Barrier(w->comm);
    EXPECT_IN(w, seen == 0, "a reader saw %ld", seen);
    window_expect(w, "the writer's turn", (long[]){w->rank == 0});
}

/* A rank holds locks on several targets at once, with and without MPI_MODE_NOCHECK. */
static void several_locks(struct window *w)
{
    const long one = 1;
    for (int nocheck = 0; nocheck < 2; nocheck++) {
        for (int target = 0; target < w->ranks; target++)
            MPI_Win_lock(nocheck ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target,
                         nocheck ? MPI_MODE_NOCHECK : 0, w->win);
        for (int target = 0; target < w->ranks; target++) {
            MPI_Accumulate(&one, 1, MPI_LONG, target, window_at(w, target, 0), 1, MPI_LONG, MPI_SUM, w->win);
            MPI_Win_flush(target, w->win); /* so that even deferred locks are taken in rank order */
        }
        for (int i = 0; i < w->ranks; i++)
            MPI_Win_unlock((w->rank + i) % w->ranks, w->win);
        MPI_Barrier(w->comm);
    }
    window_expect(w, "several locks", (long[]){2L * w->ranks});
}

static void fill(long *values, long first)
{
    for (int i = 0; i < LONGS; i++)
        values[i] = first + i;
}

/* After a local flush the buffer is free. After a full one, the target and a third rank see the data. */
static void flushes(struct window *w)
{
    static long values[LONGS], got[LONGS];
    const int far = (w->rank + 2) % w->ranks;
    w->mode = LOCK_ALL;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w->win);
    for (long round = 0; round < 8; round++) {
        const int count = round < 4 ? 1 : LONGS;
        fill(values, round + 1);
        MPI_Put(values, count, MPI_LONG, w->next, window_at(w, w->next, 0), count, MPI_LONG, w->win);
        if (round % 2)
            MPI_Win_flush_local(w->next, w->win);
        else
            MPI_Win_flush_local_all(w->win);
        fill(values, -LONGS);
        if (round / 2 % 2)
            MPI_Win_flush(w->next, w->win);
        else
            MPI_Win_flush_all(w->win);
        MPI_Barrier(w->comm);

        fill(values, round + 1);
        MPI_Win_sync(w->win);
        expect_bytes(w, "a load after a flush", w->base, values, (size_t)count * sizeof(long));
        get_longs(w, far, count, got);
        if (round % 2)
            MPI_Win_flush_local_all(w->win);
        else
            MPI_Win_flush_local(far, w->win);
        expect_bytes(w, "a get after a flush", got, values, (size_t)count * sizeof(long));
        MPI_Barrier(w->comm);
    }
    MPI_Win_unlock_all(w->win);
}

/* MPI_Win_sync publishes a store within an epoch, and polling MPI_Test completes a request. */
static void sync_and_test(struct window *w)
{
    long got = 0, *own = w->base;
    MPI_Request request;
    epoch_open(w, LOCK_ALL, w->next);
    own[0] = 70 + w->rank;
    MPI_Win_sync(w->win);
    MPI_Barrier(w->comm);
    MPI_Rget(&got, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    EXPECT_IN(w, got == 70 + w->next, "got %ld", got);

    /* A request outlives its epoch. */
    MPI_Rget(&got, 1, MPI_LONG, w->previous, window_at(w, w->previous, 0), 1, MPI_LONG, w->win, &request);
    epoch_close(w, w->next);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_IN(w, got == 70 + w->previous && request == MPI_REQUEST_NULL, "got %ld", got);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(2 * sizeof(long), exclusion);
    on_main_memories(2 * sizeof(long), short_epochs_are_whole);
    on_main_memories(sizeof(long), lock_all_waits_for_writer);
    on_main_memories(sizeof(long), reader_passes_waiting_writer);
    on_every_memory(sizeof(long), several_locks);
    on_every_memory(LONGS * sizeof(long), flushes);
    on_every_memory(sizeof(long), sync_and_test);
    return test_finish();
}
