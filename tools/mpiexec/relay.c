/* Runs this host's daemon, and passes on what it says and how it ended, in lines that srun keeps whole. The
 * daemon reads the step's input itself. */
#include "tools/mpiexec/relay.h"

#include "tools/mpiexec/daemon.h"
#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/lines.h"
#include "tools/mpiexec/this_host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm numbers tasks in an order of its own. Its name for the node comes first, since nodes can share a
 * machine. */
static int find_own(char **hosts)
{
    const char *node = getenv("SLURMD_NODENAME");
    for (int host = 0; node && hosts[host]; host++)
        if (!strcmp(hosts[host], node))
            return host;
    for (int host = 0; hosts[host]; host++)
        if (hosts_is_local(hosts[host]))
            return host;
    die(EXIT_FAILURE, "the job does not know this node by its name, %s", node ? node : "which is unset");
}

static void say(struct evbuffer *output, enum line_kind kind, const char *data, size_t size)
{
    lines_encode(output, (struct line){this_host.host, kind, data, size});
    while (evbuffer_get_length(output))
        if (evbuffer_write(output, STDOUT_FILENO) < 0)
            evbuffer_drain(output, SIZE_MAX); /* the daemon will find the link lost, and clear up */
}

void relay_run(char **hosts)
{
    this_host.host = find_own(hosts);
    this_host.in_step = true;
    int ends[2], status;
    pid_t daemon = -1;
    if (pipe2(ends, O_CLOEXEC) || (daemon = fork()) < 0)
        die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (!daemon) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[0]);
        daemon_run(STDIN_FILENO, ends[1], true);
    }
    close(ends[1]);

    static char data[1 << 16];
    struct evbuffer *output = evbuffer_new();
    evbuffer_add(output, "\n", 1); /* whatever a prolog left unfinished */
    for (ssize_t size; (size = read(ends[0], data, sizeof data)) > 0;)
        say(output, LINE_DATA, data, (size_t)size);
    waitpid(daemon, &status, 0);
    process_sweep();
    char *end = text_format("its daemon %s", process_describe(status));
    say(output, LINE_END, end, strlen(end));

    /* srun queues input for a task that has gone, until it has no buffers left for the other hosts. */
    fcntl(STDIN_FILENO, F_SETFL, 0);
    while (!status && read(STDIN_FILENO, data, sizeof data) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}
