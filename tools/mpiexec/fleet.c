/* Starts a daemon for each host, by fork here and by ssh or srun elsewhere, and sees each one end. */
#include "tools/mpiexec/fleet.h"

#include "tools/mpiexec/daemon.h"
#include "tools/mpiexec/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOGINS_MAX = 64,          /* in progress at once */
    LOGIN_PATIENCE_TIMES = 3, /* a login may take this many times the silence that a running host may */
    STOP_DEADLINE_MS = 1200,
    EXIT_DEADLINE_MS = 200, /* for ssh to exit once its link has closed */
    COMPLAINT_MAX = 1024,
};

static struct member {
    struct link link; /* first, so that a link leads to its member */
    int input, output;
    pid_t pid; /* of the daemon, ssh or srun; 0 once reaped */
    int wait_status;
    bool reached, done, gone;
    struct event *errors;          /* reads ssh's standard error */
    char complaint[COMPLAINT_MAX]; /* the end of what it said, for the message if the host is lost */
} * members;

static const struct plan *plan;
static const struct launch *launch;
static const struct fleet_handlers *handlers;
static struct event_base *base;
static struct evbuffer *encoded_plan;
static int started, logins, remaining;
static bool stopping;

static void start_more(void);

static int host_of(const struct member *member)
{
    return (int)(member - members);
}

void fleet_send(int host, struct message message)
{
    struct link *link = &members[host].link;
    if (link->output && !link->closed)
        link_send(link, message);
}

void fleet_broadcast(struct message message)
{
    for (int host = 0; host < plan->hosts.count; host++)
        fleet_send(host, message);
}

void fleet_flush(void)
{
    for (int host = 0; host < plan->hosts.count; host++)
        if (members[host].link.output && !members[host].link.closed)
            link_flush(&members[host].link);
}

static void on_errors(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct member *member = context;
    char data[COMPLAINT_MAX / 2];
    ssize_t size = read(fd, data, sizeof data);
    if (!size)
        event_del(member->errors);
    if (size <= 0)
        return;
    size_t kept = strlen(member->complaint), room = COMPLAINT_MAX - 1 - (size_t)size;
    if (kept > room)
        memmove(member->complaint, member->complaint + kept - room, room + 1);
    strncat(member->complaint, data, (size_t)size);
}

static char *explain_loss(struct member *member)
{
    if (!member->errors)
        return text_format("its daemon %s", process_describe(member->wait_status));
    on_errors(event_get_fd(member->errors), 0, member);
    char *said = text_format("%s", "");
    for (char *rest = member->complaint, *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            said = text_format("%s%s%s", said, *said ? " / " : ": ", line);
    return text_format("%s %s%s", launch->ssh.count ? launch->ssh.items[0] : "srun",
                       member->pid ? "closed the link" : process_describe(member->wait_status), said);
}

/* A member is gone when its link has closed and its process has ended, or has been given up on. */
static void retire(struct member *member)
{
    if (member->gone)
        return;
    member->gone = true;
    if (!member->done)
        handlers->lost(host_of(member), member->reached, explain_loss(member));
    if (member->pid && !kill(member->pid, SIGKILL))
        waitpid(member->pid, NULL, 0);
    member->pid = 0;
    if (--remaining)
        return;
    /* The ranks of a daemon that was killed have left their children to us. */
    if (launch->local_host >= 0 && !members[launch->local_host].done)
        process_sweep();
    handlers->ended();
}

static void on_exit_deadline(evutil_socket_t fd, short what, void *member)
{
    (void)fd, (void)what;
    retire(member);
}

static void await_exit(struct member *member, int milliseconds)
{
    if (!member->pid && member->link.closed)
        retire(member);
    else
        process_after(base, milliseconds, on_exit_deadline, member);
}

void fleet_reap(void)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        for (struct member *member = members; member < members + plan->hosts.count; member++)
            if (member->pid == pid) {
                member->pid = 0;
                member->wait_status = status;
                await_exit(member, STOP_DEADLINE_MS); /* its last messages may be unread */
            }
}

static void on_lost(struct link *link, const char *cause)
{
    struct member *member = (struct member *)link;
    if (cause)
        handlers->lost(host_of(member), member->reached, cause);
    await_exit(member, EXIT_DEADLINE_MS);
}

static void send_plan(struct member *member)
{
    link_send(&member->link, (struct message){.type = MESSAGE_PLAN,
                                              .value = host_of(member),
                                              .data = (char *)evbuffer_pullup(encoded_plan, -1),
                                              .size = evbuffer_get_length(encoded_plan)});
}

static bool on_message(struct link *link, const struct message *message)
{
    struct member *member = (struct member *)link;
    if (!member->reached) {
        member->reached = true;
        member->complaint[0] = '\0';
        if (member->errors) {
            link_watch(link, plan->patience);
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

static void connect_member(struct member *member)
{
    member->link = (struct link){.received = on_message, .lost = on_lost};
    link_open(&member->link, base, member->input, member->output);
    send_plan(member);
    remaining++;
}

/* Makes the two pipes of a member's link, and gives their far ends. */
static bool open_pipes(struct member *member, int far_ends[2])
{
    int down[2], up[2];
    if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC))
        return false;
    member->input = up[0];
    member->output = down[1];
    far_ends[0] = down[0];
    far_ends[1] = up[1];
    return true;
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

static struct strings remote_command(const char *host)
{
    static const char *const srun[] = {"srun",      "--nodes=1",    "--ntasks=1",      "--ntasks-per-node=1",
                                       "--overlap", "--mpi=none",   "--cpu-bind=none", "--whole",
                                       "--input=0", "--unbuffered", "--quiet",         "--nodelist"};
    struct strings command = {0};
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        die(EXIT_FAILURE, "cannot find its own path in /proc: %s", strerror(errno));
    for (int i = 0; i < launch->ssh.count; i++)
        strings_add(&command, launch->ssh.items[i]);
    for (size_t i = 0; !launch->ssh.count && i < LENGTH(srun); i++)
        strings_add(&command, srun[i]);
    strings_add(&command, host);
    strings_add(&command, launch->ssh.count ? quote_for_shell(self) : self);
    strings_add(&command, DAEMON_OPTION);
    free(self);
    return command;
}

static void start_remote(struct member *member)
{
    struct strings command = remote_command(plan->hosts.items[host_of(member)]);
    struct child child = {
        .path = command.items[0], .arguments = command.items, .environment = environ, .shielded = true};
    int errors[2] = {-1, -1};
    pid_t pid = -1;
    if (open_pipes(member, child.descriptors) && !pipe2(errors, O_CLOEXEC)) {
        child.descriptors[STDERR_FILENO] = errors[1];
        pid = process_start(&child);
    }
    if (pid < 0) {
        handlers->lost(host_of(member), false,
                       text_format("cannot run '%s': %s", child.path, strerror(errno)));
        return;
    }
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(child.descriptors[fd]);
    strings_free(&command);
    member->pid = pid;
    evutil_make_socket_nonblocking(errors[0]);
    member->errors = event_new(base, errors[0], EV_READ | EV_PERSIST, on_errors, member);
    event_add(member->errors, NULL);
    connect_member(member);
    link_watch(&member->link, LOGIN_PATIENCE_TIMES * plan->patience);
    logins++;
}

static void start_more(void)
{
    while (!stopping && logins < LOGINS_MAX && started < plan->hosts.count)
        if (started++ != launch->local_host)
            start_remote(&members[started - 1]);
}

/* This host has a daemon too, so that someone is left to end its ranks if mpiexec is killed. */
void fleet_fork_local(const struct plan *job_plan, const struct launch *job_launch,
                      const struct fleet_handlers *job_handlers)
{
    plan = job_plan;
    launch = job_launch;
    handlers = job_handlers;
    members = allocate((size_t)plan->hosts.count, sizeof *members);
    if (launch->local_host < 0)
        return;
    struct member *member = &members[launch->local_host];
    int far_ends[2];
    if (!open_pipes(member, far_ends) || (member->pid = fork()) < 0)
        die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (!member->pid) {
        close(member->input);
        close(member->output);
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
    if (launch->local_host >= 0)
        connect_member(&members[launch->local_host]);
    start_more();
}

void fleet_stop(void)
{
    stopping = true;
    if (!remaining)
        handlers->ended();
    fleet_broadcast((struct message){.type = MESSAGE_STOP});
    for (struct member *member = members; member < members + plan->hosts.count; member++)
        if (member->link.output && !member->gone)
            await_exit(member, member->reached || !member->errors ? STOP_DEADLINE_MS : 0);
}
