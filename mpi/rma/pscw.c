/* Post, start, complete and wait. A post adds one to the poster's own word at each origin: a bare count would
 * take an early post from one rank for a late one from another. A complete adds one to a single word at each
 * target, which is enough, since no origin can complete again before the target has waited and posted again.
 */
#include "mpi/rma/control.h"
#include "mpi/rma/sync.h"

static void announce(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    win->posted = true;
    win->completes_due += (uint64_t)sync->group->size;
    for (int i = 0; i < sync->group->size && !(sync->assertions & MPI_MODE_NOCHECK); i++)
        control_add(win, &win->peers[window_member(win, sync->group, i)], CONTROL_WORD(posts, win->rank), 1);
}

void pscw_await_posts(struct window *win)
{
    for (int i = 0; i < win->opened.count; i++) {
        const int rank = win->opened.ranks[i];
        PROGRESS_UNTIL(win->control->posts[rank] > win->peers[rank].posts_used);
        win->peers[rank].posts_used++;
    }
}

/* This waits for the posts, so that no operation has to. */
static void open_targets(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    atomic_store_explicit(&win->fenced, false, memory_order_relaxed);
    win->started = true;
    win->opened.count = sync->group->size;
    for (int i = 0; i < win->opened.count; i++)
        win->opened.ranks[i] = window_member(win, sync->group, i);
    if (!(sync->assertions & MPI_MODE_NOCHECK))
        pscw_await_posts(win);
    for (int i = 0; i < win->opened.count; i++)
        peer_open(&win->peers[win->opened.ranks[i]], PEER_OPEN);
}

static void close_targets(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    const struct rank_list *targets = &win->opened;
    const size_t word = CONTROL_WORD(completes, 0);
    /* First those that need no wait, so that the round trips to the rest overlap. */
    for (int i = 0; i < targets->count; i++) {
        struct rma_peer *peer = &win->peers[targets->ranks[i]];
        if (control_add_behind(win, peer, word, 1))
            peer_close(peer);
    }
    for (int i = 0; i < targets->count; i++) {
        struct rma_peer *peer = &win->peers[targets->ranks[i]];
        if (peer_state(peer) & PEER_OPEN) {
            flush_peer(peer);
            control_add(win, peer, word, 1);
            peer_close(peer);
        } else {
            flush_peer_locally(peer);
        }
    }
    win->opened.count = 0;
    win->started = false;
}

static bool all_have_completed(const struct window *win)
{
    return win->control->completes >= win->completes_due;
}

static void await_origins(const struct rma_sync *sync)
{
    PROGRESS_UNTIL(all_have_completed(sync->win));
    sync->win->posted = false;
}

static inline int begin(enum rma_sync_kind kind, MPI_Group members, int assertions, MPI_Win handle)
{
    const bool post = kind == SYNC_POST;
    struct window *win;
    struct group *group;
    TRY(window_check(handle, &win));
    TRY(group_check(members, &group));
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
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->started)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_start");
    return SYNCHRONISE(SYNC_COMPLETE, close_targets, .rank = ALL_RANKS);
}

/* Without a flag to fill, it waits. */
static int end_exposure(MPI_Win handle, int *ended)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->posted)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_post");
    if (ended) {
        progress_test();
        *ended = all_have_completed(win);
    }
    return ended && !*ended ? MPI_SUCCESS : SYNCHRONISE(SYNC_WAIT, await_origins, .rank = ALL_RANKS);
}

static int test_exposure(MPI_Win handle, int *flag)
{
    REQUIRE(flag);
    return end_exposure(handle, flag);
}

API(Win_post, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win),
    begin(SYNC_POST, group, assertions, win))
API(Win_start, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win),
    begin(SYNC_START, group, assertions, win))
API(Win_complete, ON_WIN(win), (MPI_Win win), complete(win))
API(Win_wait, ON_WIN(win), (MPI_Win win), end_exposure(win, NULL))
API(Win_test, ON_WIN(win), (MPI_Win win, int *flag), test_exposure(win, flag))
