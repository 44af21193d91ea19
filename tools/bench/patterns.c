/* One-sided rows that follow what libraries do: coarrays, Global Arrays, and threaded runtimes. */
#include "tools/bench/bench.h"

#include <pthread.h>

enum { WORD = sizeof(union word), TILE = 32, STREAM = 16, MOST_THREADS = 2 };

static void repeat_many_gets(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        for (MPI_Aint k = 0; k < t->words; k++)
            MPI_Get(&t->local[k], 1, MPI_INT64_T, t->target, t->start + k * WORD, 1, MPI_INT64_T, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_many_updates(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        for (MPI_Aint k = 0; k < t->words; k++)
            MPI_Accumulate(&t->local[k], 1, MPI_INT64_T, t->target, t->start + k * WORD, 1, MPI_INT64_T,
                           MPI_SUM, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_stream(struct trial *t, long times, bool puts)
{
    const int each = t->words / STREAM;
    for (long i = 0; i < times; i++) {
        for (MPI_Aint k = 0; k < t->words; k += each) {
            const MPI_Aint place = t->start + k * WORD;
            if (puts)
                MPI_Put(&t->local[k], each, MPI_INT64_T, t->target, place, each, MPI_INT64_T, t->window);
            else
                MPI_Get(&t->local[k], each, MPI_INT64_T, t->target, place, each, MPI_INT64_T, t->window);
        }
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_put_stream(struct trial *t, long times)
{
    repeat_stream(t, times, true);
}

static void repeat_get_stream(struct trial *t, long times)
{
    repeat_stream(t, times, false);
}

static void repeat_tile_sum(struct trial *t, long times)
{
    const int whole[] = {TILE, TILE * STRIDE}, part[] = {TILE, TILE}, corner[] = {0, 0};
    for (long i = 0; i < times; i++) {
        MPI_Datatype tile;
        MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_DOUBLE, &tile);
        MPI_Type_commit(&tile);
        MPI_Accumulate(t->local, t->words, MPI_DOUBLE, t->target, t->start, 1, tile, MPI_SUM, t->window);
        MPI_Type_free(&tile);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_atomic_get(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Get_accumulate(NULL, 0, MPI_INT64_T, t->local, t->words, MPI_INT64_T, t->target, t->start,
                           t->words, MPI_INT64_T, MPI_NO_OP, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_lock_beside_barrier(struct trial *t, long times)
{
    if (t->rank == 0)
        repeat_lock(t, times);
    if (t->ranks == 2)
        MPI_Barrier(t->comm);
}

static void meet_in_pair(const struct trial *t)
{
    MPI_Sendrecv(NULL, 0, MPI_BYTE, t->target, 0, NULL, 0, MPI_BYTE, t->target, 0, t->comm,
                 MPI_STATUS_IGNORE);
}

/* The target has been busy in MPI for a while, and then computes for longer than the get should take. */
static void repeat_first_get(struct trial *t, long times)
{
    enum { MEETINGS = 100 };
    static const double computing = 2.5e-3;
    for (long i = 0; i < times; i++) {
        const double began = MPI_Wtime();
        for (int k = 0; k < MEETINGS; k++)
            meet_in_pair(t);
        const double left = MPI_Wtime();
        while (MPI_Wtime() < left + (t->rank ? computing : computing / 100))
            continue;
        t->uncounted_seconds += MPI_Wtime() - began;
        if (t->rank == 0) {
            MPI_Get(t->local, 1, MPI_INT64_T, t->target, t->start, 1, MPI_INT64_T, t->window);
            MPI_Win_flush(t->target, t->window);
        }
    }
}

struct worker {
    struct trial trial;
    long times;
    pthread_t thread;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    repeat_fetch_and_op(&worker->trial, worker->times);
    return NULL;
}

static void repeat_threaded(struct trial *t, long times)
{
    struct worker workers[MOST_THREADS] = {0};
    for (int i = 1; i < t->threads; i++) {
        workers[i] = (struct worker){.trial = *t, .times = times / t->threads};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            MPI_Abort(t->comm, 1);
    }
    repeat_fetch_and_op(t, times - times / t->threads * (t->threads - 1));
    for (int i = 1; i < t->threads; i++) {
        pthread_join(workers[i].thread, NULL);
        t->wrong |= workers[i].trial.wrong;
    }
}

enum {
    ALLOCATED = 1 << MEMORY_ALLOCATED,
    ALLOCATED_OR_MALLOC = ALLOCATED | 1 << MEMORY_MALLOC,
    ALLOCATED_OR_DYNAMIC = ALLOCATED | 1 << MEMORY_DYNAMIC,
};

// clang-format off
const struct row bench_pattern_rows[] = {
    {"32-gets", "32 gets of 8 bytes, and one flush; what is attached is from MPI_Alloc_mem", repeat_many_gets,
     .effect = EFFECT_FETCHES, .memories = ALLOCATED_OR_DYNAMIC, .sizes = {256}, .attaches_alloc_mem = true},
    {"32-puts", "the same with puts", repeat_many_puts,
     .effect = EFFECT_COPIES, .memories = ALLOCATED_OR_DYNAMIC, .sizes = {256}, .attaches_alloc_mem = true},
    {"32-updates", "the same with accumulates", repeat_many_updates,
     .effect = EFFECT_ADDS, .memories = ALLOCATED_OR_DYNAMIC, .sizes = {256}, .attaches_alloc_mem = true},
    {"put-stream", "16 puts that add up to SIZE, and one flush", repeat_put_stream,
     .effect = EFFECT_COPIES, .memories = ALLOCATED_OR_MALLOC, .sizes = {16 << 10, 256 << 10, 4 << 20}},
    {"get-stream", "the same with gets", repeat_get_stream,
     .effect = EFFECT_FETCHES, .memories = ALLOCATED_OR_MALLOC, .sizes = {16 << 10, 256 << 10, 4 << 20}},
    {"tile-sum", "make a 32 by 32 subarray type, accumulate through it, free it, and flush", repeat_tile_sum,
     .effect = EFFECT_ADDS, .memories = ALLOCATED_OR_MALLOC, .sizes = {8192}, .real = true, .strided = true,
     .block = TILE},
    {"atomic-get", "get-accumulate with MPI_NO_OP, and flush", repeat_atomic_get,
     .effect = EFFECT_FETCHES, .memories = ALLOCATED_OR_MALLOC, .sizes = {4096}},
    {"lock-in-barrier", "exclusive lock, put and unlock, while the target waits in a barrier",
     repeat_lock_beside_barrier, .traffic = TRAFFIC_PAIR, .effect = EFFECT_COPIES, .memories = ALLOCATED,
     .sizes = {8}, .synchronises = true},
    {"first-get", "get and flush, from a target that has just left MPI for 2.5 ms", repeat_first_get,
     .traffic = TRAFFIC_PAIR, .effect = EFFECT_FETCHES, .memories = 1 << MEMORY_MALLOC, .sizes = {8},
     .repetitions = 2},
    {"threaded", "fetch-and-op and flush under MPI_THREAD_MULTIPLE, shared among SIZE threads", repeat_threaded,
     .effect = EFFECT_COUNTS, .measure = SIZE_THREADS, .group = GROUP_THREADS, .memories = ALLOCATED,
     .sizes = {1, MOST_THREADS}},
    {0},
};
// clang-format on
