/* Updates give the same results under every value of mpi_accumulate_granularity. Under the strict layer as
 * cxi or ib, the test also counts the atomics that reach the adapter, and so sees who has applied each
 * update. */
/* ranks: 4 */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

#include <dlfcn.h>
#include <math.h>

enum { BYTES = 64 << 10, LONGS = BYTES / sizeof(int64_t), MOST_FOR_ADAPTER = 16 };

static size_t (*atomics_so_far)(void);
static bool has_every_width;
static int64_t ones[LONGS];

static void find_adapter(void)
{
    const char *rules = getenv("STRICT_RULES"), *path = getenv("ORIEL_LIBFABRIC");
    if (!rules || !path || strcmp(rules, "verbs") == 0)
        return;
    void *layer = dlopen(path, RTLD_NOW | RTLD_NOLOAD),
         *function = layer ? dlsym(layer, "strict_atomics") : NULL;
    EXPECT(function, "%s is not loaded, or is not the strict layer", path);
    memcpy((void *)&atomics_so_far, (void *)&function, sizeof function);
    has_every_width = strcmp(rules, "cxi") == 0;
}

/* With no lock to take, every atomic is one on data. Each rank has its target to itself. */
static struct window open_with(const char *granularity)
{
    struct window w = window_open_hinted(MPI_COMM_WORLD, ALLOCATED, BYTES, 1, NULL, granularity);
    w.mode = LOCK_ALL;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, w.win);
    return w;
}

static void close_window(struct window *w)
{
    MPI_Win_unlock_all(w->win);
    window_close(w);
}

/* Adds to elements that are zero, checks them, and clears them. All ranks do, so all see a move. */
static void expect_sum(const struct window *w, MPI_Datatype type, const void *values, int count, MPI_Aint at,
                       int atomics, const char *what)
{
    static char zeros[BYTES], got[BYTES];
    int size;
    MPI_Type_size(type, &size);
    const size_t before = atomics_so_far ? atomics_so_far() : 0;
    MPI_Accumulate(values, count, type, w->next, at, count, type, MPI_SUM, w->win);
    MPI_Win_flush(w->next, w->win);
    if (atomics_so_far)
        EXPECT(atomics_so_far() - before == (size_t)atomics, "%s took %zu atomics, not %d", what,
               atomics_so_far() - before, atomics);
    MPI_Get(got, count * size, MPI_BYTE, w->next, at, count * size, MPI_BYTE, w->win);
    MPI_Win_flush(w->next, w->win);
    expect_bytes(w, what, got, values, (size_t)count * (size_t)size);
    MPI_Put(zeros, count * size, MPI_BYTE, w->next, at, count * size, MPI_BYTE, w->win);
    MPI_Win_flush(w->next, w->win);
    MPI_Barrier(w->comm);
}

static void by_default(void)
{
    struct window w = open_with(NULL);
    expect_sum(&w, MPI_INT64_T, ones, 1, 0, 1, "a 64-bit integer");
    expect_sum(&w, MPI_INT32_T, &(int32_t){7}, 1, 4, has_every_width, "a 32-bit integer");
    expect_sum(&w, MPI_DOUBLE, &(double){0.5}, 1, 0, 0, "a double");
    expect_sum(&w, MPI_INT64_T, ones, 1, 4, 0, "a misaligned integer");
    expect_sum(&w, MPI_DOUBLE, (double[100]){1, 2}, 100, 0, 0, "a long sum of doubles");
    expect_sum(&w, MPI_INT64_T, ones, 100, 4, 0, "a long sum of misaligned integers");
    expect_sum(&w, MPI_INT64_T, ones, MOST_FOR_ADAPTER, 0, MOST_FOR_ADAPTER, "a short sum");
    expect_sum(&w, MPI_INT64_T, ones, LONGS, 0, 0, "a sum of 64 KiB");
    expect_sum(&w, MPI_INT64_T, ones, 1, 0, 0, "an integer after the move");
    const size_t before = atomics_so_far ? atomics_so_far() : 0;
    MPI_Win_unlock_all(w.win);
    MPI_Win_lock_all(0, w.win);
    EXPECT(!atomics_so_far || atomics_so_far() > before, "the lock has left the adapter with the data");
    close_window(&w);
}

static void with_fine_grain(void)
{
    struct window w = open_with(rank ? "8" : NULL);
    MPI_Info later = granularity_hint("4096");
    MPI_Win_set_info(w.win, later);
    MPI_Info_free(&later);
    expect_sum(&w, MPI_INT64_T, ones, 100, 0, 100, "a long sum under a fine grain");
    expect_sum(&w, MPI_INT64_T, ones, 1, 0, 1, "an integer after it");
    expect_sum(&w, MPI_DOUBLE, &(double){0.5}, 1, 0, 1, "a double under a fine grain");
    expect_sum(&w, MPI_INT32_T, &(int32_t){7}, 1, 0, 0, "an integer that is narrower than the grain");
    close_window(&w);
}

static void with_coarse_grain(void)
{
    struct window w = open_with(rank == 1 ? "9" : "1");
    expect_sum(&w, MPI_INT64_T, ones, 1, 0, 0, "an integer where one rank wants a coarse grain");
    close_window(&w);
}

static void keeps_the_sign_of_zero(const char *granularity)
{
    static const double values[] = {-0.0, 0.0, -0.0};
    struct window w = open_with(granularity);
    for (int i = 0; i < LENGTH(values); i++) {
        double seen[2];
        MPI_Accumulate(&values[i], 1, MPI_DOUBLE, w.next, 0, 1, MPI_DOUBLE, MPI_REPLACE, w.win);
        for (int read = 0; read < 2; read++)
            MPI_Fetch_and_op(NULL, &seen[read], MPI_DOUBLE, w.next, 0, MPI_NO_OP, w.win);
        MPI_Win_flush(w.next, w.win);
        for (int read = 0; read < 2; read++)
            EXPECT(seen[read] == 0 && !signbit(seen[read]) == !signbit(values[i]), "read %d of %g gave %g",
                   read, values[i], seen[read]);
    }
    close_window(&w);
}

/* All ranks meet at one element, by operations that an adapter may have or lack. */
static void contend(const char *granularity)
{
    enum { TURNS = 50 };
    struct window w = open_with(granularity);
    const double one = 1;
    double sum;
    int64_t candidates[TURNS], largest;
    for (int turn = 0; turn < TURNS; turn++) {
        candidates[turn] = turn * ranks + rank;
        MPI_Accumulate(&one, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, w.win);
        MPI_Accumulate(&candidates[turn], 1, MPI_INT64_T, 0, 8, 1, MPI_INT64_T, MPI_MAX, w.win);
    }
    MPI_Win_flush(0, w.win);
    MPI_Barrier(w.comm);
    MPI_Fetch_and_op(NULL, &sum, MPI_DOUBLE, 0, 0, MPI_NO_OP, w.win);
    MPI_Fetch_and_op(ones, &largest, MPI_INT64_T, 0, 8, MPI_MAX, w.win);
    close_window(&w);
    EXPECT(sum == TURNS * ranks, "the sum is %g", sum);
    EXPECT_EQUAL(largest, TURNS * ranks - 1);
}

static void use_stopped_target(const struct window *w)
{
    for (long epoch = 0; epoch < 3; epoch++) {
        const long first = 10 * epoch, second = first + 5, third = first + 7;
        long replaced, compared, largest;
        if (epoch)
            MPI_Win_lock(epoch == 1 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        else
            MPI_Win_lock_all(0, w->win);
        cell_put(w, 1, 0, first);
        MPI_Accumulate(&(long){1}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, w->win);
        EXPECT_EQUAL(cell_add(w, 1, 0, 1), first + 1);
        MPI_Fetch_and_op(&second, &replaced, MPI_LONG, 1, 0, MPI_REPLACE, w->win);
        MPI_Compare_and_swap(&third, &second, &compared, MPI_LONG, 1, 0, w->win);
        MPI_Fetch_and_op(&first, &largest, MPI_LONG, 1, 0, MPI_MAX, w->win);
        MPI_Win_flush(1, w->win);
        EXPECT(replaced == first + 2 && compared == second && largest == third, "fetched %ld, %ld and %ld",
               replaced, compared, largest);
        EXPECT_EQUAL(cell_get(w, 1, 0), third);
        epoch ? MPI_Win_unlock(1, w->win) : MPI_Win_unlock_all(w->win);
    }
}

/* Where the layer plays the adapter, locks and updates of 64-bit integers need nothing of their target. */
static void without_the_target(void)
{
    int pids[4];
    EXPECT_EQUAL(ranks, LENGTH(pids));
    if (!atomics_so_far || !getenv("STRICT_NIC") || !gather_pids(pids))
        return;
    struct window w = window_open(ALLOCATED, sizeof(long));
    if (rank == 0) {
        expect_end("locks and updates at a stopped rank");
        /* The layer's adapter stops with its process, so the target's own unlock must be over first. */
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
        cell_get(&w, 1, 0);
        MPI_Win_unlock(1, w.win);
        tell(w.comm, 1);
        hear(w.comm, 1);
        stopped_pid = pids[1];
        kill(pids[1], SIGSTOP);
        while (!is_stopped(pids[1]))
            nap(1);
        use_stopped_target(&w);
        kill(pids[1], SIGCONT);
        alarm(0);
    } else if (rank == 1) {
        hear(w.comm, 0);
        tell(w.comm, 0);
    }
    MPI_Barrier(w.comm);
    window_close(&w);
}

int main(void)
{
    static const char *const granularities[] = {NULL, "1", "4096"};
    test_start(MPI_THREAD_SINGLE);
    find_adapter();
    for (int i = 0; i < (int)LONGS; i++)
        ones[i] = 1;
    by_default();
    with_fine_grain();
    with_coarse_grain();
    without_the_target();
    for (int i = 0; i < LENGTH(granularities); i++) {
        keeps_the_sign_of_zero(granularities[i]);
        contend(granularities[i]);
    }
    return test_finish();
}
