/* Weak mode's epochs. A start, and a fence that completes nothing, return at once; lock.c puts locks off. */

#include "mpi/lab/weak/weak.h"
#include "mpi/rma/sync.h"

enum { FENCES_ENTERED = WORD_TOOL };

uint64_t weak_atomic(struct link *link, size_t word, enum link_action action, uint64_t operand,
                     uint64_t expected)
{
    struct link_client reply = {0};
    uint64_t old = 0;
    link_atomic(link, word, action, operand, expected, &old, &reply);
    PROGRESS_UNTIL(!reply.pending);
    return old;
}

void weak_open(struct window *win)
{
    struct weak_window *weak = win->lab->weak = runtime_alloc(1, sizeof *weak);
    weak->win = win;
    weak->fences_seen = runtime_alloc(2 * (size_t)win->size, sizeof *weak->fences_seen);
    weak->gates_seen = weak->fences_seen + win->size;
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
void epoch_await_target(struct window *win, struct rma_target *target)
{
    struct weak_window *weak = win->lab->weak;
    uint64_t *seen = &weak->fences_seen[target->link.rank];
    await_posts(win);
    if (weak->barriers_owed && *seen < weak->fences)
        PROGRESS_UNTIL((*seen = weak_atomic(&target->link, FENCES_ENTERED, LINK_SUM, 0, 0)) >= weak->fences);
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
    weak_atomic(window_link(win, win->rank), FENCES_ENTERED, LINK_SUM, 1, 0);
    if (must_wait) {
        pay_barriers(win);
        sync->act(sync);
        return;
    }
    win->lab->weak->barriers_owed++;
    fence_open(win, sync->assertions);
    for (int rank = 0; win->loads_expected && rank < win->size; rank++)
        epoch_await_target(win, window_target(win, rank));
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
