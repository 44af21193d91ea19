/* Oriel's promises of progress: a target that computes or polls still serves RMA, and a writer is not
 * starved. The time limits only turn a hang into a message. */
/* ranks: 4 */
/* beyond the standard */
#include "window.h"

#include <sched.h>

enum { PATIENCE = 20, LONGS = 20000 };

/* Rank 0's partner is on its node or, where there are several, on another. */
static int partner;

static void await_store(const struct window *w, const volatile long *cell, long value, const char *what)
{
    for (const double end = seconds() + PATIENCE; *cell != value; sched_yield())
        EXPECT_IN(w, seconds() < end, "%s did not come", what);
}

/* The target makes no MPI call until the origin, after whole epochs of every call, sets its last cell. */
static void target_outside_mpi(struct window *w)
{
    static long values[LONGS], got[LONGS];
    const long one = 1;
    if (w->rank == partner) {
        await_store(w, (long *)w->base + LONGS, 1, "the end of the origin's epochs");
    } else if (w->rank == 0) {
        const MPI_Aint start = window_at(w, partner, 0);
        long old;
        for (int i = 0; i < LONGS; i++)
            values[i] = i;
        nap(5); /* lets the target leave the barrier */
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, partner, 0, w->win);
        MPI_Put(values, LONGS, MPI_LONG, partner, start, LONGS, MPI_LONG, w->win);
        MPI_Win_flush(partner, w->win);
        MPI_Accumulate(values, LONGS, MPI_LONG, partner, start, LONGS, MPI_LONG, MPI_SUM, w->win);
        MPI_Win_unlock(partner, w->win);
        MPI_Win_lock_all(0, w->win);
        MPI_Compare_and_swap(&one, &one, &old, MPI_LONG, partner, start, w->win);
        MPI_Win_flush(partner, w->win);
        MPI_Get(got, LONGS, MPI_LONG, partner, start, LONGS, MPI_LONG, w->win);
        MPI_Win_flush(partner, w->win);
        MPI_Put(&one, 1, MPI_LONG, partner, window_at(w, partner, sizeof values), 1, MPI_LONG, w->win);
        MPI_Win_unlock_all(w->win);
        for (int i = 0; i < LONGS; i++)
            EXPECT_IN(w, got[i] == 2L * i && old == 0, "element %d is %ld", i, got[i]);
    }
    MPI_Barrier(w->comm);
}

enum style { FETCH_AND_FLUSH_LOCAL, FETCH_AND_FLUSH, SYNC_AND_LOAD, STYLES };

static long poll_once(const struct window *w, enum style style)
{
    long seen = 0;
    if (style == SYNC_AND_LOAD) {
        MPI_Win_sync(w->win);
        return ((volatile long *)w->base)[style];
    }
    MPI_Fetch_and_op(NULL, &seen, MPI_LONG, 0, window_at(w, 0, style * sizeof(long)), MPI_NO_OP, w->win);
    if (style == FETCH_AND_FLUSH)
        MPI_Win_flush(0, w->win);
    else
        MPI_Win_flush_local(0, w->win);
    return seen;
}

/* A rank that polls a flag in its own window serves another window meanwhile. */
static void target_polls_itself(struct window *w)
{
    struct window other = window_open(DYNAMIC_HEAP, sizeof(long));
    window_fill(&other, (long[]){4711});
    MPI_Win_lock_all(0, w->win);
    MPI_Win_lock_all(0, other.win);
    for (enum style style = 0; style < STYLES; style++) {
        MPI_Barrier(w->comm);
        for (const double end = seconds() + PATIENCE; w->rank == 0 && !poll_once(w, style);)
            EXPECT_IN(w, seconds() < end, "the flag did not come in style %d", style);
        if (w->rank == partner) {
            long got = 0;
            nap(2);
            MPI_Get(&got, 1, MPI_LONG, 0, window_at(&other, 0, 0), 1, MPI_LONG, other.win);
            MPI_Win_flush(0, other.win);
            EXPECT_EQUAL(got, 4711);
            MPI_Accumulate(&got, 1, MPI_LONG, 0, window_at(w, 0, style * sizeof(long)), 1, MPI_LONG, MPI_SUM,
                           w->win);
            MPI_Win_flush(0, w->win);
        }
    }
    MPI_Win_unlock_all(other.win);
    MPI_Win_unlock_all(w->win);
    window_close(&other);
}

/* Two readers hold overlapping shared locks until they see the writer's last update. */
static void writer_among_readers(struct window *w)
{
    enum { UPDATES = 4 };
    const MPI_Aint start = window_at(w, 0, 0);
    for (long update = 1; w->rank == 1 && update <= UPDATES; update++) {
        nap(3);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w->win);
        for (size_t half = 0; half < 2; half++) {
            MPI_Put(&update, 1, MPI_LONG, 0, window_at(w, 0, half * sizeof(long)), 1, MPI_LONG, w->win);
            MPI_Win_flush(0, w->win);
            nap(1);
        }
        MPI_Win_unlock(0, w->win);
    }
    long pair[2] = {0};
    for (const double end = seconds() + PATIENCE; w->rank > 1 && pair[0] < UPDATES;) {
        EXPECT_IN(w, seconds() < end, "the writer made only %ld updates", pair[0]);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w->win);
        MPI_Get(pair, 2, MPI_LONG, 0, start, 2, MPI_LONG, w->win);
        MPI_Win_flush(0, w->win);
        nap(w->rank == 2 ? 7 : 11);
        MPI_Win_unlock(0, w->win);
        EXPECT_IN(w, pair[0] == pair[1], "saw half an update: %ld and %ld", pair[0], pair[1]);
    }
}

/* A put lands after the post and no sooner, though the target then makes no MPI call. */
static void put_follows_post(struct window *w)
{
    MPI_Group peer = group_of(w->comm, 1, (int[]){w->rank == 0 ? partner : 0});
    const long value = 9;
    if (w->rank == 0) {
        MPI_Win_start(peer, 0, w->win);
        MPI_Put(&value, 1, MPI_LONG, partner, window_at(w, partner, 0), 1, MPI_LONG, w->win);
        MPI_Win_complete(w->win);
    } else if (w->rank == partner) {
        nap(5);
        EXPECT_IN(w, *(volatile long *)w->base == 0, "%ld arrived before the post", value);
        MPI_Win_post(peer, 0, w->win);
        await_store(w, w->base, value, "a put in an exposure epoch");
        MPI_Win_wait(w->win);
    }
    MPI_Group_free(&peer);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (partner = 1; partner <= 2; partner++) {
        on_main_memories((LONGS + 1) * sizeof(long), target_outside_mpi);
        on_main_memories(STYLES * sizeof(long), target_polls_itself);
        on_main_memories(sizeof(long), put_follows_post);
    }
    on_main_memories(2 * sizeof(long), writer_among_readers);
    return test_finish();
}
