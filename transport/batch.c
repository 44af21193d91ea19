/* Packs active messages into the fabric's packets, and unpacks those that arrive. */
#include "transport/batch.h"

#include <stdlib.h>

#include "runtime/runtime.h"
#include "transport/fabric/fabric.h"

struct packet_head {
    uint64_t handled; /* how many of the receiver's packets the sender has run */
    uint64_t wants_answer;
};

struct record_head {
    uint32_t size, kind;
};

_Static_assert(sizeof(struct packet_head) + sizeof(struct record_head) + AM_MOST <= FABRIC_PACKET_MOST,
               "the largest message fits a packet");

struct link {
    char *packet;
    size_t used;
    uint64_t sent, handled; /* packets to the peer, and from it */
    uint64_t last_loaded;   /* the number of our last packet that held messages */
    uint64_t asked, acknowledged;
    bool must_ask, must_answer, listed;
    struct link *next;
};

static am_handler *const *handlers;
static struct link *links, *unsent;

static size_t record_bytes(size_t size)
{
    return sizeof(struct record_head) + (size + 7) / 8 * 8;
}

static void list(struct link *link)
{
    if (link->listed)
        return;
    link->listed = true;
    link->next = unsent;
    unsent = link;
}

static bool open_packet(struct link *link)
{
    if (!link->packet) {
        link->packet = fabric_packet_take();
        link->used = sizeof(struct packet_head);
    }
    return link->packet;
}

/* True if the link has nothing left to send. */
static bool push(struct link *link)
{
    if (!link->packet && !link->must_ask && !link->must_answer)
        return true;
    if (!open_packet(link))
        return false;
    *(struct packet_head *)link->packet = (struct packet_head){link->handled, link->must_ask};
    if (!fabric_packet_send((int)(link - links), link->packet, link->used))
        return false;
    link->sent++;
    link->packet = NULL;
    link->must_ask = link->must_answer = false;
    return true;
}

static bool push_all(void)
{
    bool pushed = false;
    for (struct link **place = &unsent, *link; (link = *place);) {
        if (push(link)) {
            link->listed = false;
            *place = link->next;
            pushed = true;
        } else {
            place = &link->next;
        }
    }
    return pushed;
}

void *batch_append(int peer, unsigned kind, size_t size)
{
    struct link *link = &links[peer];
    if (link->packet && link->used + record_bytes(size) > FABRIC_PACKET_MOST && !push(link))
        return NULL;
    if (!open_packet(link))
        return NULL;
    list(link);
    link->last_loaded = link->sent + 1;
    char *place = link->packet + link->used;
    link->used += record_bytes(size);
    ((uint64_t *)(link->packet + link->used))[-1] = 0; /* the padding goes on the wire too */
    *(struct record_head *)place = (struct record_head){(uint32_t)size, kind};
    return place + sizeof(struct record_head);
}

void batch_push(int peer)
{
    push(&links[peer]);
}

uint64_t batch_mark(int peer)
{
    struct link *link = &links[peer];
    if (link->last_loaded > link->acknowledged && link->last_loaded > link->asked) {
        link->asked = link->last_loaded;
        link->must_ask = true;
        if (!push(link))
            list(link);
    }
    return link->last_loaded;
}

bool batch_reached(int peer, uint64_t mark)
{
    return links[peer].acknowledged >= mark;
}

static void receive(int peer, const void *packet, size_t size)
{
    struct link *link = &links[peer];
    const struct packet_head *head = packet;
    link->acknowledged = head->handled;
    for (size_t at = sizeof *head; at < size;) {
        const struct record_head *record = (const void *)((const char *)packet + at);
        handlers[record->kind](peer, record + 1, record->size);
        at += record_bytes(record->size);
    }
    link->handled++;
    if (head->wants_answer) {
        link->must_answer = true;
        list(link);
    }
    push(link);
}

bool batch_poll(void)
{
    const bool pushed = push_all(), arrived = fabric_poll(receive);
    if (arrived)
        push_all();
    return pushed || arrived;
}

bool batch_is_idle(void)
{
    return !unsent;
}

void batch_start(am_handler *const *table)
{
    handlers = table;
    links = runtime_alloc((size_t)runtime_job.size, sizeof *links);
}

void batch_finish(void)
{
    free(links);
    links = unsent = NULL;
}
