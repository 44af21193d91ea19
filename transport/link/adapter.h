/* The link of a window that spans nodes over an adapter, also to the ranks of this node and to itself: one
 * location must have one mechanism for its updates, whoever the origin is.
 *
 * Where a provider leaves its atomics to the target's processor, the mechanism is the target's progress lock,
 * under which they and its handlers run. An adapter that applies them itself is the mechanism for control
 * words, and for aligned elements of a width that it can swap, if the set's granularity is
 *
 *     0                        for integers, until a long update has moved the set (handover.h)
 *     up to an element's size  for any type, and for good
 *
 * All else is then left to the processors of the target's node, behind its gate. */
#ifndef ORIEL_LINK_ADAPTER_H
#define ORIEL_LINK_ADAPTER_H

#include "transport/link/flight.h"

link_kind adapter_carry;
/* The flight has been launched. False if there is no room. */
bool adapter_send_control(struct link_flight *flight);

#endif
