/* The life of a window's links: open the set, expose memory, exchange addresses, connect; then open each link
 * on its first use. */
#pragma once

#include "transport/link/state.h"

/* What each rank tells the others. Of this a peer keeps one row, the near one or the far one. */
struct link_address {
    struct node_place near;
    struct node_place arrivals; /* the floor above's */
    struct directory_row far;
    uint64_t granularity;
    uint64_t context; /* the floor above's */
    int32_t peer;     /* each reader fills it in, since jobs number peers differently */
    struct {
        uint8_t status, limited;
        uint16_t call;
    } above; /* the floor above's */
};

/* The caller has filled in the first group of the set's members. False if there is no memory for that many
 * control words, which start as zeros. link_set_close must follow in any case. */
bool link_set_open(struct link_set *set, size_t words);
void link_set_expose(struct link_set *set, void *base, size_t size, uint64_t unit, uint64_t offset,
                     struct link_address *address);
/* Maps the neighbours' control blocks now, and if asked their memory, so that no link fails to later. False
 * if one does not fit. */
bool link_set_map_neighbours(struct link_set *set, const struct link_address *addresses, bool with_memory);
/* The addresses are by rank, and are used up. The set's granularity becomes the largest of any rank's. */
void link_set_connect(struct link_set *set, struct link_address *addresses);
/* Once no other rank will use it, and our links have nothing under way but adds that their targets wait for.
 * It waits for those, and frees the links. */
void link_set_close(struct link_set *set);

/* The link to a rank, which is made if it is not there: as the start of a zeroed block of that size, which
 * `fill` completes before any other thread sees it. Does not need the progress lock. */
struct link *link_open(struct link_set *set, int rank, int peer, size_t size,
                       void (*fill)(struct link *link));

/* Can the handlers of other nodes hold this set's messages? */
static inline bool link_set_has_streams(const struct link_set *set)
{
    return set->spans_nodes && fabric_traits.software;
}
