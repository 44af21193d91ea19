/* Nothing overtakes what it must follow: at a fence, when threads become possible, and beside another thread.
 */
/* ranks: 2 */
/* paths: node fabric */
/* threads */
#include "../expect.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { LONGS = 1 << 18, DIRECT_LONGS = 1024, SPREAD_LONGS = 70000, STREAMED = 8 };

static MPI_Win win;
static long *window, buffer[LONGS];
static atomic_bool stop;

/* The get's answer lands in a window, where the next epoch reads it by another way. */
static void answer_before_next_epoch(void)
{
    for (long round = 1; round <= 1000; round++) {
        window[0] = rank ? -1 : round;
        MPI_Win_fence(0, win);
        if (rank == 1)
            MPI_Get(window, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
        MPI_Win_fence(0, win);
        if (rank == 0)
            MPI_Get(buffer, DIRECT_LONGS, MPI_LONG, 1, 0, DIRECT_LONGS, MPI_LONG, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        if (rank == 0)
            EXPECT_EQUAL(buffer[0], round);
    }
}

static MPI_Session get_across_session_start(void)
{
    MPI_Session session;
    for (long i = 0; i < LONGS; i++)
        window[i] = i + 1;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Get(buffer, LONGS, MPI_LONG, !rank, 0, LONGS, MPI_LONG, win);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    MPI_Win_flush(!rank, win);
    for (long i = LONGS; i--;)
        EXPECT_EQUAL(buffer[i], i + 1);
    MPI_Win_unlock_all(win);
    return session;
}

static void *keep_flushing(void *unused)
{
    while (!stop)
        MPI_Win_flush(1, win);
    return unused;
}

static void accumulate_in_order(void)
{
    MPI_Datatype spread;
    MPI_Type_vector(SPREAD_LONGS, 1, 2, MPI_LONG, &spread);
    MPI_Type_commit(&spread);
    for (long round = 1, got; round <= 100; round++) {
        buffer[SPREAD_LONGS - 1] = round;
        MPI_Accumulate(buffer, SPREAD_LONGS, MPI_LONG, 1, 0, 1, spread, MPI_REPLACE, win);
        MPI_Fetch_and_op(NULL, &got, MPI_LONG, 1, 2 * (SPREAD_LONGS - 1), MPI_NO_OP, win);
        MPI_Win_flush(1, win);
        EXPECT_EQUAL(got, round);
    }
    MPI_Type_free(&spread);
}

/* There is no moment without a get under way. */
static void *keep_getting(void *unused)
{
    static long results[STREAMED][LONGS - 1];
    MPI_Request requests[STREAMED];
    for (int i = 0; i < STREAMED; i++)
        requests[i] = MPI_REQUEST_NULL;
    for (int i = 0; !stop; i = (i + 1) % STREAMED) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Rget(results[i], LONGS - 1, MPI_LONG, 1, 1, LONGS - 1, MPI_LONG, win, &requests[i]);
    }
    MPI_Waitall(STREAMED, requests, MPI_STATUSES_IGNORE);
    return unused;
}

static void put_and_flush(void)
{
    for (long round = 1, got; round <= 4; round++) {
        MPI_Put(&round, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
        MPI_Win_flush(1, win);
        MPI_Get(&got, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
        MPI_Win_flush(1, win);
        EXPECT_EQUAL(got, round);
    }
}

static void beside(void *(*other)(void *), void (*body)(void))
{
    pthread_t thread;
    stop = false;
    MPI_Win_lock_all(0, win);
    EXPECT_EQUAL(pthread_create(&thread, NULL, other, NULL), 0);
    body();
    stop = true;
    pthread_join(thread, NULL);
    MPI_Win_unlock_all(win);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Win_allocate(sizeof buffer, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window, &win);
    answer_before_next_epoch();
    MPI_Session session = get_across_session_start();
    MPI_Win_free(&win);

    MPI_Comm comm = comm_of_set(session, "mpi://WORLD");
    MPI_Win_allocate(sizeof buffer, sizeof(long), MPI_INFO_NULL, comm, &window, &win);
    if (rank == 0) {
        beside(keep_flushing, accumulate_in_order);
        beside(keep_getting, put_and_flush);
    }
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    return test_finish();
}
