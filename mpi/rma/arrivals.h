/* The word in which the ranks of one node count their arrivals at a window's barriers. The first of them
 * lends it to the window. It only rises and is never freed, so that rank may end the window, and lend the
 * word to the next, while the others have yet to see their last barrier end. Between barriers it is a
 * multiple of their number. */
#pragma once

#include "transport/node/memory.h"

struct arrivals {
    _Atomic uint64_t *word;
    struct node_place place;
    bool lent; /* by this rank */
};

/* The first two return false if there is no memory. All need the progress lock. */
bool arrivals_lend(struct arrivals *arrivals, int ranks);
bool arrivals_borrow(struct arrivals *arrivals, const struct node_place *place);
/* Once all have arrived at the last barrier. */
void arrivals_return(struct arrivals *arrivals);
