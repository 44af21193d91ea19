/* The malloc family under mpiexec --shared-heap: large requests go to blocks.c, and all else to the next
 * allocator. So do those that the heap refuses, and wrong ones, which thus fail as they always have. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "tools/heap/blocks.h"

#define EXPORTED __attribute__((visibility("default")))

struct allocator next;

/* The first call comes before any constructor, and so before any thread. dlsym may ask for memory itself, and
 * does without. */
static bool find_next(void)
{
    static bool searching;
    if (next.free || searching)
        return !searching;
    searching = true;
    next = (struct allocator){dlsym(RTLD_NEXT, "malloc"),
                              dlsym(RTLD_NEXT, "calloc"),
                              dlsym(RTLD_NEXT, "realloc"),
                              dlsym(RTLD_NEXT, "memalign"),
                              dlsym(RTLD_NEXT, "posix_memalign"),
                              dlsym(RTLD_NEXT, "aligned_alloc"),
                              dlsym(RTLD_NEXT, "malloc_usable_size"),
                              dlsym(RTLD_NEXT, "free")};
    searching = false;
    return true;
}

static void *large(size_t size, size_t alignment, bool zeroed)
{
    return size >= LEAST_BYTES && alignment && powerof2(alignment) ? block_make(size, alignment, zeroed)
                                                                   : NULL;
}

EXPORTED void *malloc(size_t size)
{
    if (!find_next())
        return NULL;
    void *base = large(size, 1, false);
    return base ? base : next.malloc(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    size_t bytes;
    if (!find_next())
        return NULL;
    const bool ours =
        !__builtin_mul_overflow(count, size, &bytes) && !is_library_code(__builtin_return_address(0));
    void *base = ours ? large(bytes, 1, true) : NULL;
    return base ? base : next.calloc(count, size);
}

EXPORTED void free(void *base)
{
    if (find_next() && !block_free(base))
        next.free(base);
}

EXPORTED size_t malloc_usable_size(void *base)
{
    const size_t size = block_size(base);
    return size || !find_next() ? size : next.usable_size(base);
}

/* Every move is a copy, so a block that grows gets a quarter more, and one that shrinks stays down to half.
 */
EXPORTED void *realloc(void *base, size_t size)
{
    if (!base || !find_next())
        return malloc(size);
    const size_t ours = block_size(base);
    if (ours && size <= ours && size >= ours / 2)
        return base;
    void *moved = large(size > ours ? MAX(size, ours + ours / 4) : size, 1, false);
    if (!moved && !ours)
        return next.realloc(base, size);
    if (!moved && size && !(moved = next.malloc(size)))
        return size < ours ? base : NULL;
    const size_t had = ours ? ours : next.usable_size(base);
    if (moved)
        memcpy(moved, base, MIN(size, had));
    free(base);
    return moved;
}

EXPORTED void *reallocarray(void *base, size_t count, size_t size)
{
    size_t bytes;
    return realloc(base, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    void *base = find_next() ? large(size, alignment, false) : NULL;
    return base ? base : next.memalign(alignment, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    void *base = find_next() ? large(size, alignment, false) : NULL;
    return base ? base : next.aligned_alloc(alignment, size);
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
    void *base = find_next() && alignment >= sizeof base ? large(size, alignment, false) : NULL;
    if (!base)
        return next.posix_memalign(result, alignment, size);
    *result = base;
    return 0;
}

EXPORTED void *valloc(size_t size)
{
    return memalign((size_t)getpagesize(), size);
}

EXPORTED void *pvalloc(size_t size)
{
    return valloc(size > PTRDIFF_MAX ? size : roundup(size, (size_t)getpagesize()));
}
