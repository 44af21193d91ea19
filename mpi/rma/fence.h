/* The parts of MPI_Win_fence that others use. */
#ifndef ORIEL_RMA_FENCE_H
#define ORIEL_RMA_FENCE_H

#include "mpi/rma/window.h"

/* What a fence leaves open. */
void fence_open(struct window *win, int assertions);
/* A barrier over the window's control words. */
void fence_barrier(struct window *win);
/* At the target of a CALL_FENCE. Always true: the origin's next epoch has to wait for ours. */
bool fence_take_arrival(struct window *win, int origin);

#endif
