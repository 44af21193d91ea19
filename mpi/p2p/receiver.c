/* The receiver's side of the protocol: a message matches a receive, or is kept until it does. */
#include "mpi/p2p/match.h"

static size_t unexpected_bytes;
static int throttled_peers;

static bool tell_throttle(struct am_task *task, int peer)
{
    struct p2p_receipt *message = am_begin(peer, P2P_THROTTLE, sizeof *message);
    if (!message)
        return false;
    *message = (struct p2p_receipt){.amount = p2p_links[peer].throttled};
    am_commit(peer);
    pool_give(task);
    return true;
}

/* The news must not wait behind our own sends, of which there may be as many. */
static void throttle(int peer, bool throttled)
{
    if (p2p_links[peer].throttled == throttled)
        return;
    p2p_links[peer].throttled = throttled;
    throttled_peers += throttled ? 1 : -1;
    struct am_task *task = pool_take();
    task->step = tell_throttle;
    am_defer_ahead(peer, task);
}

static size_t message_bytes(const struct p2p_offer *offer)
{
    const size_t bytes = sizeof(struct p2p_message) + (offer->eager ? offer->size : 0);
    return bytes < POOL_BLOCK ? POOL_BLOCK : bytes;
}

OUT_OF_LINE struct p2p_message *p2p_message_keep(int peer, const struct p2p_offer *offer, const void *data,
                                                 size_t arrived)
{
    const size_t bytes = message_bytes(offer);
    struct p2p_message *message = bytes == POOL_BLOCK ? pool_take() : runtime_realloc(NULL, 1, bytes);
    message->offer = *offer;
    message->peer = peer;
    message->serial = p2p_links[peer].received - 1;
    message->arrived = offer->block ? offer->size : arrived;
    message->block = (struct fabric_group){0};
    node_copy(message->data, data, arrived);
    if (offer->block)
        fabric_receive_block(peer, message->data + arrived, offer->size - arrived, &message->block);
    match_add_message(message);
    counter_add(COUNTER_UNEXPECTED_MESSAGES, 1);
    p2p_links[peer].filling = NULL;
    p2p_links[peer].waiting = message;
    unexpected_bytes += bytes;
    if (UNLIKELY(unexpected_bytes > P2P_UNEXPECTED_MOST))
        throttle(peer, true);
    return message;
}

static void message_free(struct p2p_message *message)
{
    const size_t bytes = message_bytes(&message->offer);
    if (bytes == POOL_BLOCK)
        pool_give(message);
    else
        free(message);
    unexpected_bytes -= bytes;
    if (UNLIKELY(throttled_peers) && unexpected_bytes < P2P_UNEXPECTED_MOST / 2)
        for (int peer = 0; peer < runtime_job.peer_count; peer++)
            throttle(peer, false);
}

static inline void note_match(struct p2p_transfer *receive, int peer, const struct p2p_envelope *envelope,
                              size_t size)
{
    receive->source = peer;
    receive->matched = *envelope;
    receive->size = size;
    if (UNLIKELY(size > receive->capacity)) {
        receive->request.error = MPI_ERR_TRUNCATE;
        receive->offered = size;
        receive->size = receive->capacity;
    }
}

/* Drops what lies beyond the receive's buffer. */
static void store(struct p2p_transfer *receive, size_t offset, const void *data, size_t size)
{
    const size_t room = offset < receive->size ? receive->size - offset : 0;
    transfer_unpack(receive, offset, data, MIN(size, room));
    p2p_receive_advance(receive, size);
}

static void accept_offer(struct p2p_transfer *receive, int peer, const struct p2p_offer *offer,
                         const void *data, size_t arrived, bool awaited)
{
    note_match(receive, peer, &offer->envelope, offer->size);
    receive->note = offer->note;
    HOOK(message_matched, receive);
    if (!offer->eager) {
        receive->outstanding = receive->size;
        p2p_fetch(receive, peer, offer, awaited);
        return;
    }
    if (offer->sender)
        p2p_send_receipt(peer, P2P_TAKEN, offer->sender, 1);
    if (arrived < offer->size)
        p2p_links[peer].filling = receive;
    receive->outstanding = offer->size;
    store(receive, 0, data, arrived);
}

/* Runs once the message's data is no longer being written to. Without a taker it is dropped. */
static void deliver(struct fabric_group *block)
{
    struct p2p_message *message = CONTAINER_OF(block, struct p2p_message, block);
    if (message->taker)
        accept_offer(message->taker, message->peer, &message->offer, message->data, message->arrived, false);
    message_free(message);
}

static void deliver_when_whole(struct p2p_message *message, struct p2p_transfer *taker)
{
    message->taker = taker;
    message->block.finished = deliver;
    if (LIKELY(!message->block.pending))
        deliver(&message->block);
}

void p2p_receive_message(struct p2p_transfer *receive, struct p2p_message *message)
{
    receive->cancelled = false;
    receive->channel = NULL;
    deliver_when_whole(message, receive);
}

static void complete_empty(struct p2p_transfer *receive, int source)
{
    receive->channel = NULL;
    note_match(receive, MPI_PROC_NULL, &(struct p2p_envelope){.tag = (uint32_t)MPI_ANY_TAG, .source = source},
               0);
    request_complete(&receive->request);
}

void p2p_receive_start(struct p2p_transfer *receive)
{
    receive->cancelled = false;
    if (UNLIKELY(receive->peer == MPI_PROC_NULL)) {
        complete_empty(receive, MPI_PROC_NULL);
        return;
    }
    receive->request.role = REQUEST_RECEIVES;
    if (UNLIKELY(hooks)) {
        hooks->transfer_begun(receive);
        receive->channel = NULL;
        if (steering) {
            steering->take(receive);
            return;
        }
    }
    struct p2p_message *message = match_or_post(receive);
    if (message)
        p2p_receive_message(receive, message);
}

void p2p_receive_cancel(struct p2p_transfer *receive)
{
    if (UNLIKELY(steering))
        steering->cancel(receive);
    if (!receive->channel)
        return;
    match_unpost(receive);
    receive->cancelled = true;
    complete_empty(receive, MPI_ANY_SOURCE);
    progress_wake();
}

AM_HANDLER(P2P_SHORT, const struct p2p_envelope *envelope)
{
    size -= sizeof *envelope;
    p2p_links[peer].received++;
    struct p2p_transfer *receive = match_arrival(peer, envelope);
    if (!receive) {
        p2p_message_keep(peer, &(struct p2p_offer){.envelope = *envelope, .size = size, .eager = true},
                         envelope + 1, size);
        return;
    }
    note_match(receive, peer, envelope, size);
    transfer_unpack(receive, 0, envelope + 1, receive->size);
    request_complete(&receive->request);
}

static void block_landed(struct fabric_group *block)
{
    struct p2p_transfer *receive = CONTAINER_OF(block, struct p2p_transfer, block);
    p2p_receive_advance(receive, receive->outstanding);
}

AM_HANDLER(P2P_OFFER, const struct p2p_offer *offer)
{
    p2p_links[peer].offset = size -= sizeof *offer;
    p2p_links[peer].received++;
    struct p2p_transfer *receive = match_arrival(peer, &offer->envelope);
    if (!receive) {
        p2p_message_keep(peer, offer, offer + 1, size);
    } else if (!offer->block) {
        accept_offer(receive, peer, offer, offer + 1, size, true);
    } else if (!receive->type && offer->size <= receive->capacity) {
        receive->block = (struct fabric_group){.finished = block_landed};
        fabric_receive_block(peer, (char *)receive->buffer + size, offer->size - size, &receive->block);
        accept_offer(receive, peer, offer, offer + 1, size, true);
    } else { /* the block needs a place of its own */
        struct p2p_message *kept = p2p_message_keep(peer, offer, offer + 1, size);
        match_remove_message(kept);
        deliver_when_whole(kept, receive);
    }
}

static void take_fragment(int peer, const void *data, size_t size)
{
    struct p2p_link *link = &p2p_links[peer];
    link->offset += size;
    if (link->filling) {
        store(link->filling, link->offset - size, data, size);
        return;
    }
    node_copy(link->waiting->data + link->waiting->arrived, data, size);
    link->waiting->arrived += size;
}

AM_HANDLER(P2P_FRAGMENT, const void *data)
{
    take_fragment(peer, data, size);
}

AM_HANDLER(P2P_REPLY, const struct p2p_reply *reply)
{
    p2p_links[peer].filling = transfer_of(reply->receiver);
    p2p_links[peer].offset = reply->offset;
    take_fragment(peer, reply + 1, size - sizeof *reply);
}

AM_HANDLER(P2P_WRITTEN, const struct p2p_receipt *receipt)
{
    p2p_receive_advance(transfer_of(receipt->token), receipt->amount);
}

static void drop(struct p2p_message *message)
{
    const struct p2p_offer *offer = &message->offer;
    if (offer->sender)
        p2p_send_receipt(message->peer, P2P_TAKEN, offer->sender, (offer->eager ? 0 : offer->size) + 1);
    match_remove_message(message);
    deliver_when_whole(message, NULL);
}

/* The request follows all of the message's fragments, so none is still to come. */
AM_HANDLER(P2P_CANCEL, const struct p2p_cancel *cancel)
{
    struct p2p_message *found = match_serial(peer, cancel->context, (uint32_t)cancel->serial);
    const bool cancelled = found;
    if (found)
        drop(found);
    p2p_send_receipt(peer, P2P_VERDICT, cancel->sender, cancelled);
}

AM_HANDLER(P2P_ORPHAN, const struct p2p_orphan *orphan)
{
    static const char *const calls[] = {"MPI_Finalize", "MPI_Session_finalize", "MPI_Comm_disconnect"};
    static bool warned;
    const bool world_runs = p2p_users.world_has_begun && !p2p_users.world_has_ended;
    /* Another job's world may be our session, and its session our world. */
    if (peer_is_guest(peer) && orphan->ending != ENDING_COMM ? world_runs || p2p_users.sessions > 0
        : orphan->ending == ENDING_WORLD                     ? !p2p_users.world_has_ended
                                         : orphan->ending == ENDING_SESSION && p2p_users.sessions > 0)
        return;
    struct p2p_message *found = match_serial(peer, orphan->context, orphan->serial);
    if (!found)
        return;
    if (!warned)
        runtime_warn("warning: a message from world rank %d, of %zu bytes with tag %u, was never received "
                     "before %s; it is dropped, like any other such freed or buffered send",
                     peer, (size_t)found->offer.size, found->offer.envelope.tag, calls[orphan->ending]);
    warned = true;
    drop(found);
}

void p2p_receiver_start(void)
{
    unexpected_bytes = 0;
    throttled_peers = 0;
}
