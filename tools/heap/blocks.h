/* The large blocks of a process under mpiexec --shared-heap. Any thread may call these. */
#ifndef ORIEL_HEAP_BLOCKS_H
#define ORIEL_HEAP_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>

/* The allocator that would serve without us: the C library's, or one that the user has preloaded. */
extern struct allocator {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *base, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    int (*posix_memalign)(void **base, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    size_t (*usable_size)(void *base);
    void (*free)(void *base);
} next;

enum { LEAST_BYTES = 64 << 10 };

/* Whole pages, or NULL for a request that is left to the next allocator, as all are under the progress lock.
 * The alignment is a power of two. */
void *block_make(size_t size, size_t alignment, bool zeroed);
/* The heap takes its long records from calloc, under its own locks, so it cannot serve those calls. */
bool is_library_code(const void *code);
/* These give 0 and false for an address that block_make did not give. */
size_t block_size(const void *base);
bool block_free(void *base);

#endif
