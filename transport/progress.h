/* The progress lock, and the one routine in which every wait is spent.
 *
 * The lock guards all of the library's state. Every MPI call holds it, but for the mapped short paths of RMA,
 * and so do the helper threads while they run message handlers. Any wait lets other threads in. */
#ifndef ORIEL_PROGRESS_H
#define ORIEL_PROGRESS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

enum { CACHE_LINE = 64 };

extern atomic_bool progress_locked;
extern THREAD_LOCAL unsigned progress_depth;
/* Several of the program's threads may be in the library at once. Set before they are. */
extern bool progress_threaded;

void progress_lock_contended(void);

/* Recursive, since a user's callback may call MPI. */
static inline void progress_lock(void)
{
    if (progress_depth++ == 0 &&
        UNLIKELY(atomic_exchange_explicit(&progress_locked, true, memory_order_acquire)))
        progress_lock_contended();
}

static inline void progress_unlock(void)
{
    if (--progress_depth == 0)
        atomic_store_explicit(&progress_locked, false, memory_order_release);
}

/* Around a user's callback, which may block on a lock of its own: gives the progress lock up at any depth. */
unsigned progress_leave(void);
void progress_return(unsigned depth);

/* Runs the handlers of what has arrived, and sends what was waiting. True if anything happened.
 * Neither this nor a wait may be called from a handler, a task or a poller. */
bool progress_poll(void);
/* For calls that a program spins on, such as MPI_Test: polls, and yields after many calls in vain. */
void progress_test(void);

/* A floor above that has work of its own to advance. poll runs in each progress_poll while the poller is
 * added, on the program's threads only, so it may run a user's callback. It returns true if anything
 * happened. */
struct progress_poller {
    bool (*poll)(void);
    struct progress_poller *next;
};
void progress_add_poller(struct progress_poller *poller);
void progress_remove_poller(struct progress_poller *poller);

enum { PROGRESS_ANYONE = -1 };

struct progress_waiter {
    int peer; /* whose handlers we wait for: its helper is woken if it stays away from MPI */
    unsigned idle_polls;
    unsigned doublings; /* of the time until it sleeps */
    uint64_t idle_since, yielded_at;
    bool urged;
};

/* One step of a wait: polls, and when nothing happens spins, then yields, then sleeps. */
void progress_wait(struct progress_waiter *waiter);

#define PROGRESS_UNTIL(condition, awaited_peer)                    \
    do {                                                           \
        struct progress_waiter waiter_ = {.peer = (awaited_peer)}; \
        while (!(condition))                                       \
            progress_wait(&waiter_);                               \
    } while (0)

/* Ends the sleep of this process's waiting threads, after a change that no message announces. */
void progress_wake(void);

/* Nanoseconds on the monotonic clock. */
uint64_t progress_now(void);

#endif
