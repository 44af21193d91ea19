/* The labels of the ranks' lines, the files that take them, and the list of exit codes. */
#include "tools/mpiexec/output.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { FILES_OPEN_MAX = 128 }; /* the others are opened for each write, so no job runs out of descriptors */

struct file {
    char *path;
    int fd; /* -1 while it is closed */
    struct line_end end;
};

static const struct plan *plan;
static const struct output *output;
static time_t began;
static int *exit_codes;          /* each plus one, so that 0 is unknown */
static const char **later_hosts; /* of the spawned ranks */
static int later_count;

static char *finish_text(struct evbuffer *buffer)
{
    evbuffer_add(buffer, "", 1);
    char *text = text_format("%s", (char *)evbuffer_pullup(buffer, -1));
    evbuffer_free(buffer);
    return text;
}

static char *expand(const char *pattern, int rank, time_t now)
{
    struct evbuffer *text = evbuffer_new();
    int host = rank < plan->size ? plan->ranks[rank].host : 0;
    char date[32];
    for (const char *c = pattern; *c; c++)
        if (*c != '%' || *++c == '%')
            evbuffer_add(text, c, 1);
        else if (*c == 'h')
            evbuffer_add_printf(text, "%s",
                                rank < plan->size ? plan->hosts.items[host] : later_hosts[rank - plan->size]);
        else if (*c == 'd')
            evbuffer_add_printf(text, "%.24s", ctime_r(&now, date));
        else if (*c == 't')
            evbuffer_add_printf(text, "%.0f", difftime(now, began));
        else if (*c == 'R')
            evbuffer_add_printf(text, "%0*d", snprintf(NULL, 0, "%d", plan->size - 1), rank);
        else
            evbuffer_add_printf(text, "%d", *c == 'r' ? rank : *c == 'p' ? host : 0);
    return finish_text(text);
}

void output_format(struct evbuffer *buffer, struct line_end *end, int rank, const char *data, size_t size)
{
    char *label = output->label && rank >= 0 ? expand(output->label, rank, time(NULL)) : NULL;
    if (end->open && end->rank != rank) {
        evbuffer_add(buffer, "\n", 1);
        end->open = false;
    }
    end->rank = rank;
    for (const char *last = data + size, *next; data < last; data = next) {
        const char *newline = label ? memchr(data, '\n', (size_t)(last - data)) : NULL;
        next = newline ? newline + 1 : last;
        if (label && !end->open)
            evbuffer_add(buffer, label, strlen(label));
        evbuffer_add(buffer, data, (size_t)(next - data));
        end->open = next[-1] != '\n';
    }
    free(label);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

/* Ranks and streams whose patterns give one name share the file. */
static struct file *open_file(int rank, int fd)
{
    static void *tree;
    struct file *file = allocate(1, sizeof *file);
    *file = (struct file){.path = expand(output->files[fd], rank, began), .fd = -1};
    struct file *known = *(struct file **)checked(tsearch(file, &tree, compare_paths));
    bool fresh = known == file;
    if (!fresh) {
        free(file->path);
        free(file);
    }
    for (char *slash = known->path; fresh && *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(known->path, 0777);
    }
    if (known->fd < 0)
        known->fd =
            open(known->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (fresh ? O_TRUNC : 0), 0666);
    return known;
}

bool output_divert(int rank, int fd, const char *data, size_t size, char **error)
{
    static bool given_up;
    *error = NULL;
    if (rank < 0 || given_up || !output->files[fd])
        return true;
    struct file *file = open_file(rank, fd);
    struct evbuffer *buffer = evbuffer_new();
    bool good = file->fd >= 0;
    if (good && size)
        output_format(buffer, &file->end, rank, data, size);
    while (good && evbuffer_get_length(buffer))
        good = evbuffer_write(buffer, file->fd) > 0;
    given_up = !good && output->setting;
    if (given_up)
        fprintf(stderr, "mpiexec: %s is overruled: cannot write '%s': %s; name another path\n",
                output->setting, file->path, strerror(errno));
    else if (!good)
        *error = text_format("cannot write '%s': %s", file->path, strerror(errno));
    evbuffer_free(buffer);
    if (file->fd >= FILES_OPEN_MAX) {
        close(file->fd);
        file->fd = -1;
    }
    return output->copied || given_up;
}

void output_start(const struct plan *job_plan, const struct output *job_output)
{
    plan = job_plan;
    output = job_output;
    began = time(NULL);
    exit_codes = allocate((size_t)plan->size, sizeof *exit_codes);
    char *error = NULL;
    for (int rank = 0; rank < plan->size && !error; rank++)
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !error; fd++)
            output_divert(rank, fd, NULL, 0, &error);
    if (error)
        die(EXIT_FAILURE, "%s", error);
}

int output_add_job(const struct plan *spawned)
{
    for (int rank = 0; rank < spawned->size; rank++) {
        later_hosts = grow(later_hosts, later_count, sizeof *later_hosts);
        later_hosts[later_count++] = spawned->hosts.items[spawned->ranks[rank].host];
    }
    return plan->size + later_count - spawned->size;
}

void output_note_exit(int rank, int wait_status)
{
    if (rank < plan->size)
        exit_codes[rank] =
            1 + (WIFSIGNALED(wait_status) ? EXIT_SIGNAL + WTERMSIG(wait_status) : WEXITSTATUS(wait_status));
}

const char *output_exit_codes(void)
{
    if (!output->exit_codes)
        return "";
    struct evbuffer *text = evbuffer_new();
    evbuffer_add_printf(text, "mpiexec: Exit codes:");
    for (int rank = 0; rank < plan->size; rank++) {
        if (rank && plan->ranks[rank].host == plan->ranks[rank - 1].host)
            evbuffer_add_printf(text, ",");
        else
            evbuffer_add_printf(text, " [%s] ", plan->hosts.items[plan->ranks[rank].host]);
        evbuffer_add_printf(text, exit_codes[rank] ? "%d" : "?", exit_codes[rank] - 1);
    }
    evbuffer_add_printf(text, "\n");
    return finish_text(text);
}
