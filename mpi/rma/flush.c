/* The four flushes and MPI_Win_sync. A flush also waits for the lock, so the program knows it is held. */
#include "mpi/rma/sync.h"

static enum link_level level_of(const struct rma_sync *sync)
{
    return sync->kind == SYNC_FLUSH ? LINK_REMOTELY : LINK_LOCALLY;
}

static void complete_one(const struct rma_sync *sync)
{
    struct rma_target *target = window_target(sync->win, sync->rank);
    if (sync->kind == SYNC_FLUSH && target_access(target) == ACCESS_PENDING)
        link_begin_completion(&target->link); /* shares the grant's round trip */
    if (target_access(target) != ACCESS_LOCKED)
        grant_await(sync->win, target);
    link_complete(&target->link, level_of(sync));
    link_fence(true);
}

static void complete_all(const struct rma_sync *sync)
{
    lock_take_put_off(sync->win);
    link_complete_all(&sync->win->set, level_of(sync));
    grant_await_window(sync->win);
    link_fence(true);
}

static int flush_checked(enum rma_sync_kind kind, int rank, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (UNLIKELY(!grant_lock_of(win, window_target(win, rank))))
        return error_set(MPI_ERR_RMA_SYNC,
                         "rank %d is not locked: call MPI_Win_lock or MPI_Win_lock_all first", rank);
    return SYNCHRONISE(kind, complete_one, .rank = rank);
}

/* A locked target with nothing under way still needs no lock, whatever its link. */
static OUT_OF_LINE int flush_slowly(int rank, MPI_Win handle, enum rma_sync_kind kind)
{
    const char *name = api_call.name;
    struct window *win;
    const struct rma_target *target = window_look_up(handle, rank, &win);
    if (!target || target_access(target) != ACCESS_LOCKED || !link_is_idle(&target->link) || hooks)
        return api_result(ON_WIN(handle), name, flush_checked(kind, rank, handle));
    link_fence(atomic_load_explicit(&win->loads_expected, memory_order_relaxed));
    progress_tick();
    return MPI_SUCCESS;
}

/* The body of MPI_Win_flush and MPI_Win_flush_local. On mapped memory both are one fence. */
static ALWAYS_INLINED int flush(const char *name, enum rma_sync_kind kind, int rank, MPI_Win handle)
{
    struct window *win;
    const struct rma_target *target = window_look_up(handle, rank, &win);
    if (LIKELY(target && atomic_load_explicit(&target->flush_is_fence, memory_order_acquire))) {
        link_fence(false);
        SUCCEED_IF(progress_skip_tick());
    }
    api_enter(name);
    return flush_slowly(rank, handle, kind);
}

API_NAMED(Win_flush, (int rank, MPI_Win win), flush, SYNC_FLUSH, rank, win)
API_NAMED(Win_flush_local, (int rank, MPI_Win win), flush, SYNC_FLUSH_LOCAL, rank, win)

static int flush_all(enum rma_sync_kind kind, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (!win->locks && !win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "no rank is locked: call MPI_Win_lock or MPI_Win_lock_all first");
    return SYNCHRONISE(kind, complete_all, .rank = ALL_RANKS);
}

/* In the unified model a window has one copy, so a fence is all there is to it. */
static void order_memory(const struct rma_sync *sync UNUSED)
{
    link_fence(true);
}

static int sync_window(MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    return SYNCHRONISE(SYNC_MEMORY, order_memory, .rank = ALL_RANKS);
}

API_UNLOCKED(Win_flush_all, ON_WIN(win), (MPI_Win win), flush_all(SYNC_FLUSH, win))
API_UNLOCKED(Win_flush_local_all, ON_WIN(win), (MPI_Win win), flush_all(SYNC_FLUSH_LOCAL, win))
API_UNLOCKED(Win_sync, ON_WIN(win), (MPI_Win win), sync_window(win))
