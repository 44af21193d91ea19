/* The regions of a dynamic window: those that this rank has attached, and those that a link knows of. */
#pragma once

#include "transport/link/state.h"

/* Operations name the range from base, and reach the one from memory, which may be a copy. */
void link_attach(struct link_set *set, const void *base, void *memory, size_t size);
/* Waits until no origin knows the region. */
void link_detach(struct link_set *set, const struct span *attachment);
/* The same as a detach, once no origin is left. */
void link_drop_attachment(struct link_set *set, const struct span *attachment);

/* How many bytes from that address lie in one of the target's regions. It waits if it has to ask. */
size_t link_attached_bytes(struct link *link, uint64_t address);
/* After that gave 0: was the address in a region that the target has lately detached? */
bool link_was_detached(const struct link *link, uint64_t address);

enum dynamic_search { DYNAMIC_FOUND, DYNAMIC_ASKING, DYNAMIC_ABSENT };
/* Finds the region that holds the address, which lasts until the next poll. Call again with the same question
 * while it is asking. */
enum dynamic_search dynamic_locate(struct link *link, uint64_t address, struct link_question *question,
                                   const struct link_region **region);
void dynamic_forget_all(struct link *link);

/* Where a range of a known region is mapped here, or NULL. Neither needs the progress lock. */
char *dynamic_search_mapping(struct link *link, uint64_t address, size_t size);

/* All its loads are sequentially consistent, so an entry is whole if the version is even and has stayed. */
static inline char *dynamic_mapping(struct link *link, uint64_t address, size_t size)
{
    const unsigned version = link->mappings.version & ~1U;
    for (size_t i = 0; i < LINK_RECENT_MAPPINGS; i++) {
        const struct link_mapping *entry = &link->mappings.recent[i];
        const uint64_t offset = address - entry->start, length = entry->size;
        char *mapped = entry->mapped;
        if (offset < length && size <= length - offset && link->mappings.version == version)
            return mapped + offset;
    }
    return dynamic_search_mapping(link, address, size);
}

bool dynamic_is_attached(struct link_set *set, const struct link_run *run);
/* Tells the link's target, as an origin, that one of its operations was dropped. */
void dynamic_send_fault(const struct link *link);
