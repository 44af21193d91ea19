/* What the rest of this floor needs of the passive-target calls. */
#ifndef ORIEL_RMA_LOCK_H
#define ORIEL_RMA_LOCK_H

#include "mpi/rma/window.h"

/* Under MPI_Win_lock_all, takes the locks of all memory that loads and stores can reach with no call. */
void lock_mapped_targets(struct window *win);
/* Takes the lock that a tool has put off, if there is one in that window, or with NULL in any. */
void lock_take_put_off(const struct window *win);
/* Until no unlock of ours has anything left to do. */
void lock_await_releases(struct window *win);
/* In an internal window: takes a lock and waits for it, or with UNLOCKED releases it. */
void lock_internal(struct window *win, int rank, enum rma_lock lock);

#endif
