/* Memory that the other ranks of the node can map. Small blocks share pooled segments; a large one has its
 * own. */
#ifndef ORIEL_NODE_MEMORY_H
#define ORIEL_NODE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "transport/span.h"

enum { NODE_POOLED_MOST = 256 << 10 };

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

/* Zeroed, and aligned to a cache line at least. NULL if the host has too little. */
void *node_memory_alloc(size_t size, size_t alignment);
/* The same with no pages yet: each rank commits the part that should be near it. */
void *node_memory_reserve(size_t size, size_t alignment);
bool node_memory_commit(const void *base, size_t size);
/* False if that is not the start of a live block. */
bool node_memory_free(void *base);
/* The segment around the live block of ours that holds the whole range, or else one of size 0. */
struct span node_memory_segment(const void *base, size_t size);
/* If set, it hears of each such segment before its pages are given back. */
extern void (*node_memory_on_discard)(struct span segment);

/* The calls below do not need the progress lock. */

/* Finds the one segment, ours or a peer's, that holds the whole range. */
struct node_place node_memory_find(const void *base, size_t size);
/* NULL if it cannot be mapped. Each success needs its node_memory_unmap. */
void *node_memory_map(const struct node_place *place);
void node_memory_unmap(const struct node_place *place);

#endif
