/* Usage: explored CASE [VARIANT]. Small programs whose outcomes the scripts list. */
#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { CELLS = 16 };

static const int ones[CELLS] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, zero;
static int rank, ranks, variant;
static volatile int *cells;
static MPI_Win win;

static void put(const int *values, int count, int target, int cell)
{
    MPI_Put(values, count, MPI_INT, target, cell, count, MPI_INT, win);
}

static int fetch(int value, int target, int cell, MPI_Op op)
{
    int old;
    MPI_Fetch_and_op(&value, &old, MPI_INT, target, cell, op, win);
    MPI_Win_flush(target, win);
    return old;
}

static int get(int target, int cell)
{
    int value;
    MPI_Get(&value, 1, MPI_INT, target, cell, 1, MPI_INT, win);
    MPI_Win_flush(target, win);
    return value;
}

static void increment(int target, int cell)
{
    const int value = get(target, cell) + 1;
    put(&value, 1, target, cell);
    MPI_Win_flush(target, win);
}

static void print_at_end(int cell)
{
    MPI_Barrier(WORLD);
    if (rank == 0)
        printf("%d\n", cells[cell]);
}

static int receive(int source)
{
    int value;
    MPI_Recv(&value, 1, MPI_INT, source, 0, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static void send(int target)
{
    MPI_Send(&rank, 1, MPI_INT, target, 0, WORLD);
}

static MPI_Group only(int member)
{
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

/* The variant's lock is shared, and loses updates. */
static void counter(void)
{
    MPI_Win_lock(variant ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win);
    increment(0, 0);
    MPI_Win_unlock(0, win);
    print_at_end(0);
}

static void lock_order(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    printf("%d\n", fetch(1, 0, 0, MPI_SUM));
    MPI_Win_unlock(0, win);
}

static void two_locks(void)
{
    const int first = variant ? 0 : rank;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, first, 0, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - first, 0, win);
    MPI_Win_unlock(1 - first, win);
    MPI_Win_unlock(first, win);
}

static void lock_poll(void)
{
    for (int seen = 0; !seen;) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        if (rank == 1)
            put(ones, 1, 0, variant);
        seen = rank == 1 || get(0, 0);
        MPI_Win_unlock(0, win);
    }
}

static void spin_lock(void)
{
    MPI_Win_lock_all(0, win);
    for (int old = 1; old;) {
        MPI_Compare_and_swap(ones, &zero, &old, MPI_INT, 0, 1, win);
        MPI_Win_flush(0, win);
    }
    increment(0, 0);
    fetch(0, 0, 1, MPI_REPLACE);
    MPI_Win_unlock_all(win);
    print_at_end(0);
}

static void queue_lock(void)
{
    enum { COUNT, TAIL, NEXT, GO };
    const int me = rank + 1;
    int tail = 0, next = 0;
    MPI_Win_lock_all(0, win);
    const int before = fetch(me, 0, TAIL, MPI_REPLACE);
    if (before) {
        fetch(me, before - 1, NEXT, MPI_REPLACE);
        while (!fetch(0, rank, GO, MPI_NO_OP))
            continue;
    }
    increment(0, COUNT);
    MPI_Compare_and_swap(&zero, &me, &tail, MPI_INT, 0, TAIL, win);
    MPI_Win_flush(0, win);
    while (tail != me && !(next = fetch(0, rank, NEXT, MPI_NO_OP)))
        continue;
    if (next)
        fetch(1, next - 1, GO, MPI_REPLACE);
    MPI_Win_unlock_all(win);
    print_at_end(COUNT);
}

/* Variant 1 spins with no call, and 2 accumulates. */
static void last_word(void)
{
    MPI_Win_lock_all(0, win);
    if (rank == 0 && variant == 2)
        MPI_Accumulate(ones, CELLS, MPI_INT, 1, 0, CELLS, MPI_INT, MPI_SUM, win);
    else if (rank == 0)
        put(ones, variant ? 2 : CELLS, 1, variant ? CELLS - 2 : 0);
    while (rank == 1 && !cells[CELLS - 1])
        if (variant != 1)
            MPI_Win_sync(win);
    if (rank == 1)
        printf("%d\n", cells[CELLS - 2]);
    MPI_Win_unlock_all(win);
}

static void strided(void)
{
    int values[] = {1, 2, 3, 4, 5, 6}, old[6] = {0};
    MPI_Datatype type;
    MPI_Type_vector(3, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Win_fence(0, win);
    if (rank == 1) {
        MPI_Accumulate(values, 1, type, 0, 1, 1, type, MPI_SUM, win);
        MPI_Get_accumulate(values, 3, MPI_INT, old, 1, type, 0, 1, 1, type, MPI_PROD, win);
    }
    MPI_Win_fence(0, win);
    if (rank == 1)
        MPI_Send(old, 1, type, 0, 0, WORLD);
    else
        MPI_Recv(old, 3, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        printf("%d%d%d %d,%d,%d\n", old[0], old[1], old[2], cells[1], cells[3], cells[5]);
    MPI_Type_free(&type);
}

/* The variant looks by an atomic, which must see the update. */
static void late_update(void)
{
    int old;
    MPI_Request request;
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Rget_accumulate(ones, 1, MPI_INT, &old, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        send(1);
        receive(1);
    } else {
        receive(0);
        MPI_Win_sync(win);
        printf("%d\n", variant ? fetch(0, 1, 0, MPI_NO_OP) : cells[0]);
        send(0);
    }
    MPI_Win_unlock_all(win);
}

static void read_twice(void)
{
    int sum = 0;
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 3 && rank == 1; i++)
        sum = 10 * sum + fetch(0, 0, 0, MPI_NO_OP);
    if (rank == 0)
        fetch(1, 0, 0, MPI_REPLACE);
    else
        printf("%03d\n", sum);
    MPI_Win_unlock_all(win);
}

/* The second flag can be seen first, although it is raised last. */
static void two_flags(void)
{
    int which = 0;
    MPI_Win_lock_all(0, win);
    for (int cell = 0; rank == 1 && cell < 2; cell++)
        fetch(1, 0, cell, MPI_REPLACE);
    while (rank == 0 && !fetch(0, 0, which, MPI_NO_OP))
        which = !which;
    if (rank == 0)
        printf("%d\n", which);
    MPI_Win_unlock_all(win);
}

/* Puts race; the variant's sums do not. */
static void fence(void)
{
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (variant)
        MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    else if (rank)
        put(&rank, 1, 0, 0);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0)
        printf("%d\n", cells[0]);
}

static void lone_fence(void)
{
    if (rank == 0)
        MPI_Win_fence(0, win);
    MPI_Barrier(WORLD);
}

/* Variant 1 tests in a loop, 2 tests once, and 3 starts before it posts. */
static void exposure(void)
{
    int ended = 0;
    MPI_Group other = only(1 - rank);
    if (variant != 3)
        MPI_Win_post(other, 0, win);
    MPI_Win_start(other, 0, win);
    if (variant == 3)
        MPI_Win_post(other, 0, win);
    put(ones, 1, 1 - rank, 0);
    MPI_Win_complete(win);
    while (variant == 1 && !ended)
        MPI_Win_test(win, &ended);
    if (variant == 2 && rank == 0) {
        MPI_Win_test(win, &ended);
        printf("%s ", ended ? "early" : "late");
    }
    if (!ended)
        MPI_Win_wait(win);
    if (rank == 0)
        printf("%d\n", cells[0]);
    MPI_Group_free(&other);
}

/* Variant 1 probes, 2 polls by a matched probe, and 3 waits for any of several requests. */
static void wildcard(void)
{
    MPI_Request requests[CELLS];
    int values[CELLS];
    for (int i = 1; rank == 0 && variant == 3 && i < ranks; i++)
        MPI_Irecv(&values[i - 1], 1, MPI_INT, i, 0, WORLD, &requests[i - 1]);
    for (int i = 1; rank == 0 && i < ranks; i++) {
        MPI_Status status = {.MPI_SOURCE = MPI_ANY_SOURCE};
        MPI_Message message;
        int index = 0;
        if (variant == 1)
            MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status);
        for (int found = variant != 2; !found;)
            MPI_Improbe(MPI_ANY_SOURCE, 0, WORLD, &found, &message, MPI_STATUS_IGNORE);
        if (variant == 2)
            MPI_Mrecv(values, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        else if (variant == 3)
            MPI_Waitany(ranks - 1, requests, &index, MPI_STATUS_IGNORE);
        else
            values[0] = receive(status.MPI_SOURCE);
        printf("%d%s", values[index], i + 1 < ranks ? "" : "\n");
    }
    if (rank)
        send(0);
}

/* Rank 1's message can come first only if rank 2's was buffered. */
static void overtake(void)
{
    if (rank == 0) {
        printf("%d\n", receive(MPI_ANY_SOURCE));
        receive(MPI_ANY_SOURCE);
        return;
    }
    if (rank == 1)
        receive(2);
    send(0);
    if (rank == 2)
        send(1);
}

static void wrong_match(void)
{
    if (rank)
        send(0);
    else if (printf("%d\n", receive(MPI_ANY_SOURCE)))
        receive(2);
}

static void head_to_head(void)
{
    int value = rank;
    if (variant)
        MPI_Sendrecv_replace(&value, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    else
        send(1 - rank), receive(1 - rank);
}

/* The variant cancels. */
static void test_once(void)
{
    int value, flag = 0;
    MPI_Request request;
    MPI_Status status;
    if (rank == 1) {
        send(0);
        return;
    }
    MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    variant ? MPI_Cancel(&request) : MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    if (variant && !MPI_Test_cancelled(&status, &flag) && flag)
        receive(1);
    printf("%d\n", flag);
}

static void collectives(void)
{
    int sum = rank;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy, &request);
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    if (rank == 0)
        printf("%d\n", sum);
}

static void early_root(void)
{
    int value = 0;
    if (rank == 1)
        receive(0);
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (rank == 0)
        send(1);
}

/* Each rank fails if it comes second. */
static void failure(void)
{
    MPI_Win_lock_all(0, win);
    if (fetch(1, 0, 0, MPI_SUM) && printf("second\n"))
        rank ? MPI_Abort(WORLD, 5) : abort();
    MPI_Win_unlock_all(win);
}

/* The notification orders its own data, and not the variant's earlier put. */
static void notified(void)
{
    MPI_Count seen = 0;
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        put(ones, 1, 1, 2);
        MPIX_Put_notify(ones, 2, MPI_INT, 1, 0, 2, MPI_INT, 1, win);
        receive(1);
    } else {
        while (!seen)
            MPIX_Win_get_notify_value(win, 1, &seen);
        printf("%d\n", variant ? cells[2] : cells[0] + cells[1]);
        send(0);
    }
    MPI_Win_unlock_all(win);
}

static void shared(void)
{
    MPI_Win common;
    MPI_Aint size;
    int *mine, *first, unit;
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &mine, &common);
    MPI_Win_shared_query(common, 0, &size, &unit, &first);
    MPI_Win_lock_all(0, common);
    *mine = 0;
    MPI_Barrier(WORLD);
    *mine = 1;
    MPI_Win_sync(common);
    printf("%d\n", first[1 - rank]);
    MPI_Win_unlock_all(common);
    MPI_Win_free(&common);
}

/* The variant misses the attached memory. */
static void dynamic(void)
{
    static int attached;
    MPI_Win loose;
    MPI_Aint address;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &loose);
    MPI_Win_set_errhandler(loose, MPI_ERRORS_RETURN);
    MPI_Win_attach(loose, &attached, sizeof attached);
    MPI_Get_address(&attached, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 0, WORLD);
    MPI_Win_fence(0, loose);
    if (rank == 1)
        MPI_Put(ones, 1, MPI_INT, 0, address + variant, 1, MPI_INT, loose);
    const int error = MPI_Win_fence(0, loose);
    printf("%d\n", rank ? error == MPI_ERR_RMA_RANGE : attached);
    MPI_Win_free(&loose);
}

static void computes(void)
{
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 20; rank == 1 && clock() < end;)
        continue;
    lock_order();
}

/* It goes by what the run before it has left. */
static void fickle(void)
{
    if (rank == 0 && (unlink("fickle") == 0 || fclose(fopen("fickle", "w"))))
        MPI_Win_sync(win);
    lock_order();
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(counter),     CASE(lock_order),   CASE(two_locks), CASE(lock_poll),   CASE(spin_lock),
                 CASE(queue_lock),  CASE(last_word),    CASE(strided),   CASE(late_update), CASE(read_twice),
                 CASE(fence),       CASE(lone_fence),   CASE(exposure),  CASE(wildcard),    CASE(overtake),
                 CASE(wrong_match), CASE(head_to_head), CASE(test_once), CASE(collectives), CASE(failure),
                 CASE(notified),    CASE(shared),       CASE(dynamic),   CASE(computes),    CASE(fickle),
                 CASE(two_flags),   CASE(early_root)};
    static int memory[CELLS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    variant = argc > 2 ? *argv[2] - '0' : 0;
    cells = memory;
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            cases[i].run();
    MPI_Win_free(&win);
    return MPI_Finalize();
}
