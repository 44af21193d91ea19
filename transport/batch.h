/* Active messages between nodes: they gather in a packet for each peer, as do acknowledgements. */
#pragma once

#include "transport/message.h"

void batch_start(am_handler *const *handlers);
void batch_finish(void);

void *batch_append(int peer, unsigned kind, size_t size);
/* False if the fabric has no room for it yet. */
bool batch_push(int peer);
/* For a series of sends, where each packet costs a system call. The first leaves at once. Those that follow
 * it closely stay until a poll, the helper's timer or batch_end_series, which is true if a packet left. */
void batch_push_in_series(int peer);
bool batch_end_series(void);
uint64_t batch_mark(int peer);
bool batch_reached(int peer, uint64_t mark);
/* In either direction. */
bool batch_was_used(int peer);

bool batch_poll(void);
/* Nothing waits to be handed to the fabric. */
bool batch_is_idle(void);
