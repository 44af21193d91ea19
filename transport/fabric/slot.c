/* The slots, in pools that cannot starve each other. A pool is a stack, so that a quiet job touches few
 * pages. An empty one doubles, which keeps registrations few, and none shrinks. */

#include "transport/fabric/internal.h"

/* One mapping, and one registration if the provider wants that. */
struct slab {
    struct slab *next;
    size_t bytes;
    alignas(struct slot) char slots[];
};

enum { CREDIT_MESSAGES = 2 };  /* that a connection can have under way, beside its packets */
enum { GUESTS_PLANNED = 256 }; /* who may come once the queues have their lengths */

struct slot_pools slots;
static struct slab *slabs;

/* With room for a packet's stamp. */
static size_t data_bytes(enum slot_pool pool)
{
    return MAX(SLOT_BYTES, pool == POOL_TRANSFER ? 0 : fabric_traits.packet_bytes + alignof(struct slot));
}

bool slots_grow(enum slot_pool pool)
{
    const size_t first[POOLS] = {2 * (size_t)TRANSFER_SHARE, 2 * (size_t)SEND_SHARE, ENTRIES_AT_ONCE};
    size_t count = MAX(slots.size[pool], first[pool]);
    if (pool == POOL_RECEIVE)
        count = MIN(count, slots.receives_most - slots.size[pool]);
    const size_t each = sizeof(struct slot) + data_bytes(pool), bytes = sizeof *slabs + count * each;
    struct slab *slab = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
        return false;
    void *descriptor = NULL;
    if (fabric.needs_descriptors) {
        struct fabric_region *region =
            fabric_region_open(slab, bytes, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
        if (!region) {
            munmap(slab, bytes);
            return false;
        }
        descriptor = fabric_region_descriptor(region);
    }
    slab->next = slabs;
    slab->bytes = bytes;
    slabs = slab;
    slots.size[pool] += count;
    while (count > 0) {
        struct slot *slot = (struct slot *)&slab->slots[--count * each];
        slot->pool = pool;
        slot->descriptor = descriptor;
        slot->next = slots.free[pool];
        slots.free[pool] = slot;
    }
    return true;
}

/* All peers share the provider's transmit queue. Its first half goes to whoever comes first, and the second
 * in equal parts to each peer's transfers and packets. Each connection has a queue of its own, so there the
 * length of a common one is our choice. */
size_t slots_plan(void)
{
    const size_t peers = (size_t)runtime_job.peer_count;
    const size_t queue = fabric_is_verbs()                         ? VERBS_QUEUE
                         : fabric.info->ep_attr->type == FI_EP_MSG ? CONNECTED_QUEUE
                                                                   : fabric.info->tx_attr->size;
    /* A buffer counts as free again once its packet is handed over, so those of one poll are spares. */
    slots.receives = slots.receives_most = ENTRIES_AT_ONCE;
    if (fabric.info->ep_attr->type == FI_EP_MSG) {
        slots.credits = MAX(MIN(CREDITS_IN_ALL / (size_t)runtime_job.size, CREDITS_MOST), CREDITS_LEAST);
        slots.receives_most = MIN(slots.receives + peers * (slots.credits + CREDIT_MESSAGES), RECEIVES_MOST);
    }
    const size_t for_guests = slots.credits ? GUESTS_PLANNED * (CREDITS_LEAST + CREDIT_MESSAGES) : 0;
    slots.receive_queue = MIN(slots.receives_most + for_guests, RECEIVES_MOST);
    slots.crowded = queue / 2;
    slots.crowded_share = MAX(slots.crowded / 2 / peers, 1);
    slots.in_flight_most = slots.crowded + 2 * peers * slots.crowded_share;
    return slots.receive_queue + slots.in_flight_most;
}

void slots_open(void)
{
    if (fabric_traits.blocks) /* its long buffers are used in turn, and only a few stay in the cache */
        slots.receives_most = MIN(SPARE_RECEIVES + (size_t)runtime_job.peer_count, ENTRIES_AT_ONCE);
    for (enum slot_pool pool = 0; pool < POOLS; pool++)
        fabric_check(slots_grow(pool) ? 0 : -FI_ENOMEM, "allocating network buffers");
    slots_post_receives();
}

void slots_post_receives(void)
{
    for (struct slot *slot; (slot = slot_take(POOL_RECEIVE));) {
        struct iovec bytes = {slot->data, data_bytes(POOL_RECEIVE)};
        struct fi_msg message = slot_message(slot, &bytes, FI_ADDR_UNSPEC);
        ssize_t result = fi_recvmsg(fabric.ep, &message, FI_COMPLETION);
        if (result == -FI_EAGAIN) {
            slot_give(slot);
            return;
        }
        fabric_check(result, "fi_recvmsg");
    }
}

void slots_admit_peer(int peer)
{
    slots.receives = MIN(slots.receives + fabric.peers[peer].credits + CREDIT_MESSAGES, slots.receive_queue);
    slots.receives_most = MAX(slots.receives_most, slots.receives);
    if (slots.size[POOL_RECEIVE] < slots.receives)
        slots_grow(POOL_RECEIVE);
    slots_post_receives();
}

void slots_close(void)
{
    for (struct slab *slab; (slab = slabs); munmap(slab, slab->bytes))
        slabs = slab->next;
    slots = (struct slot_pools){0};
}

struct slot *slot_of_context(void *context)
{
    for (const struct slab *slab = slabs; slab; slab = slab->next)
        if ((uintptr_t)context - (uintptr_t)slab < slab->bytes)
            return context;
    return NULL;
}
