/* Threads that share an epoch, lock different targets, and make windows at the same time. */
/* ranks: 3 */
/* threads */
#include "window.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 60, LONGS = 1500, SLOT = LONGS * sizeof(long), COUNTER = THREADS * SLOT };

static struct worker {
    pthread_t thread;
    int index;
    struct window *w;
    MPI_Comm comm;
    long out[LONGS], in[LONGS];
} workers[THREADS];

static void in_threads(struct window *w, void *(*body)(void *))
{
    for (int i = 0; i < THREADS; i++) {
        workers[i].index = i;
        workers[i].w = w;
        EXPECT_EQUAL(pthread_create(&workers[i].thread, NULL, body, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

/* A thread's flush or request completes its own operations, whatever the others issue meanwhile. */
static void *put_flush_get(void *argument)
{
    struct worker *me = argument;
    const struct window *w = me->w;
    const MPI_Aint slot = window_at(w, w->next, (size_t)me->index * SLOT);
    long one = 1, ticket, last = -1;
    for (long round = 0; round < ROUNDS; round++) {
        const int count = round % 5 ? 1 + (int)round % 7 : LONGS;
        MPI_Request request;
        for (int i = 0; i < count; i++)
            me->out[i] = (round * THREADS + me->index) * LONGS + i;
        MPI_Put(me->out, count, MPI_LONG, w->next, slot, count, MPI_LONG, w->win);
        MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, window_at(w, 0, COUNTER), MPI_SUM, w->win);
        if (round % 2) {
            MPI_Win_flush_all(w->win);
        } else {
            MPI_Win_flush(w->next, w->win);
            MPI_Win_flush_local(0, w->win);
        }
        EXPECT_IN(w, ticket > last, "ticket %ld came after %ld", ticket, last);
        last = ticket;
        MPI_Rget(me->in, count, MPI_LONG, w->next, slot, count, MPI_LONG, w->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_bytes(w, "a thread's own put", me->in, me->out, (size_t)count * sizeof(long));
    }
    return NULL;
}

/* Another thread closes the epoch. */
static void *add_without_flush(void *argument)
{
    static const long one = 1;
    const struct window *w = ((struct worker *)argument)->w;
    for (int round = 0; round < ROUNDS; round++)
        MPI_Accumulate(&one, 1, MPI_LONG, 0, window_at(w, 0, COUNTER), 1, MPI_LONG, MPI_SUM, w->win);
    return NULL;
}

/* Each thread has a target of its own. */
static void *count_under_lock(void *argument)
{
    const struct worker *me = argument;
    const struct window *w = me->w;
    for (int round = 0; round < ROUNDS && me->index < w->ranks; round++) {
        const MPI_Aint counter = window_at(w, me->index, COUNTER);
        long value;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me->index, 0, w->win);
        MPI_Get(&value, 1, MPI_LONG, me->index, counter, 1, MPI_LONG, w->win);
        MPI_Win_flush(me->index, w->win);
        value++;
        MPI_Put(&value, 1, MPI_LONG, me->index, counter, 1, MPI_LONG, w->win);
        MPI_Win_unlock(me->index, w->win);
    }
    return NULL;
}

static void *wait_for_lock(void *argument)
{
    const struct window *w = argument;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, w->win);
    MPI_Win_unlock(2, w->win);
    return NULL;
}

/* A lock that another thread is still waiting for is no part of what a flush completes. */
static void flush_beside_waiting_thread(struct window *w)
{
    const long seven = 7;
    pthread_t thread;
    if (w->rank == 2)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, w->win);
    MPI_Barrier(w->comm);
    if (w->rank == 2) {
        hear(w->comm, 0);
        MPI_Win_unlock(2, w->win);
    } else if (w->rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w->win);
        EXPECT_EQUAL(pthread_create(&thread, NULL, wait_for_lock, w), 0);
        nap(10);
        MPI_Put(&seven, 1, MPI_LONG, 1, window_at(w, 1, 0), 1, MPI_LONG, w->win);
        MPI_Win_flush_all(w->win);
        MPI_Win_unlock(1, w->win);
        tell(w->comm, 2);
        pthread_join(thread, NULL);
    }
    MPI_Barrier(w->comm);
    window_expect(w, "a put beside a waiting thread", (long[]){w->rank == 1 ? 7 : 0});
}

static void expect_counter(const struct window *w, long expected)
{
    long *counter = (long *)window_hold(w) + COUNTER / sizeof(long);
    EXPECT_IN(w, *counter == expected, "the counter is %ld, not %ld", *counter, expected);
    *counter = 0;
    window_release(w);
}

static void share_epochs(struct window *w)
{
    window_exempt(w);
    for (enum mode mode = 0; mode < MODES; mode++) {
        epoch_open(w, mode, 0);
        in_threads(w, mode == LOCK_ALL ? put_flush_get : add_without_flush);
        epoch_close(w, 0);
        expect_counter(w, w->rank == 0 ? (long)ROUNDS * THREADS * w->ranks : 0);
    }
    in_threads(w, count_under_lock);
    MPI_Barrier(w->comm);
    expect_counter(w, w->rank < THREADS ? (long)ROUNDS * w->ranks : 0);
}

static void *make_windows(void *argument)
{
    const struct worker *me = argument;
    for (enum memory memory = 0; memory < MEMORIES; memory++) {
        long fixed;
        const long value = 100L * me->index + memory + 1;
        struct window w = window_open_on(me->comm, memory, sizeof(long), 1, &fixed);
        epoch_open(&w, (memory + (unsigned)me->index) % MODES, w.next);
        MPI_Put(&value, 1, MPI_LONG, w.next, window_at(&w, w.next, 0), 1, MPI_LONG, w.win);
        epoch_close(&w, w.next);
        window_expect(&w, "a thread's own window", &value);
        window_close(&w);
    }
    return NULL;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    on_main_memories(COUNTER + sizeof(long), share_epochs);
    on_main_memories(sizeof(long), flush_beside_waiting_thread);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    in_threads(NULL, make_windows);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&workers[i].comm);
    return test_finish();
}
