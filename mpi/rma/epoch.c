/* Which epochs may be open when another begins. */
#include "mpi/rma/sync.h"

int epoch_refuse(const struct window *win, unsigned epochs)
{
    const char *open = NULL;
    /* A fence opens an epoch only if an operation follows it. */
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
    return open ? error_set(MPI_ERR_RMA_SYNC, "%s first", open) : MPI_SUCCESS;
}

int epoch_check_assertions(int assertions, int allowed)
{
    if (assertions & ~allowed)
        return error_set(MPI_ERR_ASSERT, "the assertions %#x go beyond %#x, which this call takes",
                         (unsigned)assertions, (unsigned)allowed);
    return MPI_SUCCESS;
}
