/* The ways of a synchronisation call that are not the quick one. */
#include "mpi/rma/epoch.h"

THREAD_LOCAL const struct window *epoch_window;

int epoch_act_locked(struct rma_sync sync)
{
    LOCK_THIS_BLOCK();
    if (hooks)
        return hooks->synchronise(&sync);
    sync.act(&sync);
    return MPI_SUCCESS;
}

int epoch_report_fault(struct window *win, enum rma_sync_kind kind, int rank)
{
    const bool completes = kind == SYNC_FENCE || kind == SYNC_COMPLETE || kind == SYNC_UNLOCK ||
                           kind == SYNC_FLUSH || kind == SYNC_FLUSH_LOCAL;
    const int target = completes ? link_take_fault(&win->set, rank) : -1;
    if (target < 0)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_RMA_RANGE,
                     "rank %d detached memory that an operation was still waiting to reach", target);
}
