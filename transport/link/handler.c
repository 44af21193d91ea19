/* Applies an origin's entries in their order, or parks them while its link is held. Parked entries are
 * copies, which the origin's credit bounds, so they take no receive buffer from the lock's holder. */
#include "transport/link/handler.h"

#include "transport/link/dynamic.h"
#include "transport/link/wire.h"
#include "transport/transport.h"

struct parked {
    STAILQ_ENTRY(parked) next;
    uint64_t entry[];
};

/* It exists while the link is held, and while what was parked is being handled. */
struct parking {
    struct span origin;
    int peer;
    bool held;
    STAILQ_HEAD(, parked) entries;
};

static link_callee *called;

static struct parking *parking_of(struct link_set *set, int origin)
{
    return (struct parking *)span_holding(&set->parkings, (uintptr_t)origin, 1);
}

static struct parking *hold(struct link_set *set, int origin, int peer)
{
    struct parking *parking = parking_of(set, origin);
    if (!parking) {
        parking = runtime_alloc(1, sizeof *parking);
        *parking = (struct parking){.origin = {(uintptr_t)origin, 1}, .peer = peer};
        STAILQ_INIT(&parking->entries);
        span_insert(&set->parkings, &parking->origin);
    }
    parking->held = true;
    return parking;
}

static void answer(int peer, uint64_t flight, const void *fetched, size_t bytes)
{
    am_send(peer, WIRE_ANSWER, &flight, sizeof flight, fetched, bytes);
}

static struct link_run run_of(const struct wire_entry *entry)
{
    return (struct link_run){entry->address, entry->stride, entry->length, entry->count};
}

static void apply(struct link_control *control, const struct wire_entry *entry, void *result)
{
    const char *operand = (const char *)(entry + 1);
    const struct link_work work = {entry->action, entry->type, operand, operand + entry->length, result};
    const struct link_run run = run_of(entry);
    if (link_is_update(entry->action))
        gate_update(&control->gate, &control->set->neighbours, &work, &run);
    else
        link_apply(&work, &run);
}

static void fetch(int peer, struct link_control *control, const struct wire_entry *entry)
{
    const size_t bytes = (size_t)entry->length * entry->count;
    uint64_t *room = am_begin(peer, WIRE_ANSWER, sizeof *room + bytes);
    if (LIKELY(room)) {
        if (entry->action == LINK_GET && entry->count == 1)
            am_fill(peer, room + 1, (const void *)(uintptr_t)entry->address, bytes);
        else
            apply(control, entry, room + 1);
        *room = entry->flight;
        am_commit(peer);
    } else {
        _Alignas(CACHE_LINE) char fetched[WIRE_PART_BYTES];
        apply(control, entry, fetched);
        answer(peer, entry->flight, fetched, bytes);
    }
}

/* All of the work is done before this returns, so whatever the origin sends next may count on it. */
static void handle(int peer, const struct wire_entry *entry)
{
    struct link_control *control = (struct link_control *)(uintptr_t)entry->control;
    if (entry->action == WIRE_ASK) {
        answer(peer, entry->flight, NULL, 0);
    } else if (entry->action == WIRE_CALL) {
        if (called(control->set, entry->origin, entry->address))
            hold(control->set, entry->origin, peer);
    } else if (entry->action == WIRE_SIGNAL) {
        control_update((void *)(uintptr_t)entry->address, LINK_SUM, (uint64_t)entry->stride, 0);
    } else if (entry->flight) {
        fetch(peer, control, entry);
    } else {
        apply(control, entry, NULL);
        transport_wake(peer); /* it may be asleep in a flush, to which no answer goes */
    }
}

AM_HANDLER(WIRE_ENTRY, const struct wire_entry *entry)
{
    struct link_set *set = link_set_named(entry->control);
    struct parking *parking = UNLIKELY(set->parkings) ? parking_of(set, entry->origin) : NULL;
    if (UNLIKELY(entry->action == WIRE_CALL && !set->connected))
        parking = hold(set, entry->origin, peer);
    if (LIKELY(!parking)) {
        handle(peer, entry);
        return;
    }
    INVARIANT(parking->held && parking->peer == peer);
    struct parked *parked = runtime_realloc(NULL, 1, sizeof *parked + size);
    memcpy(parked->entry, entry, size);
    STAILQ_INSERT_TAIL(&parking->entries, parked, next);
}

/* While an entry was parked, its memory may have been detached. */
static void handle_late(struct link_set *set, int peer, const struct wire_entry *entry)
{
    const struct link_run run = run_of(entry);
    if (!set->dynamic || entry->action >= LINK_ACTIONS || dynamic_is_attached(set, &run)) {
        handle(peer, entry);
        return;
    }
    dynamic_send_fault(set->links[entry->origin]);
    if (entry->flight)
        answer(peer, entry->flight, NULL, 0);
}

void link_resume(struct link_set *set, int origin)
{
    struct parking *parking = parking_of(set, origin);
    INVARIANT(parking && parking->held);
    parking->held = false;
    for (struct parked *parked; !parking->held && (parked = STAILQ_FIRST(&parking->entries)); free(parked)) {
        STAILQ_REMOVE_HEAD(&parking->entries, next);
        handle_late(set, parking->peer, (const struct wire_entry *)parked->entry);
    }
    am_push(parking->peer);
    am_wake(parking->peer);
    if (!parking->held) {
        span_remove(&set->parkings, &parking->origin);
        free(parking);
    }
}

void handler_resume_early(struct link_set *set)
{
    for (int origin = 0; set->parkings && origin < set->size; origin++)
        if (parking_of(set, origin))
            link_resume(set, origin);
}

AM_HANDLER(WIRE_STORE, const uint64_t *address)
{
    node_copy((void *)(uintptr_t)*address, address + 1, size - sizeof *address);
    transport_wake(peer); /* as in handle */
}

AM_HANDLER(WIRE_CONTROL, const struct wire_control *update)
{
    const uint64_t old = control_update((void *)(uintptr_t)update->address, (enum link_action)update->action,
                                        update->operand, update->expected);
    if (update->flight)
        answer(peer, update->flight, &old, sizeof old);
}

void handler_start(link_callee *callee)
{
    called = callee;
}
