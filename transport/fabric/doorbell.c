/* While a program polls, its helper naps and would not know that it has stopped. So over TCP a rank that
 * waits in vain for an answer rings: it sends an empty datagram to the port of the same number. A ring that
 * is lost, or not made, only costs the rest of the nap. */

#include "transport/fabric/internal.h"

enum { RINGS_AT_ONCE = 64 };

int doorbell = -1;
static int asked[RINGS_AT_ONCE], asked_count; /* the peers that are listed */

void doorbell_open(void)
{
    struct socket_end own;
    if (!sockets_find_own(&own))
        return;
    doorbell = socket(own.address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    (void)bind(doorbell, (struct sockaddr *)&own.address, (socklen_t)own.size); /* or else we can only ring */
}

void doorbell_close(void)
{
    if (doorbell >= 0)
        close(doorbell);
    doorbell = -1;
    asked_count = 0;
}

void doorbell_answer(void)
{
    recvmmsg(doorbell, (struct mmsghdr[RINGS_AT_ONCE]){0}, RINGS_AT_ONCE, 0, NULL);
}

void fabric_expect_answer(int peer)
{
    if (doorbell < 0)
        return;
    struct fabric_peer *to = &fabric.peers[peer];
    to->silent = true;
    if (to->listed)
        return;
    if (asked_count == RINGS_AT_ONCE) /* the latest are the ones that a wait is about */
        while (asked_count)
            fabric.peers[asked[--asked_count]].listed = false;
    to->listed = true;
    asked[asked_count++] = peer;
}

/* One peer at a time, so that the caller polls in between. */
void fabric_ring(uint64_t waited)
{
    if (!asked_count ||
        waited < (slots.taken[POOL_TRANSFER] ? DOORBELL_AFTER_TRANSFER_NS : DOORBELL_AFTER_NS))
        return;
    const int peer = asked[--asked_count];
    struct socket_end own, other;
    fabric.peers[peer].listed = false;
    if (fabric.peers[peer].silent && sockets_find_peer(peer, &own, &other))
        sendto(doorbell, "", 0, 0, (struct sockaddr *)&other.address, (socklen_t)other.size);
}
