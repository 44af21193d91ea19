/* What the synchronisation calls offer to the rest of this floor, and to the floors above. */
#pragma once

#include "mpi/rma/epoch.h"
#include "mpi/rma/grant.h"

/* ---- fence.c: the parts of MPI_Win_fence that others use. */
/* What a fence leaves open. */
void fence_open(struct window *win, int assertions);
/* A barrier over the window's control words. */
void fence_barrier(struct window *win);
/* At the target of a CALL_FENCE. Always true: the origin's next epoch has to wait for ours. */
bool fence_take_arrival(struct window *win, int origin);

/* ---- pscw.c: the part of MPI_Win_start that others use. */
/* For an MPI_Win_start that was given MPI_MODE_NOCHECK in its stead. */
void pscw_await_posts(struct window *win);

/* ---- lock.c: what the rest of this floor needs of the passive-target calls. */
/* Under MPI_Win_lock_all, takes the locks of all memory that loads and stores can reach with no call. */
void lock_mapped_targets(struct window *win);
/* Takes the lock that a tool has put off, if there is one in that window, or with NULL in any. */
void lock_take_put_off(const struct window *win);
/* Until no unlock of ours has anything left to do. */
void lock_await_releases(struct window *win);
/* In an internal window: takes a lock and waits for it, or with UNLOCKED releases it. */
void lock_internal(struct window *win, int rank, enum rma_lock lock);
