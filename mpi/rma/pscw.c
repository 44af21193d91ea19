/* Post, start, complete and wait. A post adds one to the poster's own word at each origin: a bare count would
 * take an early post from one rank for a late one from another. A complete adds one to a single word at each
 * target, which is enough, since no origin can complete again before the target has waited and posted again.
 */
#include "mpi/rma/control.h"
#include "mpi/rma/sync.h"

static int member(const struct window *win, const struct group *group, int index)
{
    return group_rank_of(win->group, group_world_rank(group, index));
}

static int check_group(const struct window *win, MPI_Group handle, struct group **group)
{
    TRY(group_check(handle, group));
    for (int i = 0; i < (*group)->size; i++)
        if (member(win, *group, i) == MPI_UNDEFINED)
            return error_set(MPI_ERR_GROUP, "rank %d of the group is not in the window", i);
    return MPI_SUCCESS;
}

static int post(MPI_Group origins, int assertions, MPI_Win handle)
{
    struct window *win;
    struct group *group;
    TRY(window_check(handle, &win));
    TRY(check_group(win, origins, &group));
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    TRY(epoch_refuse(win, EPOCH_FENCE | EPOCH_POST));
    win->posted = true;
    win->completes_due += (uint64_t)group->size;
    for (int i = 0; i < group->size && !(assertions & MPI_MODE_NOCHECK); i++)
        control_add(win, &win->peers[member(win, group, i)], CONTROL_WORD(posts, win->rank), 1);
    return MPI_SUCCESS;
}

/* This waits for the posts, so that no operation has to. */
static int start(MPI_Group targets, int assertions, MPI_Win handle)
{
    struct window *win;
    struct group *group;
    TRY(window_check(handle, &win));
    TRY(check_group(win, targets, &group));
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_ANY & ~EPOCH_POST));
    atomic_store_explicit(&win->fenced, false, memory_order_relaxed);
    win->started = true;
    win->opened.count = group->size;
    for (int i = 0; i < group->size; i++)
        win->opened.ranks[i] = member(win, group, i);
    for (int i = 0; i < win->opened.count; i++) {
        const int rank = win->opened.ranks[i];
        struct rma_peer *peer = &win->peers[rank];
        if (!(assertions & MPI_MODE_NOCHECK)) {
            PROGRESS_UNTIL(win->control->posts[rank] > peer->posts_used, PROGRESS_ANYONE);
            peer->posts_used++;
        }
        peer_open(peer, PEER_OPEN);
    }
    return MPI_SUCCESS;
}

static int complete(MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->started)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_start");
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
    return MPI_SUCCESS;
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
        *ended = win->control->completes >= win->completes_due;
    } else {
        PROGRESS_UNTIL(win->control->completes >= win->completes_due, PROGRESS_ANYONE);
    }
    win->posted = ended && !*ended;
    return MPI_SUCCESS;
}

static int test_exposure(MPI_Win handle, int *flag)
{
    REQUIRE(flag);
    return end_exposure(handle, flag);
}

API(Win_post, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win), post(group, assertions, win))
API(Win_start, ON_WIN(win), (MPI_Group group, int assertions, MPI_Win win), start(group, assertions, win))
API(Win_complete, ON_WIN(win), (MPI_Win win), complete(win))
API(Win_wait, ON_WIN(win), (MPI_Win win), end_exposure(win, NULL))
API(Win_test, ON_WIN(win), (MPI_Win win, int *flag), test_exposure(win, flag))
