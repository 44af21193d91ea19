/* What the files that open, complete and close epochs use of each other. All of it may wait. */
#ifndef ORIEL_RMA_SYNC_H
#define ORIEL_RMA_SYNC_H

#include "mpi/rma/window.h"

enum rma_sync_kind {
    SYNC_FENCE,
    SYNC_POST,
    SYNC_START,
    SYNC_COMPLETE,
    SYNC_WAIT,
    SYNC_LOCK,
    SYNC_UNLOCK,
    SYNC_FLUSH,
    SYNC_FLUSH_LOCAL,
    SYNC_MEMORY,
    SYNC_FREE,
};

enum { ALL_RANKS = -1 };

/* A synchronisation call that has passed its checks. */
struct rma_sync {
    enum rma_sync_kind kind;
    void (*act)(const struct rma_sync *sync);
    struct window *win;
    int rank; /* of a lock, unlock or flush; otherwise, and for their _all forms, ALL_RANKS */
    int assertions;
    enum rma_lock lock;
    const struct group *group; /* of a post or start */
};

static inline __attribute__((always_inline)) int rma_synchronise(struct rma_sync sync)
{
    if (UNLIKELY(hooks)) {
        const struct rma_sync copy = sync; /* so that a normal run need not keep it in memory */
        return hooks->synchronise(&copy);
    }
    sync.act(&sync);
    return MPI_SUCCESS;
}

#define SYNCHRONISE(what, how, ...) \
    rma_synchronise((struct rma_sync){.kind = (what), .act = (how), .win = win, __VA_ARGS__})

/* The window's rank for a member of a group, or MPI_UNDEFINED. */
static inline int window_member(const struct window *win, const struct group *group, int index)
{
    return group_rank_of(win->group, group_world_rank(group, index));
}

/* pscw.c: for an MPI_Win_start that was given MPI_MODE_NOCHECK in its stead. */
void pscw_await_posts(struct window *win);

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

/* Before an operation: a steady stream of them must not keep another thread's flush waiting for ever. */
static inline void flush_give_way(const struct rma_peer *peer)
{
    enum { MOST_OVERTAKING = 64 };
    if (UNLIKELY(peer->flushers) && peer->operations - peer->flushing_since > MOST_OVERTAKING)
        PROGRESS_UNTIL(!peer->flushers || peer->operations - peer->flushing_since <= MOST_OVERTAKING);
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

/* fence.c: what a fence leaves open. */
void fence_open(struct window *win, int assertions);
/* a barrier over the window's control words, and its last one, after which they may be freed. */
void fence_barrier(struct window *win);
void fence_farewell(const struct rma_sync *sync);

/* lock.c: takes the lock that MPI_Win_lock or MPI_Win_lock_all put off. */
struct rma_op;
void lock_settle(struct window *win, struct rma_peer *peer);
void lock_settle_deferred(const struct window *win); /* NULL: of any window */
/* True if the operation will instead travel with its lock and unlock. */
bool lock_defer(const struct rma_op *op);
/* For the target's side of that: would this lock be granted now? */
bool lock_is_available(const struct window *win, enum rma_lock lock);

#endif
