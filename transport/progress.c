/* How a wait spends its time. */
#include "transport/progress.h"

#include "transport/am.h"
#include "transport/fabric/fabric.h"
#include "transport/helper.h"
#include "transport/node/node.h"

enum { MOST_YIELD_DOUBLINGS = 6, SHUN_YIELD_FACTOR = 16, POLLS_PER_WAKE = 256 };

THREAD_LOCAL int progress_ticks_left;
void (*progress_onlooker)(struct progress_waiter *waiter, const void *subject);
static struct progress_poller *_Atomic pollers;
static uint64_t polls;
static atomic_uint yielders; /* threads that have given their processor away in a wait */
static THREAD_LOCAL uint64_t shun_yield_until, last_slow_yield;
static THREAD_LOCAL unsigned doublings; /* of the time until a wait sleeps */

void progress_add_poller(struct progress_poller *poller)
{
    poller->next = pollers;
    atomic_store_explicit(&pollers, poller, memory_order_relaxed);
    progress_ticks_left = 0;
}

void progress_remove_poller(struct progress_poller *poller)
{
    struct progress_poller first = {.next = pollers}, *before = &first;
    while (before->next != poller)
        before = before->next;
    before->next = poller->next;
    atomic_store_explicit(&pollers, first.next, memory_order_relaxed);
}

void progress_wake(void)
{
    if (node_self)
        node_bell_ring(&node_self->waiters);
}

bool progress_poll(void)
{
    if (UNLIKELY(!progress_try_lock()))
        return false;
    atomic_store_explicit(&node_self->polls, ++polls, memory_order_relaxed);
    bool happened = am_poll();
    atomic_store_explicit(&node_self->polls, ++polls, memory_order_relaxed);
    if (UNLIKELY(polls % (2 * POLLS_PER_WAKE) == 0)) /* a rank that is never idle must wake others too */
        node_wake_helpers(runtime_now());
    for (struct progress_poller *poller = pollers, *next; poller; poller = next) {
        next = poller->next;
        if (poller->poll()) {
            happened = true;
            progress_wake();
        }
    }
    progress_unlock();
    return happened;
}

static void wake_helpers(uint64_t now, uint64_t waited)
{
    if (progress_try_lock()) {
        node_wake_helpers(now);
        if (fabric_traits.open && !runtime_job.oversubscribed) /* there, late answers are the rule */
            fabric_ring(waited);
        progress_unlock();
    }
}

static void yield(void)
{
    WITHOUT_LOCK(sched_yield());
}

bool progress_test(void)
{
    static THREAD_LOCAL uint64_t in_vain, in_vain_since;
    if (UNLIKELY(atomic_load_explicit(&yielders, memory_order_relaxed) || progress_is_contended()))
        yield(); /* or a waiter that shares our processor would wait for the whole time slice */
    if (progress_poll()) {
        in_vain = 0;
    } else if (++in_vain == 1) {
        in_vain_since = fabric_traits.open ? runtime_now() : 0; /* only its doorbell asks */
    } else if (in_vain % (runtime_job.oversubscribed ? 4 : WAIT_POLLS_PER_LOOK) == 0) {
        const uint64_t now = runtime_now();
        wake_helpers(now, now - in_vain_since);
        if (runtime_job.oversubscribed || in_vain % (16 * WAIT_POLLS_PER_LOOK) == 0)
            yield();
    }
    return in_vain == 0;
}

/* Where one message has come more may follow, as when a rank polls a flag, so the gap starts short again. Not
 * with a fabric, where each poll would send a packet that the next calls were to share. */
void progress_ticks_over(void)
{
    static THREAD_LOCAL int gap;
    const int most = pollers                                            ? TICKS_PER_POLL_BUSY
                     : runtime_job.oversubscribed || fabric_traits.open ? TICKS_PER_POLL_SHARED
                                                                        : TICKS_PER_POLL;
    progress_ticks_left = gap = gap + gap / 4 < most ? gap + gap / 4 + 1 : most;
    if (progress_test() && !fabric_traits.open)
        progress_ticks_left = gap = 1;
}

/* The bell is set one step before the sleep, so that the caller looks at its condition in between. Not every
 * change rings it (an adapter's atomic does not), hence a limit that grows with the wait. */
static void doze(struct progress_waiter *waiter, uint64_t waited)
{
    if (!atomic_exchange(&node_self->waiters, 1))
        return;
    const unsigned served = helper_services;
    const unsigned depth = progress_leave();
    helper_sleepers++;
    helper_take_over();
    const uint64_t limit = WAIT_SHORTEST_SLEEP_NS + waited / 8;
    node_bell_wait(&node_self->waiters, MIN(limit, WAIT_LONGEST_SLEEP_NS));
    helper_sleepers--;
    progress_return(depth);
    /* A provider serves other ranks unseen by our polls, and faster in them than in the helper. */
    if (helper_services != served && !runtime_job.oversubscribed) {
        waiter->idle_since = 0;
        doublings += doublings < MOST_YIELD_DOUBLINGS;
    } else {
        doublings = 0;
    }
}

/* One slow yield is chance: an interrupt, or another rank starting up. */
static void note_yield(uint64_t began)
{
    const uint64_t took = runtime_now() - began;
    if (took < WAIT_SLOW_YIELD_NS)
        return;
    if (began < last_slow_yield + took)
        shun_yield_until =
            began + SHUN_YIELD_FACTOR * (took < WAIT_LONGEST_SLEEP_NS ? took : WAIT_LONGEST_SLEEP_NS);
    last_slow_yield = shun_yield_until > began + took ? shun_yield_until : began + took;
}

static void idle(struct progress_waiter *waiter)
{
    const uint64_t now = runtime_now();
    if (!waiter->idle_since)
        waiter->idle_since = waiter->yielded_at = now;
    const uint64_t waited = now - waiter->idle_since;
    wake_helpers(now, waited);
    const bool crowded = runtime_job.oversubscribed;
    if (now - waiter->yielded_at < WAIT_SPIN_NS && !crowded && !progress_is_contended()) {
        waiter->idle_polls = 0;
    } else if (waited > (crowded ? WAIT_CROWDED_YIELD_NS : (uint64_t)WAIT_YIELD_NS << doublings) ||
               now < shun_yield_until) {
        doze(waiter, waited);
    } else {
        yielders++;
        yield();
        yielders--;
        note_yield(now);
        waiter->yielded_at = now;
    }
}

void progress_wait_for(struct progress_waiter *waiter, const void *subject)
{
    counter_add(COUNTER_WAIT_POLLS, 1);
    if (UNLIKELY(runtime_job.watched))
        progress_onlooker(waiter, subject);
    /* Not straight after the poll, which may have ended the wait: a yield can cost a whole time slice. */
    if (UNLIKELY(waiter->busy && progress_is_contended()))
        yield();
    waiter->busy = progress_poll();
    if (waiter->busy) {
        *waiter = (struct progress_waiter){.busy = true, .noticed_at = waiter->noticed_at};
    } else if (++waiter->idle_polls >= WAIT_POLLS_PER_LOOK || runtime_job.oversubscribed ||
               fabric_traits.open) {
        idle(waiter);
    }
}
