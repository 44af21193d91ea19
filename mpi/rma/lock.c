/* MPI_Win_lock, MPI_Win_lock_all and their unlocks. */
#include "mpi/rma/sync.h"

#include "mpi/rma/rwlock.h"

/* Under a tool, the latest lock is not asked for until it is needed, which is the latest that MPI allows. */
static struct rma_target *put_off;

void lock_take_put_off(const struct window *win)
{
    struct rma_target *target = put_off;
    if (!target || (win && target->link.set != &win->set))
        return;
    put_off = NULL;
    grant_await(window_of(target->link.set), target);
}

/* A rank's locks are granted in program order, or two ranks that both lock A and then B could deadlock. */
static inline void begin_epoch(struct window *win)
{
    if (UNLIKELY(put_off))
        lock_take_put_off(NULL);
    if (UNLIKELY(grant_pending))
        grant_await_earlier();
    atomic_store_explicit(&win->fenced, false, memory_order_relaxed);
}

static inline void count_locks(struct window *win, int change)
{
    if (UNLIKELY(progress_threaded))
        win->locks += change;
    else
        atomic_store_explicit(&win->locks, win->locks + change, memory_order_relaxed);
}

/* With threads, the program's order may run through another thread's next lock, so this one is awaited. */
static void lock_one(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct rma_target *target = window_target(win, sync->rank);
    count_locks(win, 1);
    begin_epoch(win);
    target->lock = (uint8_t)(sync->assertions ? LOCKED_UNCHECKED : sync->lock);
    if (UNLIKELY(progress_threaded))
        grant_await(win, target);
    else if (UNLIKELY(hooks) && !sync->assertions && sync->rank != win->rank && !win->loads_expected)
        put_off = target;
    else
        grant_request(win, target);
}

/* The unlock follows the epoch's operations, also while the target holds them. */
static void release_behind(struct rma_target *target)
{
    struct link *link = &target->link;
    link_begin_completion(link);
    PROGRESS_UNTIL(link_is_in_order(link) && link_call(link, CALL_UNLOCK, false));
    am_push(link->peer);
}

/* The release goes on by itself, so that the next lock need not wait for it. */
static void release_remote(struct rma_target *target)
{
    if (!target->leaving)
        target->leaving = runtime_alloc(1, sizeof *target->leaving);
    rwlock_prepare_release(&target->agent);
    link_complete(&target->link, LINK_REMOTELY);
    PROGRESS_UNTIL(rwlock_is_quiet(&target->agent) && rwlock_is_quiet(target->leaving));
    *target->leaving = target->agent;
    target->agent = (struct lock_agent){0};
    if (!rwlock_release(target->leaving))
        rwlock_continue(target->leaving, NULL);
}

static void release_mapped(struct rma_target *target, _Atomic uint64_t *word)
{
    link_complete(&target->link, LINK_REMOTELY);
    link_fence_before_atomic();
    if (!rwlock_try_release(&target->agent, word))
        rwlock_release(&target->agent);
}

static void release(struct window *win, struct rma_target *target)
{
    _Atomic uint64_t *word = link_word(&target->link, WORD_LOCK);
    if (grant_lock_of(win, target) == LOCKED_UNCHECKED)
        link_fence(true);
    else if (word)
        release_mapped(target, word);
    else if (target->link.stream)
        release_behind(target);
    else
        release_remote(target);
    link_complete(&target->link, LINK_REMOTELY);
    PROGRESS_UNTIL(target_access(target) == ACCESS_LOCKED);
    target_set_access(target, ACCESS_CLOSED);
}

static void unlock_one(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct rma_target *target = window_target(win, sync->rank);
    if (UNLIKELY(put_off) && target == put_off)
        lock_take_put_off(win);
    release(win, target);
    target->lock = UNLOCKED;
    count_locks(win, -1);
}

void lock_internal(struct window *win, int rank, enum rma_lock lock)
{
    struct rma_target *target = window_target(win, rank);
    if (!lock)
        release(win, target);
    target->lock = (uint8_t)lock;
    if (lock)
        grant_await(win, target);
}

void lock_mapped_targets(struct window *win)
{
    const struct gate_users *neighbours = &win->set.neighbours;
    for (int i = 0; win->lock_all == LOCKED_SHARED && i < neighbours->count; i++) {
        struct rma_target *target = window_target(win, group_rank_of(win->group, neighbours->world_ranks[i]));
        if (target->base)
            grant_await(win, target);
    }
}

/* Each target is locked on first use, but for memory that loads and stores reach with no call. */
static void lock_each(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    begin_epoch(win);
    win->lock_all = sync->assertions ? LOCKED_UNCHECKED : LOCKED_SHARED;
    if (win->loads_expected)
        lock_mapped_targets(win);
    grant_await(win, window_target(win, win->rank));
}

/* No lock is released before all are granted, so the epoch sees each writer's work whole or not at all. */
static void unlock_each(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    link_complete_all(&win->set, LINK_REMOTELY);
    grant_await_window(win);
    for (struct rma_target *target = win->opened; target; target = target->next_opened)
        release(win, target);
    atomic_store_explicit(&win->opened, NULL, memory_order_relaxed);
    win->lock_all = UNLOCKED;
}

void lock_await_releases(struct window *win)
{
    for (struct link *link = win->set.opened; link; link = link->next_opened) {
        const struct lock_agent *leaving = ((struct rma_target *)link)->leaving;
        PROGRESS_UNTIL(!leaving || rwlock_is_quiet(leaving));
    }
}

static int lock(int type, int rank, int assertions, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_FENCE | EPOCH_START | EPOCH_LOCK_ALL));
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return error_set(MPI_ERR_LOCKTYPE, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE", type);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (window_target(win, rank)->lock)
        return error_set(MPI_ERR_RMA_SYNC, "this process has locked rank %d already", rank);
    return SYNCHRONISE(SYNC_LOCK, lock_one, .rank = rank, .assertions = assertions,
                       .lock = type == MPI_LOCK_SHARED ? LOCKED_SHARED : LOCKED_EXCLUSIVE);
}

static int unlock(int rank, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (!window_target(win, rank)->lock)
        return error_set(MPI_ERR_RMA_SYNC, "rank %d was not locked with MPI_Win_lock", rank);
    return SYNCHRONISE(SYNC_UNLOCK, unlock_one, .rank = rank);
}

static int lock_all(int assertions, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_ANY & ~EPOCH_POST));
    return SYNCHRONISE(SYNC_LOCK, lock_each, .rank = ALL_RANKS, .assertions = assertions,
                       .lock = LOCKED_SHARED);
}

static int unlock_all(MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (!win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_lock_all");
    return SYNCHRONISE(SYNC_UNLOCK, unlock_each, .rank = ALL_RANKS);
}

static OUT_OF_LINE int lock_slowly(int type, int rank, int assertions, MPI_Win win)
{
    return api_result(ON_WIN(win), "MPI_Win_lock", lock(type, rank, assertions, win));
}

static OUT_OF_LINE int unlock_slowly(int rank, MPI_Win win)
{
    return api_result(ON_WIN(win), "MPI_Win_unlock", unlock(rank, win));
}

/* A free lock on a mapped word, with nothing before it, takes one atomic. */
API_PUBLIC int PMPI_Win_lock(int type, int rank, int assertions, MPI_Win handle)
{
    struct window *win;
    struct rma_target *target = window_look_up(handle, rank, &win);
    _Atomic uint64_t *word = LIKELY(target) ? target->lock_word : NULL;
    if (LIKELY(word && !assertions && !target->lock && !win->lock_all && !win->started && !win->fenced &&
               !grant_pending) &&
        (type == MPI_LOCK_EXCLUSIVE ? rwlock_try_exclusive(&target->agent, &target->link, word)
                                    : type == MPI_LOCK_SHARED && rwlock_try_shared(word))) {
        target->lock = type == MPI_LOCK_EXCLUSIVE ? LOCKED_EXCLUSIVE : LOCKED_SHARED;
        target_set_access(target, ACCESS_LOCKED);
        count_locks(win, 1);
        return MPI_SUCCESS;
    }
    api_enter("MPI_Win_lock");
    return lock_slowly(type, rank, assertions, handle);
}
API_ALIAS(MPI_Win_lock)

/* So does its release, if nothing is under way and nobody is waiting. */
API_PUBLIC int PMPI_Win_unlock(int rank, MPI_Win handle)
{
    struct window *win;
    struct rma_target *target = window_look_up(handle, rank, &win);
    link_fence_before_atomic();
    if (LIKELY(target && target->lock_word &&
               (target->lock == LOCKED_SHARED || target->lock == LOCKED_EXCLUSIVE) &&
               link_is_idle(&target->link) && progress_skip_tick() &&
               rwlock_try_release(&target->agent, target->lock_word))) {
        target_set_access(target, ACCESS_CLOSED);
        target->lock = UNLOCKED;
        count_locks(win, -1);
        return MPI_SUCCESS;
    }
    api_enter("MPI_Win_unlock");
    return unlock_slowly(rank, handle);
}
API_ALIAS(MPI_Win_unlock)

API_UNLOCKED(Win_lock_all, ON_WIN(win), (int assertions, MPI_Win win), lock_all(assertions, win))
API_UNLOCKED(Win_unlock_all, ON_WIN(win), (MPI_Win win), unlock_all(win))
