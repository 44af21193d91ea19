/* A radix tree over the address space. A node is a table of smaller nodes, or else the one stretch of all its
 * bytes. Stretches never change, and equal ones are mostly shared, so a word of a window costs one pointer.
 */
#include "mpi/lab/check/stretch.h"

enum { AHEAD = 32, RECENT = 1024, SWEEP_AFTER = 1 << 12 };

/* A table's address plus 1, or a stretch's, or 0 for no history. A node of each level has 2^shift bytes. */
typedef uintptr_t node;
static const uint8_t shifts[] = {57, 45, 33, 21, 12, 3, 2, 0};
enum { WORD_LEVEL = 5, BYTE_LEVEL = 7 };
#define BYTES_OF(level) ((uintptr_t)1 << shifts[level])
#define CHILDREN(level) (BYTES_OF(level) >> shifts[(level) + 1])
#define IS_TABLE(node) ((node)&1)
#define CHILD(table, level, at) \
    ((node *)((table)-1) + (((at) & (BYTES_OF(level) - 1)) >> shifts[(level) + 1]))

static node root;
static size_t nodes, nodes_outside; /* the second were made outside windows, since the last sweep */
static struct stretch *recent[RECENT];
static const struct stretch no_history;

struct visit {
    stretch_visitor *act;
    void *argument;
    uintptr_t end;
    node old, new; /* the last change, which neighbours repeat */
};

static void release(node it, size_t times)
{
    struct stretch *stretch = (struct stretch *)it;
    if (!stretch || (stretch->users -= times))
        return;
    if (recent[stretch->place] == stretch)
        recent[stretch->place] = NULL;
    for (uint32_t i = 0; i < stretch->count; i++)
        ending_release(stretch->entries[i].ending);
    free(stretch);
}

static node retain(node it, size_t times)
{
    if (it)
        ((struct stretch *)it)->users += times;
    return it;
}

static bool are_alike(const struct stretch *a, const struct stretch *b)
{
    return a->count == b->count && a->exposures == b->exposures && a->win == b->win &&
           !memcmp(a->entries, b->entries, a->count * sizeof *a->entries);
}

static node share(const struct stretch *draft)
{
    uint64_t hash = draft->exposures;
    for (const struct kept *it = draft->entries; it < draft->entries + draft->count; it++)
        hash = (hash + (uintptr_t)it->ending + 3 * (uintptr_t)it->site + it->seen_at) *
               UINT64_C(0x9e3779b97f4a7c15);
    const size_t place = (hash >> 40) % RECENT, size = sizeof *draft + draft->count * sizeof *draft->entries;
    if (recent[place] && are_alike(recent[place], draft))
        return (node)recent[place];
    struct stretch *made = recent[place] = memcpy(runtime_realloc(NULL, 1, size), draft, size);
    made->users = 0;
    made->place = place;
    for (uint32_t i = 0; i < made->count; i++)
        made->entries[i].ending->users++;
    return (node)made;
}

static void change(node *place, uintptr_t start, struct visit *visit)
{
    static struct stretch *draft;
    static size_t room;
    if (*place != visit->old) {
        const struct stretch *old = *place ? (struct stretch *)*place : &no_history;
        const size_t size = sizeof *old + old->count * sizeof *old->entries;
        if (room <= size)
            draft = runtime_realloc(draft, 1, room = size + sizeof *old->entries);
        visit->act(memcpy(draft, old, size), (struct span){start, visit->end - start}, visit->argument);
        visit->old = *place;
        visit->new = are_alike(draft, &no_history) ? 0 : are_alike(draft, old) ? *place : share(draft);
    }
    *place = retain(visit->new, 1);
    release(visit->old, 1);
}

static void split(node *place, unsigned level)
{
    const size_t count = CHILDREN(level);
    node *table = runtime_realloc(NULL, count, sizeof *table);
    for (size_t i = 0; i < count; i++)
        table[i] = *place;
    nodes += count;
    nodes_outside += *place && ((struct stretch *)*place)->exposures ? 0 : count;
    retain(*place, count - 1);
    *place = (node)table + 1;
}

static void join_if_alike(node *place, unsigned level)
{
    node *table = (node *)(*place - 1);
    if (memcmp(table, table + 1, (CHILDREN(level) - 1) * sizeof *table) != 0)
        return;
    release(*place = *table, CHILDREN(level) - 1);
    nodes -= CHILDREN(level);
    free(table);
}

/* The range lies within the node. */
static void visit_node(node *place, unsigned level, uintptr_t start, uintptr_t end, struct visit *visit)
{
    if (!IS_TABLE(*place))
        split(place, level);
    const uintptr_t step = BYTES_OF(level + 1), size = end - start;
    for (node *child = CHILD(*place, level, start); start < end; child++) {
        const uintptr_t next = smaller((start | (step - 1)) + 1, end);
        if (end - start > AHEAD * step)
            __builtin_prefetch((void *)child[AHEAD]);
        if (next - start < step || IS_TABLE(*child))
            visit_node(child, level + 1, start, next, visit);
        else
            change(child, start, visit);
        start = next;
    }
    if (size == BYTES_OF(level))
        join_if_alike(place, level);
}

/* The smallest node that holds the address and the last one. */
static ALWAYS_INLINED node *descend(uintptr_t address, uintptr_t last, unsigned deepest, unsigned *level)
{
    node *place = &root;
#pragma GCC unroll 8
    for (*level = 0; *level < deepest; ++*level) {
        if (!IS_TABLE(*place) || (address ^ last) >> shifts[*level + 1])
            break;
        place = CHILD(*place, *level, address);
    }
    return place;
}

void stretches_visit(const uintptr_t *starts, size_t count, size_t size, stretch_visitor *act, void *argument)
{
    struct visit visit = {act, argument, .old = 1};
    unsigned level;
    const node *words[BLOCKS_MOST];
    for (size_t i = 1; i < count; i++) /* so that the cache misses overlap */
        __builtin_prefetch(words[i] = descend(starts[i], starts[i], WORD_LEVEL, &level));
    for (size_t i = 1; i < count; i++)
        __builtin_prefetch((void *)*words[i]), __builtin_prefetch((char *)*words[i] + CACHE_LINE);
    for (const uintptr_t *start = starts; size && start < starts + count; start++) {
        visit.end = smaller(*start + size, BYTES_OF(0));
        node *place = descend(*start, visit.end - 1, BYTE_LEVEL, &level);
        if (size == BYTES_OF(level) && !IS_TABLE(*place))
            change(place, *start, &visit);
        else if (*start < visit.end)
            visit_node(place, level, *start, visit.end, &visit);
    }
}

void stretches_sweep(stretch_visitor *act)
{
    if (nodes_outside < nodes / 2 + SWEEP_AFTER)
        return;
    stretches_visit(&(uintptr_t){0}, 1, SIZE_MAX, act, NULL);
    nodes_outside = 0;
}

const struct stretch *stretch_at(struct span *bytes)
{
    node first = 0;
    size_t size = 0;
    for (unsigned level; size < bytes->size;
         size += BYTES_OF(level) - ((bytes->start + size) & (BYTES_OF(level) - 1))) {
        const node it = *descend(bytes->start + size, bytes->start + size, BYTE_LEVEL, &level);
        if (size && it != first)
            break;
        first = it;
    }
    bytes->size = smaller(size, bytes->size);
    return first ? (struct stretch *)first : &no_history;
}
