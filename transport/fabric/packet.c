/* Packets: small messages into buffers that stay posted, handed over in the order in which they were sent.
 *
 * One word goes before each: the sender and a sequence number, under an exclusive or with the receiver's
 * secret. A stranger's word all but certainly decodes to no rank, or to a number that is not due, and is
 * dropped.
 *
 * On a connection each packet takes a credit, for which its peer keeps a receive posted. An adapter that
 * finds none would stall all of that connection, reads and atomics too, and send again. Credits return in
 * that word, in a message of their own once half are owed. */
#include "transport/fabric/internal.h"

enum { STAMP = sizeof(uint64_t), AHEAD_MOST = 1 << 16, INJECTED_MOST = 15, GREETING = 0, ANSWER = 1 };
/* Above the sequence number's 32 bits. */
enum { CREDITS_AT = 32, CREDITS_MASK = 0x7f, ONLY_CREDITS_AT = 39, RANK_AT = 64 - PEER_BITS };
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
static bool credits_overdue;

void *fabric_packet_take(void)
{
    /* One slot is left for credits. Packets that wait for some could otherwise hold all, on every rank. */
    if (slots.credits && slots.taken[POOL_SEND] + 1 >= slots.size[POOL_SEND] && !slots_grow(POOL_SEND))
        return NULL;
    struct slot *slot = slot_take(POOL_SEND);
    return slot ? slot->data + STAMP : NULL;
}

/* Nothing tells when an injected packet has left, and tcp queues any number. So a short run of them is
 * followed by one with a completion entry, and none is injected until that has come. verbs would spend an
 * entry of the adapter's queue on it all the same, which none could count. It inlines small sends unasked. */
static bool may_inject(const struct fabric_peer *to, size_t size)
{
    return size <= fabric.info->tx_attr->inject_size && to->injected < INJECTED_MOST &&
           !to->in_flight[POOL_SEND] && !fabric_is_verbs();
}

static uint64_t stamp_for(const struct fabric_peer *to, bool only_credits, uint32_t sequence)
{
    return to->secret ^ ((uint64_t)to->alias << RANK_AT | (uint64_t)only_credits << ONLY_CREDITS_AT |
                         (uint64_t)to->credits_owed << CREDITS_AT | sequence);
}

/* Once any peer has gone, tcp and net may drop a connection that both sides ask for at once, with what was
 * sent on it. So we greet every 8 ms until an answer or a packet comes. Both are a stamp for no credits. */
void packet_greet(int peer)
{
    struct fabric_peer *to = &fabric.peers[peer];
    const uint8_t tick = (uint8_t)(runtime_now() >> 22 | 1);
    const uint64_t greeting = stamp_for(to, true, GREETING);
    if (tick != to->greeted && fi_inject(fabric.ep, &greeting, STAMP, to->address) == 0)
        to->greeted = tick;
    fabric_refused(-FI_EAGAIN, peer);
}

static bool send_slot(int peer, struct slot *slot, size_t size, bool only_credits)
{
    if (!peer_has_room(peer, POOL_SEND))
        return false;
    struct fabric_peer *to = &fabric.peers[peer];
    const uint64_t stamp = stamp_for(to, only_credits, to->packets_out);
    memcpy(slot->data, &stamp, STAMP);
    struct iovec bytes = {slot->data, STAMP + size};
    if (may_inject(to, bytes.iov_len)) {
        if (!fabric_accepted(fi_inject(to->ep, bytes.iov_base, bytes.iov_len, to->address), peer))
            return false;
        slot_give(slot);
        to->injected++;
    } else {
        struct fi_msg message = slot_message(slot, &bytes, to->address);
        slot->peer = peer;
        if (!fabric_accepted(fi_sendmsg(to->ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE), peer))
            return false;
        share_add(slot);
        to->injected = 0;
    }
    to->packets_out++;
    to->credits_owed = 0;
    return true;
}

bool fabric_packet_send(int peer, void *packet, size_t size)
{
    struct fabric_peer *to = &fabric.peers[peer];
    struct slot *slot = (struct slot *)((char *)packet - STAMP - offsetof(struct slot, data));
    if ((!to->credits || to->credits_used < to->credits) && send_slot(peer, slot, size, false)) {
        if (to->credits)
            to->credits_used++;
        return true;
    }
    if (!to->leaving || fabric_seconds_refused(peer) < FAREWELL_SECONDS)
        return false;
    slot_give(slot); /* it has died, or has stopped waiting for this */
    return true;
}

static void return_credits(int peer)
{
    const struct fabric_peer *from = &fabric.peers[peer];
    if (2 * from->credits_owed < from->credits || !from->credits || from->leaving)
        return;
    struct slot *slot = slot_take(POOL_SEND);
    if (slot && send_slot(peer, slot, 0, true))
        return;
    if (slot)
        slot_give(slot);
    credits_overdue = true;
}

void packet_resume(void)
{
    if (!credits_overdue)
        return;
    credits_overdue = false;
    for (int peer = 0; peer < runtime_job.peer_count; peer++)
        return_credits(peer);
}

bool fabric_packets_sent(void)
{
    return slots.taken[POOL_SEND] == 0;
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

/* A connection completes its receives in order, and no stranger gets one. */
static void arrived_on_connection(int peer, uint64_t stamp, const void *packet, size_t size,
                                  packet_receiver *receive)
{
    struct fabric_peer *from = &fabric.peers[peer];
    from->credits_used -= (uint8_t)(stamp >> CREDITS_AT & CREDITS_MASK);
    if (stamp >> ONLY_CREDITS_AT & 1)
        return;
    from->credits_owed++;
    receive(peer, packet, size);
    return_credits(peer);
}

void packet_arrived(struct slot *slot, size_t size, packet_receiver *receive)
{
    uint64_t stamp;
    memcpy(&stamp, slot->data, STAMP);
    stamp ^= fabric.secret;
    if (size < STAMP || stamp >> RANK_AT >= (uint64_t)runtime_job.peer_count)
        return;
    size -= STAMP;
    int peer = (int)(stamp >> RANK_AT);
    struct fabric_peer *from = &fabric.peers[peer];
    from->silent = false;
    uint32_t sequence = (uint32_t)stamp, ahead = sequence - from->packets_in;
    if (slots.credits) {
        arrived_on_connection(peer, stamp, slot->data + STAMP, size, receive);
    } else if (stamp >> ONLY_CREDITS_AT & 1 && sequence == GREETING) {
        fi_inject(fabric.ep, &(uint64_t){stamp_for(from, true, ANSWER)}, STAMP, from->address);
    } else if (stamp >> ONLY_CREDITS_AT & 1) {
        from->ep = fabric.ep;
    } else if (ahead == 0) {
        if (sequence == 0)
            sockets_close_on_exec(peer);
        from->ep = fabric.ep;
        from->packets_in++;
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
    credits_overdue = false;
    for (struct early_packet *packet; (packet = early); free(packet))
        early = packet->next;
}
