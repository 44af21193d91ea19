/* The slots, in pools that cannot starve each other. A pool is a stack, so that a quiet job touches few
 * pages. An empty one doubles, which keeps registrations few, and none shrinks. */
#include <sys/mman.h>

#include "transport/fabric/internal.h"

/* One mapping, and one registration if the provider wants that. */
struct slab {
    struct slab *next;
    size_t bytes;
    struct slot slots[];
};

struct slot_pools slots;
static struct slab *slabs;

bool slots_grow(enum slot_pool pool)
{
    static const size_t first[POOLS] = {2 * (size_t)TRANSFER_SHARE,
                                        2 * (size_t)SEND_SHARE, [POOL_RECEIVE] = 64};
    size_t count = MAX(slots.size[pool], first[pool]), bytes = sizeof *slabs + count * sizeof(struct slot);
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
        struct slot *slot = &slab->slots[--count];
        slot->pool = pool;
        slot->descriptor = descriptor;
        slot->next = slots.free[pool];
        slots.free[pool] = slot;
    }
    return true;
}

void slots_open(void)
{
    for (enum slot_pool pool = 0; pool < POOLS; pool++)
        fabric_check(slots_grow(pool) ? 0 : -FI_ENOMEM, "allocating network buffers");
    /* All peers share the provider's transmit queue. Its first half goes to whoever comes first, and the
     * second in equal parts to each peer's transfers and packets. */
    slots.crowded = fabric.info->tx_attr->size / 2;
    slots.crowded_share = MAX(slots.crowded / 2 / (size_t)runtime_job.size, 1);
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
