/* Moves a window's data from the adapters' atomics to the processors, once and for good. Control words stay.
 * test/model/handover.pml is its model. */
#pragma once

#include "transport/link/state.h"

/* The floor above's way to the link to a rank, which it makes if need be. Handlers call it. */
typedef struct link *link_finder(struct link_set *set, int rank);

void handover_start(link_finder *finder);
/* Before any other rank knows of the set, and once it is connected. */
void handover_prepare(struct link_set *set);
void handover_resume_early(struct link_set *set);

/* Does nothing if the move has begun already. */
void handover_begin(struct link_set *set);
/* Waits while this rank is in a move. Before a set is closed, each rank calls it on both sides of a barrier:
 * first so that every move has reached all ranks, and then so that none has a message still to come. */
void link_await_handover(const struct link_set *set);
