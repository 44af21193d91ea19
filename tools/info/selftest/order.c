/* One origin's accumulates must keep their order, and a flush or an unlock must complete what went before. */
#include "tools/info/selftest/parts.h"

#include <inttypes.h>
#include <stdio.h>

enum { OF_OLD = 2, OF_NEW };
enum { STEPS = 12, STEPS_PER_FETCH = 3, STEPS_PER_LONG = 4, LONG_COUNT = 2048 };

/* Each step replaces the first word, and none waits for another. Some fetch their forerunner's value. */
static void check_accumulates(const struct memory *memory, const struct pair *pair, bool with_long)
{
    static int64_t runs[STEPS / STEPS_PER_LONG][LONG_COUNT];
    int64_t values[STEPS], fetched[STEPS];
    const struct window *window = with_long ? &memory->bulk : &memory->words;
    watch_check(with_long ? "order of short and long accumulates" : "order of accumulates", memory->name);
    window_fill(window, 0, NULL, sizeof *values);
    pair_begin(pair);
    window_lock(window, pair->target);
    for (int step = 0; step < STEPS; step++) {
        const bool fetches = (step + 1) % STEPS_PER_FETCH == 0;
        const bool is_long = with_long && !fetches && step % STEPS_PER_LONG == 0;
        const int count = is_long ? LONG_COUNT : 1;
        int64_t *value = is_long ? runs[step / STEPS_PER_LONG] : &values[step];
        *value = step + 1;
        if (fetches)
            MPI_Fetch_and_op(value, &fetched[step], MPI_INT64_T, pair->target, 0, MPI_REPLACE,
                             window->handle);
        else
            MPI_Accumulate(value, count, MPI_INT64_T, pair->target, 0, count, MPI_INT64_T, MPI_REPLACE,
                           window->handle);
    }
    window_unlock(window, pair->target);
    for (int step = STEPS_PER_FETCH - 1; step < STEPS; step += STEPS_PER_FETCH)
        if (fetched[step] != step)
            watch_fail(layout.rank, 0, pair->target, "what update %d fetched: expected %d, found %" PRId64,
                       step + 1, step, fetched[step]);
    pair_end(pair);
}

static void await_flag(const struct window *words, int64_t least)
{
    for (int64_t flag = 0; flag < least;) {
        MPI_Fetch_and_op(NULL, &flag, MPI_INT64_T, layout.rank, 0, MPI_NO_OP, words->handle);
        MPI_Win_flush(layout.rank, words->handle);
    }
}

/* The flag is in another window, so nothing but the flush or the unlock keeps it behind the data. */
static void check_flag(const struct memory *memory, const struct pair *pair, bool by_unlock)
{
    static const int sizes[] = {8, 1000, 40000};
    const struct window *bulk = &memory->bulk, *words = &memory->words;
    const int self = layout.rank, target = pair->target;
    size_t area = 0, at = 0;
    for (size_t i = 0; i < LENGTH(sizes); i++)
        area += (size_t)sizes[i];
    watch_check(by_unlock ? "put, unlock, flag" : "put, flush, flag", memory->name);
    window_fill(bulk, 0, pair_pattern(pair, self, OF_OLD), area);
    window_fill(words, 0, NULL, sizeof(int64_t));
    pair_begin(pair);
    /* Locks on itself are taken ahead, since one that came after the flag could hide a late put. */
    window_lock(words, self);
    if (target != self) {
        window_lock(words, target);
        window_lock(bulk, self);
    }
    for (int64_t flag = 1; flag <= (int64_t)LENGTH(sizes); flag++) {
        const int size = sizes[flag - 1];
        watch_pair(ACTING, self, target);
        window_lock(bulk, target);
        MPI_Put(pair_pattern(pair, self, OF_NEW) + at, size, MPI_BYTE, target, (MPI_Aint)at, size, MPI_BYTE,
                bulk->handle);
        if (by_unlock)
            window_unlock(bulk, target);
        else
            MPI_Win_flush(target, bulk->handle);
        MPI_Accumulate(&flag, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, MPI_REPLACE, words->handle);
        MPI_Win_flush(target, words->handle);

        watch_pair(AWAITING_PEER, pair->source, self);
        await_flag(words, flag);
        if (by_unlock && target == self)
            window_lock(bulk, self);
        MPI_Win_sync(bulk->handle);
        char what[64];
        snprintf(what, sizeof what, "the %d bytes before the flag", size);
        expect_bytes(pair->source, self, what, pair_pattern(pair, pair->source, OF_NEW) + at,
                     (unsigned char *)bulk->base + at, (size_t)size);
        watch_pair(ACTING, self, target);
        if (!by_unlock || target == self)
            window_unlock(bulk, target);
        at += (size_t)size;
    }
    if (target != self) {
        window_unlock(bulk, self);
        window_unlock(words, target);
    }
    window_unlock(words, self);
    pair_end(pair);
}

void order_check(const struct memory *memory, const struct pair *pair)
{
    check_accumulates(memory, pair, false);
    check_accumulates(memory, pair, true);
    check_flag(memory, pair, false);
    check_flag(memory, pair, true);
}
