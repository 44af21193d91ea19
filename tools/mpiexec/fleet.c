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

struct member {
    struct link link; /* first, so that a link leads to its member */
    struct fleet *fleet;
    enum { BY_SSH, BY_FORK, BY_STEP } way;
    struct carrier carrier; /* its ssh, or the forked daemon itself */
    bool reached, done, gone;
};

/* It is never freed, since timers may still name it. */
struct fleet {
    struct fleet *next; /* of those that have not ended */
    struct job *job;
    const struct plan *plan;
    const struct launch *launch;
    struct evbuffer *encoded_plan;
    struct step step; /* all zeros without one */
    int started, logins;
    int remaining;    /* members that have not gone, srun, and the start */
    int left_in_step; /* such members */
    bool stopping;
    struct member *end, members[];
};

static struct fleet *fleets, *first;
static const struct fleet_handlers *handlers;
static struct event_base *base;
static int all_members;
static bool orphans;
static bool paused; /* a daemon that starts meanwhile must hear of it */

static void start_more(struct fleet *fleet);

static int host_of(const struct member *member)
{
    return (int)(member - member->fleet->members);
}

static void lose(const struct member *member, const char *cause)
{
    handlers->lost(member->fleet->job, host_of(member), member->reached, cause);
}

/* No message flushes. */
static void send_on(struct link *link, const struct message *message)
{
    if (link->output && !link->closed && message)
        link_send(link, *message);
    else if (link->output && !link->closed)
        link_flush(link);
}

static void send_to_all(struct fleet *fleet, const struct message *message)
{
    for (struct member *member = fleet->members; member < fleet->end; member++)
        send_on(&member->link, message);
    send_on(&fleet->step.to_all, message);
}

void fleet_send(struct fleet *fleet, int host, struct message message)
{
    fleet = fleet ? fleet : first;
    if (host < 0)
        send_to_all(fleet, &message);
    else
        send_on(fleet->members[host].way == BY_STEP ? &fleet->step.to_all : &fleet->members[host].link,
                &message);
}

void fleet_broadcast(struct message message)
{
    paused = message.type == MESSAGE_PAUSE ? message.value : paused;
    for (struct fleet *fleet = fleets; fleet; fleet = fleet->next)
        send_to_all(fleet, &message);
}

void fleet_flush(void)
{
    for (struct fleet *fleet = fleets; fleet; fleet = fleet->next)
        send_to_all(fleet, NULL);
}

/* A program may spawn any number of jobs in turn, so each gives its descriptors back. */
static void on_end(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct fleet *fleet = context, **link = &fleets;
    while (*link != fleet)
        link = &(*link)->next;
    *link = fleet->next;
    for (struct member *member = fleet->members; member < fleet->end; member++, all_members--) {
        orphans |= member->way == BY_FORK && !member->done;
        link_release(&member->link);
        carrier_release(&member->carrier);
    }
    step_release(&fleet->step);
    evbuffer_free(fleet->encoded_plan);
    handlers->ended(fleet->job);
}

static void count_one_gone(void *owner)
{
    struct fleet *fleet = owner;
    if (!--fleet->remaining)
        event_base_once(base, -1, EV_TIMEOUT, on_end, fleet, NULL);
}

void fleet_sweep(void)
{
    if (orphans)
        process_sweep();
}

static void release_step(struct fleet *fleet)
{
    if (fleet->left_in_step)
        return;
    bool all_done = true;
    for (const struct member *member = fleet->members; member < fleet->end; member++)
        all_done &= member->way != BY_STEP || member->done;
    step_finish(&fleet->step, !fleet->stopping ? STEP_DEADLINE_MS
                              : all_done       ? STOP_DEADLINE_MS
                                               : EXIT_DEADLINE_MS);
}

/* A member is gone when its link has closed and its process has ended, or has been given up on. */
static void retire(struct member *member)
{
    struct fleet *fleet = member->fleet;
    if (member->gone)
        return;
    member->gone = true;
    if (!member->done && !fleet->stopping)
        lose(member, carrier_explain(&member->carrier));
    carrier_kill(&member->carrier);
    if (member->way == BY_STEP) {
        fleet->left_in_step--;
        release_step(fleet);
    }
    count_one_gone(fleet);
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
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (struct fleet *fleet = fleets; fleet; fleet = fleet->next) {
            step_reaped(&fleet->step, pid, status);
            for (struct member *member = fleet->members; member < fleet->end; member++)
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
        lose(member, cause);
    await_exit(member, EXIT_DEADLINE_MS);
}

static void send_plan(struct fleet *fleet, int host)
{
    fleet_send(fleet, host,
               (struct message){.type = MESSAGE_PLAN,
                                .value = host,
                                .data = (char *)evbuffer_pullup(fleet->encoded_plan, -1),
                                .size = evbuffer_get_length(fleet->encoded_plan)});
    if (paused)
        fleet_send(fleet, host, (struct message){.type = MESSAGE_PAUSE, .value = 1});
}

static bool on_message(struct link *link, const struct message *message)
{
    struct member *member = (struct member *)link;
    struct fleet *fleet = member->fleet;
    if (!member->reached) {
        member->reached = true;
        member->carrier.complaint[0] = '\0';
        if (member->way != BY_FORK)
            link_watch(link, fleet->plan->patience);
        if (member->way == BY_SSH) {
            fleet->logins--;
            start_more(fleet);
        }
    }
    if (message->type == MESSAGE_DONE) {
        member->done = true;
        link_close(link);
        await_exit(member, STOP_DEADLINE_MS);
    } else if (message->type != MESSAGE_HEARTBEAT) {
        return handlers->received(fleet->job, host_of(member), message);
    }
    return true;
}

static void connect_member(struct member *member, int input, int output)
{
    member->link = (struct link){.received = on_message, .lost = on_lost};
    link_open(&member->link, base, input, output);
    if (member->way != BY_FORK)
        link_watch(&member->link, LOGIN_PATIENCE_TIMES * member->fleet->plan->patience);
    if (member->way != BY_STEP)
        send_plan(member->fleet, host_of(member));
    member->fleet->remaining++;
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
    struct fleet *fleet = member->fleet;
    struct strings command = {0};
    for (int i = 0; i < fleet->launch->ssh.count; i++)
        strings_add(&command, fleet->launch->ssh.items[i]);
    strings_add(&command, fleet->plan->hosts.items[host_of(member)]);
    strings_add(&command, quote_for_shell(carrier_own_path()));
    strings_add(&command, DAEMON_OPTION);
    char *failure = carrier_start(&member->carrier, base, command.items, environ);
    strings_free(&command);
    if (failure) {
        lose(member, failure);
        return;
    }
    connect_member(member, member->carrier.input, member->carrier.output);
    fleet->logins++;
}

static void start_more(struct fleet *fleet)
{
    while (!fleet->stopping && fleet->logins < LOGINS_MAX && fleet->started < fleet->plan->hosts.count)
        if (fleet->members[fleet->started++].way == BY_SSH)
            log_in(&fleet->members[fleet->started - 1]);
}

static void on_step_data(void *fleet, int host, const char *data, size_t size)
{
    link_feed(&((struct fleet *)fleet)->members[host].link, data, size);
}

static void on_step_loss(void *fleet, int host, const char *cause)
{
    struct link *link = &((struct fleet *)fleet)->members[host].link;
    if (link->closed)
        return;
    link_close(link);
    on_lost(link, cause);
}

static void start_step(struct fleet *fleet)
{
    static const struct step_handlers step_handlers = {on_step_data, on_step_loss, count_one_gone};
    int any = -1;
    for (int host = 0; host < fleet->plan->hosts.count && !fleet->stopping; host++)
        if (fleet->members[host].way == BY_STEP) {
            connect_member(&fleet->members[any = host], -1, -1);
            fleet->left_in_step++;
        }
    if (any < 0)
        return;
    fleet->remaining++;
    fleet->step = (struct step){.plan = fleet->plan, .handlers = &step_handlers, .owner = fleet};
    step_start(&fleet->step, base, fleet->launch);
    send_plan(fleet, any);
}

/* This host has a daemon too, so that someone is left to end its ranks if mpiexec is killed. Only the first
 * job's can be a mere fork. False with errno on failure. */
static bool start_local(struct carrier *daemon, bool by_fork)
{
    struct child child = {.environment = environ, .descriptors[STDERR_FILENO] = STDERR_FILENO};
    if (!carrier_open_pipes(daemon, child.descriptors))
        return false;
    char *path = by_fork ? NULL : carrier_own_path();
    child.path = path;
    child.arguments = (char *[]){path, LOCAL_DAEMON_OPTION, NULL};
    const pid_t pid = by_fork ? fork() : process_start(&child);
    if (pid <= 0) {
        close(daemon->input);
        close(daemon->output);
    }
    if (!pid)
        daemon_run(child.descriptors[0], child.descriptors[1], false);
    close(child.descriptors[0]);
    close(child.descriptors[1]);
    free(path);
    daemon->pid = pid > 0 ? pid : 0;
    return pid > 0;
}

struct fleet *fleet_make(struct job *job, const struct plan *plan, const struct launch *launch,
                         const struct fleet_handlers *job_handlers)
{
    handlers = job_handlers;
    struct fleet *fleet = allocate(1, sizeof *fleet + (size_t)plan->hosts.count * sizeof *fleet->members);
    *fleet =
        (struct fleet){fleets, job, plan, launch, .remaining = 1, .end = fleet->members + plan->hosts.count};
    fleets = fleet;
    first = first ? first : fleet;
    for (int host = 0; host < plan->hosts.count; host++) {
        struct member *member = &fleet->members[host];
        member->fleet = fleet;
        member->way = step_holds(plan, launch, host) ? BY_STEP
                      : host == launch->local_host   ? BY_FORK
                                                     : BY_SSH;
        if (member->way == BY_FORK && fleet == first && !start_local(&member->carrier, true))
            die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    }
    return fleet;
}

void fleet_start(struct fleet *fleet, struct event_base *loop)
{
    base = loop;
    all_members += fleet->plan->hosts.count;
    process_allow_descriptors(3 * all_members);
    fleet->encoded_plan = evbuffer_new();
    plan_encode(fleet->plan, fleet->encoded_plan);
    for (struct member *member = fleet->members; member < fleet->end; member++)
        if (member->way == BY_FORK && (fleet == first || start_local(&member->carrier, false)))
            connect_member(member, member->carrier.input, member->carrier.output);
        else if (member->way == BY_FORK)
            lose(member, strerror(errno));
    start_step(fleet);
    start_more(fleet);
    count_one_gone(fleet);
}

void fleet_stop(struct fleet *fleet)
{
    if (fleet->stopping)
        return;
    fleet->stopping = true;
    fleet_send(fleet, -1, (struct message){.type = MESSAGE_STOP});
    release_step(fleet);
    for (struct member *member = fleet->members; member < fleet->end; member++)
        if (member->link.clock && !member->gone)
            await_exit(member, member->reached || member->way == BY_FORK ? STOP_DEADLINE_MS : 0);
}
