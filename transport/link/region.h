/* A range of one rank's memory, and the ways by which another can reach it. */
#pragma once

#include "transport/fabric/fabric.h"
#include "transport/node/memory.h"

/* The owner fills it in and sends it as it is. */
struct link_region {
    struct span span; /* in the owner's addresses; its size may be 0 */
    char *mapped;     /* where span.start is in this process, or NULL */
    uint64_t shift; /* from an attached region's addresses to those of a public copy that stands in for it */
    struct node_place place;
    struct fabric_key key;
    bool registered;                    /* the key is valid */
    struct fabric_region *registration; /* the owner's */
};

/* Memory that the fabric cannot register is served by messages instead, so this cannot fail. */
void region_expose(struct link_region *region, void *base, size_t size, bool to_fabric);
void region_withdraw(struct link_region *region);

/* Maps a region that another rank exposed, if it can be. */
void region_reach(struct link_region *region, int owner);
void region_forget(struct link_region *region);

static inline char *region_local(const struct link_region *region, uint64_t address)
{
    return region->mapped + (address - region->span.start);
}
