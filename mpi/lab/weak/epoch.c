/* Weak mode's epochs. A start, and a fence that completes nothing, return at once; lock.c puts locks off. */
#include <stdlib.h>

#include "mpi/lab/weak/weak.h"
#include "mpi/rma/control.h"
#include "runtime/runtime.h"

/* How many fences a rank has entered. No window is large enough for a barrier to use this round's word. */
#define FENCES_ENTERED CONTROL_WORD(arrivals, FENCE_ROUNDS - 1)

void weak_open(struct window *win)
{
    struct weak_window *weak = win->lab->weak = runtime_alloc(1, sizeof *weak);
    weak->win = win;
    weak->fences_seen = runtime_alloc((size_t)win->size, sizeof *weak->fences_seen);
}

void weak_close(struct window *win)
{
    free(win->lab->weak->list);
    free(win->lab->weak->fences_seen);
    free(win->lab->weak);
}

static void await_posts(struct window *win)
{
    if (win->lab->weak->posts_owed)
        pscw_await_posts(win);
    win->lab->weak->posts_owed = false;
}

/* It cannot pay the barrier that the fence owes, for which the target may not come before its next fence. */
void epoch_await_target(struct window *win, struct rma_peer *peer)
{
    struct weak_window *weak = win->lab->weak;
    uint64_t *seen = &weak->fences_seen[peer_rank(win, peer)];
    await_posts(win);
    if (weak->barriers_owed && *seen < weak->fences)
        PROGRESS_UNTIL((*seen = control_fetch(win, peer, FENCES_ENTERED, CONTROL_READ, 0, 0)) >=
                       weak->fences);
}

/* Barriers are paid late and not left out, so that the ranks stay in step if only some give the assertion. */
static void pay_barriers(struct window *win)
{
    for (uint64_t *owed = &win->lab->weak->barriers_owed; *owed; --*owed)
        fence_barrier(win);
}

static void fence(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    const bool must_wait = !(sync->assertions & MPI_MODE_NOPRECEDE) || (win->fenced && win->used);
    win->lab->weak->fences++;
    control_add(win, &win->peers[win->rank], FENCES_ENTERED, 1);
    if (must_wait) {
        pay_barriers(win);
        sync->act(sync);
        return;
    }
    win->lab->weak->barriers_owed++;
    fence_open(win, sync->assertions);
    for (int rank = 0; win->loads_expected && rank < win->size; rank++)
        epoch_await_target(win, &win->peers[rank]);
}

/* Where loads and stores may follow, which no call announces, a fence or a start must wait after all. */
int weak_synchronise(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    const int error = delay_complete(sync);
    struct rma_sync instead = *sync;
    if (sync->kind == SYNC_START && !win->loads_expected) {
        win->lab->weak->posts_owed = !(sync->assertions & MPI_MODE_NOCHECK);
        instead.assertions |= MPI_MODE_NOCHECK;
    } else if (sync->kind == SYNC_COMPLETE) {
        await_posts(win);
    } else if (sync->kind == SYNC_FREE) {
        pay_barriers(win);
    }
    if (sync->kind == SYNC_FENCE)
        fence(sync);
    else
        sync->act(&instead);
    return error;
}
