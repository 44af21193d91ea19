/* Stops the rank for a few milliseconds. Each rank has a child for that, so no pid crosses hosts, and no two
 * ranks can stop each other for good. */
#include "random.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct request {
    int delay, length;
};

static pid_t child;
static int requests = -1;

/* Ends when the rank closes the pipe or dies. */
static void serve(int fd, pid_t parent)
{
    for (struct request request; read(fd, &request, sizeof request) == sizeof request;) {
        if (request.delay)
            usleep((useconds_t)request.delay);
        if (getppid() != parent)
            break;
        kill(parent, SIGSTOP);
        usleep((useconds_t)request.length);
        kill(parent, SIGCONT);
    }
    _exit(0);
}

void stopper_start(void)
{
    const pid_t parent = getpid();
    int ends[2];
    if (pipe(ends) != 0 || (child = fork()) < 0) {
        perror("cannot start the process that stops a rank");
        exit(1);
    }
    if (child == 0) {
        /* A signal to the whole job must not come between the stop and its end. */
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        close(ends[1]);
        serve(ends[0], parent);
    }
    close(ends[0]);
    requests = ends[1];
}

void stopper_request(int delay_microseconds, int microseconds)
{
    const struct request request = {delay_microseconds, microseconds};
    EXPECT(!child || write(requests, &request, sizeof request) == sizeof request, "cannot ask for a stop");
}

void stopper_finish(void)
{
    if (!child)
        return;
    close(requests);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}
