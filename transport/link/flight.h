/* What a link has under way. A flight is a piece that will get a completion or an answer of its own. */
#pragma once

#include "transport/link/state.h"

struct link_flight {
    struct fabric_group group; /* for the fabric, which then lands it */
    TAILQ_ENTRY(link_flight) place;
    struct link *link;
    uint64_t serial;
    uint64_t launched_at; /* by COUNTER_WAIT_POLLS */
    enum link_level level;
    struct link_client *client;
    /* Where fetched bytes go that the fabric does not deliver: to result, or else through the client. */
    char *result;
    size_t position, bytes;
    bool transfer; /* it is a read, a write or an atomic on data */
    bool confirms; /* its answer shows that all earlier messages are handled */
    /* An atomic on a control word, until it is sent; operand also takes one fetched element. */
    STAILQ_ENTRY(link_flight) next;
    const struct link *home; /* whose word it is */
    size_t word;
    enum link_action action;
    uint64_t operand, expected;
};

/* A blank flight, which stays a spare unless it is launched before the next call. */
struct link_flight *flight_prepare(struct link *link, enum link_level level, struct link_client *client);
void flight_launch(struct link_flight *flight);
/* Ends it, after delivering what it fetched. */
void flight_land(struct link_flight *flight, const void *fetched);
void link_finish(void); /* after transport_finish */

/* Have all that this level waits for landed, up to that serial number? */
static inline bool flights_have_landed(const struct link *link, enum link_level level, uint64_t serial)
{
    for (unsigned list = 0; list <= level; list++)
        if (!TAILQ_EMPTY(&link->flights[list]) && TAILQ_FIRST(&link->flights[list])->serial <= serial)
            return false;
    return true;
}

static inline void flight_note_busy(struct link *link)
{
    atomic_store_explicit(&link->busy, true, memory_order_relaxed);
    if (link->listed)
        return;
    link->listed = true;
    link->next_listed = atomic_load_explicit(&link->set->listed, memory_order_relaxed);
    atomic_store_explicit(&link->set->listed, link, memory_order_relaxed);
}

/* An operation has met memory that is no longer attached. The link stays busy until that is reported. */
void flight_note_fault(struct link *link);
