/* The memory of MPI_Win_allocate_shared. */
#ifndef ORIEL_RMA_SHARED_H
#define ORIEL_RMA_SHARED_H

#include "mpi/core/comm.h"
#include "mpi/rma/window.h"

/* Sets the window's base. Collective, also for a rank that brings an error of its own. It returns an error
 * that all ranks have, and leaves one that they have yet to agree on in own_error. */
int shared_allocate(struct window *win, struct comm *comm, size_t alignment, int *own_error);

#endif
