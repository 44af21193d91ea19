/* Origins count up a target's counter for the same stretch of time, so that quick ones meet slow ones. The
 * counter must end at the sum of their counts, and each value on the way must have been fetched once. */
#include "tools/info/selftest/parts.h"

#include <inttypes.h>

enum { TAG_READY = 20, TAG_TALLY };
enum { TURNS_LEAST = 2, SHORT_PER_TURN = 3, LONG_COUNT = 2048, COUNTER_IN_LONG = 5 };

struct tally {
    int64_t updates, long_updates; /* the first includes the second */
    uint64_t fetched_sum;
    int64_t guess; /* of the counter */
};

struct turn {
    const struct kind *kind;
    MPI_Win window;
    int target;
    MPI_Aint at;
    struct tally *tally;
};

struct kind {
    const char *name;
    void (*take)(const struct turn *turn);
    enum element { INT64, INT32, DOUBLE } element;
    bool fetches, with_long, exclusive;
};

static struct {
    int64_t int64[LONG_COUNT];
    int32_t int32[LONG_COUNT];
    double real[LONG_COUNT];
} ones;

static const struct {
    MPI_Datatype type;
    size_t size;
    const void *ones;
} elements[] = {[INT64] = {MPI_INT64_T, sizeof(int64_t), ones.int64},
                [INT32] = {MPI_INT32_T, sizeof(int32_t), ones.int32},
                [DOUBLE] = {MPI_DOUBLE, sizeof(double), ones.real}};

static void count_fetch(struct tally *tally, int64_t fetched)
{
    tally->updates++;
    tally->fetched_sum += (uint64_t)fetched;
}

static void fetch_and_add(const struct turn *turn)
{
    int64_t fetched;
    MPI_Fetch_and_op(ones.int64, &fetched, MPI_INT64_T, turn->target, turn->at, MPI_SUM, turn->window);
    MPI_Win_flush(turn->target, turn->window);
    count_fetch(turn->tally, fetched);
}

static void compare_and_swap(const struct turn *turn)
{
    int64_t guess = turn->tally->guess, next = guess + 1, fetched;
    MPI_Compare_and_swap(&next, &guess, &fetched, MPI_INT64_T, turn->target, turn->at, turn->window);
    MPI_Win_flush(turn->target, turn->window);
    if (fetched == guess)
        count_fetch(turn->tally, fetched);
    turn->tally->guess = fetched == guess ? next : fetched;
}

static void add_under_lock(const struct turn *turn)
{
    int64_t fetched;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, turn->target, 0, turn->window);
    MPI_Get(&fetched, 1, MPI_INT64_T, turn->target, turn->at, 1, MPI_INT64_T, turn->window);
    MPI_Win_flush(turn->target, turn->window);
    const int64_t next = fetched + 1;
    MPI_Put(&next, 1, MPI_INT64_T, turn->target, turn->at, 1, MPI_INT64_T, turn->window);
    MPI_Win_unlock(turn->target, turn->window);
    count_fetch(turn->tally, fetched);
}

static void add_ones(const struct turn *turn, size_t first, int count)
{
    const enum element element = turn->kind->element;
    MPI_Datatype type = elements[element].type;
    MPI_Accumulate(elements[element].ones, count, type, turn->target,
                   turn->at + (MPI_Aint)(first * elements[element].size), count, type, MPI_SUM, turn->window);
    turn->tally->updates++;
    turn->tally->long_updates += count > 1;
}

static void accumulate(const struct turn *turn)
{
    for (int i = 0; i < SHORT_PER_TURN; i++) {
        add_ones(turn, turn->kind->with_long ? COUNTER_IN_LONG : 0, 1);
        if (turn->kind->with_long && i == 0)
            add_ones(turn, 0, LONG_COUNT);
    }
    MPI_Win_flush(turn->target, turn->window);
}

static const struct kind kinds[] = {
    {"fetch-and-op", fetch_and_add, INT64, .fetches = true},
    {"compare-and-swap", compare_and_swap, INT64, .fetches = true},
    {"exclusive lock", add_under_lock, INT64, .fetches = true, .exclusive = true},
    {"accumulates of int64_t", accumulate, .element = INT64},
    {"accumulates of double", accumulate, .element = DOUBLE},
    {"short and long accumulates of int64_t", accumulate, INT64, .with_long = true},
    {"short and long accumulates of int32_t", accumulate, INT32, .with_long = true},
    {"short and long accumulates of double", accumulate, DOUBLE, .with_long = true},
};

static double element_at(enum element element, const void *array, int index)
{
    return element == INT64   ? (double)((const int64_t *)array)[index]
           : element == INT32 ? ((const int32_t *)array)[index]
                              : ((const double *)array)[index];
}

static void verify(const struct kind *kind, const struct contest *contest, const void *array,
                   const struct tally *total)
{
    const int self = layout.rank, others = contest->origin_count - 1;
    const int origin = contest->origins[others && contest->origins[0] == self];
    if (!total->updates)
        watch_fail(origin, others, self, "updates that succeeded: expected some, found 0");
    for (int i = 0; i < (kind->with_long ? LONG_COUNT : 1); i++) {
        const int64_t expected =
            kind->with_long && i != COUNTER_IN_LONG ? total->long_updates : total->updates;
        const double found = element_at(kind->element, array, i);
        if (found != (double)expected)
            watch_fail(origin, others, self, "element %d: expected %" PRId64 ", found %.17g", i, expected,
                       found);
    }
    const uint64_t count = (uint64_t)total->updates, sum = count * (count - 1) / 2;
    if (kind->fetches && total->fetched_sum != sum)
        watch_fail(origin, others, self,
                   "the sum of the values fetched: expected %" PRIu64 ", found %" PRIu64, sum,
                   total->fetched_sum);
}

static void meet(const struct contest *contest)
{
    MPI_Request requests[CONTESTANTS_MOST];
    for (int i = 0; i < contest->origin_count; i++)
        MPI_Isend(NULL, 0, MPI_BYTE, contest->origins[i], TAG_READY, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < contest->target_count; i++) {
        watch_pair(AWAITING_PEER, layout.rank, contest->targets[i]);
        MPI_Recv(NULL, 0, MPI_BYTE, contest->targets[i], TAG_READY, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(contest->origin_count, requests, MPI_STATUSES_IGNORE);
}

static struct tally add_up(const struct contest *contest, const struct tally *own)
{
    MPI_Request requests[LENGTH(contest->targets)];
    for (int i = 0; i < contest->target_count; i++)
        MPI_Isend(&own[i], sizeof *own, MPI_BYTE, contest->targets[i], TAG_TALLY, MPI_COMM_WORLD,
                  &requests[i]);
    struct tally total = {0}, one;
    for (int i = 0; i < contest->origin_count; i++) {
        watch_pair(AWAITING_PEER, contest->origins[i], layout.rank);
        MPI_Recv(&one, sizeof one, MPI_BYTE, contest->origins[i], TAG_TALLY, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        total.updates += one.updates;
        total.long_updates += one.long_updates;
        total.fetched_sum += one.fetched_sum;
    }
    MPI_Waitall(contest->target_count, requests, MPI_STATUSES_IGNORE);
    return total;
}

static void for_targets(const struct contest *contest, const struct window *window,
                        void (*call)(const struct window *window, int rank))
{
    for (int i = 0; i < contest->target_count; i++) {
        watch_pair(ACTING, layout.rank, contest->targets[i]);
        call(window, contest->targets[i]);
    }
}

static void hold_contest(const struct kind *kind, const struct memory *memory, const struct contest *contest)
{
    const struct window *window = kind->with_long ? &memory->bulk : &memory->words;
    const size_t size = (kind->with_long ? LONG_COUNT : 1) * sizeof(int64_t),
                 at = (size_t)(kind - kinds) * size;
    struct tally tallies[LENGTH(contest->targets)] = {0};
    watch_check(kind->name, memory->name);
    window_fill(window, at, NULL, size);
    meet(contest);
    if (!kind->exclusive)
        for_targets(contest, window, window_lock);
    const double end = MPI_Wtime() + contest->seconds;
    for (int turns = 0; turns < TURNS_LEAST || MPI_Wtime() < end; turns++)
        for (int i = 0; i < contest->target_count; i++) {
            watch_pair(ACTING, layout.rank, contest->targets[i]);
            kind->take(&(struct turn){kind, window->handle, contest->targets[i], (MPI_Aint)at, &tallies[i]});
        }
    if (!kind->exclusive)
        for_targets(contest, window, window_unlock);
    const struct tally total = add_up(contest, tallies);
    if (contest->origin_count) {
        window_lock(window, layout.rank);
        verify(kind, contest, (char *)window->base + at, &total);
        window_unlock(window, layout.rank);
    }
}

void atomicity_check(const struct memory *memory, const struct contest *contest)
{
    for (int i = 0; i < LONG_COUNT; i++) {
        ones.int64[i] = ones.int32[i] = 1;
        ones.real[i] = 1;
    }
    for (size_t i = 0; i < LENGTH(kinds); i++)
        hold_contest(&kinds[i], memory, contest);
}
