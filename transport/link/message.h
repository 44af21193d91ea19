/* The origin's side of the way by active messages, in which the target's handler does the work. It is all of
 * a stream's and a neighbour's way but for long blocks, and an adapter's fallback. Nothing here waits: a call
 * that returns false or 0 has found no room. */
#pragma once

#include "transport/link/flight.h"
#include "transport/link/wire.h"

size_t message_carry(struct link *link, const struct link_piece *piece);
/* It follows the link's earlier messages. */
bool message_signal(struct link *link, const struct link *home, size_t word, uint64_t amount);
/* For streams only, and likewise. Has the target's handler call the floor above, which may hold the link if
 * we allow it. The call passes the link's queue, and leaves with the next poll or push. */
bool link_call(struct link *link, uint64_t argument, bool may_hold);
/* The flight has been launched. */
bool message_send_control(struct link_flight *flight);

/* Sends an entry whose answer confirms all before it, if there is room. */
void message_ask(struct link *link);

/* Has the message of that serial number been handled? If not, it asks. A ring needs no answer: its receiver's
 * position shows how far the handlers have come. */
static ALWAYS_INLINED bool message_is_handled(struct link *link, uint64_t serial)
{
    struct link_messages *messages = &link->messages;
    if (messages->confirmed >= serial || messages->asked >= serial)
        return messages->confirmed >= serial;
    if (!link->local) {
        message_ask(link);
        return false;
    }
    if (messages->marked <= messages->confirmed) {
        messages->marked = link->serial;
        messages->ring_mark = am_mark(link->peer);
    }
    if (!am_reached(link->peer, messages->ring_mark))
        return false;
    return (messages->confirmed = messages->marked) >= serial;
}

/* The same for those that this level waits for, up to that serial number. */
static ALWAYS_INLINED bool message_confirm(struct link *link, enum link_level level, uint64_t serial)
{
    const struct link_messages *messages = &link->messages;
    uint64_t latest = level == LINK_LOCALLY ? 0 : messages->written;
    if (level == LINK_WHOLLY && messages->signalled > latest)
        latest = messages->signalled;
    return message_is_handled(link, MIN(latest, serial));
}

static inline bool message_may_be_held(const struct link *link)
{
    return link->messages.confirmed < link->messages.holding;
}

/* The opposite, and if it is not known, it asks. */
static inline bool link_is_unheld(struct link *link)
{
    return message_is_handled(link, link->messages.holding);
}

/* Has the link sent all that its target may have to hold? Then it asks too. */
static inline bool message_lacks_credit(struct link *link)
{
    return message_may_be_held(link) && link->messages.held_bytes >= STREAM_HELD_BYTES &&
           !link_is_unheld(link);
}

/* May a transfer pass the link's messages? Not those that are locally complete, which it then asks about. */
static inline bool message_may_be_passed(struct link *link)
{
    return message_is_handled(link, link->messages.flushed);
}

/* All up to that serial number, but for the queue. */
static ALWAYS_INLINED bool link_has_completed(struct link *link, enum link_level level, uint64_t serial)
{
    return message_confirm(link, level, serial) && flights_have_landed(link, level, serial);
}
