/* Completion: the four flushes and MPI_Win_sync, and the waits that the other synchronisations share. */
#include "mpi/rma/rma.h"
#include "mpi/rma/sync.h"
#include "transport/transport.h"

/* The time since this thread's flushes last polled, in flushes on the short path. */
static THREAD_LOCAL unsigned since_poll;
enum { POLL_AFTER = 64, LONG_PATH_COST = 4 };

void flush_fabric(const struct fabric_group *group)
{
    PROGRESS_UNTIL(!group->pending && (progress_threaded || fabric_is_quiet()));
}

/* From now on flush_fabric looks only at groups, and what was issued so far has none. */
void rma_prepare_for_threads(void)
{
    lock_settle_deferred(NULL);
    if (fabric_traits.open)
        PROGRESS_UNTIL(fabric_is_quiet());
}

static void await_answers(const struct rma_peer *peer)
{
    const uint64_t fetches = peer->fetches;
    PROGRESS_UNTIL(peer->fetches_answered >= fetches);
}

void flush_peer(struct rma_peer *peer)
{
    const unsigned state = peer_state(peer);
    const uint64_t operations = peer->operations;
    if (state & PEER_SENT) {
        /* Handlers run in order, so the answer to the last message vouches for all. */
        if (peer->last_fetch != operations) {
            const uint64_t mark = transport_mark(peer->world);
            PROGRESS_UNTIL(am_reached(peer->world, mark));
        }
        await_answers(peer);
    }
    if (state & PEER_ISSUED) {
        if (!peer->flushers++)
            peer->flushing_since = peer->operations;
        flush_fabric(&peer->issued);
        peer->flushers--;
    }
    if (peer->operations == operations) { /* or another thread has issued more */
        peer_change(peer, 0, PEER_PENDING | PEER_OVERDUE);
        peer->updated_low = peer->updated_high = 0;
    }
}

/* In a window that spans nodes, accumulates on mapped memory are messages, which a get would overtake.
 * ARMCI-MPI counts on their order after a local flush, as it holds on one node. */
void flush_peer_locally(struct rma_peer *peer)
{
    await_answers(peer);
    if (peer_state(peer) & PEER_BORROWS || peer->base)
        flush_peer(peer);
}

/* While we wait, another thread may shorten the list. Entries only move down, so a walk from the top misses
 * none. */
static void for_each_pending(struct window *win, void (*finish)(struct rma_peer *))
{
    struct rank_list *pending = &win->pending;
    for (int i = pending->count - 1; i >= 0; i--)
        if (i < pending->count)
            finish(&win->peers[pending->ranks[i]]);
    int kept = 0;
    for (int i = 0; i < pending->count; i++) {
        struct rma_peer *peer = &win->peers[pending->ranks[i]];
        peer->listed = peer_state(peer) & PEER_PENDING;
        if (peer->listed)
            pending->ranks[kept++] = pending->ranks[i];
    }
    pending->count = kept;
}

static void ask_for_acknowledgement(struct rma_peer *peer)
{
    if (peer_state(peer) & PEER_SENT)
        transport_mark(peer->world);
}

void flush_window(struct window *win)
{
    if (win->pending.count > 1)
        for_each_pending(win, ask_for_acknowledgement);
    if (win->pending.count)
        for_each_pending(win, flush_peer);
}

/* A program may spin on a flush that has nothing to wait for, until another rank acts. */
static void let_others_act(const struct window *win)
{
    if (peer_state(&win->peers[win->rank]) & PEER_POLLS && (since_poll += LONG_PATH_COST) >= POLL_AFTER) {
        since_poll = 0;
        progress_test();
    }
}

/* Counts a flush that can stay on the short path, because no poll is due. */
static inline bool is_between_polls(unsigned state)
{
    if (state != (PEER_OPEN | PEER_LOCKED | PEER_POLLS) || hooks || since_poll >= POLL_AFTER)
        return false;
    since_poll++;
    return true;
}

/* The fence makes mapped puts visible to all before any later load of ours. */
static inline void complete_one(const struct rma_sync *sync)
{
    struct rma_peer *peer = &sync->win->peers[sync->rank];
    if (UNLIKELY(!(peer_state(peer) & PEER_OPEN)))
        lock_settle(sync->win, peer);
    if (!(peer_state(peer) & PEER_PENDING))
        let_others_act(sync->win);
    else if (sync->kind == SYNC_FLUSH)
        flush_peer(peer);
    else
        flush_peer_locally(peer);
    atomic_thread_fence(memory_order_seq_cst);
}

static inline void complete_all(const struct rma_sync *sync)
{
    lock_settle_deferred(sync->win);
    if (!sync->win->pending.count)
        let_others_act(sync->win);
    else if (sync->kind == SYNC_FLUSH)
        flush_window(sync->win);
    else
        for_each_pending(sync->win, flush_peer_locally);
    atomic_thread_fence(memory_order_seq_cst);
}

static inline int flush(enum rma_sync_kind kind, int rank, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (UNLIKELY(!win->peers[rank].lock && !win->lock_all))
        return error_set(MPI_ERR_RMA_SYNC,
                         "rank %d is not locked: call MPI_Win_lock or MPI_Win_lock_all first", rank);
    return SYNCHRONISE(kind, complete_one, .rank = rank);
}

static inline int flush_all(enum rma_sync_kind kind, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->locks && !win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "no rank is locked: call MPI_Win_lock or MPI_Win_lock_all first");
    return SYNCHRONISE(kind, complete_all, .rank = ALL_RANKS);
}

/* The short path of both flushes of one rank: it is locked, and nothing is under way. */
static inline bool flush_quickly(int rank, MPI_Win handle, bool remotely)
{
    struct window *win = handle_lookup(handle, HANDLE_WIN);
    if (UNLIKELY(!win || (unsigned)rank >= (unsigned)win->size))
        return false;
    struct rma_peer *peer = &win->peers[(unsigned)rank];
    KEEP_IN_REGISTER(peer);
    if (UNLIKELY(peer_state(peer) != (PEER_OPEN | PEER_LOCKED)) && !is_between_polls(peer_state(peer)))
        return false;
    if (remotely && atomic_load_explicit(&peer->needs_fence, memory_order_relaxed)) {
        atomic_thread_fence(memory_order_seq_cst); /* as in complete_one */
        atomic_store_explicit(&peer->needs_fence, peer->always_needs_fence, memory_order_relaxed);
    } else {
        atomic_thread_fence(memory_order_acq_rel); /* our gets have read before anything that follows */
    }
    return true;
}

/* In the unified model a window has one copy, so a fence is all there is to it. */
static inline bool sync_quickly(MPI_Win handle)
{
    const struct window *win = handle_lookup(handle, HANDLE_WIN);
    if (!win || peer_state(&win->peers[win->rank]) & PEER_POLLS)
        return false;
    atomic_thread_fence(memory_order_seq_cst);
    return true;
}

static void order_memory(const struct rma_sync *sync)
{
    let_others_act(sync->win);
    atomic_thread_fence(memory_order_seq_cst);
}

static int sync_window(MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    return SYNCHRONISE(SYNC_MEMORY, order_memory, .rank = ALL_RANKS);
}

API_SHORT(Win_flush, ON_WIN(win), (int rank, MPI_Win win), (rank, win),
          SUCCEED_IF(flush_quickly(rank, win, true)), flush(SYNC_FLUSH, rank, win))
API_SHORT(Win_flush_local, ON_WIN(win), (int rank, MPI_Win win), (rank, win),
          SUCCEED_IF(flush_quickly(rank, win, false)), flush(SYNC_FLUSH_LOCAL, rank, win))
API(Win_flush_all, ON_WIN(win), (MPI_Win win), flush_all(SYNC_FLUSH, win))
API(Win_flush_local_all, ON_WIN(win), (MPI_Win win), flush_all(SYNC_FLUSH_LOCAL, win))
API_SHORT(Win_sync, ON_WIN(win), (MPI_Win win), (win), SUCCEED_IF(sync_quickly(win)), sync_window(win))
