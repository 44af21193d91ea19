/* Everything goes through the target's ring, but for the long blocks of puts and gets. Those may take
 * cross-memory attach, with the target copying one half while the origin copies the other.
 *
 * A long block counts as taken only once all of it has gone. Until then it is the first of the link's queue,
 * and is offered again and again:
 *
 *     BULK_BY_RING   parts of it are still to be sent, or it is on trial and not yet complete
 *     BULK_SHARED    our half is copied, and the target has yet to say that its half is */
#include "transport/link/kinds.h"

struct share_message {
    uint64_t at_target, at_origin, size;
    uint64_t flight;
    uint64_t to_target;
};

static bool copy(int peer, bool outward, uintptr_t here, uint64_t there, size_t size)
{
    return outward ? node_attach_write(peer, (void *)here, there, size)
                   : node_attach_read(peer, (void *)here, there, size);
}

AM_HANDLER(WIRE_SHARE, const struct share_message *share)
{
    const bool copied = copy(peer, !share->to_target, share->at_target, share->at_origin, share->size);
    am_send(peer, WIRE_ANSWER, &share->flight, sizeof share->flight, &copied, sizeof copied);
}

static uintptr_t local_buffer(const struct link_piece *piece)
{
    return (uintptr_t)(piece->sends ? piece->work.operand : piece->work.result);
}

/* Asks the target to copy the block from that offset on. False if there is no room to ask. */
static bool share(struct link *link, const struct link_piece *piece, size_t offset)
{
    struct share_message *message = am_begin(link->peer, WIRE_SHARE, sizeof *message);
    if (!message)
        return false;
    struct link_flight *flight = flight_prepare(link, LINK_LOCALLY, &link->bulk.helper);
    flight->result = (char *)&link->bulk.helped;
    flight->bytes = sizeof link->bulk.helped;
    *message = (struct share_message){piece->run.address + offset, local_buffer(piece) + offset,
                                      piece->run.length - offset, (uintptr_t)flight, piece->sends};
    am_commit(link->peer);
    am_wake(link->peer);
    flight_launch(flight);
    return true;
}

/* What the kernel refuses is left to the ring. */
static void begin_block(struct link *link, const struct link_piece *piece)
{
    static struct trial trials[2][TRIAL_CLASSES];
    struct link_bulk *bulk = &link->bulk;
    const size_t length = piece->run.length, half = length / 2 / CACHE_LINE * CACHE_LINE;
    *bulk = (struct link_bulk){BULK_BY_RING,
                               .turn = node_attach_choose(link->peer, length, trials[piece->sends])};
    if (!bulk->turn.attach)
        return;
    const bool shared = bulk->turn.peer_can_help && length >= ATTACH_SHARED_BYTES && share(link, piece, half);
    const size_t ours = shared ? half : length;
    if (copy(link->peer, piece->sends, local_buffer(piece), piece->run.address, ours))
        bulk->sent = ours;
    if (shared)
        bulk->stage = BULK_SHARED;
    link_note_store();
}

static size_t send_rest(struct link *link, const struct link_piece *piece, size_t sent)
{
    struct link_piece rest = *piece;
    rest.run = (struct link_run){piece->run.address + sent, 0, piece->run.length - sent, 1};
    if (piece->sends)
        rest.work.operand += sent;
    else
        rest.work.result += sent;
    return message_carry(link, &rest);
}

static OUT_OF_LINE size_t carry_block(struct link *link, const struct link_piece *piece)
{
    struct link_bulk *bulk = &link->bulk;
    const size_t length = piece->run.length;
    if (bulk->stage == BULK_NONE && !message_may_be_passed(link))
        return message_carry(link, piece);
    if (bulk->stage == BULK_NONE)
        begin_block(link, piece);
    if (bulk->helper.pending)
        return 0;
    if (bulk->stage == BULK_SHARED && bulk->sent && bulk->helped)
        bulk->sent = length;
    bulk->stage = BULK_BY_RING;
    for (size_t part; bulk->sent < length; bulk->sent += part)
        if (!(part = send_rest(link, piece, bulk->sent)))
            return 0;
    if (bulk->turn.trial.began && !link_has_completed(link, LINK_REMOTELY, link->serial))
        return 0;
    node_attach_judge(&bulk->turn, length);
    bulk->stage = BULK_NONE;
    return length;
}

size_t neighbour_carry(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    if (region->mapped)
        return mapped_carry(link, piece, region);
    if (piece->run.length >= ATTACH_BYTES && !link_is_update(piece->work.action) &&
        piece_is_contiguous(piece))
        return carry_block(link, piece);
    return message_carry(link, piece);
}
