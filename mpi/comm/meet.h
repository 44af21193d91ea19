/* Introduces two groups to each other whose members come from more than one job. */
#ifndef ORIEL_COMM_MEET_H
#define ORIEL_COMM_MEET_H

#include "mpi/core/comm.h"

/* The way between the groups' leaders: messages to a peer, or a socket if that is MPI_PROC_NULL. */
struct bridge {
    int peer, socket;
    uint64_t context;
    uint32_t tag;
};

void bridge_exchange(const struct bridge *bridge, const void *out, size_t out_size, void *in, size_t in_size);

/* Collective over both groups, each with an internal communicator of its own. Afterwards each member can
 * reach all of the other group, whose peers it gives. All members return the same class. */
int meet(struct comm *local, int leader, const struct bridge *bridge, int remote_size, int *remote_peers);

#endif
