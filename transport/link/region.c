/* Makes memory reachable: by mapping within a node, and by registration between nodes. */
#include "transport/link/region.h"

#include <stdlib.h>

#include "runtime/runtime.h"
#include "transport/transport.h"

struct link_registration {
    struct span span;
    struct fabric_region *registered;
    struct fabric_key key;
    size_t users;
};

/* Regions in one shared segment share its registration: a NIC may offer few, and programs make thousands. */
static void *segment_registrations;

static struct link_registration *registration_take(const struct link_region *region)
{
    const struct node_place *place = &region->place;
    const struct span span = place->segment
                                 ? (struct span){region->span.start - place->within, place->segment_size}
                                 : region->span;
    struct link_registration *registration =
        place->segment ? (void *)span_holding(&segment_registrations, span.start, span.size) : NULL;
    if (!registration) {
        struct fabric_key key;
        struct fabric_region *registered = fabric_register((void *)span.start, span.size, &key);
        if (!registered)
            return NULL;
        registration = runtime_alloc(1, sizeof *registration);
        *registration = (struct link_registration){span, registered, key, 0};
        if (place->segment)
            span_insert(&segment_registrations, &registration->span);
    }
    registration->users++;
    return registration;
}

void region_expose(struct link_region *region, void *base, size_t size, bool to_fabric)
{
    *region = (struct link_region){.span = {(uintptr_t)base, size}, .mapped = base};
    if (!size)
        return;
    region->place = node_memory_find(base, size);
    node_memory_map(&region->place); /* the segment stays, even if the program frees its block too early */
    region->registered = to_fabric && (region->registration = registration_take(region));
    if (region->registered)
        region->key = region->registration->key;
}

void region_withdraw(struct link_region *region)
{
    struct link_registration *registration = region->registration;
    if (registration && --registration->users == 0) {
        if (region->place.segment)
            span_remove(&segment_registrations, &registration->span);
        fabric_deregister(registration->registered);
        free(registration);
    }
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
