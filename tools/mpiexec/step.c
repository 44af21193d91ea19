/* Runs srun. Its input goes to every daemon alike, and its output is sorted by host. */
#include "tools/mpiexec/step.h"

#include "tools/mpiexec/carrier.h"
#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/lines.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/relay.h"

#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct plan *plan;
static const struct step_handlers *handlers;
static struct event_base *base;
static struct carrier srun;
static struct link to_all;
static struct event *readable;
static struct evbuffer *unsorted;
static const char **nodes;          /* Slurm's name for each of the plan's hosts; NULL outside the step */
static struct host_list allocation; /* empty if it cannot be parsed */

static const char *local_node(void)
{
    const char *list = getenv("SLURM_JOB_NODELIST");
    if (!allocation.count && list)
        free(hosts_parse_list(&allocation, list));
    const char *node = getenv("SLURMD_NODENAME"), *found = NULL;
    for (const struct host_entry *entry = allocation.entries; entry < allocation.entries + allocation.count;
         entry++)
        if (node && !strcmp(entry->name, node))
            return node;
        else if (!found && hosts_is_local(entry->name))
            found = entry->name;
    return found;
}

/* A job on this host alone needs no step, and a login node can be in none. */
bool step_holds(const struct plan *job_plan, const struct launch *launch, int host)
{
    return !launch->ssh.count && (host != launch->local_host || (job_plan->hosts.count > 1 && local_node()));
}

static struct strings make_command(void)
{
    /* These stand against what the site or the user's SLURM_* variables would have. */
    static const char *const fixed[] = {
        "srun",       "--ntasks-per-node=1", "--overlap",    "--whole",
        "--mpi=none", "--input=all",         "--output=all", "--error=all",
        "--quiet",    "--cpu-bind=none",     "--export=ALL", "--kill-on-bad-exit=1",
        "--wait=0",   "--distribution=block"};
    struct strings command = {0};
    for (size_t i = 0; i < LENGTH(fixed); i++)
        strings_add(&command, fixed[i]);
    struct evbuffer *list = evbuffer_new();
    int count = 0;
    for (int host = 0; host < plan->hosts.count; host++)
        if (nodes[host])
            evbuffer_add_printf(list, "%s%s", count++ ? "," : "--nodelist=", nodes[host]);
    evbuffer_add(list, "", 1);
    strings_add(&command, (char *)evbuffer_pullup(list, -1));
    evbuffer_free(list);
    strings_add(&command, text_format("--nodes=%d", count));
    strings_add(&command, text_format("--ntasks=%d", count));
    strings_add(&command, carrier_own_path());
    strings_add(&command, RELAY_OPTION);
    for (int host = 0; host < plan->hosts.count; host++)
        strings_add(&command, nodes[host] ? nodes[host] : plan->hosts.items[host]);
    return command;
}

/* The first two would spoil the lines, and no option undoes them. A step without a network of its own would
 * pass on that of mpiexec's. */
static struct strings make_environment(void)
{
    static const char *const withheld[] = {"SLURM_LABELIO=", "SLURM_UNBUFFEREDIO=", "SLINGSHOT_", NULL};
    struct strings environment = {0};
    for (char **item = environ; *item; item++)
        if (!text_starts_with_any(*item, withheld))
            strings_add(&environment, *item);
    return environment;
}

/* Returns false once there is nothing to read. */
static bool sort_output(void)
{
    int got = evbuffer_read(unsorted, srun.input, -1);
    if (!got)
        event_del(readable);
    size_t size;
    for (char *text; (text = evbuffer_readln(unsorted, &size, EVBUFFER_EOL_LF)); free(text)) {
        struct line line;
        if (!lines_decode(text, size, &line) || line.host >= plan->hosts.count || !nodes[line.host])
            continue;
        if (line.kind == LINE_DATA)
            handlers->received(line.host, line.data, line.size);
        else
            handlers->lost(line.host, line.data);
    }
    return got > 0;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    sort_output();
}

static bool is_among(const struct host_list *list, const char *node)
{
    for (int i = 0; i < list->count; i++)
        if (!strcmp(list->entries[i].name, node))
            return true;
    return false;
}

/* srun names the nodes that failed before it ends the step, in "srun: error: n[2-3]: tasks 1-2: Killed" or
 * "srun: error: Node failure on n2". The others are not to blame. */
static void lose_those_named(void)
{
    static const char error[] = "srun: error: ", failure[] = "Node failure on ";
    char *copy = text_format("%s", srun.complaint);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && rest;) {
        if (!text_starts(line, error))
            continue;
        char *names = line + strlen(error), *end = strstr(names, ": task");
        if (end)
            *end = '\0';
        else if (text_starts(names, failure))
            names += strlen(failure);
        else
            continue;
        struct host_list named = {0};
        free(hosts_parse_list(&named, names));
        for (int host = 0; host < plan->hosts.count; host++)
            if (nodes[host] && is_among(&named, nodes[host]))
                handlers->lost(host, carrier_quote(&srun, "reports"));
        hosts_free(&named);
    }
    free(copy);
}

/* When srun refuses a step it names nobody, and the likely cause is a host outside the allocation. */
static void lose_all(const char *cause)
{
    local_node();
    for (int host = 0; host < plan->hosts.count; host++)
        if (nodes[host] && !is_among(&allocation, nodes[host]))
            handlers->lost(host, cause);
    for (int host = 0; host < plan->hosts.count; host++)
        if (nodes[host])
            handlers->lost(host, cause);
    handlers->ended();
}

void step_reaped(pid_t pid, int wait_status)
{
    if (pid != srun.pid)
        return;
    srun.pid = 0;
    srun.wait_status = wait_status;
    while (sort_output())
        continue;
    char *cause = carrier_explain(&srun); /* which reads its last words */
    lose_those_named();
    lose_all(cause);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    if (srun.pid) {
        carrier_kill(&srun);
        handlers->ended();
    }
}

void step_finish(int milliseconds)
{
    if (!srun.pid)
        return;
    if (!to_all.closed) {
        link_close(&to_all);
        bufferevent_disable(to_all.output, EV_WRITE);
        close(srun.output);
    }
    process_after(base, milliseconds, on_deadline, NULL);
}

struct link *step_start(struct event_base *loop, const struct plan *job_plan, const struct launch *launch,
                        const struct step_handlers *job_handlers)
{
    base = loop;
    plan = job_plan;
    handlers = job_handlers;
    nodes = allocate((size_t)plan->hosts.count, sizeof *nodes);
    for (int host = 0; host < plan->hosts.count; host++)
        if (step_holds(plan, launch, host))
            nodes[host] = host == launch->local_host ? local_node() : plan->hosts.items[host];
    struct strings command = make_command(), environment = make_environment();
    srun.complained = lose_those_named;
    char *failure = carrier_start(&srun, base, command.items, environment.items);
    strings_free(&command);
    strings_free(&environment);
    if (failure) {
        lose_all(failure);
        return &to_all;
    }
    unsorted = evbuffer_new();
    evutil_make_socket_nonblocking(srun.input);
    readable = event_new(base, srun.input, EV_READ | EV_PERSIST, on_output, NULL);
    event_add(readable, NULL);
    link_open(&to_all, base, -1, srun.output);
    link_watch(&to_all, 0);
    return &to_all;
}
