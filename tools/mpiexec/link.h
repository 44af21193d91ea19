/* One end of the pair of pipes between mpiexec and a daemon. */
#ifndef MPIEXEC_LINK_H
#define MPIEXEC_LINK_H

#include "tools/mpiexec/wire.h"

#include <event2/event.h>

struct link {
    /* Set by the owner before link_open. */
    bool (*received)(struct link *link, const struct message *message); /* false if it makes no sense */
    void (*lost)(struct link *link, const char *cause);                 /* NULL if it simply closed */
    void (*drained)(void);                                              /* optional */
    bool greeted; /* until then, input is skipped up to WIRE_GREETING */

    struct bufferevent *input, *output;
    struct evbuffer *fed;
    struct event *clock;
    int silence, patience; /* in seconds; a patience of 0 is endless */
    bool closed;
};

/* A link without input (-1) only sends. One with neither descriptor only takes what link_feed gives it. */
void link_open(struct link *link, struct event_base *base, int input, int output);
void link_feed(struct link *link, const char *data, size_t size);
/* Sends heartbeats, and gives the link up after that many seconds without a byte from its other end. */
void link_watch(struct link *link, int patience);
/* Queues the message, if the link has an output. Any thread of a daemon may call it. */
void link_send(struct link *link, struct message message);
/* Writes as much of the queue as the pipe takes now. */
void link_flush(struct link *link);
size_t link_backlog(const struct link *link);
void link_close(struct link *link);
/* Closes its descriptors too. Not for a callback of its own. */
void link_release(struct link *link);

#endif
