/* Turns a rank's request into a plan. The children get mpiexec's environment and exports, the parent's
 * directory, and no input. They are not bound, since the first job's ranks have shared the processors out. */
#include "tools/mpiexec/spawn.h"

#include "runtime/launcher.h"
#include "tools/mpiexec/request.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static char *absolute(const struct plan *plan, const char *path)
{
    return *path == '/' ? text_format("%s", path) : text_format("%s/%s", plan->directory, path);
}

static void add_to_path(const struct plan *plan, struct program *program, char *list)
{
    const char *path = strings_lookup(&program->environment, "PATH");
    path = path ? path : strings_lookup(&plan->exports, "PATH");
    path = path ? path : strings_lookup(&plan->environment, "PATH");
    struct evbuffer *text = evbuffer_new();
    evbuffer_add_printf(text, "PATH=");
    for (char *item; (item = strsep(&list, ":")); free(item))
        evbuffer_add_printf(text, "%s:", item = absolute(plan, item));
    evbuffer_add_printf(text, "%s%c", path ? path : "/usr/bin:/bin", 0);
    strings_assign(&program->environment, (char *)evbuffer_pullup(text, -1));
    evbuffer_free(text);
}

static char *read_host_file(const struct plan *plan, const char *name, struct host_list *hosts)
{
    char *path = absolute(plan, name), *text = NULL;
    size_t size;
    int line;
    char *complaint = text_read_file(path, &text, &size);
    if (!complaint)
        complaint = hosts_parse_file(hosts, HOSTS_PLAIN, text, size, &line);
    free(text);
    free(path);
    return complaint;
}

/* A hint that means nothing here is passed over, as the standard asks. */
static char *take_field(const struct plan *plan, struct program *program, struct host_list *hosts,
                        const char *key, char *value)
{
    if (!strcmp(key, LAUNCHER_WORD)) {
        strings_add(&program->arguments, value);
    } else if (text_matches(key, "host hosts")) {
        return hosts_parse_list(hosts, value);
    } else if (text_matches(key, "hostfile machinefile")) {
        return read_host_file(plan, value, hosts);
    } else if (!strcasecmp(key, "wdir")) {
        free(program->directory);
        program->directory = absolute(plan, value);
    } else if (!strcasecmp(key, "path")) {
        add_to_path(plan, program, value);
    } else if (!strcasecmp(key, "env")) {
        for (char *line; value && (line = text_next_line(&value));)
            if (strchr(line, '='))
                strings_assign(&program->environment, line);
    }
    return NULL;
}

/* Takes the program whose fields start at *field, and moves that to the next. */
static char *add_program(struct plan *plan, struct launch *launch, char ***field)
{
    const long ranks = text_number((*field)[1], RANKS_MAX - plan->size);
    if (strcmp(**field, LAUNCHER_PROGRAM) != 0 || ranks < 1)
        return text_format("a job can have at most %d ranks", RANKS_MAX);
    plan->programs = grow(plan->programs, plan->program_count, sizeof *plan->programs);
    struct program *program = &plan->programs[plan->program_count++];
    program->directory = text_format("%s", plan->directory);
    strings_add(&program->environment, TRACE_VARIABLE); /* a trace has room for one job's ranks */
    struct host_list hosts = {0};                       /* its names live on, as those of hosts */
    for (*field += 2; **field && strcmp(**field, LAUNCHER_PROGRAM) != 0; *field += 2) {
        char *complaint = take_field(plan, program, &hosts, (*field)[0], (*field)[1]);
        if (complaint)
            return text_format("the hint '%s': %s", **field, complaint);
    }
    if (!program->arguments.count || !*program->arguments.items[0])
        return text_format("the command is empty");
    return placement_add(plan, launch, &hosts, ranks);
}

char *spawn_plan(struct plan *plan, struct launch *launch, int number, const struct strings *fields)
{
    *plan = (struct plan){.name = text_format("%s%c%d", plan->name, LAUNCHER_SPAWNED_MARK, number),
                          .directory = text_format("%s", fields->items[1]),
                          .environment = plan->environment,
                          .exports = plan->exports,
                          .universe_size = plan->universe_size,
                          .terminal = plan->terminal,
                          .bind_to = LEVEL_NONE,
                          .hwthreads = plan->hwthreads,
                          .cpu_set = plan->cpu_set,
                          .memory_nodes = plan->memory_nodes,
                          .interleaved = plan->interleaved,
                          .merged = plan->merged,
                          .patience = plan->patience};
    launch->local_host = -1;
    char *complaint = fields->count > 2 && fields->count % 2 == 0 ? NULL : text_format("it names no program");
    for (char **field = fields->items + 2; !complaint && *field;)
        complaint = add_program(plan, launch, &field);
    plan->input_rank = plan->size;
    return complaint;
}

void spawn_release(struct plan *plan)
{
    placement_remove(plan);
    for (int i = 0; i < plan->program_count; i++) {
        strings_free(&plan->programs[i].arguments);
        strings_free(&plan->programs[i].environment);
    }
}
