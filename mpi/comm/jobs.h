/* Communicators between jobs. */
#pragma once

#include "mpi/core/comm.h"

/* ---- meet.c: introduces two groups to each other whose members come from more than one job. */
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

/* ---- bridge.c: makes an intercommunicator with a group that is known only by a socket to its leader. */
/* Collective over the communicator. The leader gives the socket, which stays its own, or an error. */
int comm_bridge(struct comm *comm, int leader, int error, int socket, struct comm **inter);

/* An intracommunicator, and a rank of it. */
int comm_check_rooted(MPI_Comm handle, int root, struct comm **comm);

/* ---- spawn.c: the start of a job that another has spawned. */
/* Collective over the job, once messages can travel. It does nothing in a job that has no parents. */
void spawn_meet_parents(void);
