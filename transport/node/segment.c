/* Keeps one mapping of each segment. One without users is idle, and the oldest idle ones go when there are
 * too many or room is needed. The mutex guards the tree, the idle list, the users and writes to the table. */
#include "transport/node/segment.h"

#include "transport/node/arena.h"

#define GRANULE ((size_t)1 << GRANULE_BITS)

static const char no_room[] = "the process has no address space (ulimit -v) or mappings left";
segment_leaf *_Atomic segment_root[SEGMENT_LEVEL];
atomic_bool node_memory_is_limited;
const void *(*node_memory_twin)(const void *base, size_t size);
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *by_place;
static TAILQ_HEAD(, segment) idle = TAILQ_HEAD_INITIALIZER(idle);
static size_t idle_bytes, idle_most;

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct node_place, within));
}

static struct segment *segment_at(const struct node_place *place)
{
    char **found = tfind(place, &by_place, compare);
    return found ? CONTAINER_OF(*found, struct segment, place) : NULL;
}

/* Points the table's entries for the span at the segment, or at nothing. */
static bool enter(struct span span, struct segment *segment)
{
    for (uintptr_t granule = span.start / GRANULE; granule * GRANULE < span.start + span.size; granule++) {
        segment_leaf *_Atomic *leaf = &segment_root[granule / SEGMENT_LEVEL % SEGMENT_LEVEL];
        if (!*leaf && segment)
            *leaf = calloc(1, sizeof **leaf);
        if (!*leaf)
            return false;
        atomic_store_explicit(&(**leaf)[granule % SEGMENT_LEVEL], segment, memory_order_release);
    }
    return true;
}

static void unmap(struct segment *segment)
{
    enter(segment->span, NULL);
    tdelete(&segment->place, &by_place, compare);
    munmap((void *)segment->span.start, roundup(segment->span.size, GRANULE));
    free(segment);
}

static struct segment *take_idle(struct segment *segment)
{
    TAILQ_REMOVE(&idle, segment, idle);
    idle_bytes -= segment->span.size;
    return segment;
}

static void trim_idle(size_t most)
{
    for (struct segment *segment = TAILQ_FIRST(&idle), *next; idle_bytes > most; segment = next) {
        next = TAILQ_NEXT(segment, idle);
        unmap(take_idle(segment));
    }
}

/* Asks for more than the size, since the last of the address space must be left to malloc. */
static char *find_room(size_t size)
{
    size += HEAP_ADDRESS_SLACK;
    char *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) {
        arena_refusal = no_room;
        trim_idle(0);
        room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return room == MAP_FAILED ? NULL : room;
}

static struct segment *map(const struct node_place *place)
{
    const size_t size = (size_t)place->segment_pages * (size_t)getpagesize(), whole = roundup(size, GRANULE);
    const uint64_t limit = runtime_limit(RLIMIT_AS);
    node_memory_is_limited = limit != RLIM_INFINITY;
    idle_most = MIN((size_t)HEAP_IDLE_MAPPED_MIB << 20, limit / HEAP_SHARE_OF_LIMIT);
    struct segment *segment = malloc(sizeof *segment);
    char *room = segment ? find_room(whole) : NULL;
    if (!room) {
        free(segment);
        return NULL;
    }
    const size_t before = -(uintptr_t)room % GRANULE;
    if (before)
        munmap(room, before);
    munmap(room + before + whole, HEAP_ADDRESS_SLACK - before);
    *segment = (struct segment){.span = {(uintptr_t)room + before, size}, .place = *place};
    if (arena_map(place->file, place->segment, size, room + before) &&
        tsearch(&segment->place, &by_place, compare) && enter(segment->span, segment))
        return segment;
    unmap(segment);
    return NULL;
}

static struct segment *hold(const struct node_place *place)
{
    pthread_mutex_lock(&mutex);
    struct segment *segment = segment_at(place);
    if (!segment)
        segment = map(place);
    else if (!segment->users)
        take_idle(segment);
    if (segment)
        segment->users++;
    else
        arena_refusal = no_room;
    pthread_mutex_unlock(&mutex);
    return segment;
}

void *node_memory_map(const struct node_place *place)
{
    const struct segment *segment = place->segment ? hold(place) : NULL;
    return segment ? (void *)(segment->span.start + place->within) : NULL;
}

static void let_go(const struct node_place *place, bool may_return)
{
    pthread_mutex_lock(&mutex);
    struct segment *segment = segment_at(place);
    if (--segment->users == 0 && may_return && segment->span.size <= idle_most) {
        TAILQ_INSERT_TAIL(&idle, segment, idle);
        idle_bytes += segment->span.size;
        trim_idle(idle_most);
    } else if (segment->users == 0) {
        unmap(segment);
    }
    pthread_mutex_unlock(&mutex);
}

void node_memory_unmap(const struct node_place *place)
{
    let_go(place, true);
}

struct node_place node_memory_find(const void *base, size_t size)
{
    base = UNLIKELY(node_memory_twin) ? node_memory_twin(base, size) : base;
    const struct segment *segment = segment_holding((uintptr_t)base);
    if (!segment || !span_holds(&segment->span, (uintptr_t)base, size))
        return (struct node_place){0};
    struct node_place place = segment->place;
    place.within = (uintptr_t)base - segment->span.start;
    return place;
}

bool node_memory_has_slack(void)
{
    pthread_mutex_lock(&mutex);
    char *room = find_room(0);
    pthread_mutex_unlock(&mutex);
    return room && munmap(room, HEAP_ADDRESS_SLACK) == 0;
}

static struct segment *hold_own(uint64_t offset, size_t size)
{
    return hold(&(struct node_place){offset, (uint32_t)howmany(size, (size_t)getpagesize()), arena_own, 0});
}

struct segment *segment_create(size_t size)
{
    const uint64_t offset = arena_reserve(size);
    struct segment *segment = offset ? hold_own(offset, size) : NULL;
    if (offset && !segment)
        arena_return(offset, size);
    return segment;
}

void segment_destroy(struct segment *segment)
{
    const struct node_place place = segment->place;
    const size_t size = segment->span.size;
    let_go(&place, false);
    arena_return(place.segment, size);
}

void *node_memory_open(size_t common_size)
{
    const struct segment *common = hold_own(arena_open(common_size), common_size);
    if (!common)
        runtime_fatal("cannot set up shared memory: %s", arena_refusal);
    return (void *)common->span.start;
}

void node_memory_release(uint32_t file)
{
    pthread_mutex_lock(&mutex);
    trim_idle(0);
    pthread_mutex_unlock(&mutex);
    arena_release(file);
}
