/* A thread that polls a window lets the rank's other threads into MPI. They count its polls meanwhile. */
/* ranks: 2 */
/* threads */
/* beyond the standard */
#include "cells.h"
#include "patience.h"

#include <pthread.h>

/* Polls that need no lock go on during a call, so a few thousand are no fault. */
enum { CALLS = 9, MOST_POLLS = 50000 };

static enum poll style;
static atomic_long polls;
static atomic_bool finished;

static void *keep_polling(void *argument)
{
    const struct window *w = argument;
    poll_begin(w, style, rank);
    for (; !finished; polls++)
        EXPECT_EQUAL(poll_cell(w, style, rank, 0), 0);
    poll_end(w, style, rank);
    return NULL;
}

/* A message to the rank itself waits for nobody else. */
static long polls_during_call(long value)
{
    long echo = -1;
    for (const long seen = polls; polls == seen;)
        usleep(50);
    const long before = polls;
    MPI_Sendrecv(&value, 1, MPI_LONG, 0, 0, &echo, 1, MPI_LONG, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    const long during = polls - before;
    EXPECT_EQUAL(echo, value);
    return during;
}

static void call_beside_poller(struct window *w)
{
    w->mode = LOCK_SHARED;
    for (style = 0; style < POLL_LOAD; style++) {
        const bool polling = rank == (int)style % 2;
        pthread_t poller;
        long counts[CALLS], theirs = -1;
        expect_end("calls beside a thread that polls %s memory by %s", memory_names[w->memory],
                   poll_names[style]);
        finished = false;
        /* One rank polls at a time, so that two cores can run both of its threads. */
        if (polling) {
            EXPECT_EQUAL(pthread_create(&poller, NULL, keep_polling, w), 0);
            for (int i = 0; i < CALLS; i++)
                counts[i] = polls_during_call(i);
            const long usual = median(counts, CALLS);
            EXPECT_IN(w, usual <= MOST_POLLS, "most calls waited for %ld polls by %s", usual,
                      poll_names[style]);
        }
        MPI_Sendrecv(&(long){rank}, 1, MPI_LONG, w->next, 0, &theirs, 1, MPI_LONG, w->next, 0, w->comm,
                     MPI_STATUS_IGNORE);
        EXPECT_EQUAL(theirs, w->next);
        MPI_Barrier(w->comm);
        finished = true;
        if (polling)
            pthread_join(poller, NULL);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    on_main_memories(sizeof(long), call_beside_poller);
    return test_finish();
}
