/* The ranks' standard streams, at their host: output leaves in whole lines, and input comes from mpiexec. */
#include "tools/mpiexec/streams.h"

#include "tools/mpiexec/this_host.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <pty.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_SIZE = 1 << 16,
    WHOLE_LINE_MAX = 1 << 22, /* a longer line goes in pieces */
    BACKLOG_MAX = 1 << 18,    /* on the link, where news of a failure must queue behind it */
    PROMPT_DELAY_US = 100000,
};

static struct stream {
    struct stream *next;
    int rank, number, fd;
    struct event *event;
    struct evbuffer *line; /* the start of an unfinished one */
} * streams;

static bool paused, throttled;
static struct bufferevent *input;
static bool input_ended;

static void forward(struct stream *stream)
{
    size_t size = evbuffer_get_length(stream->line);
    if (size)
        link_send(&this_host.link, (struct message){MESSAGE_OUTPUT, stream->rank, stream->number,
                                                    (char *)evbuffer_pullup(stream->line, -1), size});
    evbuffer_drain(stream->line, size);
}

/* A prompt or a progress bar has no newline, yet must appear where someone may be waiting for it. */
static void watch(struct stream *stream)
{
    const struct plan *plan = &this_host.plan;
    bool prompts = plan->size == 1 || (plan->terminal && stream->rank == 0);
    if (stream->fd < 0 || throttled)
        event_del(stream->event);
    else
        event_add(stream->event, prompts && evbuffer_get_length(stream->line)
                                     ? &(struct timeval){.tv_usec = PROMPT_DELAY_US}
                                     : NULL);
}

/* Returns the number of bytes read. */
static size_t pump(struct stream *stream)
{
    static char data[READ_SIZE];
    ssize_t result = stream->fd < 0 ? 0 : read(stream->fd, data, sizeof data);
    if (result <= 0) {
        if (stream->fd >= 0 && (!result || errno != EAGAIN)) {
            event_del(stream->event);
            close(stream->fd);
            stream->fd = -1;
            forward(stream);
        }
        return 0;
    }
    size_t size = (size_t)result;
    const char *newline = memrchr(data, '\n', size);
    size_t whole = newline ? (size_t)(newline + 1 - data) : 0;
    evbuffer_add(stream->line, data, whole);
    if (whole || evbuffer_get_length(stream->line) >= WHOLE_LINE_MAX)
        forward(stream);
    evbuffer_add(stream->line, data + whole, size - whole);
    if (this_host.plan.terminal && stream->rank == 0 && memchr(data + whole, '\r', size - whole))
        forward(stream);
    return size;
}

void streams_resume(void)
{
    if (throttled == (paused || link_backlog(&this_host.link) > BACKLOG_MAX))
        return;
    throttled = !throttled;
    for (struct stream *stream = streams; stream; stream = stream->next)
        watch(stream);
}

void streams_pause(bool pause)
{
    paused = pause;
    streams_resume();
}

static void on_output(evutil_socket_t fd, short what, void *stream)
{
    (void)fd;
    if (what & EV_READ)
        pump(stream);
    else
        forward(stream);
    watch(stream);
    streams_resume();
}

void streams_drain(void)
{
    for (struct stream *stream = streams; stream; stream = stream->next) {
        for (size_t total = 0, size = 1; size && total < WHOLE_LINE_MAX; total += size)
            size = pump(stream);
        forward(stream);
    }
}

/* Returns the rank's end. On a terminal the rank gets one too, so that it buffers and draws as it would
 * alone. */
static int open_output(int rank, int number)
{
    int ends[2];
    struct termios raw = {.c_cflag = CREAD | B38400};
    cfmakeraw(&raw);
    if (number == STDOUT_FILENO && this_host.plan.terminal &&
        !openpty(&ends[0], &ends[1], NULL, &raw, NULL)) {
        evutil_make_socket_closeonexec(ends[0]);
        evutil_make_socket_closeonexec(ends[1]);
    } else if (pipe2(ends, O_CLOEXEC)) {
        return -1;
    }
    evutil_make_socket_nonblocking(ends[0]);
    struct stream *stream = allocate(1, sizeof *stream);
    *stream = (struct stream){
        streams,       rank, number, ends[0], event_new(this_host.base, ends[0], EV_READ, on_output, stream),
        evbuffer_new()};
    streams = stream;
    watch(stream);
    return ends[1];
}

/* A path, since a script between us and the MPI program may close or reuse a descriptor. */
char *streams_open_trace(void)
{
    return text_format("/proc/%d/fd/%d", getpid(), open_output(this_host.ranks[0], TRACE_STREAM));
}

static void close_input(struct bufferevent *event, short what, void *context)
{
    (void)what, (void)context;
    bufferevent_free(event);
    input = NULL;
}

static void on_input_taken(struct bufferevent *event, void *context)
{
    if (input_ended)
        close_input(event, 0, context);
    else
        link_send(&this_host.link, (struct message){.type = MESSAGE_INPUT});
}

void streams_give_input(const char *data, size_t size)
{
    input_ended = !size;
    if (input && size)
        bufferevent_write(input, data, size);
    else if (input && !evbuffer_get_length(bufferevent_get_output(input)))
        close_input(input, 0, NULL);
}

/* Under a forked daemon the rank reads the real thing, so a debugger or a prompt has the terminal. */
static int open_input(int rank)
{
    if (rank != this_host.plan.input_rank)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (!this_host.remote)
        return STDIN_FILENO;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -1;
    evutil_make_socket_nonblocking(ends[1]);
    input = bufferevent_socket_new(this_host.base, ends[1], BEV_OPT_CLOSE_ON_FREE);
    bufferevent_setcb(input, NULL, on_input_taken, close_input, NULL);
    on_input_taken(input, NULL);
    return ends[0];
}

bool streams_open(int rank, int descriptors[3])
{
    for (int number = 0; number <= STDERR_FILENO; number++) {
        if (number == STDERR_FILENO && this_host.plan.merged)
            descriptors[number] = fcntl(descriptors[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
        else
            descriptors[number] = number == STDIN_FILENO ? open_input(rank) : open_output(rank, number);
        if (descriptors[number] < 0)
            return false;
    }
    return true;
}
