/* Usage: mistakes NAME wrong|right, on three ranks. Each case makes one mistake, or else puts it right.
 * check.sh holds each report against the lines that carry the case's name in a comment. */
#include <omp.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { INTS = 64, FLAG = INTS - 1 };

static bool wrong, leaves_window;
static MPI_Win win;
static int *base, got[INTS], values[INTS] = {1, 2, 3, 4};

#define PUT(target, place) MPI_Put(values, 1, MPI_INT, target, place, 1, MPI_INT, win)
#define GET(target, place) MPI_Get(got, 1, MPI_INT, target, place, 1, MPI_INT, win)

static void fence(int assertions)
{
    MPI_Win_fence(assertions, win);
}

static MPI_Datatype vector(int count, int length, int stride)
{
    MPI_Datatype type;
    MPI_Type_vector(count, length, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void two_puts(void)
{
    fence(0);
    for (int i = 0; i < 2 && rank == 0; i++)
        PUT(2, i); /* two_puts */
    if (!wrong)
        fence(0);
    for (int i = 0; i < 2 && rank == 1; i++)
        PUT(2, i); /* two_puts */
    fence(0);
}

static void strides(void)
{
    MPI_Datatype type = vector(8, 1, 2);
    fence(0);
    if (rank < 2)
        MPI_Put(values, 8, MPI_INT, 2, wrong ? 14 * rank : rank, 1, type, win); /* strides */
    fence(0);
    MPI_Type_free(&type);
}

/* Rank 0 puts and completes, `order` passes that on, and rank 1 gets. */
static void hand_over(bool remotely, void (*order)(void))
{
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        PUT(2, 0); /* local_flush message partition collective flag unseen_poll */
        (remotely ? MPI_Win_flush : MPI_Win_flush_local)(2, win);
    }
    order();
    if (rank == 1)
        GET(2, 0); /* local_flush message partition collective flag unseen_poll */
    MPI_Win_unlock_all(win);
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void local_flush(void)
{
    hand_over(!wrong, barrier);
}

static void send_one_way(void)
{
    if (rank == wrong)
        MPI_Send(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD);
    else if (rank < 2)
        MPI_Recv(NULL, 0, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(20000 * (unsigned)rank); /* the put surely comes first, and still it is a race */
}

static void message(void)
{
    hand_over(true, send_one_way);
}

static MPI_Request parts = MPI_REQUEST_NULL;

static void send_partition(void)
{
    if (rank == wrong) {
        MPI_Psend_init(values, 2, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &parts);
        MPI_Start(&parts);
        MPI_Pready_range(0, 1, parts);
    } else if (rank < 2) {
        MPI_Precv_init(got + 1, 2, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &parts);
        MPI_Start(&parts);
        for (int arrived = 0; !arrived;)
            MPI_Parrived(parts, 1, &arrived);
    }
}

static void partition(void)
{
    hand_over(true, send_partition);
    MPI_Wait(&parts, MPI_STATUS_IGNORE);
    if (rank < 2)
        MPI_Request_free(&parts);
}

static void broadcast(void)
{
    MPI_Request request;
    MPI_Ibcast(&(int){0}, 1, MPI_INT, wrong, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void collective(void)
{
    hand_over(true, broadcast);
}

static void raise_flag(void)
{
    if (rank == 0) {
        MPI_Accumulate(values, 1, MPI_INT, 2, FLAG, 1, MPI_INT, MPI_REPLACE, win);
        MPI_Win_flush(2, win);
    }
    for (int seen = 0; rank == 1 && !seen; MPI_Win_flush(2, win))
        MPI_Fetch_and_op(NULL, &seen, MPI_INT, 2, FLAG, MPI_NO_OP, win);
}

static void flag(void)
{
    hand_over(!wrong, raise_flag);
}

static void shared_lock(void)
{
    MPI_Win_lock(wrong ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 2, 0, win);
    PUT(2, 0); /* shared_lock */
    MPI_Win_unlock(2, win);
}

/* It ends only if the poller lets the other rank have the lock. */
static void locked_poll(void)
{
    for (int seen = rank == 2; !seen;) {
        MPI_Win_lock(wrong ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, win);
        if (rank == 0)
            MPI_Put(&ranks, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* locked_poll */
        seen = rank == 0 || base[0];                            /* locked_poll */
        MPI_Win_unlock(1, win);
    }
}

static void mutex(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win); /* mutex */
    if (!wrong)
        GET(2, 0);
    MPI_Win_unlock(2, win);
}

/* Without mpicc --check the loads are not seen, so MPI_Win_sync stands for them. */
static void poll_own_window(void)
{
    if (rank == 0) {
        PUT(1, FLAG);
        MPI_Win_flush(1, win);
    }
    for (bool seen = rank != 1; !seen; MPI_Win_sync(win))
        seen = ((volatile int *)base)[FLAG];
}

static void unseen_poll(void)
{
    hand_over(!wrong, poll_own_window);
}

static void changed_buffer(void)
{
    MPI_Win_lock_all(0, win);
    PUT(2, rank); /* changed_buffer */
    if (!wrong)
        MPI_Win_flush_local(2, win);
    values[0] = 7;
    MPI_Win_unlock_all(win);
}

static void mixed_types(void)
{
    fence(0);
    MPI_Datatype type = wrong && rank ? MPI_FLOAT : MPI_INT;
    MPI_Accumulate(values, 1, type, 2, 0, 1, type, MPI_SUM, win); /* mixed_types */
    fence(0);
}

static void no_precede(void)
{
    fence(MPI_MODE_NOPRECEDE);
    PUT(2, rank);
    MPI_Win_fence(wrong ? MPI_MODE_NOPRECEDE : 0, win); /* no_precede */
}

static void no_succeed(void)
{
    MPI_Win_fence(wrong && rank ? 0 : MPI_MODE_NOSUCCEED, win); /* no_succeed */
}

static void no_put(void)
{
    MPI_Win_fence(rank == (wrong ? 2 : 1) ? MPI_MODE_NOPUT : 0, win); /* no_put */
    PUT(2, rank);                                                     /* no_put */
    fence(0);
}

static void no_store(void)
{
    fence(0);
    base[0] = 1;                                      /* no_store */
    MPI_Win_fence(wrong ? MPI_MODE_NOSTORE : 0, win); /* no_store */
}

static void no_check_lock(void)
{
    for (int turn = 0; turn < ranks; turn++) {
        if (turn == rank) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, MPI_MODE_NOCHECK, win); /* no_check_lock */
            MPI_Win_unlock(2, win);
        }
        if (!wrong)
            barrier();
    }
}

static void no_check_start(void)
{
    MPI_Group all;
    MPI_Win_get_group(win, &all);
    MPI_Win_post(all, MPI_MODE_NOCHECK, win);
    if (!wrong)
        barrier();
    MPI_Win_start(all, MPI_MODE_NOCHECK, win); /* no_check_start */
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Group_free(&all);
}

static void overlap(void)
{
    MPI_Datatype type = vector(2, 2, 1);
    fence(0);
    if (wrong)
        MPI_Put(values, 4, MPI_INT, rank, 0, 1, type, win); /* overlap */
    else
        MPI_Get(got, 4, MPI_INT, rank, 0, 1, type, win);
    fence(0);
    MPI_Type_free(&type);
}

static void load(void)
{
    fence(0);
    if (rank == 0)
        PUT(1, 0); /* load */
    if (rank == 1)
        got[0] = base[!wrong]; /* load */
    fence(0);
}

static void early_result(void)
{
    MPI_Request request;
    MPI_Win_lock_all(0, win);
    MPI_Rget(got, 1, MPI_INT, 2, 0, 1, MPI_INT, win, &request); /* early_result */
    if (!wrong)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    memcpy(values, got, sizeof(int)); /* early_result */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

static void team(void)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win);
            MPI_Get(base, 1, MPI_INT, 2, 1, 1, MPI_INT, win); /* team */
            MPI_Win_unlock(2, win);
        }
        if (!wrong) {
#pragma omp barrier
        }
        if (omp_get_thread_num() == 1)
            got[0] = base[0]; /* team */
    }
}

/* Any thread's flush may end another's put, which is then complete for both. */
static void shared_epoch(void)
{
    MPI_Win_lock_all(0, win);
#pragma omp parallel num_threads(4)
    for (int round = 0, mine; round < 200; round++) {
        const int place = 4 * rank + (wrong ? 0 : omp_get_thread_num());
        PUT(2, place); /* shared_epoch */
        MPI_Win_flush(2, win);
        MPI_Get(&mine, 1, MPI_INT, 2, place, 1, MPI_INT, win);
        MPI_Win_flush(2, win);
    }
    MPI_Win_unlock_all(win);
}

/* Turns, each of which the construct orders. */
static void turn(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, win);
    base[0]++;
    MPI_Get(base, 1, MPI_INT, 2, 1, 1, MPI_INT, win);
    MPI_Win_unlock(2, win);
}

static void constructs(void)
{
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(3)
    {
#pragma omp critical
        turn();
#pragma omp barrier
        omp_set_lock(&lock);
        turn();
        omp_unset_lock(&lock);
#pragma omp barrier
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 6; i++)
#pragma omp ordered
            turn();
#pragma omp single
        for (int i = 0; i < 6; i++)
#pragma omp task depend(inout : lock)
            turn();
#pragma omp sections
        {
#pragma omp section
            MPI_Sendrecv(base, wrong, MPI_INT, 0, 0, got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, /* constructs */
                         MPI_STATUS_IGNORE);
#pragma omp section
            turn();
        }
    }
    turn();
    omp_destroy_lock(&lock);
}

static void open_epoch(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); /* open_epoch */
    leaves_window = wrong;
    if (!wrong)
        MPI_Win_unlock(0, win);
}

static void open_window(void)
{
    leaves_window = wrong;
}

static void open_request(void)
{
    MPI_Request request;
    MPI_Win_lock_all(0, win);
    MPI_Rget(got, 1, MPI_INT, 2, 0, 1, MPI_INT, win, &request);
    MPI_Win_unlock_all(win);
    if (!wrong)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void unfreed_type(void)
{
    MPI_Datatype type = vector(2, 1, 2);
    if (!wrong)
        MPI_Type_free(&type);
}

int main(int argc, char **argv)
{
    const bool threads = argc == 3 && strstr("team shared_epoch constructs", argv[1]);
    test_start(threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    EXPECT(argc == 3 && ranks == 3, "give a case and wrong or right, on three ranks");
    wrong = !strcmp(argv[2], "wrong");
    MPI_Win_allocate(sizeof got, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win); /* open_window */
    MPI_Win_set_name(win, "cells\033[2J");
    memset(base, 0, sizeof got);
    barrier();
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
#define CASE(name) {#name, name}
        CASE(two_puts),   CASE(strides),     CASE(local_flush),    CASE(message),       CASE(collective),
        CASE(flag),       CASE(shared_lock), CASE(changed_buffer), CASE(mixed_types),   CASE(no_precede),
        CASE(no_succeed), CASE(no_put),      CASE(no_store),       CASE(no_check_lock), CASE(no_check_start),
        CASE(overlap),    CASE(load),        CASE(early_result),   CASE(team),          CASE(shared_epoch),
        CASE(constructs), CASE(open_epoch),  CASE(open_window),    CASE(open_request),  CASE(unfreed_type),
        CASE(partition),  CASE(mutex),       CASE(locked_poll),    CASE(unseen_poll)};
    size_t chosen = 0;
    while (strcmp(cases[chosen].name, argv[1]) != 0)
        EXPECT(++chosen < sizeof cases / sizeof *cases, "there is no case %s", argv[1]);
    cases[chosen].run();
    if (!leaves_window)
        MPI_Win_free(&win);
    return test_finish();
}
