/* Packets: small messages into buffers that stay posted, handed over in the order in which they were sent.
 *
 * One word goes before each: the sender and a sequence number, under an exclusive or with the job's secret. A
 * stranger's word all but certainly decodes to no rank, or to a number that is not due, and is dropped. */
#include <stdlib.h>
#include <string.h>

#include "transport/fabric/internal.h"

enum { STAMP = sizeof(uint64_t), AHEAD_MOST = 1 << 16, INJECTED_MOST = 15 };
_Static_assert(STAMP + FABRIC_PACKET_MOST <= SLOT_BYTES, "a packet fits a slot, and rxm's eager size");

/* A packet whose completion overtook that of an earlier one. It is copied, to keep the buffers posted. */
struct early_packet {
    struct early_packet *next;
    int peer;
    uint32_t sequence;
    size_t size;
    char data[];
};
static struct early_packet *early;

void *fabric_packet_take(void)
{
    struct slot *slot = slot_take(POOL_SEND);
    return slot ? slot->data + STAMP : NULL;
}

static struct fi_msg message_of(struct slot *slot, const struct iovec *bytes, fi_addr_t address)
{
    return (struct fi_msg){
        .msg_iov = bytes, .desc = &slot->descriptor, .iov_count = 1, .addr = address, .context = slot};
}

/* Nothing tells when an injected packet has left, and tcp queues any number. So a short run of them is
 * followed by one with a completion entry, and none is injected until that has come. */
static bool may_inject(const struct fabric_peer *to, size_t size)
{
    return size <= fabric.info->tx_attr->inject_size && to->injected < INJECTED_MOST &&
           !to->in_flight[POOL_SEND];
}

bool fabric_packet_send(int peer, void *packet, size_t size)
{
    if (share_is_full(peer, POOL_SEND))
        return false;
    struct slot *slot = (struct slot *)((char *)packet - STAMP - offsetof(struct slot, data));
    struct fabric_peer *to = &fabric.peers[peer];
    uint64_t stamp = fabric.secret ^ ((uint64_t)runtime_job.rank << 32 | to->packets_out);
    memcpy(slot->data, &stamp, STAMP);
    struct iovec bytes = {slot->data, STAMP + size};
    if (may_inject(to, bytes.iov_len)) {
        if (!fabric_accepted(fi_inject(fabric.ep, bytes.iov_base, bytes.iov_len, to->address), peer))
            return false;
        slot_give(slot);
        to->injected++;
    } else {
        struct fi_msg message = message_of(slot, &bytes, to->address);
        slot->peer = peer;
        if (!fabric_accepted(fi_sendmsg(fabric.ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE), peer))
            return false;
        share_add(slot);
        to->injected = 0;
    }
    to->packets_out++;
    return true;
}

bool fabric_packets_sent(void)
{
    return slots.taken[POOL_SEND] == 0;
}

void packet_post_receives(void)
{
    for (struct slot *slot; (slot = slot_take(POOL_RECEIVE));) {
        struct iovec bytes = {slot->data, SLOT_BYTES};
        struct fi_msg message = message_of(slot, &bytes, FI_ADDR_UNSPEC);
        ssize_t result = fi_recvmsg(fabric.ep, &message, FI_COMPLETION);
        if (result == -FI_EAGAIN) {
            slot_give(slot);
            return;
        }
        fabric_check(result, "fi_recvmsg");
    }
}

static void hand_over_early(int peer, packet_receiver *receive)
{
    for (struct early_packet **link = &early, *packet; (packet = *link);) {
        if (packet->peer != peer || packet->sequence != fabric.peers[peer].packets_in) {
            link = &packet->next;
            continue;
        }
        *link = packet->next;
        fabric.peers[peer].packets_in++;
        receive(peer, packet->data, packet->size);
        free(packet);
        link = &early;
    }
}

void packet_arrived(struct slot *slot, size_t size, packet_receiver *receive)
{
    uint64_t stamp;
    memcpy(&stamp, slot->data, STAMP);
    stamp ^= fabric.secret;
    if (size < STAMP || stamp >> 32 >= (uint64_t)runtime_job.size)
        return;
    size -= STAMP;
    int peer = (int)(stamp >> 32);
    uint32_t sequence = (uint32_t)stamp, ahead = sequence - fabric.peers[peer].packets_in;
    if (ahead == 0) {
        fabric.peers[peer].packets_in++;
        receive(peer, slot->data + STAMP, size);
        hand_over_early(peer, receive);
    } else if (ahead < AHEAD_MOST) {
        struct early_packet *packet = runtime_alloc(1, sizeof *packet + size);
        *packet = (struct early_packet){early, peer, sequence, size};
        memcpy(packet->data, slot->data + STAMP, size);
        early = packet;
    }
}

void packet_close(void)
{
    for (struct early_packet *packet; (packet = early); free(packet))
        early = packet->next;
}
