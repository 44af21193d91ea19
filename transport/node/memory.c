/* Carves blocks from segments of the arena, and keeps one mapping of each segment in use. */
#include "transport/node/memory.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/runtime.h"
#include "transport/node/arena.h"

enum { SMALLEST_CLASS = 7, CLASSES = 19 };
/* Odd in pages of any size, which tells a pool from a block's own segment. */
#define POOL_SIZE ((size_t)(4 << 20) + arena_whole_pages(1))

struct segment {
    struct span mapped;
    uint32_t file;
    uint64_t offset;
    size_t users;
};

struct block {
    struct span span;
    struct node_place place;
    struct block *next_free;
};

/* Guards the two sets of segments and their users, since a link maps its target without the progress lock. */
static pthread_mutex_t segments_mutex = PTHREAD_MUTEX_INITIALIZER;
static void *segments_by_address, *segments_by_offset, *live_blocks;
static struct block *free_blocks[CLASSES]; /* by the logarithm of their size */
static struct segment *pool;
static size_t pool_used;
void (*node_memory_on_discard)(struct span segment);

static int compare_offsets(const void *left, const void *right)
{
    const struct segment *a = left, *b = right;
    if (a->file != b->file)
        return a->file > b->file ? 1 : -1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static struct segment *segment_at(const struct node_place *place)
{
    const struct segment wanted = {.file = place->file, .offset = place->segment};
    struct segment **found = tfind(&wanted, &segments_by_offset, compare_offsets);
    return found ? *found : NULL;
}

static struct segment *segment_map(uint32_t file, uint64_t offset, size_t size, size_t alignment)
{
    void *base = arena_map(file, offset, size, alignment);
    if (!base)
        return NULL;
    struct segment *segment = runtime_alloc(1, sizeof *segment);
    /* A pool stays mapped, so that a small window costs no system call. */
    *segment =
        (struct segment){{(uintptr_t)base, size}, file, offset, file == arena_own && size == POOL_SIZE};
    span_insert(&segments_by_address, &segment->mapped);
    if (!tsearch(segment, &segments_by_offset, compare_offsets))
        runtime_fatal("out of memory");
    return segment;
}

static struct segment *segment_create(size_t size, size_t alignment)
{
    uint64_t offset;
    if (!arena_reserve(size, &offset))
        return NULL;
    pthread_mutex_lock(&segments_mutex);
    struct segment *segment = segment_map(arena_own, offset, size, alignment);
    pthread_mutex_unlock(&segments_mutex);
    if (!segment)
        arena_discard(offset, size);
    return segment;
}

static struct node_place place_in(const struct segment *segment, size_t within)
{
    return (struct node_place){segment->offset, (uint32_t)(segment->mapped.size / arena_whole_pages(1)),
                               segment->file, within};
}

void *node_memory_open(size_t common_size)
{
    const uint64_t offset = arena_open(common_size);
    struct segment *common = segment_map(arena_own, offset, arena_whole_pages(common_size), 1);
    if (!common)
        runtime_fatal("cannot set up shared memory: the process has no address space left");
    common->users++;
    return (void *)common->mapped.start;
}

void node_memory_release(uint32_t file)
{
    arena_release(file);
}

void *node_memory_map(const struct node_place *place)
{
    if (!place->segment)
        return NULL;
    pthread_mutex_lock(&segments_mutex);
    struct segment *segment = segment_at(place);
    if (!segment)
        segment = segment_map(place->file, place->segment, place->segment_pages * arena_whole_pages(1), 1);
    if (segment)
        segment->users++;
    pthread_mutex_unlock(&segments_mutex);
    return segment ? (void *)(segment->mapped.start + place->within) : NULL;
}

void node_memory_unmap(const struct node_place *place)
{
    pthread_mutex_lock(&segments_mutex);
    struct segment *segment = segment_at(place);
    if (--segment->users == 0) {
        span_remove(&segments_by_address, &segment->mapped);
        tdelete(segment, &segments_by_offset, compare_offsets);
        munmap((void *)segment->mapped.start, segment->mapped.size);
        free(segment);
    }
    pthread_mutex_unlock(&segments_mutex);
}

struct node_place node_memory_find(const void *base, size_t size)
{
    struct node_place place = {0};
    pthread_mutex_lock(&segments_mutex);
    const struct segment *segment = (void *)span_holding(&segments_by_address, (uintptr_t)base, size);
    if (segment)
        place = place_in(segment, (uintptr_t)base - segment->mapped.start);
    pthread_mutex_unlock(&segments_mutex);
    return place;
}

bool node_memory_commit(const void *base, size_t size)
{
    const struct node_place place = node_memory_find(base, size);
    return arena_commit(place.segment + place.within, size);
}

static struct block *block_create(const struct segment *segment, size_t within, size_t size)
{
    struct block *block = runtime_alloc(1, sizeof *block);
    block->span = (struct span){segment->mapped.start + within, size};
    block->place = place_in(segment, within);
    return block;
}

/* Blocks are powers of two, aligned to their size. */
static struct block *block_from_pool(size_t least, size_t used)
{
    unsigned class = SMALLEST_CLASS;
    while ((size_t)1 << class < least)
        class += 1;
    struct block *block = free_blocks[class];
    if (block) {
        free_blocks[class] = block->next_free;
        memset((void *)block->span.start, 0, used);
        return block;
    }
    const size_t size = (size_t)1 << class;
    size_t within = (pool_used + size - 1) & ~(size - 1);
    if (!pool || within + size > POOL_SIZE) {
        pool = segment_create(POOL_SIZE, NODE_POOLED_MOST);
        pool_used = within = 0;
    }
    if (!pool || !arena_commit(pool->offset + within, size))
        return NULL;
    pool_used = within + size;
    return block_create(pool, within, size);
}

static struct block *block_of_its_own(size_t size, size_t alignment)
{
    size = arena_whole_pages(size > NODE_POOLED_MOST ? size : NODE_POOLED_MOST + 1);
    struct segment *segment =
        segment_create(size == POOL_SIZE ? arena_whole_pages(size + 1) : size, alignment);
    if (!segment)
        return NULL;
    segment->users++;
    return block_create(segment, 0, size);
}

void *node_memory_reserve(size_t size, size_t alignment)
{
    const size_t least = size > alignment ? size : alignment;
    if (least > PTRDIFF_MAX / 2)
        return NULL;
    struct block *block =
        least <= NODE_POOLED_MOST ? block_from_pool(least, size) : block_of_its_own(size, alignment);
    if (!block)
        return NULL;
    span_insert(&live_blocks, &block->span);
    return (void *)block->span.start;
}

void *node_memory_alloc(size_t size, size_t alignment)
{
    void *base = node_memory_reserve(size, alignment);
    const bool pooled = size <= NODE_POOLED_MOST && alignment <= NODE_POOLED_MOST;
    if (base && !pooled && !node_memory_commit(base, size)) {
        node_memory_free(base);
        return NULL;
    }
    return base;
}

static struct span segment_of(const struct block *block)
{
    return (struct span){block->span.start - block->place.within,
                         block->place.segment_pages * arena_whole_pages(1)};
}

struct span node_memory_segment(const void *base, size_t size)
{
    const struct block *block = (void *)span_holding(&live_blocks, (uintptr_t)base, size);
    return block ? segment_of(block) : (struct span){0};
}

bool node_memory_free(void *base)
{
    struct block *block = (void *)span_holding(&live_blocks, (uintptr_t)base, 1);
    if (!block || block->span.start != (uintptr_t)base)
        return false;
    span_remove(&live_blocks, &block->span);
    if (block->span.size <= NODE_POOLED_MOST) {
        struct block **list = &free_blocks[__builtin_ctzl(block->span.size)];
        block->next_free = *list;
        *list = block;
        return true;
    }
    if (node_memory_on_discard)
        node_memory_on_discard(segment_of(block));
    arena_discard(block->place.segment, block->place.segment_pages * arena_whole_pages(1));
    node_memory_unmap(&block->place);
    free(block);
    return true;
}
