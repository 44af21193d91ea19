/* Starts a daemon for each host, by fork, ssh or a Slurm step, and sees each one end. */
#include "tools/mpiexec/fleet.h"

#include "tools/mpiexec/carrier.h"
#include "tools/mpiexec/daemon.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/step.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOGINS_MAX = 64,          /* in progress at once */
    LOGIN_PATIENCE_TIMES = 3, /* a login may take this many times the silence that a running host may */
    STOP_DEADLINE_MS = 1200,
    EXIT_DEADLINE_MS = 200,   /* for ssh to exit once its link has closed */
    STEP_DEADLINE_MS = 10000, /* for Slurm to clear up after a job that ran to its end */
};

static struct member {
    struct link link; /* first, so that a link leads to its member */
    enum { BY_SSH, BY_FORK, BY_STEP } way;
    struct carrier carrier; /* its ssh, or the forked daemon itself */
    bool reached, done, gone;
} * members;

static const struct plan *plan;
static const struct launch *launch;
static const struct fleet_handlers *handlers;
static struct event_base *base;
static struct evbuffer *encoded_plan;
static struct link *to_step; /* NULL without one */
static int started, logins;
static int remaining;    /* members that have not gone, and srun */
static int left_in_step; /* such members */
static bool stopping;

static void start_more(void);

static int host_of(const struct member *member)
{
    return (int)(member - members);
}

static bool can_send(const struct link *link)
{
    return link && link->output && !link->closed;
}

void fleet_send(int host, struct message message)
{
    struct link *link = members[host].way == BY_STEP ? to_step : &members[host].link;
    if (can_send(link))
        link_send(link, message);
}

void fleet_broadcast(struct message message)
{
    for (int host = 0; host < plan->hosts.count; host++)
        if (can_send(&members[host].link))
            link_send(&members[host].link, message);
    if (can_send(to_step))
        link_send(to_step, message);
}

void fleet_flush(void)
{
    for (int host = 0; host < plan->hosts.count; host++)
        if (can_send(&members[host].link))
            link_flush(&members[host].link);
    if (can_send(to_step))
        link_flush(to_step);
}

static void count_one_gone(void)
{
    if (--remaining)
        return;
    /* The ranks of a daemon that was killed have left their children to us. */
    const struct member *local = launch->local_host >= 0 ? &members[launch->local_host] : NULL;
    if (local && local->way == BY_FORK && !local->done)
        process_sweep();
    handlers->ended();
}

static void release_step(void)
{
    if (!to_step || left_in_step)
        return;
    bool all_done = true;
    for (const struct member *member = members; member < members + plan->hosts.count; member++)
        all_done &= member->way != BY_STEP || member->done;
    step_finish(!stopping ? STEP_DEADLINE_MS : all_done ? STOP_DEADLINE_MS : EXIT_DEADLINE_MS);
}

/* A member is gone when its link has closed and its process has ended, or has been given up on. */
static void retire(struct member *member)
{
    if (member->gone)
        return;
    member->gone = true;
    if (!member->done && !stopping)
        handlers->lost(host_of(member), member->reached, carrier_explain(&member->carrier));
    carrier_kill(&member->carrier);
    if (member->way == BY_STEP) {
        left_in_step--;
        release_step();
    }
    count_one_gone();
}

static void on_exit_deadline(evutil_socket_t fd, short what, void *member)
{
    (void)fd, (void)what;
    retire(member);
}

static void await_exit(struct member *member, int milliseconds)
{
    if (!member->carrier.pid && member->link.closed)
        retire(member);
    else
        process_after(base, milliseconds, on_exit_deadline, member);
}

void fleet_reap(void)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        step_reaped(pid, status);
        for (struct member *member = members; member < members + plan->hosts.count; member++)
            if (member->carrier.pid == pid) {
                member->carrier.pid = 0;
                member->carrier.wait_status = status;
                await_exit(member, STOP_DEADLINE_MS); /* its last messages may be unread */
            }
    }
}

static void on_lost(struct link *link, const char *cause)
{
    struct member *member = (struct member *)link;
    if (cause)
        handlers->lost(host_of(member), member->reached, cause);
    await_exit(member, EXIT_DEADLINE_MS);
}

static void send_plan(int host)
{
    fleet_send(host, (struct message){.type = MESSAGE_PLAN,
                                      .value = host,
                                      .data = (char *)evbuffer_pullup(encoded_plan, -1),
                                      .size = evbuffer_get_length(encoded_plan)});
}

static bool on_message(struct link *link, const struct message *message)
{
    struct member *member = (struct member *)link;
    if (!member->reached) {
        member->reached = true;
        member->carrier.complaint[0] = '\0';
        if (member->way != BY_FORK)
            link_watch(link, plan->patience);
        if (member->way == BY_SSH) {
            logins--;
            start_more();
        }
    }
    if (message->type == MESSAGE_DONE) {
        member->done = true;
        link_close(link);
        await_exit(member, STOP_DEADLINE_MS);
    } else if (message->type != MESSAGE_HEARTBEAT) {
        return handlers->received(host_of(member), message);
    }
    return true;
}

static void connect_member(struct member *member, int input, int output)
{
    member->link = (struct link){.received = on_message, .lost = on_lost};
    link_open(&member->link, base, input, output);
    if (member->way != BY_FORK)
        link_watch(&member->link, LOGIN_PATIENCE_TIMES * plan->patience);
    if (member->way != BY_STEP)
        send_plan(host_of(member));
    remaining++;
}

/* ssh hands its words to a shell. The only one that we do not control is our own path. */
static char *quote_for_shell(const char *word)
{
    char *quoted = allocate(2 * strlen(word) + 1, 1), *end = quoted;
    for (; *word; word++) {
        if (strchr(" \t!\"#$&'()*;<>?[\\]^`{|}~", *word))
            *end++ = '\\';
        *end++ = *word;
    }
    return quoted;
}

static void log_in(struct member *member)
{
    struct strings command = {0};
    for (int i = 0; i < launch->ssh.count; i++)
        strings_add(&command, launch->ssh.items[i]);
    strings_add(&command, plan->hosts.items[host_of(member)]);
    strings_add(&command, quote_for_shell(carrier_own_path()));
    strings_add(&command, DAEMON_OPTION);
    char *failure = carrier_start(&member->carrier, base, command.items, environ);
    strings_free(&command);
    if (failure) {
        handlers->lost(host_of(member), false, failure);
        return;
    }
    connect_member(member, member->carrier.input, member->carrier.output);
    logins++;
}

static void start_more(void)
{
    while (!stopping && logins < LOGINS_MAX && started < plan->hosts.count)
        if (members[started++].way == BY_SSH)
            log_in(&members[started - 1]);
}

static void on_step_data(int host, const char *data, size_t size)
{
    link_feed(&members[host].link, data, size);
}

static void on_step_loss(int host, const char *cause)
{
    if (members[host].link.closed)
        return;
    link_close(&members[host].link);
    on_lost(&members[host].link, cause);
}

static void start_step(void)
{
    static const struct step_handlers step_handlers = {on_step_data, on_step_loss, count_one_gone};
    int any = -1;
    for (int host = 0; host < plan->hosts.count; host++)
        if (members[host].way == BY_STEP) {
            connect_member(&members[any = host], -1, -1);
            left_in_step++;
        }
    if (any < 0)
        return;
    remaining++;
    to_step = step_start(base, plan, launch, &step_handlers);
    send_plan(any);
}

/* This host has a daemon too, so that someone is left to end its ranks if mpiexec is killed. */
void fleet_fork_local(const struct plan *job_plan, const struct launch *job_launch,
                      const struct fleet_handlers *job_handlers)
{
    plan = job_plan;
    launch = job_launch;
    handlers = job_handlers;
    members = allocate((size_t)plan->hosts.count, sizeof *members);
    for (int host = 0; host < plan->hosts.count; host++)
        members[host].way = step_holds(plan, launch, host) ? BY_STEP
                            : host == launch->local_host   ? BY_FORK
                                                           : BY_SSH;
    if (launch->local_host < 0 || members[launch->local_host].way != BY_FORK)
        return;
    struct carrier *daemon = &members[launch->local_host].carrier;
    int far_ends[2];
    if (!carrier_open_pipes(daemon, far_ends) || (daemon->pid = fork()) < 0)
        die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (!daemon->pid) {
        close(daemon->input);
        close(daemon->output);
        daemon_run(far_ends[0], far_ends[1], false);
    }
    close(far_ends[0]);
    close(far_ends[1]);
}

void fleet_start(struct event_base *loop)
{
    base = loop;
    process_allow_descriptors(3 * plan->hosts.count);
    encoded_plan = evbuffer_new();
    plan_encode(plan, encoded_plan);
    for (struct member *member = members; member < members + plan->hosts.count; member++)
        if (member->way == BY_FORK)
            connect_member(member, member->carrier.input, member->carrier.output);
    start_step();
    start_more();
}

void fleet_stop(void)
{
    stopping = true;
    if (!remaining)
        handlers->ended();
    fleet_broadcast((struct message){.type = MESSAGE_STOP});
    release_step();
    for (struct member *member = members; member < members + plan->hosts.count; member++)
        if (member->link.clock && !member->gone)
            await_exit(member, member->reached || member->way == BY_FORK ? STOP_DEADLINE_MS : 0);
}
