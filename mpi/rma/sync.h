/* What the files that open, complete and close epochs use of each other. All of it may wait. */
#ifndef ORIEL_RMA_SYNC_H
#define ORIEL_RMA_SYNC_H

#include "mpi/rma/window.h"

/* epoch.c: MPI_ERR_RMA_SYNC if one of these is open. */
enum {
    EPOCH_FENCE = 1,
    EPOCH_START = 2,
    EPOCH_POST = 4,
    EPOCH_LOCK = 8,
    EPOCH_LOCK_ALL = 16,
    EPOCH_ANY = 31
};
int epoch_refuse(const struct window *win, unsigned epochs);
int epoch_check_assertions(int assertions, int allowed);

static inline int epoch_check_passive(const struct window *win, int rank)
{
    if (LIKELY(win->peers[rank].lock || win->lock_all))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_RMA_SYNC, "rank %d is not locked: call MPI_Win_lock or MPI_Win_lock_all first",
                     rank);
}

/* flush.c. An operation calls flush_owe after each piece that it leaves under way. */
static inline void flush_owe(struct window *win, struct rma_peer *peer, unsigned pending)
{
    peer_change(peer, pending, 0);
    peer->operations++;
    if (!peer->listed) {
        peer->listed = true;
        win->pending.ranks[win->pending.count++] = peer_rank(win, peer);
    }
}

/* Until the peer's memory holds what we sent it, and ours what we fetched. */
void flush_peer(struct rma_peer *peer);
/* Until the program's buffers are free or filled. */
void flush_peer_locally(struct rma_peer *peer);
void flush_window(struct window *win);
/* Until the fabric has completed those operations, which were issued with flush_group(group). */
void flush_fabric(const struct fabric_group *group);

/* The endpoint's counters are enough unless other threads keep adding to them. */
static inline struct fabric_group *flush_group(struct fabric_group *group)
{
    return progress_threaded ? group : NULL;
}

/* fence.c: a barrier over the window's control words, and its last one, after which they may be freed. */
void fence_barrier(struct window *win);
void fence_farewell(struct window *win);

/* lock.c: takes the lock that MPI_Win_lock or MPI_Win_lock_all put off. */
struct rma_op;
void lock_settle(struct window *win, struct rma_peer *peer);
void lock_settle_deferred(const struct window *win);
/* True if the operation will instead travel with its lock and unlock. */
bool lock_defer(const struct rma_op *op);
/* For the target's side of that: would this lock be granted now? */
bool lock_is_available(const struct window *win, enum rma_lock lock);

#endif
