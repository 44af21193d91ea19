/* A segment is a range of an arena that processes map as a whole, once each. A mapping stays for a while
 * after its last use. It cannot go stale, since it shows that range of the file whoever owns it by then. Any
 * thread may call these, with or without the progress lock. */
#pragma once

#include "transport/span.h"

/* Names an address to the host's other ranks. */
struct node_place {
    uint64_t segment; /* its offset in the file; 0 for memory that cannot be mapped */
    uint32_t segment_pages;
    uint32_t file; /* an arena's name */
    uint64_t within;
};

/* Opens the arena, and maps the range that the node's ranks have in common, which starts as zeros. */
void *node_memory_open(size_t common_size);
/* Ends one arena_adopt, once nothing that it served is mapped. */
void node_memory_release(uint32_t file);

/* Finds the one segment, ours or a peer's, that holds the whole range. Takes no lock. */
struct node_place node_memory_find(const void *base, size_t size);
/* If it is set, it leads from a range outside the segments to one inside that shows the same pages. */
extern const void *(*node_memory_twin)(const void *base, size_t size);
/* NULL if it cannot be mapped. Each success needs its node_memory_unmap. */
void *node_memory_map(const struct node_place *place);
void node_memory_unmap(const struct node_place *place);
/* The address space had a limit when a segment was last to be mapped. Asking would double a window's cost. */
extern atomic_bool node_memory_is_limited;
/* Is there address space left for the library's own records? */
bool node_memory_has_slack(void);

struct segment {
    struct span span;
    struct area *area; /* the allocator's, if this rank owns the range */
    struct node_place place;
    size_t users;
    TAILQ_ENTRY(segment) idle;
};

/* Reserves and maps a range for this rank. NULL on failure, whose cause is in arena_refusal. */
struct segment *segment_create(size_t size);
/* Gives back the range and its pages. */
void segment_destroy(struct segment *segment);

/* A mapping covers whole granules of the address space, and a table of two levels leads from each to it. */
enum { GRANULE_BITS = 18, SEGMENT_LEVEL = 1 << 15 };
typedef struct segment *_Atomic segment_leaf[SEGMENT_LEVEL];
extern segment_leaf *_Atomic segment_root[SEGMENT_LEVEL] HIDDEN;

/* Takes no lock, so the address must be in memory that no other thread frees meanwhile. */
static inline struct segment *segment_holding(uintptr_t address)
{
    const uintptr_t granule = address >> GRANULE_BITS;
    segment_leaf *leaf =
        atomic_load_explicit(&segment_root[granule / SEGMENT_LEVEL % SEGMENT_LEVEL], memory_order_acquire);
    struct segment *segment =
        leaf ? atomic_load_explicit(&(*leaf)[granule % SEGMENT_LEVEL], memory_order_acquire) : NULL;
    return segment && address - segment->span.start < segment->span.size ? segment : NULL;
}
