/* Copies of the program's data. */
#pragma once

#include "transport/node/trial.h"

/* On AMD's Zen, the string instruction that libc uses from 2 KiB is 20 times slower if the destination is up
 * to 31 bytes further into its page than the source. So it is for two blocks from malloc. */
static inline bool node_copy_stalls(const void *to, const void *from)
{
    return ((uintptr_t)to - (uintptr_t)from - 1) % 4096 < 31;
}

void node_copy_large(char *to, const char *from, size_t size);
/* At least a cache line, into a buffer that another core is about to read. The trial is that reader's. */
void node_copy_for_reader(struct trial *trial, char *to, const char *from, size_t size);

/* Like memmove. It needs no lock. */
static inline void node_copy(void *to, const void *from, size_t size)
{
    if (UNLIKELY(size > 2048) && (size >> NODE_COPY_LARGE_BITS || node_copy_stalls(to, from)))
        node_copy_large(to, from, size);
    else
        memmove(to, from, size);
}
