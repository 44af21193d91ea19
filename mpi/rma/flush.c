/* Completion: the four flushes and MPI_Win_sync, and the waits that the other synchronisations share. */
#include "mpi/rma/sync.h"
#include "transport/transport.h"

enum { FLUSHES_PER_POLL = 16 };

void flush_fabric(const struct fabric_group *group)
{
    PROGRESS_UNTIL(!group->pending && (progress_threaded || fabric_is_quiet()), PROGRESS_ANYONE);
}

static void await_answers(const struct rma_peer *peer)
{
    const uint64_t fetches = peer->fetches;
    PROGRESS_UNTIL(peer->fetches_answered >= fetches, peer->world);
}

void flush_peer(struct rma_peer *peer)
{
    const unsigned state = peer_state(peer);
    const uint64_t operations = peer->operations;
    if (state & PEER_SENT) {
        /* Handlers run in order, so the answer to the last message vouches for all. */
        if (peer->last_fetch != operations) {
            const uint64_t mark = am_mark(peer->world);
            PROGRESS_UNTIL(am_reached(peer->world, mark), peer->world);
        }
        await_answers(peer);
    }
    if (state & PEER_ISSUED)
        flush_fabric(&peer->issued);
    if (peer->operations == operations) { /* or another thread has issued more */
        peer_change(peer, 0, PEER_PENDING);
        peer->updated_low = peer->updated_high = 0;
    }
}

void flush_peer_locally(struct rma_peer *peer)
{
    await_answers(peer);
    if (peer_state(peer) & PEER_BORROWS)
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
        am_mark(peer->world);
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
    static unsigned calls;
    if (peer_state(&win->peers[win->rank]) & PEER_POLLS && ++calls % FLUSHES_PER_POLL == 0)
        progress_test();
}

/* The fence makes mapped puts visible to all before any later load of ours. */
static int flush(int rank, MPI_Win handle, bool remotely)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    TRY(epoch_check_passive(win, rank));
    struct rma_peer *peer = &win->peers[rank];
    if (UNLIKELY(!(peer_state(peer) & PEER_OPEN)))
        lock_settle(win, peer);
    if (!(peer_state(peer) & PEER_PENDING))
        let_others_act(win);
    else if (remotely)
        flush_peer(peer);
    else
        flush_peer_locally(peer);
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

static int flush_all(MPI_Win handle, bool remotely)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->locks && !win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "no rank is locked: call MPI_Win_lock or MPI_Win_lock_all first");
    lock_settle_deferred(win);
    if (!win->pending.count)
        let_others_act(win);
    else if (remotely)
        flush_window(win);
    else
        for_each_pending(win, flush_peer_locally);
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

/* The short path of both flushes of one rank: it is locked, and nothing is under way. */
static inline bool is_flushed(int rank, MPI_Win handle)
{
    const struct window *win = handle_lookup(handle, HANDLE_WIN);
    return LIKELY(win && (unsigned)rank < (unsigned)win->size &&
                  peer_state(&win->peers[(unsigned)rank]) == (PEER_OPEN | PEER_LOCKED));
}

static inline bool fence_if(bool condition)
{
    if (condition)
        atomic_thread_fence(memory_order_seq_cst);
    return condition;
}

/* In the unified model a window has one copy, so a fence is all there is to it. */
static inline bool sync_quickly(MPI_Win handle)
{
    const struct window *win = handle_lookup(handle, HANDLE_WIN);
    return fence_if(win && !(peer_state(&win->peers[win->rank]) & PEER_POLLS));
}

static int sync_window(MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    let_others_act(win);
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

API_SHORT(Win_flush, ON_WIN(win), (int rank, MPI_Win win), (rank, win),
          SUCCEED_IF(fence_if(is_flushed(rank, win))), flush(rank, win, true))
API_SHORT(Win_flush_local, ON_WIN(win), (int rank, MPI_Win win), (rank, win),
          SUCCEED_IF(is_flushed(rank, win)), flush(rank, win, false))
API(Win_flush_all, ON_WIN(win), (MPI_Win win), flush_all(win, true))
API(Win_flush_local_all, ON_WIN(win), (MPI_Win win), flush_all(win, false))
API_SHORT(Win_sync, ON_WIN(win), (MPI_Win win), (win), SUCCEED_IF(sync_quickly(win)), sync_window(win))
