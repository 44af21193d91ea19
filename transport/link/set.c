/* Makes a set and its links, and settles the kind of each. */
#include "transport/link/set.h"

#include "transport/link/dynamic.h"
#include "transport/link/handler.h"
#include "transport/link/handover.h"
#include "transport/link/kinds.h"
#include "transport/link/queue.h"
#include "transport/transport.h"

/* The columns of a far row. A region takes three: its start, its key, and how the fabric names the start. */
enum { FAR_MEMORY = 0, FAR_CONTROL = 3, FAR_SIZE = 6, FAR_UNIT };
enum { UNREGISTERED, BY_ADDRESS, BY_OFFSET /* plus that offset */ };

bool link_set_open(struct link_set *set, size_t words)
{
    const size_t bytes = sizeof *set->control + words * sizeof *set->control->words;
    struct link_control *control = set->control = node_memory_alloc(bytes, 1);
    if (!control)
        return false;
    region_expose(&control->card.control, control, bytes, set->spans_nodes && !link_set_has_streams(set));
    const struct node_place *place = &control->card.control.place;
    control->gate.name = ((uint64_t)place->file << 40) + place->segment + place->within;
    control->set = set;
    handover_prepare(set);
    return true;
}

static void describe(const struct link_region *region, uint64_t *words)
{
    words[0] = region->span.start;
    words[1] = region->key.key;
    words[2] = !region->registered         ? UNREGISTERED
               : !region->key.address_bias ? BY_ADDRESS
                                           : BY_OFFSET + region->span.start - region->key.address_bias;
}

static struct link_region described(const uint64_t *words, size_t size)
{
    const uint64_t bias = words[2] >= BY_OFFSET ? words[0] - (words[2] - BY_OFFSET) : 0;
    return (struct link_region){
        .span = {words[0], size}, .key = {words[1], bias}, .registered = words[2] != UNREGISTERED};
}

void link_set_expose(struct link_set *set, void *base, size_t size, uint64_t unit, uint64_t offset,
                     struct link_address *address)
{
    struct link_card *card = &set->control->card;
    region_expose(&card->memory, base, size, set->spans_nodes);
    card->unit = unit;
    card->offset = offset;
    address->near = card->control.place;
    address->far.words[FAR_SIZE] = size;
    address->far.words[FAR_UNIT] = unit;
    describe(&card->memory, address->far.words + FAR_MEMORY);
    describe(&card->control, address->far.words + FAR_CONTROL);
    address->granularity = set->granularity;
}

static void *hold(struct link_set *set, const struct node_place *place)
{
    void *mapping = node_memory_map(place);
    if (mapping)
        set->held[set->held_count++] = *place;
    return mapping;
}

bool link_set_map_neighbours(struct link_set *set, const struct link_address *addresses, bool with_memory)
{
    set->held = runtime_realloc(NULL, 2 * (size_t)set->size, sizeof *set->held);
    for (const struct link_address *address = addresses; address < addresses + set->size; address++) {
        if (!transport_is_local(address->peer))
            continue;
        const struct link_control *control = hold(set, &address->near);
        if (!control ||
            (with_memory && control->card.memory.span.size && !hold(set, &control->card.memory.place)))
            return false;
    }
    return true;
}

/* A near row only leads to the control block, which has the rest. Its other columns take a far row's words,
 * so that they widen none. */
void link_set_connect(struct link_set *set, struct link_address *addresses)
{
    const struct directory_row own = addresses[set->rank].far;
    for (struct link_address *address = addresses; address < addresses + set->size; address++) {
        set->granularity = MAX(set->granularity, address->granularity);
        if (set->neighbours.count != 1 && transport_is_local(address->peer)) { /* our own is never read */
            address->far = own;
            memcpy(address->far.words + FAR_MEMORY, &address->near, sizeof address->near);
        }
    }
    directory_make(&set->directory, &addresses->far, sizeof *addresses, (size_t)set->size,
                   set->spans_nodes ? DIRECTORY_COLUMNS : FAR_CONTROL);
    set->connected = true;
    handler_resume_early(set);
    handover_resume_early(set);
}

static void reach_near(struct link *link, const struct directory_row *row)
{
    struct node_place place;
    memcpy(&place, row->words + FAR_MEMORY, sizeof place);
    link->control = node_memory_map(&place);
    if (!link->control)
        runtime_fatal("cannot map rank %d's part of a window: %s", link->peer, arena_refusal);
    link->card = link->control->card;
    link->card.control.mapped = (char *)link->control;
    region_reach(&link->card.memory, link->peer);
}

static void reach(struct link *link)
{
    struct link_set *set = link->set;
    if (link->rank == set->rank) {
        link->control = set->control;
        link->card = set->control->card;
        link->maps_regions = set->dynamic;
        return;
    }
    const struct directory_row row = directory_read(&set->directory, (size_t)link->rank);
    if (link->local) {
        reach_near(link, &row);
    } else {
        link->card.memory = described(row.words + FAR_MEMORY, row.words[FAR_SIZE]);
        link->card.control = described(row.words + FAR_CONTROL, 0);
        link->card.unit = row.words[FAR_UNIT];
    }
}

static void settle_kind(struct link *link)
{
    if (link->set->spans_nodes && !link_set_has_streams(link->set)) {
        link->carry = adapter_carry;
        link->control = NULL;
    } else if (!link->local) {
        link->carry = stream_carry;
        link->stream = true;
    } else {
        link->carry = link->card.memory.mapped ? mapped_carry : neighbour_carry;
    }
}

struct link *link_open(struct link_set *set, int rank, int peer, size_t size, void (*fill)(struct link *link))
{
    INVARIANT(set->connected);
    pthread_mutex_lock(&set->mutex);
    struct link *link = set->links[rank];
    if (!link->set) {
        link = memset(runtime_realloc(NULL, 1, size), 0, size); /* calloc would pass the thread's cache by */
        link->set = set;
        link->rank = rank;
        link->peer = peer;
        link->local = transport_is_local(peer);
        STAILQ_INIT(&link->tasks);
        STAILQ_INIT(&link->unsent);
        for (unsigned level = 0; level < LINK_LEVELS; level++)
            TAILQ_INIT(&link->flights[level]);
        reach(link);
        settle_kind(link);
        fill(link);
        link->next_opened = set->opened;
        atomic_store_explicit(&set->opened, link, memory_order_release);
        atomic_store_explicit(&set->links[rank], link, memory_order_release);
    }
    pthread_mutex_unlock(&set->mutex);
    return link;
}

void link_set_close(struct link_set *set)
{
    INVARIANT(!set->parkings && !set->attachments && set->handover.stage != HANDOVER_PAUSED);
    for (struct link *link = set->opened, *next; link; link = next) {
        PROGRESS_UNTIL(flights_have_landed(link, LINK_WHOLLY, UINT64_MAX));
        next = link->next_opened;
        queue_forget(link);
        dynamic_forget_all(link);
        if (link->rank != set->rank) {
            region_forget(&link->card.memory);
            region_forget(&link->card.control);
        }
        free(link);
    }
    while (set->held_count)
        node_memory_unmap(&set->held[--set->held_count]);
    free(set->held);
    free(set->detached);
    free(set->directory.bytes);
    if (set->control) {
        region_withdraw(&set->control->card.memory);
        region_withdraw(&set->control->card.control);
        node_memory_free(set->control);
    }
}
