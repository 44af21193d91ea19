/* Shortens the naps of a peer's helper on efa.
 *
 * efa needs the target's CPU for atomics, and on older devices for reads and writes, yet neither a descriptor
 * nor a counter tells the target that it has served one. Its helper would take it for idle, and nap ever
 * longer. So an origin that has had to wait sends a message too short to be a packet: its completion is news.
 */
#include "runtime/clock.h"
#include "transport/fabric/internal.h"

/* Well above a round trip to a rank that polls, which needs no knock. */
enum { KNOCK_AFTER_NS = 100 * 1000 };

void knock_note_post(int peer)
{
    struct fabric_peer *to = &fabric.peers[peer];
    if (to->in_flight[POOL_TRANSFER] == 0)
        to->awaited_since = runtime_now();
}

void knock_note_completion(int peer)
{
    struct fabric_peer *to = &fabric.peers[peer];
    const uint64_t now = runtime_now();
    if (now - to->awaited_since > KNOCK_AFTER_NS && fi_inject(fabric.ep, "", 1, to->address) == 0)
        to->awaited_since = now;
}
