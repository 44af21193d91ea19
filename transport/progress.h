/* The one routine in which every wait is spent, and its forms for calls that a program polls with.
 *
 * A caller that lacks the progress lock polls only while the lock is free, and so never waits for it. None of
 * these may be called from a handler, a task, a service or a poller. */
#pragma once

#include "transport/lock.h"

/* Runs the handlers of what has arrived, and sends what was waiting. True if anything happened. */
bool progress_poll(void);
/* For calls that a program spins on, such as MPI_Test: polls, and yields after many calls in vain. */
bool progress_test(void);

extern THREAD_LOCAL int progress_ticks_left;
void progress_ticks_over(void);

/* For a call that has nothing to wait for, but that a program may spin on: polls now and then. */
static inline void progress_tick(void)
{
    if (UNLIKELY(--progress_ticks_left < 0))
        progress_ticks_over();
}

/* For a short path, which leaves the poll to its long one: counts a tick, unless it is time for that. */
static inline bool progress_skip_tick(void)
{
    return LIKELY(--progress_ticks_left >= 0);
}

/* A floor above that has work of its own to advance. poll runs in each progress_poll while the poller is
 * added, on the program's threads only, so it may run a user's callback. It returns true if anything
 * happened. */
struct progress_poller {
    bool (*poll)(void);
    struct progress_poller *next;
};
void progress_add_poller(struct progress_poller *poller);
void progress_remove_poller(struct progress_poller *poller);

/* Starts as zeros. */
struct progress_waiter {
    bool busy; /* something happened in the last step */
    unsigned idle_polls;
    uint64_t idle_since, yielded_at;
    uint64_t noticed_at; /* by the onlooker */
};

/* Sees each step of every wait while runtime_job.watched is set. */
extern void (*progress_onlooker)(struct progress_waiter *waiter, const void *subject);

/* One step of a wait: polls, and when nothing happens spins, then yields, then sleeps for a bounded time.
 * The subject is for the onlooker: the request that is awaited, or NULL. */
void progress_wait_for(struct progress_waiter *waiter, const void *subject);
#define progress_wait(waiter) progress_wait_for(waiter, NULL)

#define PROGRESS_UNTIL(condition) PROGRESS_AWAIT(NULL, condition)
#define PROGRESS_AWAIT(subject, condition)        \
    do {                                          \
        struct progress_waiter waiter_ = {0};     \
        while (!(condition))                      \
            progress_wait_for(&waiter_, subject); \
    } while (0)

/* Ends the sleep of this process's waiting threads, after a change that no message announces. */
void progress_wake(void);
