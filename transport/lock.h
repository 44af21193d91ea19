/* The progress lock. It guards all of the library's state, but for what says otherwise. MPI calls hold it,
 * except for RMA on mapped memory, and so do the helper threads while they serve. Any wait lets others in.
 *
 * It is recursive, since a user's callback may call MPI. It is fair: threads that find it taken queue, and
 * the first of them can be overtaken for LOCK_OVERTAKING_NS and no longer. */
#pragma once

#include "transport/machine.h"

struct progress_lock {
    _Alignas(CACHE_LINE) atomic_bool taken;
    atomic_uint contenders; /* threads that are waiting for it */
};
extern struct progress_lock progress_lock_state HIDDEN;
extern THREAD_LOCAL unsigned progress_depth;
/* Several of the program's threads may be in the library at once. Set before they are. */
extern bool progress_threaded HIDDEN;

static inline bool progress_is_contended(void)
{
    return atomic_load_explicit(&progress_lock_state.contenders, memory_order_relaxed);
}

/* Fails while another thread holds the lock or waits for it. */
static inline bool progress_try_lock(void)
{
    if (progress_depth == 0 &&
        UNLIKELY(progress_is_contended() ||
                 atomic_exchange_explicit(&progress_lock_state.taken, true, memory_order_acquire)))
        return false;
    progress_depth++;
    return true;
}

void progress_lock_contended(void);

static inline void progress_lock(void)
{
    if (UNLIKELY(!progress_try_lock()))
        progress_lock_contended();
}

static inline void progress_unlock(void)
{
    if (--progress_depth == 0)
        atomic_store_explicit(&progress_lock_state.taken, false, memory_order_release);
}

/* Around a user's callback, which may block on a lock of its own: gives the progress lock up at any depth. */
unsigned progress_leave(void);
void progress_return(unsigned depth);
/* The same around one expression, whose value it has. */
#define WITHOUT_LOCK(...)                                                                              \
    __extension__({                                                                                    \
        __attribute__((cleanup(progress_return_to), unused)) const unsigned depth_ = progress_leave(); \
        __VA_ARGS__;                                                                                   \
    })
/* Holds the progress lock until the enclosing block ends. */
#define LOCK_THIS_BLOCK() \
    __attribute__((cleanup(progress_unlock_at), unused)) const char locked_ = (progress_lock(), 0)

static inline void progress_return_to(const unsigned *depth)
{
    progress_return(*depth);
}

static inline void progress_unlock_at(const char *scope UNUSED)
{
    progress_unlock();
}
