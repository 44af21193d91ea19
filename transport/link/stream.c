/* Chooses between a packet and a transfer, and when a packet leaves. */
#include "transport/link/kinds.h"

size_t stream_carry(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    /* A write that is copied would be locally complete while a packet could still overtake it. */
    const bool copied = piece->sends && piece->run.length <= fabric_traits.copied_bytes;
    /* Each transfer takes a send and an answer of its own, so a series is cheaper in shared packets, as long
     * as those need not wait for answers. */
    const bool shares = link->busy && link->messages.due_bytes + piece->run.length <= MESSAGE_DUE_BYTES;
    const size_t least = shares ? fabric_traits.packet_bytes : STREAM_RDMA_BYTES;
    if (piece->run.length < least || copied || !rdma_can_carry(piece, region))
        return message_carry(link, piece);
    if (!message_may_be_held(link))
        return message_may_be_passed(link) ? rdma_carry(link, piece, region) : message_carry(link, piece);
    /* What fits the credit is there before the question could be answered. */
    if (link->messages.held_bytes + piece->run.length <= STREAM_HELD_BYTES)
        return message_carry(link, piece);
    link_is_unheld(link);
    return 0;
}

/* A lone operation leaves at once, and a quick series still shares its packets. */
void stream_push_now_and_then(struct link *link)
{
    const uint64_t now = runtime_now();
    if (now - link->pushed_at < STREAM_PUSH_NS)
        return;
    am_push(link->peer);
    link->pushed_at = now;
}
