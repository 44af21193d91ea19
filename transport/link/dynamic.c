/* An origin asks the target about an address that it does not know, and remembers the region. The target
 * remembers who asked, and a detach tells them before it returns, so no key or mapping goes stale. */
#include "transport/link/dynamic.h"

#include "transport/link/flight.h"
#include "transport/link/wire.h"
#include "transport/transport.h"

struct asker {
    int peer;
    uint64_t control;
};

struct attachment {
    struct link_region region;
    size_t asker_count;
    struct asker *askers;
};

/* The latest regions that were detached, only to explain an error. */
enum { REMEMBERED = 256 };
struct detached_regions {
    size_t count;
    struct span spans[REMEMBERED];
};

/* All four messages. A question gives only the region's start. Its refusal gives a region of no size, which
 * has that start only if it was detached. */
struct region_message {
    uint64_t control, sender_control, question;
    int64_t sender;
    struct link_region region;
};

static void tell(const struct link_set *set, struct asker to, unsigned kind, uint64_t question,
                 const struct link_region *region)
{
    const struct region_message message = {to.control, (uintptr_t)set->control, question, set->rank, *region};
    am_send(to.peer, kind, &message, sizeof message, NULL, 0);
    am_push(to.peer);
    am_wake(to.peer);
}

static struct asker target_of(const struct link *link)
{
    return (struct asker){link->peer, link_name(link)};
}

static struct link *link_to_sender(const struct region_message *message)
{
    return link_set_named(message->control)->links[message->sender];
}

static bool was_detached(const struct link_set *set, uint64_t address)
{
    for (size_t i = 0; set->detached && i < REMEMBERED; i++)
        if (span_holds(&set->detached->spans[i], address, 1))
            return true;
    return false;
}

AM_HANDLER(WIRE_LOCATE, const struct region_message *message)
{
    struct link_set *set = link_set_named(message->control);
    const uint64_t address = message->region.span.start;
    struct attachment *found = (void *)span_holding(&set->attachments, address, 1);
    const struct asker asker = {peer, message->sender_control};
    if (found) {
        const size_t count = found->asker_count++;
        if ((count & (count - 1)) == 0)
            found->askers = runtime_realloc(found->askers, count ? 2 * count : 1, sizeof *found->askers);
        found->askers[count] = asker;
    }
    tell(set, asker, WIRE_LOCATED, message->question,
         found ? &found->region
               : &(struct link_region){.span.start = was_detached(set, address) ? address : 0});
}

/* The handler does the remembering, so that it is in order with the news of a detach. */
AM_HANDLER(WIRE_LOCATED, const struct region_message *message)
{
    struct link *link = link_to_sender(message);
    const struct span *span = &message->region.span;
    ((struct link_question *)(uintptr_t)message->question)->stage =
        span->size ? QUESTION_NONE : QUESTION_REFUSED;
    link->refused_as_detached = span->size ? link->refused_as_detached : span->start;
    if (!span->size ||
        span_overlapping(&link->known_regions, span->start, span->size)) /* two threads asked */
        return;
    struct link_region *region = runtime_alloc(1, sizeof *region);
    *region = message->region;
    region_reach(region, peer);
    pthread_mutex_lock(&link->set->mutex);
    span_insert(&link->known_regions, &region->span);
    pthread_mutex_unlock(&link->set->mutex);
    if (region->mapped)
        link->maps_regions = true;
}

/* Under the set's mutex. */
static void forget_mapping(struct link *link, const struct span *span)
{
    for (size_t i = 0; i < LINK_RECENT_MAPPINGS; i++)
        if (link->mappings.recent[i].start == span->start)
            link->mappings.recent[i].size = 0;
}

static void forget(struct link *link, struct link_region *region)
{
    pthread_mutex_lock(&link->set->mutex);
    link->latest_region = NULL;
    forget_mapping(link, &region->span);
    span_remove(&link->known_regions, &region->span);
    pthread_mutex_unlock(&link->set->mutex);
    region_forget(region);
    free(region);
}

AM_HANDLER(WIRE_DETACHED, const struct region_message *message)
{
    struct link *link = link_to_sender(message);
    struct link_region *region = (void *)span_holding(&link->known_regions, message->region.span.start, 1);
    if (region)
        forget(link, region);
}

void dynamic_forget_all(struct link *link)
{
    for (struct span *span; (span = span_any(&link->known_regions));)
        forget(link, (struct link_region *)span);
}

AM_HANDLER(WIRE_FAULT, const void *message)
{
    flight_note_fault(link_to_sender(message));
}

void dynamic_send_fault(const struct link *link)
{
    tell(link->set, target_of(link), WIRE_FAULT, 0, &(struct link_region){0});
}

/* Under either lock. */
static ALWAYS_INLINED const struct link_region *find(struct link *link, uint64_t address)
{
    if (link->rank == link->set->rank)
        return (void *)span_holding(&link->set->attachments, address, 1);
    const struct link_region *region = atomic_load_explicit(&link->latest_region, memory_order_relaxed);
    if (region && span_holds(&region->span, address, 1))
        return region;
    region = (void *)span_holding(&link->known_regions, address, 1);
    atomic_store_explicit(&link->latest_region, region, memory_order_relaxed);
    return region;
}

enum dynamic_search dynamic_locate(struct link *link, uint64_t address, struct link_question *question,
                                   const struct link_region **region)
{
    if (UNLIKELY(question->stage == QUESTION_ASKED))
        return DYNAMIC_ASKING;
    const bool refused = question->stage == QUESTION_REFUSED || link->rank == link->set->rank;
    const struct link_region *found = find(link, address);
    question->stage = found || refused ? QUESTION_NONE : QUESTION_ASKED;
    if (LIKELY(found))
        *region = found;
    else if (!refused)
        tell(link->set, target_of(link), WIRE_LOCATE, (uintptr_t)question,
             &(struct link_region){.span = {address}});
    return found ? DYNAMIC_FOUND : refused ? DYNAMIC_ABSENT : DYNAMIC_ASKING;
}

size_t link_attached_bytes(struct link *link, uint64_t address)
{
    const struct link_region *region = find(link, address);
    if (UNLIKELY(!region)) {
        struct link_question question = {QUESTION_NONE};
        PROGRESS_UNTIL(dynamic_locate(link, address, &question, &region) != DYNAMIC_ASKING);
    }
    return region ? region->span.size - (address - region->span.start) : 0;
}

bool link_was_detached(const struct link *link, uint64_t address)
{
    return link->rank == link->set->rank ? was_detached(link->set, address)
                                         : address && link->refused_as_detached == address;
}

/* The mapping outlives the mutex, since no valid program detaches what is being accessed. */
char *dynamic_search_mapping(struct link *link, uint64_t address, size_t size)
{
    pthread_mutex_lock(&link->set->mutex);
    const struct link_region *region = find(link, address);
    char *mapping = region && region->mapped && span_holds(&region->span, address, size)
                        ? region_local(region, address)
                        : NULL;
    if (mapping) {
        struct link_mapping *oldest =
            &link->mappings.recent[link->mappings.version++ / 2 % LINK_RECENT_MAPPINGS];
        oldest->start = region->span.start;
        oldest->size = region->span.size;
        oldest->mapped = region->mapped;
        link->mappings.version++;
    }
    pthread_mutex_unlock(&link->set->mutex);
    return mapping;
}

bool dynamic_is_attached(struct link_set *set, const struct link_run *run)
{
    for (size_t block = 0; block < run->count; block++) {
        const uint64_t start = run->address + block * (uint64_t)run->stride;
        for (uint64_t address = start; address - start < run->length;) {
            const struct span *span = span_holding(&set->attachments, address, 1);
            if (!span)
                return false;
            address = span->start + span->size;
        }
    }
    return true;
}

void link_attach(struct link_set *set, const void *base, void *memory, size_t size)
{
    struct attachment *attachment = runtime_alloc(1, sizeof *attachment);
    region_expose(&attachment->region, memory, size, set->spans_nodes);
    attachment->region.shift = (uintptr_t)memory - (uintptr_t)base;
    attachment->region.span.start = (uintptr_t)base;
    pthread_mutex_lock(&set->mutex);
    span_insert(&set->attachments, &attachment->region.span);
    pthread_mutex_unlock(&set->mutex);
}

static struct attachment *take_out(struct link_set *set, const struct span *span)
{
    pthread_mutex_lock(&set->mutex);
    struct link *self = set->links[set->rank];
    if (self->set)
        forget_mapping(self, span);
    span_remove(&set->attachments, span);
    pthread_mutex_unlock(&set->mutex);
    return (struct attachment *)span;
}

static void destroy(struct attachment *attachment)
{
    region_withdraw(&attachment->region);
    free(attachment->askers);
    free(attachment);
}

void link_drop_attachment(struct link_set *set, const struct span *attachment)
{
    destroy(take_out(set, attachment));
}

void link_detach(struct link_set *set, const struct span *span)
{
    struct attachment *attachment = take_out(set, span);
    if (!set->detached)
        set->detached = runtime_alloc(1, sizeof *set->detached);
    set->detached->spans[set->detached->count++ % REMEMBERED] = *span;
    for (size_t i = 0; i < attachment->asker_count; i++) {
        tell(set, attachment->askers[i], WIRE_DETACHED, 0, &attachment->region);
        am_mark(attachment->askers[i].peer);
    }
    for (size_t i = 0; i < attachment->asker_count; i++) {
        const uint64_t mark = transport_mark(attachment->askers[i].peer);
        PROGRESS_UNTIL(am_reached(attachment->askers[i].peer, mark));
    }
    destroy(attachment);
}
