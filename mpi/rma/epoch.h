/* What the calls that open, complete and close epochs have in common. */
#pragma once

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

/* For a report on a long wait: that of this thread's latest active-target call or MPI_Win_free. */
extern THREAD_LOCAL const struct window *epoch_window;

int epoch_act_locked(struct rma_sync sync);
/* MPI_ERR_RMA_RANGE if an operation that this call has completed found its memory detached. */
int epoch_report_fault(struct window *win, enum rma_sync_kind kind, int rank);

/* On one node, only a link that has something under way takes the progress lock. */
static ALWAYS_INLINED int epoch_act(struct rma_sync sync)
{
    if (sync.kind <= SYNC_WAIT || sync.kind == SYNC_FREE)
        epoch_window = sync.win;
    if (sync.kind == SYNC_FENCE || sync.kind == SYNC_FREE)
        sync.win->meetings++;
    if (UNLIKELY(hooks || sync.win->set.spans_nodes))
        TRY(epoch_act_locked(sync));
    else
        sync.act(&sync);
    progress_tick();
    return UNLIKELY(link_set_has_faults(&sync.win->set)) ? epoch_report_fault(sync.win, sync.kind, sync.rank)
                                                         : MPI_SUCCESS;
}

#define SYNCHRONISE(what, how, ...) \
    epoch_act((struct rma_sync){.kind = (what), .act = (how), .win = win, __VA_ARGS__})

enum {
    EPOCH_FENCE = 1,
    EPOCH_START = 2,
    EPOCH_POST = 4,
    EPOCH_LOCK = 8,
    EPOCH_LOCK_ALL = 16,
    EPOCH_ANY = 31
};

/* MPI_ERR_RMA_SYNC if one of those epochs is open. A fence opens one only if an operation follows it. */
static ALWAYS_INLINED int epoch_refuse(const struct window *win, unsigned epochs)
{
    const char *open = NULL;
    if (epochs & EPOCH_FENCE && win->fenced && win->used)
        open = "operations since the last fence need another MPI_Win_fence";
    else if (epochs & EPOCH_START && win->started)
        open = "the epoch of MPI_Win_start needs its MPI_Win_complete";
    else if (epochs & EPOCH_POST && win->posted)
        open = "the epoch of MPI_Win_post needs its MPI_Win_wait";
    else if (epochs & EPOCH_LOCK && win->locks)
        open = "the epoch of MPI_Win_lock needs its MPI_Win_unlock";
    else if (epochs & EPOCH_LOCK_ALL && win->lock_all)
        open = "the epoch of MPI_Win_lock_all needs its MPI_Win_unlock_all";
    return UNLIKELY(open) ? error_set(MPI_ERR_RMA_SYNC, "%s first", open) : MPI_SUCCESS;
}

static inline int epoch_check_assertions(int assertions, int allowed)
{
    if (UNLIKELY(assertions & ~allowed))
        return error_set(MPI_ERR_ASSERT, "the assertions %#x go beyond %#x, which this call takes",
                         (unsigned)assertions, (unsigned)allowed);
    return MPI_SUCCESS;
}

/* Adds a target to those of the epoch. Threads may do so at once. */
static inline void epoch_add_target(struct window *win, struct rma_target *target)
{
    target->next_opened = win->opened;
    while (!atomic_compare_exchange_weak(&win->opened, &target->next_opened, target))
        continue;
}
