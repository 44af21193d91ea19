/* Copies to and from mapped memory. */
#pragma once

#include "transport/machine.h"

void node_copy_large(char *to, const char *from, size_t size);

/* Like memmove. It needs no lock. */
static inline void node_copy(void *to, const void *from, size_t size)
{
    if (UNLIKELY(size >> NODE_COPY_LARGE_BITS))
        node_copy_large(to, from, size);
    else
        memmove(to, from, size);
}
