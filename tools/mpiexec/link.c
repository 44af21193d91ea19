/* Carries messages over a pair of descriptors, and notices when the other end closes or falls silent. */
#include "tools/mpiexec/link.h"

#include "tools/mpiexec/support.h"

#include <event2/bufferevent.h>
#include <stdlib.h>
#include <unistd.h>

enum { LOGIN_NOISE_MAX = 1 << 16 };

void link_close(struct link *link)
{
    link->closed = true;
    if (link->input)
        bufferevent_disable(link->input, EV_READ);
    event_del(link->clock);
}

static void release(struct bufferevent **event)
{
    if (!*event)
        return;
    const int fd = bufferevent_getfd(*event);
    bufferevent_disable(*event, EV_READ | EV_WRITE);
    bufferevent_free(*event);
    close(fd);
    *event = NULL;
}

void link_release(struct link *link)
{
    if (link->clock)
        link_close(link);
    release(&link->input);
    release(&link->output);
}

static void lose(struct link *link, const char *cause)
{
    if (link->closed)
        return;
    link_close(link);
    link->lost(link, cause);
}

static void find_greeting(struct link *link, struct evbuffer *input)
{
    size_t length = sizeof WIRE_GREETING - 1;
    ev_ssize_t at = evbuffer_search(input, WIRE_GREETING, length, NULL).pos;
    link->greeted = at >= 0;
    if (link->greeted) {
        evbuffer_drain(input, (size_t)at + length);
        link->received(link, &(struct message){.type = MESSAGE_HEARTBEAT});
    } else if (evbuffer_get_length(input) > LOGIN_NOISE_MAX) {
        lose(link, "what answers there is not this version of mpiexec");
    }
}

static void take_messages(struct link *link, struct evbuffer *input)
{
    if (!link->greeted)
        find_greeting(link, input);
    if (link->greeted)
        link->silence = 0;
    while (link->greeted && !link->closed) {
        struct message message;
        enum wire_result result = wire_decode(input, &message);
        if (result == WIRE_INCOMPLETE)
            break;
        if (result == WIRE_CORRUPT || !link->received(link, &message))
            lose(link, "its link carried a corrupt message");
        else
            evbuffer_drain(input, WIRE_HEADER_SIZE + message.size);
    }
}

static void on_input(struct bufferevent *event, void *link)
{
    take_messages(link, bufferevent_get_input(event));
}

void link_feed(struct link *link, const char *data, size_t size)
{
    if (link->closed)
        return;
    evbuffer_add(link->fed, data, size);
    take_messages(link, link->fed);
}

static void on_input_end(struct bufferevent *event, short what, void *link)
{
    (void)event, (void)what;
    lose(link, NULL);
}

static void on_drained(struct bufferevent *event, void *context)
{
    (void)event;
    const struct link *link = context;
    if (link->drained)
        link->drained();
}

/* Silence is counted in ticks, so time in which this process was itself stopped is not held against others.
 */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct link *link = context;
    link_send(link, (struct message){.type = MESSAGE_HEARTBEAT});
    if (link->patience && ++link->silence > link->patience) {
        char *cause = text_format("it has been silent for %d s", link->patience);
        lose(link, cause);
        free(cause);
    }
}

void link_open(struct link *link, struct event_base *base, int input, int output)
{
    link->clock = checked(event_new(base, -1, EV_PERSIST, on_tick, link));
    if (output >= 0) {
        evutil_make_socket_nonblocking(output);
        link->output = checked(bufferevent_socket_new(
            base, output, BEV_OPT_THREADSAFE | BEV_OPT_DEFER_CALLBACKS | BEV_OPT_UNLOCK_CALLBACKS));
        bufferevent_setcb(link->output, NULL, on_drained, NULL, link);
    }
    if (input >= 0) {
        evutil_make_socket_nonblocking(input);
        link->input = checked(bufferevent_socket_new(base, input, 0));
        bufferevent_setcb(link->input, on_input, NULL, on_input_end, link);
        bufferevent_enable(link->input, EV_READ);
    } else {
        link->fed = checked(evbuffer_new());
    }
}

void link_watch(struct link *link, int patience)
{
    link->patience = patience;
    link->silence = 0;
    if (!link->closed)
        event_add(link->clock, &(struct timeval){.tv_sec = 1});
}

void link_send(struct link *link, struct message message)
{
    if (!link->output)
        return;
    bufferevent_lock(link->output);
    wire_encode(bufferevent_get_output(link->output), &message);
    bufferevent_unlock(link->output);
}

size_t link_backlog(const struct link *link)
{
    return evbuffer_get_length(bufferevent_get_output(link->output));
}

void link_flush(struct link *link)
{
    struct evbuffer *output = bufferevent_get_output(link->output);
    evbuffer_unfreeze(output, 1); /* a bufferevent keeps the front of its queue to itself */
    evbuffer_write(output, bufferevent_getfd(link->output));
    evbuffer_freeze(output, 1);
}
