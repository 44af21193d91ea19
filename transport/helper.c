/* One helper sleeps until a rank of this node or its own timer wakes it. The other sleeps on the fabric, and
 * exists only once that is open. */
#include "transport/helper.h"

#include <sys/syscall.h>

#include "transport/am.h"
#include "transport/fabric/fabric.h"
#include "transport/lock.h"
#include "transport/node/node.h"

enum { SLICE_NS = 100000 };

static pthread_t threads[2];
static size_t thread_count;
static atomic_bool stopping, napping;
atomic_uint helper_sleepers, helper_services;

/* A helper must run at once although its rank is computing: it may use any of the job's processors, and it
 * asks for a short time slice, which since Linux 6.12 lets it preempt. Either may be refused at no harm. */
static void become_helper(void)
{
    runtime_unbind_thread();
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } scheduling = {0};
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0) {
        scheduling.runtime = SLICE_NS;
        (void)syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

enum service { LOCK_TAKEN, MORE_TO_DO, WAITING_FOR_ROOM, ALL_DONE };

/* Called with the lock, which it gives up. */
static enum service serve(bool will_sleep_on_fabric)
{
    enum service outcome = MORE_TO_DO;
    if (!am_poll()) {
        if (node_wake_helpers(runtime_now()) || am_has_services())
            node_start_timer();
        else if (node_timer && !will_sleep_on_fabric)
            node_timer--;
        if (!am_is_idle())
            outcome = WAITING_FOR_ROOM;
        else if (!will_sleep_on_fabric || fabric_prepare_sleep())
            outcome = ALL_DONE;
    }
    progress_unlock();
    return outcome;
}

struct poll_rate {
    uint64_t polls, since;
};

/* Does the program need no help? Either it has polled often since the last call, or it is in a poll, which is
 * slow while the provider copies a long transfer. */
static bool program_polls(struct poll_rate *rate)
{
    const struct poll_rate before = *rate;
    *rate = (struct poll_rate){atomic_load_explicit(&node_self->polls, memory_order_relaxed), runtime_now()};
    const bool often = (rate->polls - before.polls) / 2 > (rate->since - before.since) / HELPER_NAP_NS;
    return (often || rate->polls % 2) && !helper_sleepers;
}

static uint64_t doubled(uint64_t time, uint64_t most)
{
    return 2 * time < most ? 2 * time : most;
}

/* A holder of the lock that polls does our work itself, and should not have to make way. */
static bool lock_unless_polled(void)
{
    const uint64_t polls = atomic_load_explicit(&node_self->polls, memory_order_relaxed);
    if (progress_try_lock())
        return true;
    nanosleep(&(struct timespec){.tv_nsec = WAKE_FIRST_NS}, NULL);
    if (atomic_load_explicit(&node_self->polls, memory_order_relaxed) != polls)
        return false;
    progress_lock();
    return true;
}

static void *serve_node(void *unused)
{
    become_helper();
    struct poll_rate rate = {0};
    uint64_t tick = HELPER_FIRST_LOOK_NS;
    for (enum service outcome = ALL_DONE;;) {
        node_self->helper = 1; /* sequentially consistent: we see a new timer, or its starter sees this */
        if (stopping)
            return unused;
        const bool timed = node_timer;
        if (outcome != MORE_TO_DO)
            node_bell_wait(&node_self->helper, outcome == WAITING_FOR_ROOM ? HELPER_NAP_NS
                                               : timed                     ? tick
                                                                           : 0);
        const bool rung = !node_self->helper, polling = program_polls(&rate);
        tick = timed && outcome != MORE_TO_DO ? doubled(tick, HELPER_LONGEST_TICK_NS) : HELPER_FIRST_LOOK_NS;
        /* The ring that starts the timer comes from inside an MPI call. Any other is repeated if need be. */
        const bool needed = rung ? timed || !node_timer : !polling;
        outcome = needed && lock_unless_polled() ? serve(false) : ALL_DONE;
    }
}

static bool nap(uint64_t nanoseconds, bool listens)
{
    napping = true;
    const bool rung = fabric_nap(nanoseconds, listens);
    napping = false;
    return rung;
}

/* Asleep on the fabric, it would be woken by every packet that the program is about to take itself. So while
 * the program polls often, it only looks in now and then, or when an origin rings. After a ring in vain it is
 * deaf for one short nap. It queues for the lock only when that has long been held with no poll, since the
 * holder is most often about to poll, or in a long send. */
static void *serve_fabric(void *unused)
{
    become_helper();
    struct poll_rate rate = {0};
    struct poll_rate refused = {UINT64_MAX, 0}; /* as it was at the first of a series of refusals */
    uint64_t watch = HELPER_FIRST_LOOK_NS;
    bool woken = false, rung = false;
    while (!stopping) {
        const bool polling = program_polls(&rate);
        enum service outcome = LOCK_TAKEN;
        if (polling || refused.polls != rate.polls)
            refused = rate;
        const bool insists = rate.since - refused.since > HELPER_PATIENCE_NS;
        if (insists)
            progress_lock();
        if (insists || ((!polling || rung) && progress_try_lock()))
            outcome = serve(true);
        if (woken) /* the provider applies atomics and writes without telling us */
            node_bell_ring(&node_self->waiters);
        woken = outcome == ALL_DONE;
        if (outcome == LOCK_TAKEN) {
            rung = nap(!polling ? HELPER_NAP_NS : rung ? HELPER_FIRST_LOOK_NS : watch, polling && !rung);
            watch = doubled(watch, HELPER_LONGEST_LOOK_NS);
            continue;
        }
        refused.polls = UINT64_MAX;
        watch = HELPER_FIRST_LOOK_NS;
        rung &= outcome == MORE_TO_DO;
        if (outcome == WAITING_FOR_ROOM)
            nap(HELPER_NAP_NS, false);
        else if (outcome == ALL_DONE)
            helper_services += fabric_sleep();
    }
    return unused;
}

void helper_take_over(void)
{
    if (napping && atomic_exchange(&napping, false))
        fabric_interrupt();
}

void helper_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    const struct runtime_thread_defaults before = runtime_begin_threads();
    const int failure = pthread_create(thread, NULL, body, argument);
    runtime_end_threads(&before);
    if (failure)
        runtime_fatal("cannot start a helper thread (%s); raise 'ulimit -v' or 'ulimit -u'",
                      strerror(failure));
    pthread_setname_np(*thread, "oriel-helper");
}

void helper_start(void)
{
    stopping = false;
    if (runtime_job.peer_count > 1 && thread_count == 0)
        helper_thread(&threads[thread_count++], serve_node, NULL);
    if (fabric_traits.open && thread_count == 1)
        helper_thread(&threads[thread_count++], serve_fabric, NULL);
}

void helper_stop(void)
{
    stopping = true;
    node_bell_wake(&node_self->helper);
    if (fabric_traits.open)
        fabric_interrupt();
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
}
