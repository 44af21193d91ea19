/* MPI_Win_fence: completes our operations, and then is a barrier. Its counters only rise, so a rank that runs
 * ahead into the next fence disturbs no one. */
#include "mpi/rma/sync.h"

/* In each round a leader tells the next few at that distance, and watches only its own word. Fences take
 * turns with two words, so that a leader which is one fence ahead is not counted in this one. */
static void disseminate(struct window *win)
{
    size_t word = WORD_ARRIVALS + win->fences % 2;
    for (int distance = 1; distance < win->node_count; distance *= FENCE_RADIX, word += 2) {
        INVARIANT(word < WORD_LOCK);
        uint64_t told = 0;
        for (int ahead = distance; told + 1 < FENCE_RADIX && ahead < win->node_count;
             ahead += distance, told++)
            link_add(window_link(win, win->leaders[(win->node + ahead) % win->node_count]), word, 1);
        PROGRESS_UNTIL(window_word(win, word) >= told * ((win->fences + 1) / 2));
    }
}

/* A node's ranks all watch one word, so none waits for more than the last arrival, which matters when they
 * share processors. Where there are other nodes that is the leader's, once it has heard from them. */
void fence_barrier(struct window *win)
{
    const struct gate_users *neighbours = &win->set.neighbours;
    const uint64_t count = (uint64_t)neighbours->count;
    _Atomic uint64_t *arrivals = win->arrivals.word;
    const bool awaits_leader = win->node_count > 1 && win->rank != win->leaders[win->node];
    win->fences++;
    if (win->node_count > 1 && !awaits_leader) {
        PROGRESS_UNTIL((*arrivals + 1) % count == 0);
        disseminate(win);
    }
    const uint64_t before = (*arrivals)++, missing = count - 1 - before % count;
    if (missing == 1 && awaits_leader)
        transport_wake(neighbours->world_ranks[0]);
    for (int i = 0; !missing && i < neighbours->count; i++)
        transport_wake(neighbours->world_ranks[i]);
    PROGRESS_UNTIL(!missing || *arrivals > before + missing);
}

/* Where each rank tells each other one anyway, and every link can hold, an arrival need not wait for the
 * operations to complete. A tool has its own idea of when a fence ends, and another job may have one on. */
static bool arrivals_can_follow(const struct window *win)
{
    return link_set_has_streams(&win->set) && win->node_count == win->size && win->size <= FENCE_RADIX &&
           !hooks && !group_has_guests(win->group);
}

bool fence_take_arrival(struct window *win, int origin)
{
    window_target(win, origin); /* what is held for it may need a link back */
    win->fence_calls++;
    return true;
}

/* Each arrival travels behind its origin's operations. What the origin sends after it is held here until we
 * have all arrivals and all answers, so it overtakes nothing of this epoch. */
static void arrive_behind_operations(struct window *win)
{
    for (int ahead = 1; ahead < win->size; ahead++) {
        struct link *link = window_link(win, (win->rank + ahead) % win->size);
        PROGRESS_UNTIL(link_is_in_order(link) && link_call(link, CALL_FENCE, true));
        am_push(link->peer);
    }
    link_complete_all(&win->set, LINK_LOCALLY);
    PROGRESS_UNTIL(win->fence_calls == win->size - 1);
    win->fence_calls = 0;
    for (int ahead = 1; ahead < win->size; ahead++)
        link_resume(&win->set, (win->rank + ahead) % win->size);
}

void fence_open(struct window *win, int assertions)
{
    atomic_store_explicit(&win->used, false, memory_order_relaxed);
    atomic_store_explicit(&win->fenced, !(assertions & MPI_MODE_NOSUCCEED), memory_order_release);
}

/* Operations are issued at once, so even MPI_MODE_NOPRECEDE needs the barrier: it keeps them from a target
 * that has yet to arrive. */
static void act(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    if (arrivals_can_follow(win)) {
        arrive_behind_operations(win);
    } else {
        link_complete_all(&win->set, LINK_REMOTELY);
        fence_barrier(win);
    }
    fence_open(win, sync->assertions);
}

static int fence(int assertions, MPI_Win handle)
{
    struct window *win = REQUIRE_WINDOW(handle);
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                               MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_ANY & ~EPOCH_FENCE));
    return SYNCHRONISE(SYNC_FENCE, act, .rank = ALL_RANKS, .assertions = assertions);
}

API_UNLOCKED(Win_fence, ON_WIN(win), (int assertions, MPI_Win win), fence(assertions, win))
