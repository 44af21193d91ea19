/* What the sender and the receiver share: their records, and the messages that carry no data. */
#include "mpi/p2p/protocol.h"

struct pool p2p_pool;
struct p2p_link *p2p_links;
struct p2p_users p2p_users;

void p2p_tell(int peer, enum p2p_kind kind, const void *message, size_t size)
{
    am_send(peer, kind, message, size, NULL, 0);
    am_push(peer);
    if (kind == P2P_ASK || kind == P2P_CANCEL || kind == P2P_ORPHAN) /* these are answered */
        am_wake_later(peer);
}

void p2p_send_receipt(int peer, enum p2p_kind kind, uint64_t token, uint64_t amount)
{
    const struct p2p_receipt receipt = {token, amount};
    p2p_tell(peer, kind, &receipt, sizeof receipt);
}
