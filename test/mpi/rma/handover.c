/* Over an adapter that applies atomics itself, a window's first long accumulate moves its data to the
 * processors. No update may be lost, repeated or reordered on the way. A window moves once, so each round
 * makes a new one. test/fabric/rma.sh runs this where the two mechanisms do not exclude each other. */
/* ranks: 4 11 */
/* threads */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

#include <pthread.h>

/* Everyone adds to the first cells, in a different way to each. The long sums cover them too. */
enum { FETCHED, SWAPPED, SUMMED, TOGGLED = SUMMED + 2, OWN, THREADS = 2, STEPS = 6, LONGS = 64 };

static int rounds;
static long ones[LONGS];

struct worker {
    pthread_t thread;
    const struct window *w;
    int target, round, number;
    long added[LONGS];
};

static void add_long(struct worker *me)
{
    const struct window *w = me->w;
    const MPI_Aint at = cell_at(w, me->target, 0);
    long before[TOGGLED];
    MPI_Request request;
    /* It is long, but leaves the cells alone that are not sums. */
    MPI_Datatype shape;
    MPI_Type_indexed(2, (int[]){TOGGLED, LONGS / 2}, (int[]){0, LONGS / 2}, MPI_LONG, &shape);
    MPI_Type_commit(&shape);
    if (me->round % 2) {
        MPI_Accumulate(ones, TOGGLED + LONGS / 2, MPI_LONG, me->target, at, 1, shape, MPI_SUM, w->win);
    } else {
        MPI_Raccumulate(ones, TOGGLED + LONGS / 2, MPI_LONG, me->target, at, 1, shape, MPI_SUM, w->win,
                        &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&shape);
    for (int cell = 0; cell < LONGS; cell++)
        me->added[cell] += cell < TOGGLED || cell >= LONGS / 2;
    MPI_Rget_accumulate(NULL, 0, MPI_LONG, before, TOGGLED, MPI_LONG, me->target, at, TOGGLED, MPI_LONG,
                        MPI_NO_OP, w->win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int cell = 0; cell < TOGGLED; cell++)
        EXPECT_IN(w, before[cell] >= me->added[cell], "cell %d is %ld after one origin has added %ld", cell,
                  before[cell], me->added[cell]);
}

/* One to three workers begin a move, each at a step of its own, or in every eighth round all at once. */
static bool begins_move(const struct worker *me, int step)
{
    for (int i = 0; i <= me->round % 3; i++) {
        const uint64_t bits = scramble(3 * (uint64_t)me->round + (uint64_t)i);
        if ((int)(bits % (uint64_t)ranks) == rank && (int)(bits >> 32) % THREADS == me->number &&
            (int)(bits >> 40) % STEPS == step)
            return true;
    }
    return me->round % 8 == 0 && step == 1;
}

/* The two kinds of update of the worker's own cell do not commute, and no flush stands between them. */
static void *work(void *argument)
{
    struct worker *me = argument;
    const struct window *w = me->w;
    const int target = me->target, worker = rank * THREADS + me->number;
    const MPI_Aint own = cell_at(w, target, OWN + worker);
    long guess = 0;
    for (int step = 0; step < STEPS; step++) {
        const long mark = 10L * (step + 1), bit = 1L << (worker * STEPS + step) % 63, next = guess + 1;
        long old, seen, replaced;
        MPI_Accumulate(ones, 1, MPI_LONG, target, own, 1, MPI_LONG, MPI_SUM, w->win);
        MPI_Accumulate(&bit, 1, MPI_LONG, target, cell_at(w, target, TOGGLED), 1, MPI_LONG, MPI_BXOR, w->win);
        MPI_Fetch_and_op(ones, &old, MPI_LONG, target, cell_at(w, target, FETCHED), MPI_SUM, w->win);
        if (begins_move(me, step))
            add_long(me);
        MPI_Fetch_and_op(&mark, &replaced, MPI_LONG, target, own, MPI_REPLACE, w->win);
        MPI_Compare_and_swap(&next, &guess, &seen, MPI_LONG, target, cell_at(w, target, SWAPPED), w->win);
        MPI_Accumulate(ones, 2, MPI_LONG, target, cell_at(w, target, SUMMED), 2, MPI_LONG, MPI_SUM, w->win);
        MPI_Win_flush_local(target, w->win);
        EXPECT_IN(w, replaced == mark - 9, "step %d replaced %ld", step, replaced);
        me->added[OWN + worker] = mark;
        me->added[TOGGLED] ^= bit;
        me->added[FETCHED]++;
        me->added[SUMMED]++;
        me->added[SUMMED + 1]++;
        me->added[SWAPPED] += seen == guess;
        guess = seen + (seen == guess);
    }
    return NULL;
}

static void contend(int round)
{
    static const enum memory memories[] = {ALLOCATED, HEAP, DYNAMIC_MIXED, MIXED, ALLOC_MEM};
    struct window w = window_open(memories[round % LENGTH(memories)], sizeof ones);
    struct worker workers[THREADS];
    long expected[LONGS] = {0}, toggled = 0;
    const int target = round % ranks;
    window_exempt(&w);
    epoch_open(&w, round / 2 % 2 ? LOCK_ALL : LOCK_SHARED, target);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.w = &w, .target = target, .round = round, .number = i};
        EXPECT_EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        for (int cell = 0; cell < LONGS; cell++)
            expected[cell] += cell == TOGGLED ? 0 : workers[i].added[cell];
        toggled ^= workers[i].added[TOGGLED];
    }
    epoch_close(&w, target);
    MPI_Allreduce(MPI_IN_PLACE, expected, LONGS, MPI_LONG, MPI_SUM, w.comm);
    MPI_Allreduce(&toggled, &expected[TOGGLED], 1, MPI_LONG, MPI_BXOR, w.comm);
    const long *cells = window_hold(&w);
    for (int cell = 0; rank == target && cell < LONGS; cell++)
        EXPECT_IN(&w, cells[cell] == expected[cell], "round %d: cell %d is %ld, not %ld", round, cell,
                  cells[cell], expected[cell]);
    window_release(&w);
    window_close(&w);
}

static void under_contention(void)
{
    for (int round = 0; round < rounds; round++) {
        expect_end("round %d under contention", round);
        contend(round);
    }
}

/* The move begins while other ranks are still making the window, and ends while they free it. */
static void in_a_short_life(void)
{
    for (int round = 0; round < rounds; round++) {
        expect_end("short life %d", round);
        long cells[LONGS] = {0};
        const int origin = round % ranks, target = round / ranks % ranks;
        MPI_Win win;
        MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        window_exempt(&(struct window){.base = cells, .bytes = sizeof cells});
        if (rank == origin) {
            MPI_Win_lock(MPI_LOCK_SHARED, target, MPI_MODE_NOCHECK, win);
            MPI_Accumulate(ones, LONGS, MPI_LONG, target, 0, LONGS, MPI_LONG, MPI_SUM, win);
            MPI_Win_unlock(target, win);
        }
        MPI_Win_free(&win);
        for (int cell = 0; cell < LONGS; cell++)
            EXPECT_EQUAL(cells[cell], rank == target);
    }
}

/* The others make no MPI call until the last rank's long sum has reached them. */
static void among_ranks_that_compute(void)
{
    struct window w = window_open(HEAP, sizeof ones);
    window_exempt(&w);
    epoch_open(&w, LOCK_ALL, 0);
    for (int target = 0; rank == ranks - 1 && target < ranks; target++)
        MPI_Accumulate(ones, LONGS, MPI_LONG, target, cell_at(&w, target, 0), LONGS, MPI_LONG, MPI_SUM,
                       w.win);
    while (poll_cell(&w, POLL_LOAD, rank, LONGS - 1) == 0)
        continue;
    epoch_close(&w, 0);
    window_expect(&w, "a long sum", ones);
    window_close(&w);
}

static void in_active_epochs(void)
{
    for (int round = 0; round < 2 * ranks; round++) {
        struct window w = window_open(ALLOCATED, sizeof ones);
        long expected[LONGS];
        epoch_open(&w, round % 2 ? FENCE : PSCW, 0);
        for (int target = 0; target < ranks; target++) {
            const int count = rank == round / 2 ? LONGS : 1;
            MPI_Accumulate(ones, count, MPI_LONG, target, 0, count, MPI_LONG, MPI_SUM, w.win);
        }
        epoch_close(&w, 0);
        for (int cell = 0; cell < LONGS; cell++)
            expected[cell] = cell ? 1 : ranks;
        window_expect(&w, "sums in one epoch", expected);
        window_close(&w);
    }
}

/* The arguments are a case and a number of rounds. */
int main(int argc, char **argv)
{
    static const struct test_case cases[] = {{"under_contention", under_contention},
                                             {"in_a_short_life", in_a_short_life},
                                             {"among_ranks_that_compute", among_ranks_that_compute},
                                             {"in_active_epochs", in_active_epochs}};
    test_start(MPI_THREAD_MULTIPLE);
    EXPECT(OWN + THREADS * ranks <= LONGS / 2, "%d ranks are too many", ranks);
    rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 200 / ranks;
    for (int cell = 0; cell < LONGS; cell++)
        ones[cell] = 1;
    run_cases(cases, LENGTH(cases), argc > 1 ? argv[1] : NULL);
    return test_finish();
}
