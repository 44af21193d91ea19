/* A daemon's life: it takes the plan, obeys mpiexec, and leaves nothing behind however the job ends. */
#include "tools/mpiexec/daemon.h"

#include "tools/mpiexec/inspect.h"
#include "tools/mpiexec/ranks.h"
#include "tools/mpiexec/server.h"
#include "tools/mpiexec/streams.h"
#include "tools/mpiexec/this_host.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    TERM_GRACE_MS = 500,    /* from SIGTERM to SIGKILL */
    ORPHAN_GRACE_MS = 1000, /* for what the ranks left running, such as the far end of a pipeline */
};

static bool starting, stopping, lingering, done;
static int patience;

static void on_drained(void)
{
    if (done && !link_backlog(&this_host.link))
        _exit(0); /* PMIx holds no files, and its own shutdown can block */
    streams_resume();
}

static void finish(void)
{
    if (done)
        return;
    done = true;
    ranks_kill();
    if (this_host.link.closed)
        _exit(EXIT_FAILURE);
    streams_drain();
    link_send(&this_host.link, (struct message){.type = MESSAGE_DONE});
}

static void on_grace_over(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    finish();
}

static void on_child_exit(void)
{
    bool children = ranks_reap();
    if (starting)
        return;
    if (!children) {
        finish();
    } else if (!ranks_running() && !lingering) {
        lingering = true;
        if (stopping)
            process_signal_children(SIGTERM);
        process_after(this_host.base, ORPHAN_GRACE_MS, on_grace_over, NULL);
    }
}

static void stop(void)
{
    if (stopping)
        return;
    stopping = true;
    starting = false;
    ranks_signal(SIGTERM);
    ranks_signal(SIGCONT);
    process_after(this_host.base, TERM_GRACE_MS, on_grace_over, NULL);
    on_child_exit();
}

/* A forked daemon shares mpiexec's process group, and leaves the terminal's signals to it. */
static void on_signal(int signal)
{
    if (signal == SIGCHLD) {
        on_child_exit();
    } else if (signal == SIGTERM || signal == SIGHUP || (signal == SIGINT && this_host.remote)) {
        if (this_host.rank_count)
            this_host_fail(this_host.ranks[0], EXIT_SIGNAL + signal,
                           text_format("its daemon got signal %d (%s)", signal, strsignal(signal)));
        stop();
    }
}

/* One rank in each turn of the loop, so that heartbeats and failures pass while many are started. */
static void on_turn(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    starting = starting && ranks_start_next();
    if (starting)
        process_after(this_host.base, 0, on_turn, NULL);
    else
        on_child_exit();
}

static bool take_plan(const struct message *message)
{
    struct plan *plan = &this_host.plan;
    if (plan->name || !plan_decode(plan, message->data, message->size))
        return false;
    if (!this_host.in_step)
        this_host.host = message->value;
    for (int rank = 0; rank < plan->size; rank++)
        if (plan->ranks[rank].host == this_host.host) {
            this_host.ranks = grow(this_host.ranks, this_host.rank_count, sizeof *this_host.ranks);
            this_host.ranks[this_host.rank_count++] = rank;
        }
    if (!this_host.rank_count)
        return false;
    patience = this_host.remote ? plan->patience : 0;
    starting = ranks_prepare();
    if (this_host.remote)
        link_watch(&this_host.link, patience);
    on_turn(-1, 0, NULL);
    return true;
}

static void sample(int rank)
{
    if (rank < 0 || rank >= this_host.plan.size || this_host.plan.ranks[rank].host != this_host.host)
        return;
    char *place = inspect_stack(ranks_process(rank));
    link_send(&this_host.link, (struct message){MESSAGE_SAMPLE, rank, 0, place, strlen(place)});
    free(place);
}

static bool on_message(struct link *link, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_HEARTBEAT:
        return true;
    case MESSAGE_PLAN:
        return stopping || take_plan(message);
    case MESSAGE_FENCE:
        return server_finish_fence(message->data, message->size);
    case MESSAGE_ANSWER:
        server_answer(message);
        return true;
    case MESSAGE_INPUT:
        streams_give_input(message->data, message->size);
        return true;
    case MESSAGE_PAUSE:
        streams_pause(message->value);
        return true;
    case MESSAGE_SIGNAL:
        /* A suspended mpiexec sends no heartbeats. */
        link->patience = message->value == SIGSTOP ? 0 : patience;
        ranks_signal(message->value);
        return true;
    case MESSAGE_INQUIRE:
        server_inquire();
        return true;
    case MESSAGE_SAMPLE:
        sample(message->rank);
        return true;
    case MESSAGE_STOP:
        stop();
        return true;
    default:
        return false;
    }
}

static void on_lost(struct link *link, const char *cause)
{
    (void)link, (void)cause;
    if (done)
        _exit(EXIT_FAILURE);
    stop();
}

void daemon_run(int input, int output, bool remote)
{
    if (write(output, WIRE_GREETING, sizeof WIRE_GREETING - 1) < 0)
        _exit(EXIT_FAILURE);
    this_host.remote = remote;
    if (!remote) /* it must outlive mpiexec, to end the ranks and what they started */
        prctl(PR_SET_PDEATHSIG, 0);
    this_host.base = process_loop(on_signal, false);
    this_host.link =
        (struct link){.received = on_message, .lost = on_lost, .drained = on_drained, .greeted = true};
    link_open(&this_host.link, this_host.base, input, output);
    if (remote) /* srun holds the plan back until the slowest host has started */
        link_watch(&this_host.link, 0);
    event_base_dispatch(this_host.base);
    _exit(EXIT_FAILURE);
}
