/* Active messages between nodes: they gather in a packet for each peer, which also carries acknowledgements.
 */
#ifndef ORIEL_BATCH_H
#define ORIEL_BATCH_H

#include "transport/machine.h"
#include "transport/message.h"

void batch_start(am_handler *const *handlers);
void batch_finish(void);

void *batch_append(int peer, unsigned kind, size_t size);
/* The first is true if nothing is left for that peer. The second pushes for all, and is true if a packet
 * went. */
bool batch_push(int peer);
bool batch_end_series(void);
/* Pushes, unless the packet follows another closely. True if it stays. */
bool batch_gather(int peer);
uint64_t batch_mark(int peer);
bool batch_reached(int peer, uint64_t mark);
/* In either direction. */
bool batch_was_used(int peer);

bool batch_poll(void);
/* Nothing waits to be handed to the fabric. */
bool batch_is_idle(void);

#endif
