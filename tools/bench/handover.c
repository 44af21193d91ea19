/* Handing data to a consumer that waits for it: by notified RMA where the library has that, and else by a
 * flag. */
#include "tools/bench/bench.h"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

/* A strided row's window is longer than its words, and the flag follows them. */
static MPI_Aint flag_place(const struct trial *t)
{
    return t->words * (MPI_Aint)sizeof(union word);
}

static void give_by_flag(const struct trial *t)
{
    static const int64_t one = 1;
    MPI_Put(t->local, t->words, MPI_INT64_T, t->target, 0, t->words, MPI_INT64_T, t->window);
    MPI_Win_flush(t->target, t->window);
    MPI_Accumulate(&one, 1, MPI_INT64_T, t->target, flag_place(t), 1, MPI_INT64_T, MPI_SUM, t->window);
    MPI_Win_flush(t->target, t->window); /* some libraries send nothing before it */
}

static void take_by_flag(const struct trial *t, long count)
{
    for (int64_t flag = 0; flag < count;) {
        MPI_Fetch_and_op(NULL, &flag, MPI_INT64_T, t->rank, flag_place(t), MPI_NO_OP, t->window);
        MPI_Win_flush(t->rank, t->window);
    }
    MPI_Win_sync(t->window);
}

#ifdef MPIX_ERR_RMA_NOTIFICATION
static void give(const struct trial *t)
{
    MPIX_Put_notify(t->local, t->words, MPI_INT64_T, t->target, 0, t->words, MPI_INT64_T, 0, t->window);
    MPI_Win_flush_local(t->target, t->window);
}

static void take(const struct trial *t, long count)
{
    for (MPI_Count value = 0; value < count;)
        MPIX_Win_get_notify_value(t->window, 0, &value);
}
#else
#define give give_by_flag
#define take take_by_flag
#endif

static void prepare(struct trial *t)
{
#ifdef MPIX_ERR_RMA_NOTIFICATION
    MPIX_Win_set_num_notify(t->window, MPI_INFO_NULL, 1);
#endif
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->rank, 0, t->window);
    for (int i = 0; i < t->words; i++) {
        t->local[i].integer = t->first - i;
        t->exposed[i].integer = -1;
    }
    t->exposed[t->words].integer = 0;
    MPI_Win_unlock(t->rank, t->window);
}

/* A repetition is one way, as in the row of messages. Its number is in the first word and in the last. */
static inline void repeat(struct trial *t, long times, bool by_flag)
{
    const int last = t->words - 1;
    for (long i = 0; i < times; i++) {
        if (i % 2 == t->rank) {
            t->local[0].integer = t->local[last].integer = i;
            by_flag ? give_by_flag(t) : give(t);
        } else {
            by_flag ? take_by_flag(t, i / 2 + 1) : take(t, i / 2 + 1);
            t->wrong |= t->exposed[0].integer != i || t->exposed[last].integer != i;
        }
    }
}

static void repeat_notify(struct trial *t, long times)
{
    repeat(t, times, false);
}

static void repeat_flag(struct trial *t, long times)
{
    repeat(t, times, true);
}

static void verify(struct trial *t)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->rank, 0, t->window);
    for (int i = 1; t->rank == 1 && i < t->words - 1; i++)
        t->wrong |= t->exposed[i].integer != t->first - i;
    MPI_Win_unlock(t->rank, t->window);
}

// clang-format off
#define HAND_OVER .traffic = TRAFFIC_PAIR, .memories = 1 << MEMORY_ALLOCATED | 1 << MEMORY_MALLOC, \
    .strided = true, .prepare = prepare, .verify = verify

const struct row bench_handover_rows[] = {
    {"flag", "half a round trip of put, flush and an atomic flag, which the target polls", repeat_flag,
     HAND_OVER, .sizes = {8}},
    {"notify", "the same by a notified put, in a library that has one", repeat_notify,
     HAND_OVER, .sizes = {8, 64 << 10}},
    {0},
};
// clang-format on
