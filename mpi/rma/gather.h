/* The exchange by which ranks make a window. */
#ifndef ORIEL_RMA_GATHER_H
#define ORIEL_RMA_GATHER_H

#include "mpi/core/comm.h"
#include "mpi/rma/window.h"

/* Gives every rank's record, for the caller to free. If any rank has an error or is in another call, it fails
 * on all. */
int gather_addresses(const struct window *win, struct comm *comm, struct link_address *mine, int error,
                     struct link_address **all);

#endif
