/* The shared heap: memory that the other ranks of the node can map. Any thread may call these, with or
 * without the progress lock. */
#pragma once

#include "transport/node/arena.h"
#include "transport/node/segment.h"

/* Aligned to a cache line at least, and whole pages to a page; the alignment is a power of two. Pages come
 * when they are first touched. NULL on failure, whose cause is in arena_refusal. */
void *node_memory_reserve(size_t size, size_t alignment);
/* The same, zeroed. */
void *node_memory_alloc(size_t size, size_t alignment);
/* False if that is not the start of a live block. */
bool node_memory_free(void *base);
size_t node_memory_size(const void *base); /* 0 if that would fail */

/* What the library lends to tools/heap, which mpiexec --shared-heap preloads, and which defines this
 * function. */
struct heap_loan {
    void *(*reserve)(size_t size, size_t alignment), *(*alloc)(size_t size, size_t alignment);
    bool (*give_back)(void *base), (*is_locked)(void);
    __typeof__(node_memory_find) *find;
    __typeof__(arena_copy) *copy;
    __typeof__(node_memory_twin) *twin;
};
__attribute__((weak, visibility("default"))) void oriel_private_lend_heap(bool open, struct heap_loan loan);

/* Gives our segment around a range that is in use, or else a span of size 0. The segment then keeps all its
 * pages until node_memory_unpin. Pins do not nest. */
struct span node_memory_pin(const void *base, size_t size);
void node_memory_unpin(struct span segment);
/* Whoever pins sets this. It asks for an unpin as soon as may be, and is called with no lock of the heap. */
extern void (*_Atomic node_memory_wants_pages)(struct span segment);
