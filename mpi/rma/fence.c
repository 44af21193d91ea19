/* MPI_Win_fence: complete our operations, then meet the others. The counters only rise, so a rank that runs
 * ahead into the next fence disturbs no one. */
#include "mpi/rma/control.h"
#include "mpi/rma/sync.h"

enum { ARRIVED = 0, DEPARTED = CACHE_LINE / sizeof(uint64_t) };

/* Where all can watch one word. No rank waits for more than the last arrival, which matters when they share
 * processors. */
static void meet_at_one_counter(struct window *win)
{
    struct rma_peer *root = &win->peers[0];
    const size_t word = CONTROL_WORD(arrivals, ARRIVED);
    const uint64_t all = win->fences * (uint64_t)win->size;
    if (control_fetch(win, root, word, CONTROL_ADD, 1, 0) + 1 < all) {
        PROGRESS_UNTIL(control_fetch(win, root, word, CONTROL_READ, 0, 0) >= all);
        return;
    }
    for (int rank = 0; rank < win->size; rank++)
        transport_wake(win->peers[rank].world);
}

/* In round k each rank tells the one 2^k ahead, and watches only its own words. */
static void disseminate(struct window *win)
{
    int round = 0;
    for (int64_t distance = 1; distance < win->size; distance *= 2, round++) {
        control_add(win, &win->peers[(win->rank + distance) % win->size], CONTROL_WORD(arrivals, round), 1);
        PROGRESS_UNTIL(win->control->arrivals[round] >= win->fences);
    }
}

void fence_barrier(struct window *win)
{
    win->fences++;
    if (win->one_node)
        meet_at_one_counter(win);
    else
        disseminate(win);
}

void fence_farewell(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    control_drain(win);
    fence_barrier(win);
    if (!win->one_node)
        flush_fabric(&win->signals);
    else if (win->rank)
        control_add(win, &win->peers[0], CONTROL_WORD(arrivals, DEPARTED), 1);
    else /* the others may still be watching our counter */
        PROGRESS_UNTIL(win->control->arrivals[DEPARTED] == (uint64_t)win->size - 1);
}

void fence_open(struct window *win, int assertions)
{
    atomic_store_explicit(&win->used, false, memory_order_relaxed);
    atomic_store_explicit(&win->fenced, !(assertions & MPI_MODE_NOSUCCEED), memory_order_release);
}

/* Between two ranks the arrival can follow the operations with no round trip between, since no third rank
 * could overtake them in the next epoch. Our own next ones might, which PEER_OVERDUE prevents. And the other
 * rank's might overtake an answer that is due in our window, so fetches take the long way. */
static bool meet_behind_operations(struct window *win)
{
    if (win->size != 2 || win->one_node)
        return false;
    struct rma_peer *other = &win->peers[!win->rank];
    flush_peer(&win->peers[win->rank]);
    if (other->fetches_answered != other->fetches ||
        !control_add_behind(win, other, CONTROL_WORD(arrivals, 0), 1))
        return false;
    win->fences++;
    peer_change(other, PEER_OVERDUE, 0);
    flush_peer_locally(other);
    PROGRESS_UNTIL(win->control->arrivals[0] >= win->fences);
    return true;
}

/* Operations are issued at once, so even MPI_MODE_NOPRECEDE needs the barrier: it keeps them from a target
 * that has yet to arrive. */
static void act(const struct rma_sync *sync)
{
    if (!meet_behind_operations(sync->win)) {
        flush_window(sync->win);
        fence_barrier(sync->win);
    }
    fence_open(sync->win, sync->assertions);
}

static int fence(int assertions, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                               MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_ANY & ~EPOCH_FENCE));
    return SYNCHRONISE(SYNC_FENCE, act, .rank = ALL_RANKS, .assertions = assertions);
}

API(Win_fence, ON_WIN(win), (int assertions, MPI_Win win), fence(assertions, win))
