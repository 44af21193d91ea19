/* The fabric's own reads and writes, on registered memory. */
#pragma once

#include "transport/link/flight.h"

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
