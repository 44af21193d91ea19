/* What the constructors of communicators offer to each other and to the floors above. */
#ifndef ORIEL_CONSTRUCT_H
#define ORIEL_CONSTRUCT_H

#include "mpi/core/comm.h"

/* Collective. An internal communicator with the same members and a context of its own; comm_release ends it.
 */
struct comm *comm_duplicate(struct comm *comm);

#endif
