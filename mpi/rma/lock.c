/* Passive-target locks: one word at each target, with a count of readers and two flags.
 *
 * There is no queue, because a shared lock must be granted while no exclusive one is held: its holder may be
 * what an earlier reader waits for. A writer instead holds new readers back for a while, lets them pass for a
 * while, and doubles both, so it outlasts any reader that will leave and blocks none for good. */
#include "mpi/rma/control.h"
#include "mpi/rma/operation.h"
#include "mpi/rma/sync.h"

#define READER UINT64_C(1)
#define WRITER (UINT64_C(1) << 32)
#define HOLD_BACK (UINT64_C(1) << 33)

enum { FIRST_HOLD_NS = 2000000, DEFERRED_BYTES = 8192 };

/* Over a software provider, MPI_Win_lock only takes a note. If one small operation follows and then the
 * unlock, all three share a round trip. Only the latest lock is put off, so locks are taken in the program's
 * order. */
static struct {
    struct window *win;
    struct rma_peer *peer;
    bool has_op;
    struct rma_op op;
} deferred;

static bool admits(uint64_t word, enum rma_lock lock)
{
    return lock == LOCKED_SHARED ? !(word & (WRITER | HOLD_BACK)) : !(word & ~HOLD_BACK);
}

bool lock_is_available(const struct window *win, enum rma_lock lock)
{
    return admits(win->control->lock, lock);
}

static uint64_t read_word(struct window *win, struct rma_peer *peer)
{
    return control_fetch(win, peer, CONTROL_WORD(lock, 0), CONTROL_READ, 0, 0);
}

static bool swap_word(struct window *win, struct rma_peer *peer, uint64_t from, uint64_t to)
{
    return control_fetch(win, peer, CONTROL_WORD(lock, 0), CONTROL_SWAP_IF, to, from) == from;
}

static void acquire_shared(struct window *win, struct rma_peer *peer)
{
    while (!admits(control_fetch(win, peer, CONTROL_WORD(lock, 0), CONTROL_ADD, READER, 0), LOCKED_SHARED)) {
        control_add(win, peer, CONTROL_WORD(lock, 0), -READER);
        PROGRESS_UNTIL(admits(read_word(win, peer), LOCKED_SHARED));
    }
}

/* The flag changes once in each phase, so several writers cannot keep it up between them. */
static void await_exclusive(struct window *win, struct rma_peer *peer)
{
    struct progress_waiter waiter = {0};
    uint64_t hold = FIRST_HOLD_NS, phase_end = 0;
    for (bool holding = false;; progress_wait(&waiter)) {
        const uint64_t word = read_word(win, peer);
        if (admits(word, LOCKED_EXCLUSIVE)) {
            if (swap_word(win, peer, word, WRITER))
                return;
            continue;
        }
        const uint64_t now = runtime_now();
        if (now < phase_end || (!holding && word & WRITER))
            continue;
        if (!swap_word(win, peer, word, holding ? word & ~HOLD_BACK : word | HOLD_BACK))
            continue;
        holding = !holding;
        phase_end = now + (holding ? hold : hold / 2);
        hold *= holding ? 1 : 2;
    }
}

static inline void acquire(struct window *win, struct rma_peer *peer)
{
    peer->acquiring = true;
    if (peer->lock == LOCKED_SHARED)
        acquire_shared(win, peer);
    else if (peer->lock == LOCKED_EXCLUSIVE && !swap_word(win, peer, 0, WRITER))
        await_exclusive(win, peer);
    peer->acquiring = false;
    peer_open(peer, PEER_OPEN | PEER_LOCKED);
}

/* What our lock has added to the word. */
static inline uint64_t share_of(const struct rma_peer *peer)
{
    return peer->lock == LOCKED_SHARED ? READER : peer->lock == LOCKED_EXCLUSIVE ? WRITER : 0;
}

static inline void release(struct window *win, struct rma_peer *peer)
{
    const uint64_t share = share_of(peer);
    /* A mapped lock word is cheaper to change from here. */
    const bool behind =
        share && !peer->control && control_add_behind(win, peer, CONTROL_WORD(lock, 0), -share);
    if (peer_state(peer) & PEER_PENDING)
        flush_peer(peer);
    if (!share)
        atomic_thread_fence(memory_order_seq_cst); /* mapped puts, as in a flush */
    else if (!behind)
        control_add(win, peer, CONTROL_WORD(lock, 0), -share);
    peer->lock = UNLOCKED;
    peer_close(peer);
}

static void settle_deferred(void)
{
    struct rma_peer *peer = deferred.peer;
    deferred.peer = NULL;
    acquire(deferred.win, peer);
    if (deferred.has_op)
        rma_move(&deferred.op, NULL);
}

void lock_settle(struct window *win, struct rma_peer *peer)
{
    if (peer == deferred.peer) {
        settle_deferred();
    } else if (peer->lock) {
        PROGRESS_UNTIL(!peer->acquiring); /* another thread got here first */
    } else {
        peer->lock = (uint8_t)win->lock_all;
        win->opened.ranks[win->opened.count++] = peer_rank(win, peer);
        acquire(win, peer);
    }
}

void lock_settle_deferred(const struct window *win)
{
    if (deferred.peer && (!win || deferred.win == win))
        settle_deferred();
}

static bool is_plain(const struct rma_buffer *buffer)
{
    return !buffer->type || (buffer->type->predefined && buffer->type->dense);
}

bool lock_defer(const struct rma_op *op)
{
    if (op->peer != deferred.peer || deferred.has_op || hooks || op->bytes > DEFERRED_BYTES ||
        !is_plain(&op->origin) || !is_plain(&op->result) || !is_plain(&op->target))
        return false;
    /* Asking a dynamic window about a region needs the lock. */
    if (op->win->flavor == MPI_WIN_FLAVOR_DYNAMIC &&
        !span_holding(&op->peer->known_regions, op->address, op->bytes))
        return false;
    deferred.op = *op;
    deferred.has_op = true;
    return true;
}

static inline void begin_epoch(struct window *win)
{
    if (deferred.peer)
        settle_deferred();
    atomic_store_explicit(&win->fenced, false, memory_order_relaxed);
}

/* A tool decides for itself when a lock is taken, unless loads and stores may need it at once. */
static inline bool may_put_off(const struct window *win, const struct rma_peer *peer)
{
    if (progress_threaded || peer->lock == LOCKED_UNCHECKED)
        return false;
    if (UNLIKELY(hooks))
        return peer_rank(win, peer) != win->rank && !win->loads_expected;
    return !win->one_node && fabric_traits.software && fabric_traits.cpu_atomics &&
           !transport_is_local(peer->world);
}

static inline void lock_one(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct rma_peer *peer = &win->peers[sync->rank];
    win->locks++;
    begin_epoch(win);
    peer->lock = (uint8_t)(sync->assertions ? LOCKED_UNCHECKED : sync->lock);
    if (may_put_off(win, peer)) {
        deferred.win = win;
        deferred.peer = peer;
        deferred.has_op = false;
    } else {
        acquire(win, peer);
    }
}

static inline void unlock_one(const struct rma_sync *sync)
{
    struct rma_peer *peer = &sync->win->peers[sync->rank];
    if (peer == deferred.peer && deferred.has_op && remote_try_locked(&deferred.op, peer->lock)) {
        deferred.peer = NULL;
        peer->lock = UNLOCKED;
    } else {
        if (peer == deferred.peer)
            settle_deferred();
        release(sync->win, peer);
    }
    sync->win->locks--;
}

/* Each target is locked on first use, but for memory that loads and stores reach with no call. */
static void lock_each(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    begin_epoch(win);
    win->lock_all = sync->assertions ? LOCKED_UNCHECKED : LOCKED_SHARED;
    for (int rank = 0; win->loads_expected && !sync->assertions && rank < win->size; rank++)
        if (win->peers[rank].memory.mapped)
            lock_settle(win, &win->peers[rank]);
    lock_settle(win, &win->peers[win->rank]);
}

static void unlock_each(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    flush_window(win);
    while (win->opened.count)
        release(win, &win->peers[win->opened.ranks[--win->opened.count]]);
    win->lock_all = UNLOCKED;
}

static int lock(int type, int rank, int assertions, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_FENCE | EPOCH_START | EPOCH_LOCK_ALL));
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return error_set(MPI_ERR_LOCKTYPE, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE", type);
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (win->peers[rank].lock)
        return error_set(MPI_ERR_RMA_SYNC, "this process has locked rank %d already", rank);
    return SYNCHRONISE(SYNC_LOCK, lock_one, .rank = rank, .assertions = assertions,
                       .lock = type == MPI_LOCK_SHARED ? LOCKED_SHARED : LOCKED_EXCLUSIVE);
}

static int unlock(int rank, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(win, rank));
    if (!win->peers[rank].lock || win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "rank %d was not locked with MPI_Win_lock", rank);
    return SYNCHRONISE(SYNC_UNLOCK, unlock_one, .rank = rank);
}

static int lock_all(int assertions, MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    TRY(epoch_check_assertions(assertions, MPI_MODE_NOCHECK));
    TRY(epoch_refuse(win, EPOCH_ANY & ~EPOCH_POST));
    return SYNCHRONISE(SYNC_LOCK, lock_each, .rank = ALL_RANKS, .assertions = assertions,
                       .lock = LOCKED_SHARED);
}

static int unlock_all(MPI_Win handle)
{
    struct window *win;
    TRY(window_check(handle, &win));
    if (!win->lock_all)
        return error_set(MPI_ERR_RMA_SYNC, "no epoch was opened with MPI_Win_lock_all");
    return SYNCHRONISE(SYNC_UNLOCK, unlock_each, .rank = ALL_RANKS);
}

/* The short paths need no progress lock: one thread uses the window, and no handler reads what they change.
 */
static inline struct rma_peer *mapped_peer(MPI_Win handle, int rank, struct window **win)
{
    *win = handle_lookup(handle, HANDLE_WIN);
    const bool found =
        *win && (*win)->short_atomics && !(*win)->lock_all && (unsigned)rank < (unsigned)(*win)->size;
    return LIKELY(found) ? &(*win)->peers[rank] : NULL;
}

static inline bool lock_quickly(int type, int rank, int assertions, MPI_Win handle)
{
    struct window *win;
    struct rma_peer *peer = mapped_peer(handle, rank, &win);
    if (UNLIKELY(!peer || peer->lock || assertions || deferred.peer || win->started || win->fenced ||
                 (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)))
        return false;
    const bool shared = type == MPI_LOCK_SHARED;
    uint64_t word = shared ? peer->control->lock & ~(WRITER | HOLD_BACK) : 0;
    if (UNLIKELY(
            !atomic_compare_exchange_strong(&peer->control->lock, &word, word + (shared ? READER : WRITER))))
        return false;
    win->locks++;
    peer->lock = shared ? LOCKED_SHARED : LOCKED_EXCLUSIVE;
    peer_open(peer, PEER_OPEN | PEER_LOCKED);
    return true;
}

static inline bool unlock_quickly(int rank, MPI_Win handle)
{
    struct window *win;
    struct rma_peer *peer = mapped_peer(handle, rank, &win);
    if (UNLIKELY(!peer || !share_of(peer) || peer_state(peer) & PEER_PENDING))
        return false;
    control_add(win, peer, CONTROL_WORD(lock, 0), -share_of(peer));
    win->locks--;
    peer->lock = UNLOCKED;
    peer_close(peer);
    return true;
}

API_SHORT(Win_lock, ON_WIN(win), (int type, int rank, int assertions, MPI_Win win),
          (type, rank, assertions, win), SUCCEED_IF(lock_quickly(type, rank, assertions, win)),
          lock(type, rank, assertions, win))
API_SHORT(Win_unlock, ON_WIN(win), (int rank, MPI_Win win), (rank, win),
          SUCCEED_IF(unlock_quickly(rank, win)), unlock(rank, win))
API(Win_lock_all, ON_WIN(win), (int assertions, MPI_Win win), lock_all(assertions, win))
API(Win_unlock_all, ON_WIN(win), (MPI_Win win), unlock_all(win))
