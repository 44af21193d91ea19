/* The sender's side of the protocol. */
#include "mpi/p2p/protocol.h"
#include "transport/node/attach.h"

_Static_assert(sizeof(struct p2p_envelope) + 32 <= AM_INLINE, "32 bytes of data share their envelope's line");
_Static_assert(sizeof(struct p2p_offer) + P2P_FRAGMENT_MOST <= AM_MOST, "a fragment fits in a message");
_Static_assert(2 * (P2P_TCP_SHORT_MOST + CACHE_LINE) <= TCP_PACKET_BYTES,
               "two short messages share a packet");

/* Part of a send on its way through active messages, which waits for room in the sender's own buffer. */
struct stream {
    struct am_task task;
    struct p2p_transfer *send;
    uint64_t receiver;
    size_t first, next, end;
    bool offering; /* the offer has yet to go */
    struct p2p_offer offer;
};

bool p2p_unbuffered;

/* The latest send that waits only because its receiver throttles us, while that has not been reported. */
static struct {
    const struct p2p_transfer *send;
    uint64_t since;
    bool reported;
} held;

static bool report_held(void);
static struct progress_poller held_poller = {.poll = report_held};

static void forget_held(void)
{
    progress_remove_poller(&held_poller);
    held.send = NULL;
}

static bool report_held(void)
{
    if (runtime_now() - held.since < P2P_THROTTLED_WARNING_SECONDS * UINT64_C(1000000000))
        return false;
    runtime_warn(
        "warning: a send has waited %d s for its receive, because world rank %d has taken its limit of "
        "%d MiB of messages that it has not asked for; it must receive them sooner",
        P2P_THROTTLED_WARNING_SECONDS, held.send->peer, P2P_UNEXPECTED_MOST >> 20);
    held.reported = true;
    forget_held();
    return false;
}

/* Makes an eager offer wait for its receive. This is settled only as it leaves, since any number of them may
 * be queued by the time that a throttle comes. */
static void hold_back(struct stream *stream, int peer)
{
    if (stream->end > P2P_THROTTLED_EAGER_MOST)
        stream->end = stream->offer.eager = stream->offer.block = 0;
    if (stream->offer.sender)
        return;
    stream->offer.sender = transfer_token(stream->send);
    stream->send->outstanding++;
    am_wake_later(peer);
    if (held.reported)
        return;
    if (!held.send)
        progress_add_poller(&held_poller);
    held.send = stream->send;
    held.since = runtime_now();
}

static void advance(struct p2p_transfer *send, size_t amount)
{
    send->outstanding -= amount;
    if (send->outstanding)
        return;
    if (send->region)
        fabric_release(send->region);
    send->region = NULL;
    request_complete(&send->request);
}

static void block_left(struct fabric_group *block)
{
    advance(CONTAINER_OF(block, struct p2p_transfer, block), 1);
}

/* The rest of the stream, once its offer has left. */
static bool send_block(struct stream *stream, int peer)
{
    struct p2p_transfer *send = stream->send;
    send->block = (struct fabric_group){.finished = block_left};
    if (!am_push(peer) || !fabric_send_block(peer, (char *)send->buffer + stream->next,
                                             stream->end - stream->next, &send->block))
        return false;
    send->outstanding++;
    return true;
}

/* Within a node both ranks copy at once, so a stream is cut evenly, into whole lines. */
static size_t fragment_size(const struct stream *stream)
{
    const size_t left = stream->end - stream->next;
    const size_t fragments = (left + P2P_FRAGMENT_MOST - 1) / P2P_FRAGMENT_MOST;
    return fragments <= 1 ? left : ((left - 1) / fragments | (CACHE_LINE - 1)) + 1;
}

static bool send_fragment(struct stream *stream, int peer)
{
    const size_t size = fragment_size(stream);
    const bool replying = !stream->offering && stream->next == stream->first;
    const size_t head = stream->offering ? sizeof(struct p2p_offer) : replying ? sizeof(struct p2p_reply) : 0;
    void *message = am_begin(peer,
                             stream->offering ? P2P_OFFER
                             : replying       ? P2P_REPLY
                                              : P2P_FRAGMENT,
                             head + size);
    if (!message)
        return false;
    if (stream->offering)
        *(struct p2p_offer *)message = stream->offer;
    else if (replying)
        *(struct p2p_reply *)message = (struct p2p_reply){stream->receiver, stream->next};
    if (size && !stream->send->type)
        am_fill(peer, (char *)message + head, (char *)stream->send->buffer + stream->next, size);
    else
        transfer_pack(stream->send, stream->next, (char *)message + head, size);
    am_commit(peer);
    stream->offering = false;
    stream->next += size;
    return true;
}

static bool stream_step(struct am_task *task, int peer)
{
    static uint32_t queued_offers;
    struct stream *stream = (struct stream *)task;
    if (stream->offering && task->next && p2p_poll_is_due(++queued_offers, stream->end))
        return false;
    if (stream->offering && UNLIKELY(p2p_links[peer].short_below == 0))
        hold_back(stream, peer);
    while (stream->offering || (stream->next < stream->end && !stream->offer.block))
        if (!send_fragment(stream, peer))
            return false;
    if (stream->offer.block && !send_block(stream, peer))
        return false;
    advance(stream->send, stream->end - stream->first + 1);
    pool_give(stream);
    return true;
}

/* The stream itself counts as 1, so that even an empty one keeps its send pending. */
static struct stream *stream_new(struct p2p_transfer *send, uint64_t receiver, size_t offset, size_t size)
{
    struct stream *stream = pool_take();
    stream->task.step = stream_step;
    stream->send = send;
    stream->receiver = receiver;
    stream->first = stream->next = offset;
    stream->end = offset + size;
    stream->offering = false;
    stream->offer.block = false;
    send->outstanding++;
    return stream;
}

/* The address at which the receiver may read the data, or 0. */
static uint64_t expose(struct p2p_transfer *send, struct p2p_offer *offer)
{
    if (send->type)
        return 0;
    if (p2p_links[send->peer].local)
        offer->place = node_memory_find(send->buffer, send->size);
    else if (!(send->region = fabric_hold(send->buffer, send->size, &offer->key)))
        return 0;
    return (uintptr_t)send->buffer;
}

static bool choose_eager(const struct p2p_transfer *send, struct p2p_link *link)
{
    if (send->size <= (link->local            ? P2P_NODE_EAGER_MOST
                       : fabric_traits.blocks ? P2P_TCP_EAGER_MOST
                                              : P2P_FABRIC_EAGER_MOST))
        return true;
    const bool invited = link->invitation.count && send->size <= link->invitation.size;
    link->invitation.count -= invited;
    return invited;
}

static OUT_OF_LINE void send_offer(struct p2p_transfer *send)
{
    send->request.role = REQUEST_SENDS;
    send->note = 0;
    if (UNLIKELY(hooks)) {
        send->note = hooks->message_leaving(send);
        hooks->transfer_begun(send);
        if (steering) {
            steering->take(send);
            return;
        }
    }
    struct p2p_link *link = &p2p_links[send->peer];
    if (link->short_below && !link->local && fabric_traits.blocks) /* the fabric opens after this floor */
        link->short_below = P2P_TCP_SHORT_MOST + 1;
    const bool eager = choose_eager(send, link);
    /* The lab's tools count on a message to arrive through handlers, and a guest that has left takes no
     * block. */
    const bool block = eager && !link->local && fabric_traits.blocks && !send->type && !hooks &&
                       !peer_is_guest(send->peer) && send->size > P2P_FABRIC_EAGER_MOST;
    const bool answered = !eager || send->synchronous || (p2p_unbuffered && send->standard);
    send->outstanding = send->size + answered;
    struct stream *stream = stream_new(send, 0, 0, eager ? send->size : 0);
    stream->offering = true;
    stream->offer = (struct p2p_offer){.envelope = send->envelope,
                                       .size = send->size,
                                       .sender = answered ? transfer_token(send) : 0,
                                       .note = send->note,
                                       .eager = eager,
                                       .block = block};
    if (!eager)
        stream->offer.address = expose(send, &stream->offer);
    link->sent++;
    const int peer = send->peer; /* the send may be gone after its first step */
    am_defer(peer, &stream->task);
    if (answered)
        am_wake_later(peer);
}

void p2p_send_start(struct p2p_transfer *send, enum p2p_departure departure)
{
    send->cancelled = false;
    send->size = send->capacity;
    send->outstanding = 0;
    send->region = NULL;
    if (UNLIKELY(send->peer == MPI_PROC_NULL)) {
        request_complete(&send->request);
        return;
    }
    send->serial = p2p_links[send->peer].sent;
    if (!send->type && !send->synchronous &&
        p2p_send_short(send->peer, send->envelope, send->buffer, send->size, departure))
        request_complete(&send->request);
    else
        send_offer(send);
}

void p2p_send_settle(struct p2p_transfer *send, size_t amount)
{
    if (UNLIKELY(held.send == send))
        forget_held();
    advance(send, amount);
}

AM_HANDLER(P2P_ASK, const struct p2p_ask *ask)
{
    struct p2p_transfer *send = transfer_of(ask->sender);
    p2p_links[peer].invitation = ask->invitation;
    if (ask->address &&
        node_attach_write(peer, (char *)send->buffer + ask->offset, ask->address, ask->size)) {
        p2p_send_receipt(peer, P2P_WRITTEN, ask->receiver, ask->size);
        advance(send, ask->size);
    } else if (ask->size) {
        am_defer(peer, &stream_new(send, ask->receiver, ask->offset, ask->size)->task);
    }
}

AM_HANDLER(P2P_TAKEN, const struct p2p_receipt *receipt)
{
    p2p_send_settle(transfer_of(receipt->token), receipt->amount);
}

AM_HANDLER(P2P_VERDICT, const struct p2p_receipt *verdict)
{
    struct p2p_transfer *send = transfer_of(verdict->token);
    if (verdict->amount)
        send->cancelled = true;
    advance(send, 1);
}

AM_HANDLER(P2P_THROTTLE, const struct p2p_receipt *receipt)
{
    p2p_links[peer].short_below = receipt->amount ? 0 : P2P_FRAGMENT_MOST + 1;
}

void p2p_sender_finish(void)
{
    if (held.send)
        forget_held();
}
