/* The performance variables count what happens while they are started, also in an epoch that is open. */
/* ranks: 2 */
/* paths: node fabric */
/* beyond the standard */
#include <string.h>

#include "test/mpi/expect.h"

enum { PUTS = 10 };

static MPI_T_pvar_session session;

static MPI_T_pvar_handle started(const char *kind, const char *what)
{
    char name[64];
    int index, count;
    MPI_T_pvar_handle handle;
    snprintf(name, sizeof name, "%s_%s", kind, what);
    const int class = strcmp(what, "BYTES") ? MPI_T_PVAR_CLASS_COUNTER : MPI_T_PVAR_CLASS_AGGREGATE;
    EXPECT_EQUAL(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    MPI_T_pvar_start(session, handle);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle)
{
    unsigned long long value;
    EXPECT_EQUAL(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

/* Each put is followed by its flush, and then three operations share one. */
static void operate(MPI_Win win)
{
    long value = 1, got[2];
    for (int i = 0; i < PUTS; i++) {
        MPI_Put(&value, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
        MPI_Win_flush(1, win);
    }
    MPI_Get(got, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Get(got + 1, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Accumulate(&value, 1, MPI_LONG, 1, 1, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush(1, win);
}

/* Between nodes the kind of link depends on the provider, so either may count. */
static void operations(MPI_Win win, const char *kind, const char *or_kind, int between_nodes)
{
    MPI_Win_lock_all(0, win);
    operate(win);
    MPI_T_pvar_handle count = started(kind, "OPERATIONS"), bytes = started(kind, "BYTES"),
                      or_count = started(or_kind, "OPERATIONS"), trips = started("ROUND", "TRIPS");
    for (int round = 1; round <= 2; round++) {
        operate(win);
        MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES);
        operate(win);
        EXPECT_EQUAL(value_of(count) + value_of(or_count), round * (PUTS + 3));
        EXPECT_EQUAL(value_of(bytes), value_of(count) * sizeof(long));
        MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    }
    /* A helper thread may take an answer before the flush has to wait for it. */
    EXPECT(between_nodes ? value_of(trips) > 0 && value_of(trips) <= 2 * (PUTS + 3) : !value_of(trips),
           "%llu round trips", value_of(trips));
    MPI_Win_unlock_all(win);
    MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES);
}

static unsigned long long sum_of(MPI_T_pvar_handle handle)
{
    unsigned long long sum = value_of(handle);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

/* Rank 1 holds its lock until rank 0's request has been counted, at either of them. */
static void lock_wait(MPI_Win win)
{
    MPI_T_pvar_handle waits = started("LOCK", "WAITS");
    if (rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    EXPECT_EQUAL(sum_of(waits), 0);
    if (rank == 0) {
        MPI_Win_lock_all(0, win);
        MPI_Put(&(long){0}, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    }
    while (!sum_of(waits))
        continue;
    if (rank == 0)
        MPI_Win_unlock_all(win);
    else
        MPI_Win_unlock(1, win);
    EXPECT_EQUAL(sum_of(waits), 1);
}

static void unexpected(void)
{
    MPI_T_pvar_handle messages = started("UNEXPECTED", "MESSAGES");
    MPI_Request requests[2];
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    EXPECT_EQUAL(value_of(messages), 1);
}

int main(void)
{
    long own[2] = {0}, *base;
    int node_size;
    MPI_Comm node;
    MPI_Win allocated, created;
    test_start(MPI_THREAD_SINGLE);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(&session);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &node_size);
    MPI_Win_allocate(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &allocated);
    MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_WORLD, &created);
    if (rank == 0 && node_size == 1) {
        operations(allocated, "STREAM", "ADAPTER", 1);
    } else if (rank == 0) {
        operations(allocated, "MAPPED", "STREAM", 0);
        operations(created, "NEIGHBOUR", "STREAM", 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    lock_wait(allocated);
    MPI_Win_free(&allocated);
    MPI_Win_free(&created);
    MPI_Comm_free(&node);
    if (rank == 0) { /* rank 1 sends nothing meanwhile */
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        unexpected();
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_T_finalize();
    return test_finish();
}
