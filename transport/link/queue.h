/* A link's queue: what cannot go yet waits there in order, and goes on in the background. So no call of a
 * link waits for room, and a target that takes nothing holds up no other. */
#pragma once

#include "transport/link/flight.h"

/* May an operation go at once? Acquire, so that it follows those that have left the queue. */
static inline bool link_is_open(const struct link *link)
{
    return !atomic_load_explicit(&link->queued, memory_order_acquire);
}

static inline bool link_queue_is_full(const struct link *link)
{
    return link->tasks_queued - link->tasks_done >= LINK_QUEUE_MOST;
}

void link_enqueue(struct link *link, struct link_task *task);
/* While a link is paused its queue stands still, and only control words and calls get through. */
void link_pause(struct link *link);
void link_unpause(struct link *link);

/* Sends a launched atomic on a control word now, or else when there is room and its turn has come. */
void queue_control(struct link_flight *flight);
/* Before the link is freed. */
void queue_forget(struct link *link);
