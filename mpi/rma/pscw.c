/* Post, start, complete and wait. A post is mail in the poster's own word at each origin: a bare count would
 * take an early post from one rank for a late one from another. A complete adds one to a single word at each
 * target, which is enough: no origin can complete again before the target has waited and posted again. */
#include "mpi/rma/sync.h"

static void announce(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    win->posted = true;
    win->completes_due += (uint64_t)sync->group->size;
    for (int i = 0; i < sync->group->size; i++) {
        struct rma_target *origin = window_target(win, window_member(win, sync->group, i));
        if (!(sync->assertions & MPI_MODE_NOCHECK))
            window_send_mail(&origin->link, win->rank, MAIL_OF_POST);
        origin->posts++;
        origin->completes_due = win->completes_due;
    }
}

void pscw_await_posts(struct window *win)
{
    for (const struct rma_target *target = win->opened; target; target = target->next_opened)
        PROGRESS_UNTIL(window_take_mail(win, target->link.rank, MAIL_OF_POST));
}

/* This waits for the posts, so that no operation has to. */
static void open_targets(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct rma_target *targets = NULL;
    for (int i = sync->group->size; i-- > 0;) {
        struct rma_target *target = window_target(win, window_member(win, sync->group, i));
        target->next_opened = targets;
        targets = target;
        target->starts++;
    }
    atomic_store_explicit(&win->opened, targets, memory_order_relaxed);
    atomic_store_explicit(&win->fenced, false, memory_order_relaxed);
    win->started = true;
    if (!(sync->assertions & MPI_MODE_NOCHECK))
        pscw_await_posts(win);
    for (struct rma_target *target = targets; target; target = target->next_opened)
        target_set_access(target, ACCESS_STARTED);
}

static void close_targets(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    for (struct rma_target *target = win->opened; target; target = target->next_opened)
        link_signal(&target->link, WORD_COMPLETES, 1);
    for (struct rma_target *target = win->opened; target; target = target->next_opened) {
        target->completes++;
        link_complete(&target->link, LINK_LOCALLY);
        target_set_access(target, ACCESS_CLOSED);
    }
    atomic_store_explicit(&win->opened, NULL, memory_order_relaxed);
    win->started = false;
}

static bool all_have_completed(const struct window *win)
{
    return window_word(win, WORD_COMPLETES) >= win->completes_due;
}

static void await_origins(const struct rma_sync *sync)
{
    PROGRESS_UNTIL(all_have_completed(sync->win));
    sync->win->posted = false;
}

static inline int begin(enum rma_sync_kind kind, MPI_Group members, int assertions, MPI_Win handle)
{
    const bool post = kind == SYNC_POST;
    struct window *win = REQUIRE_WINDOW(handle);
    struct group *group = REQUIRE_GROUP(members);
    for (int i = 0; i < group->size; i++)
        if (window_member(win, group, i) == MPI_UNDEFINED)
            return error_set(MPI_ERR_GROUP, "rank %d of the group is not in the window", i);
    TRY(epoch_check_assertions(assertions,
                               MPI_MODE_NOCHECK | (post ? MPI_MODE_NOSTORE | MPI_MODE_NOPUT : 0)));
    TRY(epoch_refuse(win, post ? EPOCH_FENCE | EPOCH_POST : EPOCH_ANY & ~EPOCH_POST));
    return SYNCHRONISE(kind, post ? announce : open_targets, .rank = ALL_RANKS, .assertions = assertions,
                       .group = group);
}

static int complete(MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (!win->started)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_start");
    return SYNCHRONISE(SYNC_COMPLETE, close_targets, .rank = ALL_RANKS);
}

/* Without a flag to fill, it waits. */
static int end_exposure(MPI_Win handle, int *ended)
{
    struct window *win = REQUIRE_WINDOW(handle);
    if (!win->posted)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_post");
    if (ended) {
        STEERED_LOOK(NULL, win);
        progress_test();
        *ended = all_have_completed(win);
    }
    return ended && !*ended ? MPI_SUCCESS : SYNCHRONISE(SYNC_WAIT, await_origins, .rank = ALL_RANKS);
}

API_UNLOCKED(Win_post, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win),
             begin(SYNC_POST, group, assertions, win))
API_UNLOCKED(Win_start, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win),
             begin(SYNC_START, group, assertions, win))
API_UNLOCKED(Win_complete, ON_WIN(win), (MPI_Win win), complete(win))
API_UNLOCKED(Win_wait, ON_WIN(win), (MPI_Win win), end_exposure(win, NULL))
API_UNLOCKED(Win_test, ON_WIN(win), (MPI_Win win, int *flag),
             flag ? end_exposure(win, flag) : NULL_POINTER(flag))
