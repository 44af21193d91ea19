/* Runs srun. Its input goes to every daemon alike, and its output is sorted by host. */
#include "tools/mpiexec/step.h"

#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/lines.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/relay.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static struct strings make_command(const struct step *step)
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
    for (int host = 0; host < step->plan->hosts.count; host++)
        if (step->nodes[host])
            evbuffer_add_printf(list, "%s%s", count++ ? "," : "--nodelist=", step->nodes[host]);
    evbuffer_add(list, "", 1);
    strings_add(&command, (char *)evbuffer_pullup(list, -1));
    evbuffer_free(list);
    strings_add(&command, text_format("--nodes=%d", count));
    strings_add(&command, text_format("--ntasks=%d", count));
    strings_add(&command, carrier_own_path());
    strings_add(&command, RELAY_OPTION);
    for (int host = 0; host < step->plan->hosts.count; host++)
        strings_add(&command, step->nodes[host] ? step->nodes[host] : step->plan->hosts.items[host]);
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
static bool sort_output(struct step *step)
{
    int got = evbuffer_read(step->unsorted, step->srun.input, -1);
    if (!got)
        event_del(step->readable);
    size_t size;
    for (char *text; (text = evbuffer_readln(step->unsorted, &size, EVBUFFER_EOL_LF)); free(text)) {
        struct line line;
        if (!lines_decode(text, size, &line) || line.host >= step->plan->hosts.count ||
            !step->nodes[line.host])
            continue;
        if (line.kind == LINE_DATA)
            step->handlers->received(step->owner, line.host, line.data, line.size);
        else
            step->handlers->lost(step->owner, line.host, line.data);
    }
    return got > 0;
}

static void on_output(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    sort_output(context);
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
static void lose_those_named(struct carrier *srun)
{
    struct step *step = (struct step *)srun;
    static const char error[] = "srun: error: ", failure[] = "Node failure on ";
    char *copy = text_format("%s", step->srun.complaint);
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
        for (int host = 0; host < step->plan->hosts.count; host++)
            if (step->nodes[host] && is_among(&named, step->nodes[host]))
                step->handlers->lost(step->owner, host, carrier_quote(&step->srun, "reports"));
        hosts_free(&named);
    }
    free(copy);
}

/* When srun refuses a step it names nobody, and the likely cause is a host outside the allocation. */
static void lose_all(struct step *step, const char *cause)
{
    local_node();
    for (int host = 0; host < step->plan->hosts.count; host++)
        if (step->nodes[host] && !is_among(&allocation, step->nodes[host]))
            step->handlers->lost(step->owner, host, cause);
    for (int host = 0; host < step->plan->hosts.count; host++)
        if (step->nodes[host])
            step->handlers->lost(step->owner, host, cause);
    step->handlers->ended(step->owner);
}

void step_reaped(struct step *step, pid_t pid, int wait_status)
{
    if (pid != step->srun.pid)
        return;
    step->srun.pid = 0;
    step->srun.wait_status = wait_status;
    while (sort_output(step))
        continue;
    char *cause = carrier_explain(&step->srun); /* which reads its last words */
    lose_those_named(&step->srun);
    lose_all(step, cause);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct step *step = context;
    if (step->srun.pid) {
        carrier_kill(&step->srun);
        step->handlers->ended(step->owner);
    }
}

void step_finish(struct step *step, int milliseconds)
{
    if (!step->srun.pid)
        return;
    link_release(&step->to_all);
    process_after(step->base, milliseconds, on_deadline, step);
}

void step_start(struct step *step, struct event_base *loop, const struct launch *launch)
{
    step->base = loop;
    step->nodes = allocate((size_t)step->plan->hosts.count, sizeof *step->nodes);
    for (int host = 0; host < step->plan->hosts.count; host++)
        if (step_holds(step->plan, launch, host))
            step->nodes[host] = host == launch->local_host ? local_node() : step->plan->hosts.items[host];
    struct strings command = make_command(step), environment = make_environment();
    step->srun.complained = lose_those_named;
    char *failure = carrier_start(&step->srun, step->base, command.items, environment.items);
    strings_free(&command);
    strings_free(&environment);
    if (failure) {
        lose_all(step, failure);
        return;
    }
    step->unsorted = evbuffer_new();
    evutil_make_socket_nonblocking(step->srun.input);
    step->readable = event_new(step->base, step->srun.input, EV_READ | EV_PERSIST, on_output, step);
    event_add(step->readable, NULL);
    link_open(&step->to_all, step->base, -1, step->srun.output);
    link_watch(&step->to_all, 0);
}

void step_release(struct step *step)
{
    if (step->readable) {
        event_free(step->readable);
        close(step->srun.input);
    }
    link_release(&step->to_all);
    carrier_release(&step->srun);
}
