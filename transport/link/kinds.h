/* The kinds of link beside the mapped one, which is in mapped.h. */
#pragma once

#include "transport/link/mapped.h"
#include "transport/link/message.h"

/* The link to a rank of this node whose memory, or some of it, cannot be mapped. */
link_kind neighbour_carry;

/* The link over a software provider, where system calls cost more than copies. Operations share ordered
 * packets, and the target's handler applies them or holds them. Only long blocks take the fabric's reads and
 * writes, which nothing can hold and no packet is ordered behind. */
link_kind stream_carry;
/* After a local completion, with which a program may be done with its operations. */
void stream_push_now_and_then(struct link *link);

/* The link of a window that spans nodes over an adapter, also to the ranks of this node and to itself: one
 * location must have one mechanism for its updates, whoever the origin is.
 *
 * Where a provider leaves its atomics to the target's processor, the mechanism is the target's progress lock,
 * under which they and its handlers run. An adapter that applies them itself is the mechanism for control
 * words, and for aligned elements of a width that it can swap, if the set's granularity is
 *
 *     0                        for integers, until a long update has moved the set (handover.h)
 *     up to an element's size  for any type, and for good
 *
 * All else is then left to the processors of the target's node, behind its gate. */
link_kind adapter_carry;
/* The flight has been launched. False if there is no room. */
bool adapter_send_control(struct link_flight *flight);

/* ---- the fabric's own reads and writes, on registered memory. */
/* Where processors add to counters, a notification can follow messages at once, and a transfer only once it
 * is complete. */
static inline bool rdma_can_carry(const struct link_piece *piece, const struct link_region *region)
{
    if (piece->notifies && piece->run.length <= (fabric_traits.software      ? STREAM_NOTIFIED_BYTES
                                                 : fabric_traits.cpu_atomics ? STREAM_RDMA_BYTES
                                                                             : 0))
        return false;
    return region->registered && !link_is_update(piece->work.action) && piece_is_contiguous(piece);
}

/* Takes the first block, or as much of it as the provider can. */
static inline size_t rdma_carry(struct link *link, const struct link_piece *piece,
                                const struct link_region *region)
{
    const size_t size =
        piece->run.length < fabric_traits.most_bytes ? piece->run.length : fabric_traits.most_bytes;
    const bool copied = piece->sends && size <= fabric_traits.copied_bytes;
    struct link_flight *flight = copied ? flight_prepare(link, LINK_DELIVERED, NULL)
                                        : flight_prepare(link, LINK_LOCALLY, piece->client);
    const uint64_t address = piece->run.address;
    if (!(piece->sends
              ? fabric_write(link->peer, piece->work.operand, size, address, &region->key, &flight->group)
              : fabric_read(link->peer, piece->work.result, size, address, &region->key, &flight->group)))
        return 0;
    flight->transfer = true;
    flight_launch(flight);
    return size;
}
