/* A communicator's hints. */
#pragma once

#include "mpi/core/comm.h"

/* Keeps those of the hints that Oriel knows. */
void comm_set_hints(struct comm *comm, const struct info *hints);

/* What MPI_Comm_get_parent gives. */
extern MPI_Comm comm_parent;
