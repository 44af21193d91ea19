/* How a rank comes by its locks, and in which order. */
#pragma once

#include "mpi/rma/window.h"

static inline enum rma_lock grant_lock_of(const struct window *win, const struct rma_target *target)
{
    return win->lock_all ? win->lock_all : (enum rma_lock)target->lock;
}

/* Asks for a target's lock, unless that has been done, and leaves it pending or locked. It waits only for an
 * exclusive lock that the target cannot grant by itself. */
void grant_request(struct window *win, struct rma_target *target);
/* The program needs this target, even if it cannot have the locks that it asked for earlier. */
void grant_demand(struct rma_target *target);
/* All three of those steps: asks, demands, and waits until it is locked. */
void grant_await(struct window *win, struct rma_target *target);
void grant_await_window(const struct window *win);
/* Is it pending, or is some thread waiting for it? */
bool grant_is_under_way(const struct rma_target *target);

/* Requests of all windows that are not yet granted. */
extern atomic_uint grant_pending HIDDEN;
/* Those that this thread has made. */
void grant_await_earlier(void);

/* At the target: takes or releases our lock for an origin. True if that has to wait for it. */
bool grant_by_proxy(struct window *win, int origin, enum rma_call_kind kind);
