/* Usage: trips MILLISECONDS [PART OF A ROW'S NAME]
 * Counts the round trips that common patterns wait for: it prints each row's time divided by the round-trip
 * time, which slow-link sets. A plain MPI program, so that the same source measures any MPI library. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum {
    WORDS = 256 * 1024 / sizeof(long), /* in the window and in each buffer */
    WARM_UPS = 2,                      /* which make the connections */
    REPEATS = 8,
};
/* Places in the window. Each rank puts to the word of its own number. */
enum { READ_AT = 64, COUNTER_AT = 128, FLAG_AT = 192, ARRAY_AT = 1024 };

static int rank, size;
static const long one = 1;
static long got[WORDS], given[WORDS];
static MPI_Win win;
static MPI_Group others;
static MPI_Datatype strided;

static void put(int target)
{
    MPI_Put(&one, 1, MPI_LONG, target, rank, 1, MPI_LONG, win);
}

static void get(int target)
{
    MPI_Get(&got[target], 1, MPI_LONG, target, READ_AT, 1, MPI_LONG, win);
}

static void to_others(void (*operation)(int target))
{
    for (int target = 0; target < size; target++)
        if (target != rank)
            operation(target);
}

static void put_flush(void)
{
    put(1);
    MPI_Win_flush(1, win);
}

static void put_each_flush_all(void)
{
    to_others(put);
    MPI_Win_flush_all(win);
}

static void fetch_16_flush(void)
{
    for (int i = 0; i < 16; i++)
        MPI_Fetch_and_op(&one, &got[i], MPI_LONG, 1, COUNTER_AT, MPI_SUM, win);
    MPI_Win_flush(1, win);
}

static void update_then_fetch(void)
{
    MPI_Accumulate(&one, 1, MPI_LONG, 1, COUNTER_AT, 1, MPI_LONG, MPI_SUM, win);
    MPI_Fetch_and_op(NULL, got, MPI_LONG, 1, COUNTER_AT, MPI_NO_OP, win);
    MPI_Win_flush(1, win);
}

static void sum_64k_twice(void)
{
    const int count = 64 * 1024 / sizeof(long);
    for (int i = 0; i < 2; i++)
        MPI_Accumulate(given, count, MPI_LONG, 1, ARRAY_AT, count, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush(1, win);
}

static void strided_get(void)
{
    MPI_Get(got, 1, strided, 1, ARRAY_AT, 1, strided, win);
    MPI_Win_flush(1, win);
}

static void lock_put_unlock(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    put(1);
    MPI_Win_unlock(1, win);
}

static void lock_4_gets_unlock(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    for (int i = 0; i < 4; i++)
        MPI_Get(&got[i], 1, MPI_LONG, 1, READ_AT + 2 * i, 1, MPI_LONG, win);
    MPI_Win_unlock(1, win);
}

static void lock_all_get_each(void)
{
    MPI_Win_lock_all(0, win);
    to_others(get);
    MPI_Win_unlock_all(win);
}

static void pscw_all_to_all(void)
{
    MPI_Win_post(others, 0, win);
    MPI_Win_start(others, 0, win);
    to_others(put);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
}

static void fence_all_to_all(void)
{
    to_others(put);
    MPI_Win_fence(0, win);
}

/* Every other rank holds rank 0's lock for a read and a write that depends on it. */
static void contended_lock(void)
{
    if (rank == 0)
        return;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    get(0);
    MPI_Win_flush(0, win);
    put(0);
    MPI_Win_unlock(0, win);
}

static void window_cycle(void)
{
    MPI_Win other;
    void *base;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &other);
    MPI_Win_free(&other);
}

static void allreduce(void)
{
    MPI_Allreduce(&one, got, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

static void coll_barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Both ways, since a series of either alone would overlap. */
static void coll_reduce_bcast(void)
{
    MPI_Reduce(&one, got, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(got, 1, MPI_LONG, 0, MPI_COMM_WORLD);
}

static void coll_gather_scatter(void)
{
    MPI_Gather(&one, 1, MPI_LONG, given, 1, MPI_LONG, 0, MPI_COMM_WORLD);
    MPI_Scatter(given, 1, MPI_LONG, got, 1, MPI_LONG, 0, MPI_COMM_WORLD);
}

static void coll_alltoall(void)
{
    MPI_Alltoall(given, 1, MPI_LONG, got, 1, MPI_LONG, MPI_COMM_WORLD);
}

static void coll_allreduce_64k(void)
{
    MPI_Allreduce(given, got, WORDS / 4, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

static void coll_allgather_256k(void)
{
    MPI_Allgather(given, WORDS / size, MPI_LONG, got, WORDS / size, MPI_LONG, MPI_COMM_WORLD);
}

static void pingpong_256k(void)
{
    if (rank == 0)
        MPI_Send(given, WORDS, MPI_LONG, 1, 0, MPI_COMM_WORLD);
    if (rank < 2)
        MPI_Recv(got, WORDS, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(given, WORDS, MPI_LONG, 0, 0, MPI_COMM_WORLD);
}

/* Rank 0 hands words to rank 1, which hands as many back. So one way takes half of the row's figure. */
static void there_and_back(void (*give)(int target, int count), void (*take)(void), int count)
{
    if (rank == 1)
        take();
    if (rank < 2)
        give(1 - rank, count);
    if (rank == 0)
        take();
}

static void give_by_flag(int target, int count)
{
    MPI_Put(given, count, MPI_LONG, target, ARRAY_AT, count, MPI_LONG, win);
    MPI_Win_flush(target, win);
    MPI_Accumulate(&one, 1, MPI_LONG, target, FLAG_AT, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush_local(target, win);
}

static void take_by_flag(void)
{
    static long taken;
    taken++;
    for (long flag = 0; flag < taken; MPI_Win_flush(rank, win))
        MPI_Fetch_and_op(NULL, &flag, MPI_LONG, rank, FLAG_AT, MPI_NO_OP, win);
}

static void flag_pingpong(void)
{
    there_and_back(give_by_flag, take_by_flag, 1);
}

#ifdef MPIX_ERR_RMA_NOTIFICATION
static void give_notified(int target, int count)
{
    MPIX_Put_notify(given, count, MPI_LONG, target, ARRAY_AT, count, MPI_LONG, 0, win);
}

static void take_notified(void)
{
    for (MPI_Count value = 0; !value;)
        MPIX_Win_reset_notify_value(win, 0, &value);
}

static void notify_pingpong(void)
{
    there_and_back(give_notified, take_notified, 1);
}

static void notify_pingpong_64k(void)
{
    there_and_back(give_notified, take_notified, 64 * 1024 / sizeof(long));
}

static void notify_16_flush(void)
{
    for (int i = 0; i < 16; i++)
        MPIX_Put_notify(&one, 1, MPI_LONG, 1, ARRAY_AT + i, 1, MPI_LONG, 1, win);
    MPI_Win_flush(1, win);
}
#endif

/* Who runs a row, and in what epoch. */
enum setting { FIRST_RANK, FIRST_RANK_LOCKED, ALL_RANKS, ALL_RANKS_LOCKED, ALL_RANKS_FENCED };

static const struct row {
    const char *name;
    void (*run)(void);
    enum setting setting;
} rows[] = {
    {"put_flush", put_flush, FIRST_RANK_LOCKED},
    {"put_each_flush_all", put_each_flush_all, FIRST_RANK_LOCKED},
    {"fetch_16_flush", fetch_16_flush, FIRST_RANK_LOCKED},
    {"update_then_fetch", update_then_fetch, FIRST_RANK_LOCKED},
    {"sum_64k_twice", sum_64k_twice, FIRST_RANK_LOCKED},
    {"strided_get", strided_get, FIRST_RANK_LOCKED},
    {"lock_put_unlock", lock_put_unlock, FIRST_RANK},
    {"lock_4_gets_unlock", lock_4_gets_unlock, FIRST_RANK},
    {"lock_all_get_each", lock_all_get_each, FIRST_RANK},
    {"pscw_all_to_all", pscw_all_to_all, ALL_RANKS},
    {"fence_all_to_all", fence_all_to_all, ALL_RANKS_FENCED},
    {"contended_lock", contended_lock, ALL_RANKS},
    {"window_cycle", window_cycle, ALL_RANKS},
    {"allreduce", allreduce, ALL_RANKS},
    {"coll_barrier", coll_barrier, ALL_RANKS},
    {"coll_reduce_bcast", coll_reduce_bcast, ALL_RANKS},
    {"coll_gather_scatter", coll_gather_scatter, ALL_RANKS},
    {"coll_alltoall", coll_alltoall, ALL_RANKS},
    {"coll_allreduce_64k", coll_allreduce_64k, ALL_RANKS},
    {"coll_allgather_256k", coll_allgather_256k, ALL_RANKS},
    {"pingpong_256k", pingpong_256k, ALL_RANKS},
    {"flag_pingpong", flag_pingpong, ALL_RANKS_LOCKED},
#ifdef MPIX_ERR_RMA_NOTIFICATION
    {"notify_pingpong", notify_pingpong, ALL_RANKS_LOCKED},
    {"notify_pingpong_64k", notify_pingpong_64k, ALL_RANKS_LOCKED},
    {"notify_16_flush", notify_16_flush, FIRST_RANK_LOCKED},
#endif
};

static double time_repeats(const struct row *row, bool together)
{
    for (int i = 0; i < WARM_UPS; i++)
        row->run();
    if (together)
        MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < REPEATS; i++)
        row->run();
    return (MPI_Wtime() - start) / REPEATS;
}

/* The seconds that the slowest rank takes for one run. */
static double measure(const struct row *row)
{
    const bool together = row->setting >= ALL_RANKS;
    const bool locked = row->setting == ALL_RANKS_LOCKED || (row->setting == FIRST_RANK_LOCKED && rank == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    if (row->setting == ALL_RANKS_FENCED)
        MPI_Win_fence(0, win);
    if (locked)
        MPI_Win_lock_all(0, win);
    double seconds = together || rank == 0 ? time_repeats(row, together) : 0;
    if (locked)
        MPI_Win_unlock_all(win);
    if (row->setting == ALL_RANKS_FENCED)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/* False if no row's name holds that part. */
static bool report(double round_trip_seconds, const char *part)
{
    MPI_Group everyone;
    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    MPI_Group_excl(everyone, 1, &rank, &others);
    MPI_Group_free(&everyone);
    MPI_Type_vector(512, 2, 8, MPI_LONG, &strided);
    MPI_Type_commit(&strided);
    long *base;
    MPI_Win_allocate(WORDS * sizeof *base, sizeof *base, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    memset(base, 0, WORDS * sizeof *base);
#ifdef MPIX_ERR_RMA_NOTIFICATION
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
#endif

    bool found = false;
    for (const struct row *row = rows; row < rows + sizeof rows / sizeof *rows; row++) {
        if (!strstr(row->name, part))
            continue;
        found = true;
        const double seconds = measure(row);
        if (rank == 0)
            printf("%s %.1f\n", row->name, seconds / round_trip_seconds);
        fflush(stdout);
    }
    MPI_Win_free(&win);
    MPI_Type_free(&strided);
    MPI_Group_free(&others);
    return found;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char *rest = "";
    const double milliseconds = argc == 2 || argc == 3 ? strtod(argv[1], &rest) : 0;
    const char *complaint = NULL;
    if (!(milliseconds > 0) || *rest)
        complaint = "give the round-trip time in milliseconds, and perhaps part of a row's name";
    else if (size < 2)
        complaint = "at least two ranks are needed";
    else if (!report(milliseconds / 1000, argc == 3 ? argv[2] : ""))
        complaint = "no row has such a name";
    if (complaint && rank == 0)
        fprintf(stderr, "trips: %s\n", complaint);
    MPI_Finalize();
    return complaint ? 2 : 0;
}
