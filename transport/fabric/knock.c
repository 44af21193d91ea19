/* Keeps short the naps of a peer's helper on efa.
 *
 * efa needs the target's CPU for atomics, and on older devices for reads and writes, yet neither a descriptor
 * nor a counter tells the target that it has served one. Its helper would take it for idle, and nap ever
 * longer. So a waiting origin sends messages too short to be packets, whose completions are news to both. */
#include "transport/fabric/internal.h"

static void knock(int peer)
{
    struct slot *slot = slot_take(POOL_SEND);
    if (!slot)
        return;
    slot->peer = peer;
    const struct iovec bytes = {slot->data, 1};
    struct fi_msg message = slot_message(slot, &bytes, fabric.peers[peer].address);
    if (fi_sendmsg(fabric.ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE) == 0)
        share_add(slot);
    else
        slot_give(slot);
}

/* A packet on its way does as well as a knock, so a peer that has stopped holds only one. */
void knock_on_slow_peers(void)
{
    static uint64_t next_round;
    const uint64_t now = runtime_now();
    if (now < next_round)
        return;
    next_round = now + KNOCK_ROUND_NS + KNOCK_ROUND_NS_PER_PEER * (uint64_t)runtime_job.peer_count;
    for (int peer = 0; peer < runtime_job.peer_count; peer++) {
        struct fabric_peer *to = &fabric.peers[peer];
        const bool awaited_before = to->awaited;
        to->awaited = to->in_flight[POOL_TRANSFER] > 0;
        if (awaited_before && to->awaited && to->in_flight[POOL_SEND] == 0)
            knock(peer);
    }
}
