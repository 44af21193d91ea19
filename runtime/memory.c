/* Allocation that ends the job instead of failing. */
#include "runtime/runtime.h"

#include <stdlib.h>

static void *checked(void *memory, size_t count, size_t size)
{
    if (!memory)
        runtime_fatal("out of memory: cannot allocate %zu items of %zu bytes", count, size);
    return memory;
}

void *runtime_alloc(size_t count, size_t size)
{
    return checked(count && size ? calloc(count, size) : calloc(1, 1), count, size);
}

void *runtime_realloc(void *memory, size_t count, size_t size)
{
    return checked(count && size ? reallocarray(memory, count, size) : realloc(memory, 1), count, size);
}
