/* Reads, writes and blocks, and the completion of those and of atomics. Each has a slot and an entry. */
#include <rdma/fi_tagged.h>

#include "transport/fabric/internal.h"

static struct slot *stalled; /* between two pieces */

static struct slot *take(int peer, struct fabric_group *group)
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

struct slot *transfer_begin(int peer, struct fabric_group *group)
{
    return peer_has_room(peer, POOL_TRANSFER) ? take(peer, group) : NULL;
}

static void release(struct slot *slot)
{
    if (slot->region)
        fabric_release(slot->region);
    slot_give(slot);
}

bool transfer_posted(ssize_t result, struct slot *slot)
{
    if (!fabric_accepted(result, slot->peer)) {
        release(slot);
        return false;
    }
    fabric_expect_answer(slot->peer);
    share_add(slot);
    if (slot->group)
        slot->group->pending++;
    return true;
}

static ssize_t post(struct slot *slot, void *local, size_t size, void *descriptor)
{
    struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){local, size},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = fabric.peers[slot->peer].address,
        .rma_iov = &(struct fi_rma_iov){slot->address, size, slot->key},
        .rma_iov_count = 1,
        .context = slot,
    };
    struct fid_ep *ep = fabric.peers[slot->peer].ep;
    return slot->inbound ? fi_readmsg(ep, &message, FI_COMPLETION)
                         : fi_writemsg(ep, &message, fabric.write_flags);
}

static ssize_t post_piece(struct slot *slot)
{
    slot->piece = MIN(slot->left, SLOT_BYTES);
    if (!slot->inbound)
        memcpy(slot->data, slot->user, slot->piece);
    return post(slot, slot->data, slot->piece, slot->descriptor);
}

static bool start(bool inbound, int peer, void *local, size_t size, uint64_t address,
                  const struct fabric_key *key, struct fabric_group *group)
{
    struct slot *slot = transfer_begin(peer, group);
    if (!slot)
        return false;
    slot->inbound = inbound;
    slot->user = local;
    slot->address = address - key->address_bias;
    slot->key = key->key;
    if (!fabric.needs_descriptors && (inbound || size > fabric_traits.copied_bytes))
        return transfer_posted(post(slot, local, size, NULL), slot);
    if (size > SLOT_BYTES && (slot->region = fabric_region_hold(local, size, inbound ? FI_READ : FI_WRITE)))
        return transfer_posted(post(slot, local, size, fabric_region_descriptor(slot->region)), slot);
    slot->left = size;
    return transfer_posted(post_piece(slot), slot);
}

bool fabric_write(int peer, const void *source, size_t size, uint64_t address, const struct fabric_key *key,
                  struct fabric_group *group)
{
    return start(false, peer, (void *)source, size, address, key, group);
}

bool fabric_read(int peer, void *destination, size_t size, uint64_t address, const struct fabric_key *key,
                 struct fabric_group *group)
{
    return start(true, peer, destination, size, address, key, group);
}

/* A block's tag names its sender, under the receiver's secret. */
bool fabric_send_block(int peer, const void *source, size_t size, struct fabric_group *group)
{
    const struct fabric_peer *to = &fabric.peers[peer];
    struct slot *slot = transfer_begin(peer, group);
    const struct fi_msg_tagged message = {&(struct iovec){(void *)source, size}, .iov_count = 1,
                                          .addr = to->address, .tag = to->secret ^ to->alias,
                                          .context = slot};
    return slot && transfer_posted(fi_tsendmsg(to->ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE), slot);
}

/* It cannot wait for room in the peer's share: the answers that would make some come after the block. */
void fabric_receive_block(int peer, void *destination, size_t size, struct fabric_group *group)
{
    struct slot *slot = take(peer, group);
    const struct fi_msg_tagged message = {&(struct iovec){destination, size}, .iov_count = 1,
                                          .addr = FI_ADDR_UNSPEC, .tag = fabric.secret ^ (uint64_t)peer,
                                          .context = slot};
    fabric_check(slot ? fi_trecvmsg(fabric.ep, &message, FI_COMPLETION) : -FI_ENOMEM, "fi_trecvmsg");
    share_add(slot);
    group->pending++;
    sleep_end();
}

/* A refusal may concern only one peer, so it does not end the walk. */
void transfer_resume(void)
{
    for (struct slot **link = &stalled, *slot; (slot = *link);) {
        if (fabric_accepted(post_piece(slot), slot->peer))
            *link = slot->next;
        else
            link = &slot->next;
    }
}

void transfer_complete(struct slot *slot)
{
    if (slot->inbound && slot->piece > 0)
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
    fabric.peers[slot->peer].silent = false;
    share_remove(slot);
    release(slot);
    if (group && --group->pending == 0 && group->finished)
        group->finished(group);
}

bool fabric_is_quiet(void)
{
    return slots.taken[POOL_TRANSFER] == 0;
}
