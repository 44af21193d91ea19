/* mpiexec's standard streams. Nothing here blocks, so a stalled reader cannot delay the end of a job. */
#include "tools/mpiexec/console.h"

#include "tools/mpiexec/fleet.h"
#include "tools/mpiexec/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { QUEUE_MAX = 1 << 20, INPUT_SIZE = 1 << 16, HURRY_MS = 200, BACKGROUND_RETRY_US = 250000 };

/* One queue for both descriptors, since they usually lead to the same place and lines must stay whole. */
static struct piece {
    struct piece *next;
    int fd;
    struct evbuffer *data;
} * first, *last;

static struct sink {
    struct event *writable;
    bool regular, broken;
    struct sink *shared; /* the one that keeps track of the line, if both are the same file */
    struct line_end end;
} sinks[STDERR_FILENO + 1];

static struct event_base *base;
static void (*fail)(int status, char *cause);
static bool paused;
static size_t queued;
static int input_host;

static void regulate(void)
{
    if (paused ? queued > QUEUE_MAX / 2 : queued <= QUEUE_MAX)
        return;
    paused = !paused;
    fleet_broadcast((struct message){.type = MESSAGE_PAUSE, .value = paused});
}

/* The descriptor is shared with other processes, so it must stay blocking. Once writable, it takes PIPE_BUF.
 */
static int write_some(void)
{
    struct piece *piece = first;
    struct sink *sink = &sinks[piece->fd];
    size_t before = evbuffer_get_length(piece->data);
    int error = 0;
    if (!sink->broken && evbuffer_write_atmost(piece->data, piece->fd, sink->regular ? -1 : PIPE_BUF) < 0 &&
        errno != EAGAIN && errno != EINTR) {
        error = errno;
        sink->broken = true;
    }
    if (sink->broken)
        evbuffer_drain(piece->data, before);
    queued -= before - evbuffer_get_length(piece->data);
    if (!evbuffer_get_length(piece->data)) {
        first = piece->next;
        evbuffer_free(piece->data);
        free(piece);
    }
    return error;
}

static void fail_to_write(int error)
{
    if (error == EPIPE)
        fail(EXIT_SIGNAL + SIGPIPE, NULL);
    else if (error)
        fail(EXIT_FAILURE, text_format("cannot write the job's output: %s", strerror(error)));
}

static bool writable(int milliseconds)
{
    return poll(&(struct pollfd){.fd = first->fd, .events = POLLOUT}, 1, milliseconds) > 0;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what, (void)context;
    while (first && writable(0))
        fail_to_write(write_some());
    if (first)
        event_add(sinks[first->fd].writable, NULL);
    regulate();
}

void console_write(int rank, int fd, const char *data, size_t size)
{
    char *error = NULL;
    bool shown = size && output_divert(rank, fd, data, size, &error);
    if (error)
        fail(EXIT_FAILURE, error);
    if (!shown)
        return;
    if (!first || last->fd != fd) {
        struct piece *piece = allocate(1, sizeof *piece);
        *piece = (struct piece){.fd = fd, .data = evbuffer_new()};
        *(first ? &last->next : &first) = piece;
        last = piece;
    }
    size_t before = evbuffer_get_length(last->data);
    output_format(last->data, &sinks[fd].shared->end, rank, data, size);
    queued += evbuffer_get_length(last->data) - before;
    event_add(sinks[first->fd].writable, NULL);
    regulate();
}

void console_flush(bool hurried)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    if (!hurried) {
        signal(SIGINT, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
    }
    while (first) {
        sinks[first->fd].broken |= !writable(hurried ? HURRY_MS : -1);
        int error = write_some();
        if (error && error != EPIPE)
            die(EXIT_FAILURE, "cannot write the job's output: %s", strerror(error));
    }
}

static void on_input(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)context;
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    if (what & EV_TIMEOUT) {
        console_read_for(input_host);
    } else if (foreground > 0 && foreground != getpgrp()) { /* reading would stop us */
        event_base_once(base, -1, EV_TIMEOUT, on_input, NULL,
                        &(struct timeval){.tv_usec = BACKGROUND_RETRY_US});
    } else {
        static char data[INPUT_SIZE];
        ssize_t size = read(STDIN_FILENO, data, sizeof data);
        if (size < 0 && errno == EAGAIN)
            console_read_for(input_host);
        else
            fleet_send(
                NULL, input_host,
                (struct message){.type = MESSAGE_INPUT, .data = data, .size = size > 0 ? (size_t)size : 0});
    }
}

void console_read_for(int host)
{
    input_host = host;
    event_base_once(base, STDIN_FILENO, EV_READ, on_input, NULL, NULL);
}

void console_start(struct event_base *loop, void (*failed)(int status, char *cause))
{
    fail = failed;
    base = loop;
    struct stat files[LENGTH(sinks)] = {0};
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        fstat(fd, &files[fd]);
        bool same = files[fd].st_dev == files[STDOUT_FILENO].st_dev &&
                    files[fd].st_ino == files[STDOUT_FILENO].st_ino;
        sinks[fd] = (struct sink){.writable = event_new(base, fd, EV_WRITE, on_writable, NULL),
                                  .regular = S_ISREG(files[fd].st_mode),
                                  .shared = &sinks[same ? STDOUT_FILENO : fd]};
    }
}
