#include "tools/explore/memory.h"

#include <stdlib.h>

#include "runtime/runtime.h"

enum { MOST_BYTES = 16 << 20 };

static struct region {
    int rank;
    struct win *win;
    name_t place;
    uint64_t address, reached_at, size; /* what operations call it, and where the bytes are */
    bool counters;
    char *known; /* its bytes, as of the latest event */
    struct region *next;
} * regions;
static unsigned regions_made[MOST_RANKS];

void memory_clear(void)
{
    regions = NULL;
    memset(regions_made, 0, sizeof regions_made);
}

void memory_withdraw(int rank, const struct win *win, uint64_t address)
{
    for (struct region **link = &regions, *region; (region = *link);) {
        if (region->rank == rank && region->win == win && (!address || region->address == address)) {
            history_touch((struct touch){region->place, 0, region->size, CHANGE_STORE, ANY_CHANGE, false});
            *link = region->next;
        } else {
            link = &region->next;
        }
    }
}

void memory_note(int rank, const struct note *note)
{
    struct win *win = window_at(rank, note->object);
    const bool counters = note->kind == NOTE_COUNTERS;
    const uint64_t address = note->values[0],
                   size = counters ? note->values[1] * sizeof(uint64_t) : note->values[2];
    const uint64_t gone = counters ? memory_counter(win, rank, 0) : size ? 0 : address;
    if (gone)
        memory_withdraw(rank, win, gone);
    if (!size)
        return;
    if (size > MOST_BYTES)
        ranks_refuse(
            "--all and --replay take at most %d MiB in a rank's part of a window, and rank %d has %zu "
            "bytes",
            MOST_BYTES >> 20, rank, (size_t)size);
    struct region *region = history_allocate(1, sizeof *region);
    *region = (struct region){.rank = rank,
                              .win = win,
                              .place = name_of(PLACE_MEMORY, rank, 0, regions_made[rank]++),
                              .address = address,
                              .reached_at = counters ? address : note->values[1],
                              .size = size,
                              .counters = counters,
                              .known = history_allocate(size, 1),
                              .next = regions};
    regions = region;
    rank_read(rank, region->reached_at, region->known, region->size);
    history_touch((struct touch){region->place, 0, region->size, CHANGE_STORE, ANY_CHANGE, false});
}

static bool can_load(int rank, const struct region *region)
{
    return region->rank == rank || (region->win->shared && region->win->members >> rank & 1);
}

bool memory_is_within_reach(int rank)
{
    const struct region *region = regions;
    while (region && !can_load(rank, region))
        region = region->next;
    return region;
}

uint64_t memory_counter(const struct win *win, int rank, int index)
{
    const struct region *region = regions;
    while (region && !(region->counters && region->win == win && region->rank == rank))
        region = region->next;
    return region ? region->address + (size_t)index * sizeof(uint64_t) : 0;
}

/* The part of a block that lies in one region. */
struct part {
    struct region *region;
    size_t offset, size, position; /* the position is in the block */
};

/* Starts from zeros. False at the end, or at bytes that no region has. */
static bool next_part(const struct block *block, struct part *part)
{
    part->position += part->size;
    const size_t left = block->size - part->position;
    for (part->region = left ? regions : NULL; part->region; part->region = part->region->next) {
        const struct region *region = part->region;
        part->offset = block->address + part->position - region->address;
        if (region->rank == block->rank && region->win == block->win && part->offset < region->size) {
            part->size = left < region->size - part->offset ? left : region->size - part->offset;
            return true;
        }
    }
    return false;
}

bool memory_read(struct block block, char *to)
{
    struct part part = {0};
    while (next_part(&block, &part))
        if (!rank_read(block.rank, part.region->reached_at + part.offset, to + part.position, part.size))
            return false;
    return part.position == block.size;
}

bool memory_write(struct block block, const char *from)
{
    struct part part = {0};
    while (next_part(&block, &part)) {
        memcpy(part.region->known + part.offset, from + part.position, part.size);
        if (!rank_write(block.rank, part.region->reached_at + part.offset, from + part.position, part.size))
            return false;
    }
    return part.position == block.size;
}

void memory_touch(struct block block, uint64_t does, uint64_t minds)
{
    for (struct part part = {0}; next_part(&block, &part);)
        history_touch(
            (struct touch){part.region->place, part.offset, part.offset + part.size, does, minds, false});
}

static void note_stores(struct region *region)
{
    char *now = runtime_realloc(NULL, region->size, 1);
    if (rank_read(region->rank, region->reached_at, now, region->size) &&
        memcmp(now, region->known, region->size) != 0) {
        size_t low = 0, high = region->size;
        while (now[low] == region->known[low])
            low++;
        while (now[high - 1] == region->known[high - 1])
            high--;
        memcpy(region->known, now, region->size);
        history_touch((struct touch){region->place, low, high, CHANGE_STORE, ANY_CHANGE, false});
        history_fruitful();
    }
    free(now);
}

void memory_note_look(int rank)
{
    for (const struct region *region = regions; region; region = region->next)
        if (region->rank == rank && memory_counter(region->win, rank, 0))
            history_touch((struct touch){region->place, 0, region->size, 0, ~CHANGE_HIDDEN, false});
}

void memory_note_code(int rank, bool polls)
{
    for (struct region *region = regions; region; region = region->next) {
        if (!can_load(rank, region) || region->counters)
            continue;
        history_touch((struct touch){region->place, 0, region->size, 0, ~CHANGE_HIDDEN,
                                     !polls && !region->win->shared});
        note_stores(region);
    }
}
