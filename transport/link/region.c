/* Makes memory reachable: by mapping within a node, and by registration between nodes. */
#include "transport/link/region.h"

#include "transport/transport.h"

void region_expose(struct link_region *region, void *base, size_t size, bool to_fabric)
{
    *region = (struct link_region){.span = {(uintptr_t)base, size}, .mapped = base};
    if (!size)
        return;
    region->place = node_memory_find(base, size);
    node_memory_map(&region->place); /* the segment stays, even if the program frees its block too early */
    region->registration = to_fabric ? fabric_register(base, size, &region->key) : NULL;
    region->registered = region->registration;
}

void region_withdraw(struct link_region *region)
{
    if (region->registration)
        fabric_deregister(region->registration);
    region_forget(region);
}

void region_reach(struct link_region *region, int owner)
{
    region->mapped = transport_is_local(owner) ? node_memory_map(&region->place) : NULL;
}

void region_forget(struct link_region *region)
{
    if (region->mapped && region->place.segment)
        node_memory_unmap(&region->place);
}
