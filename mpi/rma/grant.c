/* Locks that are asked for without waiting: on a stream, and on first use under MPI_Win_lock_all.
 *
 * All requests travel at once, but each is used only when it is due. One that is granted before that and
 * stays unused is given back, and asked for again in its turn. So lock_all does not deadlock with a rank that
 * takes exclusive locks in the order of its first uses. A first use is due once the requests before it are
 * granted. Yet nothing may wait long for a bystander, so one that is older than GRANT_ORDER_NS no longer
 * counts: for other windows, and for a target that the program demands.
 *
 *     REQUEST_WANTED     there was no room to ask
 *     REQUEST_ASKED      its link is paused, unless it is due and the target will hold the operations
 *     REQUEST_UNUSED     granted out of turn; the link is still paused
 *     REQUEST_RETURNED   given back */
#include "mpi/rma/grant.h"

#include "mpi/rma/epoch.h"
#include "mpi/rma/rwlock.h"

atomic_uint grant_pending;
static TAILQ_HEAD(, rma_target) requests = TAILQ_HEAD_INITIALIZER(requests); /* in the program's order */
static THREAD_LOCAL char this_thread;

static bool ask(const struct window *win, struct rma_target *target)
{
    const bool exclusive = grant_lock_of(win, target) == LOCKED_EXCLUSIVE;
    if (target->link.stream)
        return link_call(&target->link, exclusive ? CALL_LOCK_EXCLUSIVE : CALL_LOCK_SHARED, true);
    if (!rwlock_acquire(&target->agent, &target->link, win->rank, exclusive))
        rwlock_continue(&target->agent, NULL);
    return true;
}

static bool give_back(struct rma_target *target)
{
    if (!target->link.stream)
        return rwlock_release(&target->agent);
    const bool sent = link_call(&target->link, CALL_UNLOCK, false);
    am_push(target->link.peer);
    return sent;
}

/* True once the target may be used. */
static bool advance(const struct window *win, struct rma_target *target, bool due)
{
    struct lock_request *request = &target->request;
    struct link *link = &target->link;
    if (request->stage == REQUEST_WANTED || (request->stage == REQUEST_RETURNED && due)) {
        if (!ask(win, target))
            return false;
        request->stage = REQUEST_ASKED;
        request->time = runtime_now();
    }
    if (request->stage == REQUEST_RETURNED)
        return false;
    const bool granted = link->stream ? link_is_unheld(link) : target->agent.step == STEP_HELD;
    if (due && link->paused && (granted || link->stream))
        link_unpause(link);
    if (granted && !link->paused)
        return true;
    if (!granted)
        return false;
    /* An earlier request that is merely on its way takes about as long as this one did. */
    const uint64_t now = runtime_now();
    if (request->stage == REQUEST_ASKED) {
        request->stage = REQUEST_UNUSED;
        request->time = now + (now - request->time) + GRANT_UNUSED_NS;
    } else if (now > request->time && give_back(target)) {
        request->stage = REQUEST_RETURNED;
    }
    return false;
}

static bool advance_all(void);
static struct am_service service = {.poll = advance_all};

static void finish(struct window *win, struct rma_target *target)
{
    INVARIANT(target_access(target) == ACCESS_PENDING && !target->link.paused);
    TAILQ_REMOVE(&requests, target, request.place);
    if (TAILQ_EMPTY(&requests))
        am_remove_service(&service);
    target_set_access(target, ACCESS_LOCKED);
    win->request_count--;
    grant_pending--;
}

static bool advance_all(void)
{
    static uint64_t pass;
    const uint64_t now = runtime_now();
    bool happened = false, follows_young = false;
    pass++;
    for (struct rma_target *target = TAILQ_FIRST(&requests), *next; target; target = next) {
        struct window *win = window_of(target->link.set);
        const bool in_turn = !follows_young && (target->request.demanded || win->pending_in_pass != pass);
        next = TAILQ_NEXT(target, request.place);
        if (advance(win, target, in_turn || !win->lock_all)) {
            finish(win, target);
            happened = true;
        } else {
            follows_young |= now < target->request.made_at + GRANT_ORDER_NS;
            win->pending_in_pass = pass;
        }
    }
    return happened;
}

/* Of the threads that use a target for the first time at once, one has its way. */
static bool claim(struct window *win, struct rma_target *target, enum rma_access access)
{
    uint8_t closed = ACCESS_CLOSED;
    if (!atomic_compare_exchange_strong(&target->access, &closed, (uint8_t)access))
        return false;
    target_set_access(target, access);
    if (win->lock_all)
        epoch_add_target(win, target);
    return true;
}

static void enqueue(struct window *win, struct rma_target *target)
{
    const bool first = TAILQ_EMPTY(&requests);
    if (first)
        am_add_service(&service);
    target->request = (struct lock_request){.made_at = runtime_now(), .thread = &this_thread};
    TAILQ_INSERT_TAIL(&requests, target, request.place);
    win->request_count++;
    grant_pending++;
    link_pause(&target->link);
    if (advance(win, target, first || !win->lock_all))
        finish(win, target);
}

static void request_without_waiting(struct window *win, struct rma_target *target)
{
    _Atomic uint64_t *word = link_word(&target->link, WORD_LOCK);
    if (grant_lock_of(win, target) == LOCKED_UNCHECKED) {
        claim(win, target, ACCESS_LOCKED);
    } else if (word && !grant_pending && rwlock_try_shared(word)) {
        if (!claim(win, target, ACCESS_LOCKED))
            atomic_fetch_sub(word, READER);
    } else {
        LOCK_THIS_BLOCK();
        if (claim(win, target, ACCESS_PENDING))
            enqueue(win, target);
    }
}

void grant_request(struct window *win, struct rma_target *target)
{
    if (target_access(target) != ACCESS_CLOSED)
        return;
    if (win->lock_all || target->lock == LOCKED_UNCHECKED || target->link.stream) {
        request_without_waiting(win, target);
        return;
    }
    if (!rwlock_acquire(&target->agent, &target->link, win->rank, target->lock == LOCKED_EXCLUSIVE))
        PROGRESS_UNTIL(rwlock_advance(&target->agent));
    target_set_access(target, ACCESS_LOCKED);
}

void grant_demand(struct rma_target *target)
{
    if (LIKELY(target_access(target) != ACCESS_PENDING))
        return;
    LOCK_THIS_BLOCK();
    target->request.demanded = true;
}

void grant_await(struct window *win, struct rma_target *target)
{
    grant_request(win, target);
    grant_demand(target);
    PROGRESS_UNTIL(target_access(target) != ACCESS_PENDING);
}

/* With threads, an MPI_Win_lock that is pending has not returned. */
void grant_await_window(const struct window *win)
{
    if (win->lock_all || !progress_threaded)
        PROGRESS_UNTIL(!win->request_count);
}

bool grant_is_under_way(const struct rma_target *target)
{
    return target_access(target) == ACCESS_PENDING ||
           (!target_access(target) && target->agent.step != STEP_FREE);
}

/* A first use must not make later locks wait for a target that has stopped. One that answers a question, and
 * has not granted the lock, has another holder. */
static bool is_silent(struct rma_target *target)
{
    struct lock_request *request = &target->request;
    if (!request->silent_from) {
        request->silent_from = runtime_now() + GRANT_ORDER_NS;
        link_atomic(&target->link, WORD_LOCK, LINK_SUM, 0, 0, NULL, &target->probe);
    }
    return target->probe.pending && runtime_now() > request->silent_from;
}

/* Another thread's request may be waiting for what this one is about to do. */
static bool has_requests(void)
{
    struct rma_target *target;
    bool any = false;
    TAILQ_FOREACH (target, &requests, request.place)
        if (!progress_threaded || target->request.thread == &this_thread)
            any |= !window_of(target->link.set)->lock_all || !is_silent(target);
    return any;
}

void grant_await_earlier(void)
{
    LOCK_THIS_BLOCK();
    PROGRESS_UNTIL(!has_requests());
}

static void resume_origin(struct lock_agent *proxy)
{
    link_resume(proxy->home->set, proxy->rank);
}

/* The words are our own, so each of the proxy's atomics is answered at once, and a release never waits. */
bool grant_by_proxy(struct window *win, int origin, enum rma_call_kind kind)
{
    struct rma_target *target = window_target(win, origin);
    if (!target->proxy)
        target->proxy = runtime_alloc(1, sizeof *target->proxy);
    if (kind == CALL_UNLOCK)
        return !rwlock_release(target->proxy);
    if (rwlock_acquire(target->proxy, window_link(win, win->rank), origin, kind == CALL_LOCK_EXCLUSIVE))
        return false;
    rwlock_continue(target->proxy, resume_origin);
    return true;
}
