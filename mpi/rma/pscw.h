/* The part of MPI_Win_start that others use. */
#ifndef ORIEL_RMA_PSCW_H
#define ORIEL_RMA_PSCW_H

#include "mpi/rma/window.h"

/* For an MPI_Win_start that was given MPI_MODE_NOCHECK in its stead. */
void pscw_await_posts(struct window *win);

#endif
