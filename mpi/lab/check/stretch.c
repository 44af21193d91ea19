/* A sorted array of stretches in two levels. A tree with a node for each would spend its time in cache
 * misses. Only where a stretch starts is kept: it ends where the next one does. */
#include "mpi/lab/check/stretch.h"

enum { PER_BLOCK = 32 };

struct block {
    size_t count;
    uintptr_t starts[PER_BLOCK];
    struct stretch stretches[PER_BLOCK];
};

static struct block **blocks;
static uintptr_t *block_starts;
static size_t block_count, block_room;

struct place {
    size_t block, index;
};

#define OPEN_GAP(array, at, count) \
    memmove(&(array)[(at) + 1], &(array)[at], ((count) - (at)) * sizeof((array)[0]))
#define CLOSE_GAP(array, at, count) \
    memmove(&(array)[at], &(array)[(at) + 1], ((count) - (at)-1) * sizeof((array)[0]))

static struct block *block_add(size_t at, uintptr_t start)
{
    if (!blocks || block_count == block_room) {
        block_room = 2 * block_room + 1;
        blocks = runtime_realloc(blocks, block_room, sizeof(void *));
        block_starts = runtime_realloc(block_starts, block_room, sizeof *block_starts);
    }
    OPEN_GAP(blocks, at, block_count);
    OPEN_GAP(block_starts, at, block_count);
    block_count++;
    block_starts[at] = start;
    return blocks[at] = runtime_alloc(1, sizeof(struct block));
}

/* The last of them that is not above the address. Without branches, which here would be guesses. */
static size_t search(const uintptr_t *starts, size_t count, uintptr_t address)
{
    size_t low = 0;
    for (; count > 1; count -= count / 2)
        low += starts[low + count / 2] <= address ? count / 2 : 0;
    return low;
}

static struct place find(uintptr_t address)
{
    if (!blocks)
        block_add(0, 0)->count = 1;
    const size_t block = search(block_starts, block_count, address);
    return (struct place){block, search(blocks[block]->starts, blocks[block]->count, address)};
}

static struct stretch *stretch_at(struct place place)
{
    return &blocks[place.block]->stretches[place.index];
}

static struct place after(struct place place)
{
    return ++place.index < blocks[place.block]->count ? place : (struct place){place.block + 1, 0};
}

static struct place before(struct place place)
{
    return place.index ? (struct place){place.block, place.index - 1}
                       : (struct place){place.block - 1, blocks[place.block - 1]->count - 1};
}

static uintptr_t start_of(struct place place)
{
    return place.block == block_count ? UINTPTR_MAX
           : place.index              ? blocks[place.block]->starts[place.index]
                                      : block_starts[place.block];
}

void stretch_resize(struct stretch *stretch, uint32_t count)
{
    if (count > stretch->count) {
        stretch->entries = runtime_realloc(stretch->entries, count, sizeof *stretch->entries);
    } else if (!count) {
        free(stretch->entries);
        stretch->entries = NULL;
    }
    stretch->count = count;
}

/* Cuts a stretch in two, and gives the lower part. */
static struct place cut(struct place place, uintptr_t at)
{
    enum { HALF = PER_BLOCK / 2 };
    struct block *block = blocks[place.block];
    if (block->count == PER_BLOCK) {
        struct block *upper = block_add(place.block + 1, block->starts[HALF]);
        memcpy(upper->starts, block->starts + HALF, HALF * sizeof *block->starts);
        memcpy(upper->stretches, block->stretches + HALF, HALF * sizeof *block->stretches);
        block->count = upper->count = HALF;
        if (place.index >= HALF)
            place = (struct place){place.block + 1, place.index - HALF};
        block = blocks[place.block];
    }
    OPEN_GAP(block->starts, place.index, block->count);
    OPEN_GAP(block->stretches, place.index, block->count);
    block->count++;
    block->starts[place.index + 1] = at;
    struct stretch *lower = stretch_at(place), *upper = lower + 1;
    if (lower->count)
        upper->entries = runtime_realloc(NULL, lower->count, sizeof *upper->entries);
    for (uint32_t i = 0; i < lower->count; i++)
        (upper->entries[i] = lower->entries[i]).ending->users++;
    return place;
}

/* Makes a stretch part of the one before, if they are alike. Gives the place of its bytes. */
static struct place join(struct place place)
{
    if (place.block == block_count || !start_of(place))
        return place;
    const struct place lower = before(place);
    struct stretch *a = stretch_at(lower), *b = stretch_at(place);
    if (a->count != b->count || a->exposures != b->exposures || a->win != b->win ||
        (a->count && memcmp(a->entries, b->entries, a->count * sizeof *a->entries) != 0))
        return place;
    for (uint32_t i = 0; i < b->count; i++)
        b->entries[i].ending->users--;
    free(b->entries);
    struct block *block = blocks[place.block];
    CLOSE_GAP(block->starts, place.index, block->count);
    CLOSE_GAP(block->stretches, place.index, block->count);
    block_starts[place.block] = block->starts[0];
    if (--block->count == 0) {
        free(block);
        CLOSE_GAP(blocks, place.block, block_count);
        CLOSE_GAP(block_starts, place.block, block_count);
        block_count--;
    }
    return lower;
}

void stretches_visit(uintptr_t start, size_t size, stretch_visitor *act, void *argument)
{
    const uintptr_t end = size > UINTPTR_MAX - start ? UINTPTR_MAX : start + size;
    if (start == end)
        return;
    struct place place = find(start);
    if (start_of(place) < start)
        place = after(cut(place, start));
    while (start < end) {
        uintptr_t next = start_of(after(place));
        if (next > end)
            place = cut(place, next = end);
        act(stretch_at(place), (struct span){start, next - start}, argument);
        place = after(join(place));
        start = next;
    }
    join(place);
}

void stretches_sweep(stretch_visitor *act)
{
    static size_t blocks_left;
    if (block_count < 2 * blocks_left + PER_BLOCK)
        return;
    stretches_visit(0, SIZE_MAX, act, NULL);
    blocks_left = block_count;
}

bool history_is_exposed(uintptr_t address)
{
    return stretch_at(find(address))->exposures;
}

/* Stretches with nothing in them are always joined, so the second of any two has something. */
bool history_watches(uintptr_t start, size_t size)
{
    const struct place place = find(start);
    return stretch_at(place)->count || stretch_at(place)->exposures || start_of(after(place)) - start < size;
}
