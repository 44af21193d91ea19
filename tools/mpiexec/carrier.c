/* Runs an ssh or srun, and keeps its last words for the message if a host is lost. */
#include "tools/mpiexec/carrier.h"

#include "tools/mpiexec/process.h"
#include "tools/mpiexec/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static bool read_errors(struct carrier *carrier)
{
    char data[COMPLAINT_MAX / 2];
    ssize_t size = read(event_get_fd(carrier->errors), data, sizeof data);
    if (!size)
        event_del(carrier->errors);
    if (size <= 0)
        return false;
    size_t kept = strlen(carrier->complaint), room = COMPLAINT_MAX - 1 - (size_t)size;
    if (kept > room)
        memmove(carrier->complaint, carrier->complaint + kept - room, room + 1);
    strncat(carrier->complaint, data, (size_t)size);
    return true;
}

static void on_errors(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct carrier *carrier = context;
    if (read_errors(carrier) && carrier->complained)
        carrier->complained(carrier);
}

char *carrier_quote(struct carrier *carrier, const char *event)
{
    read_errors(carrier);
    char *said = text_format("%s", "");
    for (char *rest = text_format("%s", carrier->complaint), *line; (line = strsep(&rest, "\r\n"));)
        if (*line)
            said = text_format("%s%s%s", said, *said ? " / " : ": ", line);
    return text_format("%s %s%s", carrier->name, event, said);
}

char *carrier_explain(struct carrier *carrier)
{
    if (!carrier->errors)
        return text_format("its daemon %s", process_describe(carrier->wait_status));
    return carrier_quote(carrier, carrier->pid ? "closed the link" : process_describe(carrier->wait_status));
}

bool carrier_open_pipes(struct carrier *carrier, int far_ends[2])
{
    int down[2], up[2];
    if (pipe2(down, O_CLOEXEC) || pipe2(up, O_CLOEXEC))
        return false;
    carrier->input = up[0];
    carrier->output = down[1];
    far_ends[0] = down[0];
    far_ends[1] = up[1];
    return true;
}

char *carrier_start(struct carrier *carrier, struct event_base *base, char **command, char **environment)
{
    struct child child = {
        .path = *command, .arguments = command, .environment = environment, .shielded = true};
    int errors[2] = {-1, -1};
    pid_t pid = -1;
    if (carrier_open_pipes(carrier, child.descriptors) && !pipe2(errors, O_CLOEXEC)) {
        child.descriptors[STDERR_FILENO] = errors[1];
        pid = process_start(&child);
    }
    if (pid < 0)
        return text_format("cannot run '%s': %s", child.path, strerror(errno));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(child.descriptors[fd]);
    carrier->name = text_format("%s", *command);
    carrier->pid = pid;
    evutil_make_socket_nonblocking(errors[0]);
    carrier->errors = event_new(base, errors[0], EV_READ | EV_PERSIST, on_errors, carrier);
    event_add(carrier->errors, NULL);
    return NULL;
}

void carrier_kill(struct carrier *carrier)
{
    if (carrier->pid && !kill(carrier->pid, SIGKILL))
        waitpid(carrier->pid, NULL, 0);
    carrier->pid = 0;
}

void carrier_release(struct carrier *carrier)
{
    if (!carrier->errors)
        return;
    const int fd = event_get_fd(carrier->errors);
    event_free(carrier->errors);
    close(fd);
    carrier->errors = NULL;
}

char *carrier_own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        die(EXIT_FAILURE, "cannot find its own path in /proc: %s", strerror(errno));
    return path;
}
