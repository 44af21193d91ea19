/* The link to a rank of this node whose memory, or some of it, cannot be mapped. */
#ifndef ORIEL_LINK_NEIGHBOUR_H
#define ORIEL_LINK_NEIGHBOUR_H

#include "transport/link/state.h"

void neighbour_start(void);
link_kind neighbour_carry;

#endif
