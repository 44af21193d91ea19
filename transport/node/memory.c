/* Cuts this rank's segments into blocks, merges those that are freed, and gives their pages back. Its records
 * lie outside shared memory, where neither a peer nor an overrun reaches them.
 *
 * A block is  live    the caller's;
 *             spare   freed, and kept by that thread, which takes it again with no lock;
 *             free    in a bin, between blocks that are not free.
 * An area is  clean   its free blocks have no pages;
 *             cached  they may have, and it is listed by the time of its latest free;
 *             due     they should have none, but it is pinned.
 * The mutex guards all but the spares, and what a live block's owner reads to find it. */
#include "transport/node/memory.h"

/* Sizes are rounded up to one of eight in each doubling. The last bin takes all that is larger. */
enum { LINE_BITS = 6, STEP_BITS = 3, BINS = 152, SPARE_OVERHEAD = 4096 };
enum { LARGEST_BITS = 44 }; /* a place counts pages in 32 bits */

struct block {
    struct span span;
    struct area *area;
    struct block *before; /* by address */
    LIST_ENTRY(block) link;
    size_t dirty; /* beyond so many bytes, its whole pages are not in the file */
    unsigned bin;
    bool live, free;
};
LIST_HEAD(blocks, block);

/* A segment of ours. Blocks of whole pages have areas of their own, whose tables are that much shorter. */
struct area {
    struct segment *segment;
    unsigned grain_bits;
    enum { CLEAN, CACHED, DUE } state;
    bool pinned;
    size_t dirty; /* of its free blocks */
    TAILQ_ENTRY(area) link;
    struct block *starts[]; /* for each grain and one more, the block that starts there or NULL */
};

struct spares {
    size_t weight; /* a block weighs a page more than its size, which it may keep from being given back */
    struct block *first[BINS];
};

void (*_Atomic node_memory_wants_pages)(struct span segment);
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct blocks bins[2][BINS]; /* of lines, and of pages */
static TAILQ_HEAD(, area) cache = TAILQ_HEAD_INITIALIZER(cache);
static size_t cached, cache_most; /* the dirty bytes of the cached areas */
static size_t used, promised;     /* all bytes that are dirty or not free, and what the arena allows us */
static THREAD_LOCAL struct spares *spares;
static pthread_key_t spares_key;

static unsigned step_bits(size_t size)
{
    return 63 - STEP_BITS - (unsigned)__builtin_clzl(size | 1 << (LINE_BITS + STEP_BITS));
}

/* The last bin whose blocks can be as small as that. */
static unsigned bin_of(size_t size)
{
    if (LIKELY(size >> LINE_BITS >> STEP_BITS < 2)) /* the same, where a scan of bits would count */
        return (unsigned)(size >> LINE_BITS);
    const unsigned bits = step_bits(size);
    return ((bits - LINE_BITS) << STEP_BITS) + (unsigned)(size >> bits);
}

static struct block **entry(struct area *area, uintptr_t address)
{
    return &area->starts[(address - area->segment->span.start) >> area->grain_bits];
}

static struct block *after(const struct block *block)
{
    return *entry(block->area, block->span.start + block->span.size);
}

static void set_dirty(struct block *block, size_t dirty)
{
    const size_t change = dirty - block->dirty; /* may wrap */
    block->dirty = dirty;
    block->area->dirty += change;
    used += change;
    if (block->area->state == CACHED)
        cached += change;
}

static void set_state(struct area *area, unsigned state)
{
    if (area->state == CACHED) {
        TAILQ_REMOVE(&cache, area, link);
        cached -= area->dirty;
    }
    area->state = state;
    if (state != CACHED)
        return;
    cached += area->dirty;
    if (area->dirty > cache_most) /* it would push out all others, and then go itself */
        TAILQ_INSERT_HEAD(&cache, area, link);
    else
        TAILQ_INSERT_TAIL(&cache, area, link);
}

static void claim(struct block *block)
{
    const size_t dirty = block->dirty;
    LIST_REMOVE(block, link);
    set_dirty(block, 0);
    block->dirty = dirty;
    block->free = false;
    used += block->span.size;
}

static void join(struct block *block, struct block *next)
{
    if (next->dirty)
        block->dirty = block->span.size + next->dirty;
    block->span.size += next->span.size;
    *entry(block->area, next->span.start) = NULL;
    free(next);
    if ((next = after(block)))
        next->before = block;
}

static void release(struct block *block)
{
    struct area *area = block->area;
    struct block *before = block->before, *next = after(block);
    if (next && next->free) {
        claim(next);
        join(block, next);
    }
    if (before && before->free) {
        claim(before);
        join(before, block);
        block = before;
    }
    /* An empty area counts in full, for it holds addresses and offsets. */
    const size_t dirty = block->span.size == area->segment->span.size ? block->span.size : block->dirty;
    used -= block->span.size;
    block->free = true;
    block->dirty = 0;
    set_dirty(block, dirty);
    LIST_INSERT_HEAD(&bins[area->grain_bits > LINE_BITS][MIN(bin_of(block->span.size), BINS - 1)], block,
                     link);
    if (dirty)
        set_state(area, CACHED);
}

/* Gives the rest beyond that size, or NULL if there is no memory for its record. */
static struct block *split(struct block *block, size_t size)
{
    struct block *rest = malloc(sizeof *rest), *next = after(block);
    if (!rest)
        return NULL;
    *rest = (struct block){.span = {block->span.start + size, block->span.size - size},
                           .area = block->area,
                           .before = block,
                           .dirty = block->dirty - MIN(block->dirty, size)};
    *entry(block->area, rest->span.start) = rest;
    block->span.size = size;
    block->dirty -= rest->dirty;
    if (next)
        next->before = rest;
    return rest;
}

/* Gives the area's one block, claimed. */
static struct block *area_create(size_t size, size_t grain)
{
    struct area *area =
        size >> LARGEST_BITS ? NULL : calloc(1, sizeof *area + (size / grain + 1) * sizeof(void *));
    struct block *block = malloc(sizeof *block);
    struct segment *segment = area && block ? segment_create(size) : NULL;
    if (!segment) {
        free(area);
        free(block);
        return NULL;
    }
    *area = (struct area){.segment = segment, .grain_bits = (unsigned)__builtin_ctzl(grain)};
    *block = (struct block){.span = segment->span, .area = area};
    area->starts[0] = block;
    segment->area = area;
    used += size;
    return block;
}

static void give_back(struct area *area)
{
    struct segment *segment = area->segment;
    struct block *first = area->starts[0];
    const size_t page = (size_t)getpagesize();
    set_state(area, CLEAN);
    if (first->free && !after(first)) {
        claim(first);
        used -= first->span.size;
        segment->area = NULL;
        segment_destroy(segment);
        free(first);
        free(area);
        first = NULL;
    }
    for (struct block *block = first; block; block = after(block)) {
        if (!block->free || !block->dirty)
            continue;
        const size_t within = block->span.start - segment->span.start, from = roundup(within, page),
                     to =
                         MIN(roundup(within + block->dirty, page), (within + block->span.size) / page * page);
        if (from < to)
            arena_discard(segment->place.segment + from, to - from);
        set_dirty(block, 0);
    }
    if (promised > used + HEAP_PROMISE_STEP) {
        arena_renounce(promised - used - HEAP_PROMISE_STEP);
        promised = used + HEAP_PROMISE_STEP;
    }
}

static void trim(size_t most)
{
    while (cached > most) {
        struct area *area = TAILQ_FIRST(&cache);
        if (!area->pinned) {
            give_back(area);
            continue;
        }
        const struct span segment = area->segment->span;
        set_state(area, DUE);
        pthread_mutex_unlock(&mutex);
        node_memory_wants_pages(segment);
        pthread_mutex_lock(&mutex);
    }
}

/* Frees the block, which may be NULL, and if asked this thread's spares. */
static OUT_OF_LINE void put_back(struct block *block, bool with_spares, bool keep_cache)
{
    pthread_mutex_lock(&mutex);
    if (block)
        release(block);
    for (unsigned bin = 0; with_spares && spares && spares->weight; bin++) {
        while ((block = spares->first[bin])) {
            spares->first[bin] = LIST_NEXT(block, link);
            spares->weight -= block->span.size + SPARE_OVERHEAD;
            release(block);
        }
    }
    trim(keep_cache ? cache_most : 0);
    pthread_mutex_unlock(&mutex);
}

static void end_spares(void *own)
{
    put_back(NULL, true, true);
    spares = NULL;
    free(own);
}

/* The heap is the parent's, so a forked child's thread must give nothing back when it ends. */
static void disown_spares(void)
{
    pthread_setspecific(spares_key, NULL);
}

__attribute__((constructor)) static void make_spares_key(void)
{
    pthread_key_create(&spares_key, end_spares);
    pthread_atfork(NULL, NULL, disown_spares);
}

static bool ask_for(size_t total)
{
    size_t share;
    if (!arena_promise(total - promised, &share))
        return false;
    promised = total;
    cache_most = MIN(share / HEAP_SHARE_OF_LIMIT, HEAP_CACHE);
    return true;
}

static struct block *take(size_t size, size_t alignment)
{
    const size_t page = (size_t)getpagesize(), grain = size % page ? CACHE_LINE : page;
    const size_t least = size + MAX(alignment, grain) - grain;
    struct block *block = NULL;
    for (unsigned bin = bin_of(least - 1) + 1; bin < BINS && !block; bin++)
        block = LIST_FIRST(&bins[grain == page][bin]);
    const size_t needed = used + size - (block ? MIN(block->dirty, size) : 0);
    if ((needed > promised || !block) && !ask_for(MAX(needed + HEAP_PROMISE_STEP, promised)))
        return NULL;
    arena_refusal = "the process has no address space (ulimit -v) left";
    const size_t usual = grain == page ? HEAP_PAGES_SEGMENT : HEAP_LINES_SEGMENT;
    if (block)
        claim(block);
    else if (least <= usual / 4)
        block = area_create(usual, grain);
    if (!block && !(block = area_create(roundup(least, page), grain)))
        return NULL;
    struct block *unused = block;
    if (block->span.start % alignment) {
        block = split(unused, alignment - block->span.start % alignment);
        release(unused);
    }
    if (block && block->span.size > size) {
        unused = split(block, size);
        release(unused ? unused : block);
        block = unused ? block : NULL;
    }
    return block;
}

static OUT_OF_LINE struct block *allocate_anew(size_t size, size_t alignment)
{
    if (!spares && (spares = calloc(1, sizeof *spares)))
        pthread_setspecific(spares_key, spares);
    /* What is too large for the cache is never reused, and is not rounded as far. */
    const size_t page = (size_t)getpagesize();
    size = MIN(MAX(size, 1), PTRDIFF_MAX / 2);
    size = roundup(size, size > HEAP_CACHE ? page : (size_t)1 << step_bits(size));
    size = alignment > page ? roundup(size, page) : size;
    struct block *block = NULL;
    for (int tries = 0; tries < 2 && !block; tries++) {
        if (tries)
            put_back(NULL, true, false);
        pthread_mutex_lock(&mutex);
        block = take(size, MAX(alignment, 1));
        pthread_mutex_unlock(&mutex);
    }
    if (block)
        block->bin = bin_of(size);
    return block;
}

static ALWAYS_INLINED struct block *allocate(size_t size, size_t alignment)
{
    struct block *block = NULL;
    if (LIKELY(size - 1 < HEAP_SPARE_LARGEST && alignment <= CACHE_LINE && spares))
        block = spares->first[bin_of(size - 1) + 1];
    if (LIKELY(block)) {
        spares->first[block->bin] = LIST_NEXT(block, link);
        spares->weight -= block->span.size + SPARE_OVERHEAD;
    } else if (!(block = allocate_anew(size, alignment))) {
        return NULL;
    }
    block->live = true;
    return block;
}

void *node_memory_reserve(size_t size, size_t alignment)
{
    const struct block *block = allocate(size, alignment);
    return block ? (void *)block->span.start : NULL;
}

void *node_memory_alloc(size_t size, size_t alignment)
{
    const struct block *block = allocate(size, alignment);
    if (!block)
        return NULL;
    char *base = (char *)block->span.start;
    const struct segment *segment = block->area->segment;
    if (size <= HEAP_BLINDLY_ZEROED && (block->dirty || block->area->grain_bits == LINE_BITS))
        return memset(base, 0, size);
    arena_copy(segment->place.segment + (block->span.start - segment->span.start), size, base, NULL);
    return base;
}

static inline struct block *live_block(const void *base)
{
    const struct segment *segment = segment_holding((uintptr_t)base);
    struct block *block = segment && segment->area ? *entry(segment->area, (uintptr_t)base) : NULL;
    return block && block->span.start == (uintptr_t)base && block->live ? block : NULL;
}

size_t node_memory_size(const void *base)
{
    return live_block(base) ? live_block(base)->span.size : 0;
}

bool node_memory_free(void *base)
{
    struct block *block = live_block(base);
    if (UNLIKELY(!block))
        return false;
    const size_t size = block->span.size;
    block->live = false;
    block->dirty = size;
    if (UNLIKELY(size > HEAP_SPARE_LARGEST || !spares || spares->weight + size > HEAP_SPARES)) {
        put_back(block, size <= HEAP_SPARE_LARGEST, true);
        return true;
    }
    LIST_NEXT(block, link) = spares->first[block->bin];
    spares->first[block->bin] = block;
    spares->weight += size + SPARE_OVERHEAD;
    return true;
}

/* An adapter that pins a segment gives it all its pages. */
struct span node_memory_pin(const void *base, size_t size)
{
    const struct segment *segment = segment_holding((uintptr_t)base);
    if (!segment || !segment->area || !span_holds(&segment->span, (uintptr_t)base, size))
        return (struct span){0};
    struct area *area = segment->area;
    pthread_mutex_lock(&mutex);
    area->pinned = true;
    for (struct block *block = area->starts[0]; block; block = after(block))
        if (block->free)
            set_dirty(block, block->span.size);
    set_state(area, CACHED);
    pthread_mutex_unlock(&mutex);
    return segment->span;
}

void node_memory_unpin(struct span segment)
{
    pthread_mutex_lock(&mutex);
    struct area *area = segment_holding(segment.start)->area;
    area->pinned = false;
    if (area->state == DUE)
        give_back(area);
    pthread_mutex_unlock(&mutex);
}
