#include "tools/explore/epoch.h"

#include "tools/explore/memory.h"
#include "tools/explore/operation.h"

static bool is_of_call(const struct lock *lock, const struct win *win, int rank, int target)
{
    return lock->win == win && lock->origin == rank && (target == ALL_RANKS || lock->target == target);
}

static void arrive_at_lock(struct win *win, int rank, const struct note *stop)
{
    const bool checked = !stop->sync.assertions, all = stop->peer == ALL_RANKS;
    win->sides[rank].access = all && checked ? ACCESS_BY_LOCK_ALL : ACCESS_BY_LOCK;
    /* As Oriel does, MPI_Win_lock_all locks the others on first use, unless it can load from them. */
    const unsigned targets = !checked ? 0 : !all ? 1U << stop->peer : win->shared ? win->members : 1U << rank;
    EACH_RANK(target, targets)
    lock_ask(win, rank, target, stop->sync.lock == LOCKED_EXCLUSIVE);
}

void epoch_arrive(int rank, const struct note *stop)
{
    struct win *win = window_at(rank, stop->object);
    const enum rma_sync_kind kind = stop->sync.kind;
    win->shared |= stop->loads_expected;
    if (kind == SYNC_FENCE || kind == SYNC_FREE) {
        win->sides[rank].access = ACCESS_BY_FENCE;
        window_mark(win, SYNC_FENCE, rank, rank);
    } else if (kind == SYNC_POST || kind == SYNC_START) {
        if (kind == SYNC_START)
            win->sides[rank].access = ACCESS_BY_START;
        EACH_RANK(other, stop->group)
        window_mark(win, kind, rank, other);
    } else if (kind == SYNC_COMPLETE) {
        EACH_RANK(target, win->members)
        {
            if (window_count(win, kind, rank, target) < window_count(win, SYNC_START, rank, target)) {
                window_mark(win, kind, rank, target);
                history_change(exposure_of(win, target));
            }
        }
    } else if (kind == SYNC_LOCK) {
        arrive_at_lock(win, rank, stop);
    } else if (kind == SYNC_UNLOCK) {
        for (struct lock *lock = locks; lock; lock = lock->next)
            if (is_of_call(lock, win, rank, stop->peer) && !lock->closed)
                lock->closed = history_length();
    } else if (kind == SYNC_FLUSH && win->sides[rank].access == ACCESS_BY_LOCK_ALL &&
               stop->peer != ALL_RANKS && !lock_in_use(win, rank, stop->peer)) {
        lock_ask(win, rank, stop->peer, false);
    }
}

static bool after_locks(const struct win *win, int rank, int target, bool released)
{
    for (const struct lock *lock = locks; lock; lock = lock->next)
        if (is_of_call(lock, win, rank, target) && !lock->retired &&
            !after(released ? lock->released : lock->granted))
            return false;
    return true;
}

static bool after_fence(const struct win *win, int rank, bool meets)
{
    const unsigned number = window_count(win, SYNC_FENCE, rank, rank);
    EACH_RANK(other, meets ? win->members : 0)
    if (!after_mark(win, SYNC_FENCE, other, other, number))
        return false;
    return after_operations((struct choice){win, rank, ALL_RANKS, .before_fence = number}, true) &&
           after_operations((struct choice){win, ALL_RANKS, rank, .before_fence = number}, true);
}

static bool after_posts(const struct win *win, int rank)
{
    EACH_RANK(target, win->members)
    if (!after_mark(win, SYNC_POST, target, rank, window_count(win, SYNC_START, rank, target)))
        return false;
    return true;
}

static bool after_completes(const struct win *win, int rank)
{
    EACH_RANK(origin, win->members)
    {
        const unsigned posts = window_count(win, SYNC_POST, rank, origin);
        if (posts && (!after_mark(win, SYNC_COMPLETE, origin, rank, posts) ||
                      !after_operations((struct choice){win, origin, rank, .until_start = posts}, true)))
            return false;
    }
    return true;
}

static bool completes_remotely(enum rma_sync_kind kind)
{
    return kind == SYNC_UNLOCK || kind == SYNC_FLUSH;
}

/* Where loads and stores may follow, which no call announces, the call must wait for all that it may. */
static bool after_call(int rank, const struct note *stop, bool patient)
{
    const struct win *win = window_at(rank, stop->object);
    const enum rma_sync_kind kind = stop->sync.kind;
    const struct choice ours = {win, rank, stop->peer, 0, 0, 0};
    patient |= win->shared;
    switch (kind) {
    case SYNC_FENCE:
    case SYNC_FREE:
        return after_fence(win, rank, patient || !(stop->sync.assertions & MPI_MODE_NOPRECEDE));
    case SYNC_START:
    case SYNC_COMPLETE:
        return (!patient || after_posts(win, rank)) && (kind == SYNC_START || after_operations(ours, false));
    case SYNC_WAIT:
        return after_completes(win, rank);
    case SYNC_LOCK:
        return patient
                   ? after_locks(win, rank, stop->peer, false)
                   : (stop->peer != rank && stop->peer != ALL_RANKS) || after_locks(win, rank, rank, false);
    case SYNC_UNLOCK:
    case SYNC_FLUSH:
    case SYNC_FLUSH_LOCAL:
        return ((kind == SYNC_FLUSH_LOCAL && !patient) ||
                after_locks(win, rank, stop->peer, kind == SYNC_UNLOCK)) &&
               after_operations(ours, completes_remotely(kind));
    default:
        return true;
    }
}

bool epoch_may_return(int rank, const struct note *stop)
{
    return after_call(rank, stop, false);
}

bool epoch_must_return(int rank, const struct note *stop)
{
    return after_call(rank, stop, true);
}

void epoch_return(int rank, const struct note *stop)
{
    const struct win *win = window_at(rank, stop->object);
    const enum rma_sync_kind kind = stop->sync.kind;
    history_because(epoch_may_return(rank, stop));
    if (sync_completes(&stop->sync, stop->sync.rank, false))
        operations_complete((struct choice){win, rank, stop->peer, 0, 0, 0}, completes_remotely(kind));
    if (kind == SYNC_FREE)
        memory_withdraw(rank, win, 0);
    for (struct lock *lock = locks; kind == SYNC_UNLOCK && lock; lock = lock->next)
        lock->retired |= is_of_call(lock, win, rank, stop->peer);
}

bool epoch_test(int rank, const void *object)
{
    const struct win *win = window_at(rank, object);
    history_read(exposure_of(win, rank));
    return after_completes(win, rank);
}

static bool exclude(const struct lock *a, const struct lock *b)
{
    return a->win == b->win && a->target == b->target && (a->exclusive || b->exclusive);
}

/* A rank's locks are granted in the program's order, but for those of one MPI_Win_lock_all. */
static bool is_due(const struct lock *lock)
{
    for (const struct lock *earlier = lock->next; earlier; earlier = earlier->next)
        if (earlier->origin == lock->origin && !earlier->retired &&
            !(earlier->of_lock_all && lock->of_lock_all) && !after(earlier->granted))
            return false;
    return after(lock->asked);
}

static bool is_free_for(const struct lock *lock)
{
    for (const struct lock *other = locks; other; other = other->next)
        if (other->granted && !other->released && exclude(other, lock))
            return false;
    return true;
}

static void describe_grant(const struct lock *lock)
{
    history_because(is_due(lock));
    history_touch((struct touch){name_of(PLACE_LOCK, lock->target, 0, lock->win->sides[lock->target].serial),
                                 0, 1, lock->exclusive, ANY_CHANGE, false});
    for (const struct lock *other = locks; other; other = other->next)
        if (exclude(other, lock) && other->origin != lock->origin)
            history_handed_over_by(other->released);
}

static void grant(void *subject)
{
    struct lock *lock = subject;
    describe_grant(lock);
    lock->granted = history_length();
}

/* MPI_Win_unlock_all releases nothing before all is granted. */
static bool may_release(const struct lock *lock)
{
    const int target = lock->of_lock_all ? ALL_RANKS : lock->target;
    return after(lock->closed) && after_locks(lock->win, lock->origin, target, false) &&
           after_operations((struct choice){lock->win, lock->origin, lock->target, 0, 0, 0}, true);
}

static void release(void *subject)
{
    struct lock *lock = subject;
    history_because(may_release(lock));
    lock->released = history_length();
}

static name_t name_for(const struct lock *lock)
{
    return name_of(lock->granted ? ACTION_RELEASE : ACTION_GRANT, lock->origin, 0, lock->serial);
}

void epochs_offer(struct actions *actions)
{
    for (struct lock *lock = locks; lock; lock = lock->next)
        if (lock->granted ? !lock->released && may_release(lock) : is_due(lock) && is_free_for(lock))
            actions_add(actions, (struct action){name_for(lock), lock->origin, ACTION_READY,
                                                 lock->granted ? release : grant, lock, false});
}

int locks_held(int rank)
{
    int count = 0;
    for (const struct lock *lock = locks; lock; lock = lock->next)
        count += lock->origin == rank && lock->granted && !lock->released;
    return count;
}

void locks_suppose(void)
{
    for (const struct lock *lock = locks; lock; lock = lock->next) {
        if (!lock->granted && is_due(lock) && !history_event(lock->asked)->repeats) {
            history_suppose(name_for(lock), lock->origin, 0);
            describe_grant(lock);
        }
    }
}
