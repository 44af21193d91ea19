/* Packs active messages into the fabric's packets, and unpacks those that arrive. */
#include "transport/batch.h"

#include "transport/fabric/fabric.h"
#include "transport/node/node.h"

struct packet_head {
    uint64_t handled; /* how many of the receiver's packets the sender has run */
    uint64_t wants_answer;
};

struct record_head {
    uint32_t size, kind;
};

_Static_assert(sizeof(struct packet_head) + sizeof(struct record_head) + AM_MOST <= FABRIC_PACKET_MOST,
               "the largest message fits a packet");

struct outbox {
    char *packet;
    size_t used;
    uint64_t sent, handled; /* packets to the peer, and from it */
    uint64_t last_loaded;   /* the number of our last packet that held messages */
    uint64_t asked, acknowledged;
    uint64_t series, pushed_at; /* of the last packet that began a series */
    bool must_ask, must_answer, listed, closed;
    int next;
};

static am_handler *const *handlers;
static struct outbox *outboxes;
static int unsent; /* the first peer that is listed, plus 1 */
/* The sends since the last poll. */
static struct {
    uint64_t number, last_send, shunned_until;
    bool has_stayed;
} series;

static size_t record_bytes(size_t size)
{
    return sizeof(struct record_head) + (size + 7) / 8 * 8;
}

static void list(struct outbox *outbox)
{
    if (outbox->listed)
        return;
    outbox->listed = true;
    outbox->next = unsent;
    unsent = (int)(outbox - outboxes) + 1;
}

static bool open_packet(struct outbox *outbox)
{
    if (!outbox->packet) {
        outbox->packet = fabric_packet_take();
        outbox->used = sizeof(struct packet_head);
    }
    return outbox->packet;
}

/* True if the outbox has nothing left to send. */
static bool push(struct outbox *outbox)
{
    if (!outbox->packet && !outbox->must_ask && !outbox->must_answer)
        return true;
    if (!open_packet(outbox))
        return false;
    *(struct packet_head *)outbox->packet = (struct packet_head){outbox->handled, outbox->must_ask};
    if (!fabric_packet_send((int)(outbox - outboxes), outbox->packet, outbox->used))
        return false;
    outbox->sent++;
    outbox->packet = NULL;
    outbox->must_ask = outbox->must_answer = false;
    return true;
}

static bool push_all(void)
{
    bool pushed = false;
    for (int *place = &unsent; *place;) {
        struct outbox *outbox = &outboxes[*place - 1];
        if (push(outbox)) {
            outbox->listed = false;
            *place = outbox->next;
            pushed = true;
        } else {
            place = &outbox->next;
        }
    }
    return pushed;
}

/* What follows a farewell is thrown away. */
void *batch_append(int peer, unsigned kind, size_t size)
{
    static uint64_t discarded[TCP_PACKET_BYTES / sizeof(uint64_t)];
    struct outbox *outbox = &outboxes[peer];
    if (outbox->closed)
        return discarded;
    if (outbox->packet && outbox->used + record_bytes(size) > fabric_traits.packet_bytes && !push(outbox))
        return NULL;
    if (!open_packet(outbox))
        return NULL;
    list(outbox);
    outbox->last_loaded = outbox->sent + 1;
    outbox->closed = kind == AM_FAREWELL;
    char *place = outbox->packet + outbox->used;
    outbox->used += record_bytes(size);
    ((uint64_t *)(outbox->packet + outbox->used))[-1] = 0; /* the padding goes on the wire too */
    *(struct record_head *)place = (struct record_head){(uint32_t)size, kind};
    return place + sizeof(struct record_head);
}

bool batch_push(int peer)
{
    return push(&outboxes[peer]);
}

void batch_push_in_series(int peer)
{
    struct outbox *outbox = &outboxes[peer];
    series.last_send = runtime_now();
    if (fabric_traits.software && outbox->series == series.number &&
        series.last_send > series.shunned_until && series.last_send - outbox->pushed_at < STREAM_PUSH_NS) {
        series.has_stayed = true;
        node_start_timer();
        return;
    }
    push(outbox);
    outbox->series = series.number;
    outbox->pushed_at = series.last_send = runtime_now();
}

/* A program that computes after a series has kept its receivers waiting. So for many times as long, all that
 * it sends leaves at once. */
bool batch_end_series(void)
{
    series.number++;
    if (series.has_stayed) {
        const uint64_t now = runtime_now(), waited = now - series.last_send;
        if (waited > STREAM_PUSH_NS)
            series.shunned_until = now + GATHER_SHUN_FACTOR * smaller(waited, HELPER_LONGEST_TICK_NS);
        series.has_stayed = false;
    }
    return push_all();
}

uint64_t batch_mark(int peer)
{
    struct outbox *outbox = &outboxes[peer];
    if (outbox->last_loaded > outbox->acknowledged && outbox->last_loaded > outbox->asked) {
        outbox->asked = outbox->last_loaded;
        outbox->must_ask = true;
        if (!push(outbox))
            list(outbox);
    }
    return outbox->last_loaded;
}

bool batch_reached(int peer, uint64_t mark)
{
    return outboxes[peer].acknowledged >= mark;
}

static void receive(int peer, const void *packet, size_t size)
{
    struct outbox *outbox = &outboxes[peer];
    const struct packet_head *head = packet;
    outbox->acknowledged = head->handled;
    for (size_t at = sizeof *head; at < size;) {
        const struct record_head *record = (const void *)((const char *)packet + at);
        handlers[record->kind](peer, record + 1, record->size);
        at += record_bytes(record->size);
    }
    outbox->handled++;
    if (head->wants_answer) {
        outbox->must_answer = true;
        list(outbox);
    }
    push(outbox);
}

bool batch_poll(void)
{
    const bool pushed = batch_end_series(), arrived = fabric_poll(receive);
    if (arrived)
        push_all();
    return pushed || arrived;
}

bool batch_was_used(int peer)
{
    return outboxes[peer].last_loaded || outboxes[peer].handled;
}

bool batch_is_idle(void)
{
    return !unsent;
}

void batch_start(am_handler *const *table)
{
    handlers = table;
    peer_table_open(&outboxes, sizeof *outboxes);
}

void batch_finish(void)
{
    peer_table_close(&outboxes);
    unsent = 0;
}
