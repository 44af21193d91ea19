/* The slots: one mapping, registered once if the provider wants that, in pools that cannot starve each other.
 * A pool is a stack, so that a quiet job touches few pages. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "transport/fabric/internal.h"

enum { TRANSFERS = 128, SENDS = 32, RECEIVES = 64, SLOTS = TRANSFERS + SENDS + RECEIVES };

struct slot_pools slots;
static struct slot *slab;

void slots_open(void)
{
    size_t bytes = SLOTS * sizeof *slab;
    slab = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slab == MAP_FAILED)
        runtime_fatal("cannot map %zu bytes of network buffers: %s", bytes, strerror(errno));
    if (fabric.needs_descriptors) {
        struct fabric_region *region =
            fabric_region_open(slab, bytes, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
        fabric_check(region ? 0 : -FI_ENOMEM, "fi_mr_reg");
        slots.descriptor = fabric_region_descriptor(region);
    }
    for (size_t i = SLOTS; i-- > 0;) {
        enum slot_pool pool = i < TRANSFERS           ? POOL_TRANSFER
                              : i < TRANSFERS + SENDS ? POOL_SEND
                                                      : POOL_RECEIVE;
        slab[i].pool = pool;
        slab[i].next = slots.free[pool];
        slots.free[pool] = &slab[i];
    }
}

void slots_close(void)
{
    munmap(slab, SLOTS * sizeof *slab);
    slots = (struct slot_pools){0};
}

struct slot *slot_of_context(void *context)
{
    return (uintptr_t)context - (uintptr_t)slab < SLOTS * sizeof *slab ? context : NULL;
}
