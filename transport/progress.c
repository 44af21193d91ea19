/* The progress lock's slow side, and how a wait spends its time. */
#include "transport/progress.h"

#include <sched.h>
#include <time.h>

#include "runtime/runtime.h"
#include "transport/engine.h"
#include "transport/fabric/fabric.h"
#include "transport/node/node.h"

enum {
    POLLS_PER_LOOK = 64, /* at the clock, where a poll costs no system call */
    SPIN_NS = 30000,     /* longer than a round trip over TCP */
    YIELD_NS = 2000000,
    MOST_YIELD_DOUBLINGS = 6,
    CROWDED_YIELD_NS = 500000,
    URGE_NS = 100000, /* until then, a peer that is computing is left in peace */
    /* A yield that takes this long has met a process that computes, and would cost a time slice each time.
     * A sleeper is let back in as soon as it is woken, so for a while waits sleep instead. */
    SLOW_YIELD_NS = 1000000,
    SHUN_YIELD_FACTOR = 16,
    SHORTEST_SLEEP_NS = 100000,
    LONGEST_SLEEP_NS = 10000000,
};

_Alignas(CACHE_LINE) atomic_bool progress_locked;
THREAD_LOCAL unsigned progress_depth;
bool progress_threaded;
atomic_uint progress_sleepers;
atomic_uint progress_contenders;
static struct progress_poller *pollers;
static uint64_t polls, shun_yield_until;

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

uint64_t progress_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The holder often shares our processor, so spinning is brief. */
void progress_lock_contended(void)
{
    progress_contenders++;
    for (unsigned tries = 0; atomic_load_explicit(&progress_locked, memory_order_relaxed) ||
                             atomic_exchange_explicit(&progress_locked, true, memory_order_acquire);
         tries++) {
        if (tries < 50)
            relax();
        else if (tries < 2000)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    progress_contenders--;
}

unsigned progress_leave(void)
{
    const unsigned depth = progress_depth;
    if (depth) {
        progress_depth = 1;
        progress_unlock();
    }
    return depth;
}

void progress_return(unsigned depth)
{
    if (depth) {
        progress_lock();
        progress_depth = depth;
    }
}

void progress_add_poller(struct progress_poller *poller)
{
    poller->next = pollers;
    pollers = poller;
}

void progress_remove_poller(struct progress_poller *poller)
{
    struct progress_poller **place = &pollers;
    while (*place != poller)
        place = &(*place)->next;
    *place = poller->next;
}

void progress_wake(void)
{
    if (node_self)
        node_bell_ring(&node_self->waiters);
}

bool progress_poll(void)
{
    atomic_store_explicit(&node_self->polls, ++polls, memory_order_relaxed);
    bool happened = am_poll();
    atomic_store_explicit(&node_self->polls, ++polls, memory_order_relaxed);
    for (struct progress_poller *poller = pollers, *next; poller; poller = next) {
        next = poller->next;
        if (poller->poll()) {
            happened = true;
            progress_wake();
        }
    }
    return happened;
}

static void yield(void)
{
    const unsigned depth = progress_leave();
    sched_yield();
    progress_return(depth);
}

void progress_test(void)
{
    static unsigned in_vain;
    if (progress_poll()) {
        in_vain = 0;
    } else if (++in_vain % (runtime_job.oversubscribed ? 4 : POLLS_PER_LOOK) == 0) {
        node_nudge(progress_now());
        if (runtime_job.oversubscribed || in_vain % (16 * POLLS_PER_LOOK) == 0)
            yield();
    }
}

/* The bell is set one step before the sleep, so that the caller looks at its condition in between. Not every
 * change rings it (a lock's release does not), hence a limit that grows with the wait. */
static void doze(struct progress_waiter *waiter, uint64_t waited)
{
    if (!atomic_exchange(&node_self->waiters, 1))
        return;
    const unsigned served = helper_services;
    const unsigned depth = progress_leave();
    progress_sleepers++;
    helper_take_over();
    const uint64_t limit = SHORTEST_SLEEP_NS + waited / 8;
    node_bell_wait(&node_self->waiters, limit < LONGEST_SLEEP_NS ? limit : LONGEST_SLEEP_NS);
    progress_sleepers--;
    progress_return(depth);
    /* A provider serves other ranks' operations unseen by our polls, and faster in them than in the helper.
     */
    if (helper_services != served && !runtime_job.oversubscribed) {
        waiter->idle_since = 0;
        waiter->doublings += waiter->doublings < MOST_YIELD_DOUBLINGS;
    }
}

/* One slow yield is chance: an interrupt, or another rank starting up. */
static void note_yield(uint64_t began)
{
    static uint64_t last_slow;
    const uint64_t took = progress_now() - began;
    if (took < SLOW_YIELD_NS)
        return;
    if (began < last_slow + took)
        shun_yield_until = began + SHUN_YIELD_FACTOR * (took < LONGEST_SLEEP_NS ? took : LONGEST_SLEEP_NS);
    last_slow = shun_yield_until > began + took ? shun_yield_until : began + took;
}

static void idle(struct progress_waiter *waiter)
{
    const uint64_t now = progress_now();
    if (!waiter->idle_since)
        waiter->idle_since = waiter->yielded_at = now;
    const uint64_t waited = now - waiter->idle_since;
    if (waited > URGE_NS && waiter->peer >= 0 && !waiter->urged) {
        waiter->urged = true;
        am_urge(waiter->peer);
    }
    node_nudge(now);
    const bool crowded = runtime_job.oversubscribed;
    if (now - waiter->yielded_at < SPIN_NS && !crowded && !progress_contenders) {
        waiter->idle_polls = 0;
    } else if (waited > (crowded ? CROWDED_YIELD_NS : (uint64_t)YIELD_NS << waiter->doublings) ||
               now < shun_yield_until) {
        doze(waiter, waited);
    } else {
        yield();
        note_yield(now);
        waiter->yielded_at = now;
    }
}

void progress_wait(struct progress_waiter *waiter)
{
    if (progress_poll()) {
        *waiter = (struct progress_waiter){.peer = waiter->peer};
        if (UNLIKELY(atomic_load_explicit(&progress_contenders, memory_order_relaxed)))
            yield();
    } else if (++waiter->idle_polls >= POLLS_PER_LOOK || runtime_job.oversubscribed || fabric_traits.open) {
        idle(waiter);
    }
}
