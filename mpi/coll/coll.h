/* Collectives for the floors above. They need the progress lock, check nothing, and return MPI_SUCCESS or the
 * value of error_set(). They share one order with the program's collectives on that communicator.
 *
 * On an intercommunicator they span both groups as if these were one: first the group whose rank 0 precedes
 * the other's, then the other. Roots and array indices count in that order. */
#pragma once

#include "mpi/core/comm.h"

int coll_barrier(struct comm *comm);
int coll_bcast_bytes(struct comm *comm, void *buffer, size_t size, int root);
/* mine may be MPI_IN_PLACE. */
int coll_allgather_bytes(struct comm *comm, const void *mine, void *all, size_t size_each);
int coll_alltoall_bytes(struct comm *comm, const void *out, void *in, size_t size_each);
/* The parts lie in rank order with no gaps. */
int coll_alltoallv_bytes(struct comm *comm, const void *out, const MPI_Count *out_sizes, void *in,
                         const MPI_Count *in_sizes);
/* In place, with a predefined datatype and operation. */
int coll_allreduce(struct comm *comm, void *values, size_t count, MPI_Datatype datatype, MPI_Op op);

/* Runs once, on one of the program's threads, from a poller or before the starting call returns: it must not
 * wait or poll. The communicator is kept alive until then. */
typedef void coll_callback(void *argument, int error);
/* Until it is done, what this gives is the subject of a wait for it. */
const void *coll_iallreduce(struct comm *comm, void *values, size_t count, MPI_Datatype datatype, MPI_Op op,
                            coll_callback *done, void *argument);
