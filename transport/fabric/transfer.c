/* Reads and writes, and the completion of those and of atomics.
 *
 * An operation takes a slot and a completion entry only if something has to happen when it ends: a group to
 * tell, a buffer to copy or release, a context that the provider borrows. The counter alone reports the rest.
 */
#include <string.h>

#include "transport/fabric/internal.h"

static uint64_t issued;     /* what the counter will come to */
static bool counter_needed; /* an operation without a slot was issued since it last did */
static struct slot *stalled;

struct slot *transfer_begin(int peer, struct fabric_group *group)
{
    struct slot *slot = slot_take(POOL_TRANSFER);
    if (slot) {
        slot->peer = peer;
        slot->group = group;
        slot->region = NULL;
        slot->left = slot->piece = slot->piece_offset = 0;
        slot->inbound = false;
    }
    return slot;
}

static void release(struct slot *slot)
{
    if (slot->region)
        fabric_deregister(slot->region);
    slot_give(slot);
}

bool transfer_posted(ssize_t result, int peer, struct slot *slot)
{
    if (!fabric_accepted(result, peer)) {
        if (slot)
            release(slot);
        return false;
    }
    issued++;
    if (!slot)
        counter_needed = true;
    else if (slot->group)
        slot->group->pending++;
    return true;
}

struct transfer {
    bool inbound;
    int peer;
    void *local;
    size_t size;
    uint64_t address, key;
};

/* Without a slot the context is the peer, for the sake of an error's message. */
static ssize_t post(const struct transfer *transfer, void *descriptor, struct slot *slot, uint64_t flags)
{
    struct fabric_peer *peer = &fabric.peers[transfer->peer];
    struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){transfer->local, transfer->size},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = peer->address,
        .rma_iov = &(struct fi_rma_iov){transfer->address, transfer->size, transfer->key},
        .rma_iov_count = 1,
        .context = slot ? (void *)slot : peer,
    };
    if (slot)
        flags |= FI_COMPLETION;
    return transfer->inbound ? fi_readmsg(fabric.ep, &message, flags)
                             : fi_writemsg(fabric.ep, &message, flags | FI_DELIVERY_COMPLETE);
}

static ssize_t post_piece(struct slot *slot)
{
    slot->piece = MIN(slot->left, SLOT_BYTES);
    if (!slot->inbound)
        memcpy(slot->data, slot->user, slot->piece);
    struct transfer piece = {slot->inbound, slot->peer, slot->data, slot->piece, slot->address, slot->key};
    return post(&piece, slots.descriptor, slot, 0);
}

static bool start(const struct transfer *transfer, struct fabric_group *group)
{
    bool copied = !transfer->inbound && transfer->size <= fabric_traits.copied_bytes;
    bool in_place = !fabric.needs_descriptors && (!copied || transfer->size <= fabric.inject_bytes);
    uint64_t flags = copied ? FI_INJECT : 0;
    if (in_place && !group && !fabric.needs_entries)
        return transfer_posted(post(transfer, NULL, NULL, flags), transfer->peer, NULL);

    struct slot *slot = transfer_begin(transfer->peer, group);
    if (!slot)
        return false;
    if (in_place && !copied)
        return transfer_posted(post(transfer, NULL, slot, 0), transfer->peer, slot);
    if (transfer->size > SLOT_BYTES)
        slot->region =
            fabric_region_open(transfer->local, transfer->size, transfer->inbound ? FI_READ : FI_WRITE);
    if (slot->region)
        return transfer_posted(post(transfer, fabric_region_descriptor(slot->region), slot, 0),
                               transfer->peer, slot);
    slot->inbound = transfer->inbound;
    slot->user = transfer->local;
    slot->left = transfer->size;
    slot->address = transfer->address;
    slot->key = transfer->key;
    return transfer_posted(post_piece(slot), transfer->peer, slot);
}

bool fabric_write(int peer, const void *source, size_t size, uint64_t address, const struct fabric_key *key,
                  struct fabric_group *group)
{
    return start(&(struct transfer){false, peer, (void *)source, size, address - key->address_bias, key->key},
                 group);
}

bool fabric_read(int peer, void *destination, size_t size, uint64_t address, const struct fabric_key *key,
                 struct fabric_group *group)
{
    return start(&(struct transfer){true, peer, destination, size, address - key->address_bias, key->key},
                 group);
}

void transfer_resume(void)
{
    while (stalled && fabric_accepted(post_piece(stalled), stalled->peer)) {
        issued++;
        stalled = stalled->next;
    }
}

void transfer_complete(struct slot *slot)
{
    if (slot->inbound)
        memcpy(slot->user, slot->data + slot->piece_offset, slot->piece);
    if (slot->left > slot->piece) {
        slot->left -= slot->piece;
        slot->user += slot->piece;
        slot->address += slot->piece;
        slot->next = stalled;
        stalled = slot;
        return;
    }
    struct fabric_group *group = slot->group;
    release(slot);
    if (group && --group->pending == 0 && group->finished)
        group->finished(group);
}

void transfer_close(void)
{
    issued = 0;
    counter_needed = false;
}

bool transfer_awaits_counter(void)
{
    return counter_needed;
}

bool transfer_read_counter(void)
{
    counter_needed = fi_cntr_read(fabric.counter) != issued;
    poll_rouse();
    return !counter_needed;
}

/* Reading the counter drives the provider, a system call over TCP, so it is read only when it decides. */
bool fabric_is_quiet(void)
{
    return slots.taken[POOL_TRANSFER] == 0 && (!counter_needed || transfer_read_counter());
}
