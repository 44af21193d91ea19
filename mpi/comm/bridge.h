/* Makes an intercommunicator with a group that is known only by a socket to its leader. */
#ifndef ORIEL_COMM_BRIDGE_H
#define ORIEL_COMM_BRIDGE_H

#include "mpi/core/comm.h"

/* Collective over the communicator. The leader gives the socket, which stays its own, or the error for all.
 */
int comm_bridge(struct comm *comm, int leader, int error, int socket, struct comm **inter);

/* An intracommunicator, and a rank of it. */
int comm_check_rooted(MPI_Comm handle, int root, struct comm **comm);

#endif
