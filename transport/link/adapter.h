/* The link of a window that spans nodes over an adapter, also to the ranks of this node and to itself: one
 * location must have one mechanism for its updates, whoever the origin is.
 *
 * Where the adapter applies atomics itself, it is the mechanism for control words and for the aligned
 * elements of the types that it can swap. For all else it is the target's progress lock, under which its
 * handlers run, and so do the atomics of a provider that leaves them to the processor. */
#ifndef ORIEL_LINK_ADAPTER_H
#define ORIEL_LINK_ADAPTER_H

#include "transport/link/flight.h"

link_kind adapter_carry;
/* The flight has been launched. False if there is no room. */
bool adapter_send_control(struct link_flight *flight);

#endif
