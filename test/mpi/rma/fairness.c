/* A lock starves nobody. Rivals keep taking it, and a waiter counts the grants that overtake its request. */
/* ranks: 4 */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

enum { WAITER = 0, REQUESTS = 5, MOST_OVERTAKINGS = 64 };
enum { GRANTS, FINISHED, TALLY_CELLS };

/* Always open, so that its counts need no part in the contest. */
static struct window tally;

static void acquire(const struct window *w, enum mode mode, int target)
{
    if (mode == LOCK_ALL)
        MPI_Win_lock_all(0, w->win);
    else
        MPI_Win_lock(mode == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    EXPECT_IN(w, cell_get(w, target, 0) == 0, "rank %d is locked exclusively by another", target);
    if (mode == LOCK_EXCLUSIVE)
        cell_put(w, target, 0, 1);
}

static void release(const struct window *w, enum mode mode, int target)
{
    static const long vacant = 0;
    if (mode == LOCK_EXCLUSIVE)
        MPI_Put(&vacant, 1, MPI_LONG, target, cell_at(w, target, 0), 1, MPI_LONG, w->win);
    mode == LOCK_ALL ? MPI_Win_unlock_all(w->win) : MPI_Win_unlock(target, w->win);
}

/* Nothing comes between an unlock and the next lock. */
static void keep_locking(const struct window *w, enum mode mode, int target, long contest)
{
    for (bool finished = false; !finished;) {
        acquire(w, mode, target);
        cell_add(&tally, WAITER, GRANTS, 1);
        nap(1);
        finished = cell_add(&tally, WAITER, FINISHED, 0) == contest;
        release(w, mode, target);
    }
}

static long count_overtakings(const struct window *w, enum mode mode, int target)
{
    long overtakings[REQUESTS], granted = cell_add(&tally, WAITER, GRANTS, 0), asked;
    for (int i = 0; i < REQUESTS; i++) {
        while ((asked = cell_add(&tally, WAITER, GRANTS, 0)) == granted)
            usleep(100);
        acquire(w, mode, target);
        granted = cell_add(&tally, WAITER, GRANTS, 0);
        release(w, mode, target);
        overtakings[i] = granted - asked;
    }
    cell_add(&tally, WAITER, FINISHED, 1);
    return median(overtakings, REQUESTS);
}

/* The target is the waiter, a rival or a third rank. The rivals are rank 1, or ranks 1 and 3. */
static void contests(enum mode waiter, enum mode rival)
{
    static long contest;
    struct window windows[] = {window_open(ALLOCATED, sizeof(long)), window_open(HEAP, sizeof(long))};
    for (int rivals = 1; rivals <= 2; rivals++) {
        for (int target = 0; target < 3; target++) {
            struct window *w = &windows[(rivals + target) % 2];
            w->mode = waiter;
            contest++;
            expect_end("%s at rank %d, behind %d that keep taking the %s", mode_names[waiter], target, rivals,
                       mode_names[rival]);
            if (rank == WAITER) {
                const long overtakings = count_overtakings(w, waiter, target);
                EXPECT_IN(w, overtakings <= MOST_OVERTAKINGS,
                          "at rank %d, most requests were overtaken by %ld grants of the %s to %d ranks",
                          target, overtakings, mode_names[rival], rivals);
            } else if (rank == 1 || (rank == 3 && rivals == 2)) {
                keep_locking(w, rival, target, contest);
            }
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }
    for (int i = 0; i < LENGTH(windows); i++)
        window_close(&windows[i]);
}

static void writer_behind_writers(void)
{
    contests(LOCK_EXCLUSIVE, LOCK_EXCLUSIVE);
}

static void reader_behind_writers(void)
{
    contests(LOCK_SHARED, LOCK_EXCLUSIVE);
    contests(LOCK_ALL, LOCK_EXCLUSIVE);
}

static void writer_among_readers(void)
{
    contests(LOCK_EXCLUSIVE, LOCK_SHARED);
    contests(LOCK_EXCLUSIVE, LOCK_ALL);
}

/* Each rank goes on locking until all have had their share, so no group can keep the lock among itself. */
static void share_among_all(struct window *w)
{
    enum { SHARE = 10 };
    static long satisfied;
    satisfied += ranks;
    w->mode = rank == 2 ? LOCK_SHARED : LOCK_EXCLUSIVE;
    expect_end("%d grants to each rank, on %s memory", SHARE, memory_names[w->memory]);
    for (long grants = 1, seen = 0; seen < satisfied; grants++) {
        acquire(w, w->mode, 0);
        usleep(200);
        seen = cell_add(&tally, 1, FINISHED, grants == SHARE);
        release(w, w->mode, 0);
    }
}

static void everyone(void)
{
    on_main_memories(sizeof(long), share_among_all);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {{"writer_behind_writers", writer_behind_writers},
                                             {"reader_behind_writers", reader_behind_writers},
                                             {"writer_among_readers", writer_among_readers},
                                             {"everyone", everyone}};
    test_start(MPI_THREAD_SINGLE);
    tally = window_open(ALLOCATED, TALLY_CELLS * sizeof(long));
    MPI_Win_lock_all(0, tally.win);
    run_cases(cases, LENGTH(cases), argc > 1 ? argv[1] : NULL);
    MPI_Win_unlock_all(tally.win);
    window_close(&tally);
    return test_finish();
}
