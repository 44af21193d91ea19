/* The threads that serve other ranks while the program is outside MPI. One sleeps until a rank of this node
 * wakes it; one sleeps on the fabric, and exists only in a job of several nodes. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "transport/engine.h"
#include "transport/fabric/fabric.h"
#include "transport/node/node.h"

enum { SHORT_NAP_NS = 50000, FIRST_WATCH_NS = 250000, LONGEST_WATCH_NS = 2000000, SLICE_NS = 100000 };

static pthread_t threads[2];
static size_t thread_count;
static atomic_bool stopping;
static node_bell fabric_bell;
atomic_uint helper_services;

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

/* The lock is not fair, so under steady traffic a helper that did not give way would keep the program out. */
static bool try_lock(void)
{
    if (progress_contenders || atomic_exchange_explicit(&progress_locked, true, memory_order_acquire))
        return false;
    progress_depth = 1;
    return true;
}

enum service { LOCK_TAKEN, MORE_TO_DO, WAITING_FOR_ROOM, ALL_DONE };

static enum service serve(bool will_sleep_on_fabric)
{
    if (!try_lock())
        return LOCK_TAKEN;
    enum service outcome = MORE_TO_DO;
    if (!am_poll()) {
        node_nudge(progress_now());
        if (!am_is_idle())
            outcome = WAITING_FOR_ROOM;
        else if (!will_sleep_on_fabric || fabric_prepare_sleep())
            outcome = ALL_DONE;
    }
    progress_unlock();
    return outcome;
}

static void *serve_node(void *unused)
{
    become_helper();
    for (enum service outcome = ALL_DONE;;) {
        node_self->helper = 1;
        if (stopping)
            return unused;
        /* A sender that still waits nudges again, so a busy lock needs no retry here. */
        if (outcome != MORE_TO_DO)
            node_bell_wait(&node_self->helper, outcome == WAITING_FOR_ROOM ? SHORT_NAP_NS : 0);
        outcome = serve(false);
    }
}

static void nap(uint64_t nanoseconds)
{
    fabric_bell = 1;
    if (!stopping)
        node_bell_wait(&fabric_bell, nanoseconds);
}

/* Asleep on the fabric, it would be woken by every packet that the program is about to take itself. So while
 * the program polls often, it only looks in now and then. */
static void *serve_fabric(void *unused)
{
    become_helper();
    uint64_t polls_seen = 0, looked = 0, watch = FIRST_WATCH_NS;
    bool woken = false;
    while (!stopping) {
        const uint64_t polls = atomic_load_explicit(&node_self->polls, memory_order_relaxed) / 2;
        const uint64_t now = progress_now();
        const bool program_polls = polls - polls_seen > (now - looked) / SHORT_NAP_NS && !progress_sleepers;
        polls_seen = polls;
        looked = now;
        const enum service outcome = program_polls ? LOCK_TAKEN : serve(true);
        if (woken)
            progress_wake(); /* the provider applies atomics and writes without telling us */
        woken = outcome == ALL_DONE;
        if (outcome == LOCK_TAKEN) {
            nap(program_polls ? watch : SHORT_NAP_NS);
            watch = 2 * watch < LONGEST_WATCH_NS ? 2 * watch : LONGEST_WATCH_NS;
            continue;
        }
        watch = FIRST_WATCH_NS;
        if (outcome == WAITING_FOR_ROOM)
            nap(SHORT_NAP_NS);
        else if (outcome == ALL_DONE)
            helper_services += fabric_sleep();
    }
    return unused;
}

void helper_take_over(void)
{
    node_bell_ring(&fabric_bell);
}

/* With all signals blocked, so that the program's handlers run on its own threads. */
static void spawn(void *(*body)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int failure = pthread_create(&threads[thread_count], NULL, body, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure)
        runtime_fatal("cannot start a helper thread: %s", strerror(failure));
    pthread_setname_np(threads[thread_count++], "oriel-helper");
}

void helper_start(void)
{
    stopping = false;
    if (runtime_job.node_size > 1)
        spawn(serve_node);
    if (fabric_traits.open)
        spawn(serve_fabric);
}

void helper_stop(void)
{
    stopping = true;
    node_bell_wake(&node_self->helper);
    node_bell_wake(&fabric_bell);
    if (fabric_traits.open)
        fabric_interrupt();
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
}
