/* Spare records of one size, so that the short paths call no allocator. */
#pragma once

#include "transport/progress.h"

enum { POOL_BLOCK = 288, POOL_SPARES_MOST = 1024 };

struct pool_block {
    struct pool_block *next;
};

struct pool {
    struct pool_block *first;
    size_t spares;
};

extern struct pool p2p_pool HIDDEN;

/* POOL_BLOCK bytes, not cleared. */
static inline void *pool_take(void)
{
    struct pool_block *block = p2p_pool.first;
    if (UNLIKELY(!block))
        return runtime_realloc(NULL, 1, POOL_BLOCK);
    p2p_pool.first = block->next;
    p2p_pool.spares--;
    return block;
}

static inline void pool_give(void *memory)
{
    if (UNLIKELY(p2p_pool.spares == POOL_SPARES_MOST)) {
        free(memory);
        return;
    }
    struct pool_block *block = memory;
    block->next = p2p_pool.first;
    p2p_pool.first = block;
    p2p_pool.spares++;
}
