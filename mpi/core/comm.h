/* The communicator object. Its constructors, which communicate, are in mpi/comm/. */
#pragma once

#include "mpi/core/attribute.h"
#include "mpi/core/group.h"
#include "mpi/core/info.h"

enum { COMM_TAG_UB = INT_MAX };

/* A message's context is its communicator's plus one of these. */
enum comm_channel {
    CHANNEL_P2P,
    CHANNEL_COLL,
    CHANNEL_CONSTRUCT, /* mpi/comm's messages among some of the members */
    CHANNEL_BRIDGE,    /* between the leaders of an intercommunicator that is being made */
    CHANNEL_PARTITION, /* the offers of partitioned messages */
    CHANNELS,
};

/* The contexts that need no agreement. */
enum {
    CONTEXT_WORLD = 0,
    CONTEXT_SELF = CHANNELS,
    CONTEXT_GROUPS = 2 * CHANNELS, /* for the constructors that have no parent */
};

/* Shared by a communicator and its duplicates, and never changed. */
struct comm_topology {
    size_t references;
    int kind; /* MPI_CART, MPI_GRAPH or MPI_DIST_GRAPH */
    /* This rank's neighbours, in the order of the neighbourhood collectives' buffers. MPI_CART lists the
     * lower and then the upper one of each dimension, in both arrays, with MPI_PROC_NULL beyond an edge. */
    int in_degree, out_degree;
    int *sources, *destinations;

    int dimensions, *extents, *periodic; /* MPI_CART */
    int *index, *edges;                  /* MPI_GRAPH */
    bool weighted;                       /* MPI_DIST_GRAPH */
    int *source_weights, *destination_weights;
};

struct comm;

/* A floor's own state. Any destroy runs when the last reference goes, perhaps on a helper thread. */
struct comm_slot {
    void *state;
    void (*destroy)(struct comm *comm, void *state);
};

struct comm {
    struct error_owner owner; /* owner.handle is the user's MPI_Comm; NULL in an internal communicator */
    /* The same at every member, on both sides of an intercommunicator, and never used again. */
    uint64_t context;
    int rank, size;      /* in the local group */
    int peer_count;      /* peers->size */
    struct group *group; /* the local group */
    struct group *peers; /* whom a rank argument names: the remote group if there is one, or else group */
    bool inter;
    size_t references;
    struct comm_topology *topology; /* or NULL */
    uint32_t coll_sequence;         /* mpi/coll counts the collectives that were started */
    struct comm_slot coll;
    /* To a job that a port has connected. What is made from such a communicator retains it as its origin. */
    struct comm_slot lifeline;
    struct comm *origin;
    struct attribute_list attributes;
    struct info *hints; /* or NULL */
    char name[MPI_MAX_OBJECT_NAME];
};

static inline int comm_check(MPI_Comm handle, struct comm **comm)
{
    return HANDLE_CHECK(handle, HANDLE_COMM, comm);
}
#define REQUIRE_COMM(handle) REQUIRE_OBJECT(struct comm, comm_check, handle)

/* As comm_check, but an intercommunicator gives MPI_ERR_COMM too. */
int comm_check_intra(MPI_Comm handle, struct comm **comm);
#define REQUIRE_INTRACOMM(handle) REQUIRE_OBJECT(struct comm, comm_check_intra, handle)

/* The world rank of a peer from 0 to peer_count - 1. */
static inline int comm_world_rank(const struct comm *comm, int peer)
{
    return group_world_rank(comm->peers, peer);
}

/* Where this rank's own group begins if both are taken as one, with that first whose rank 0 precedes the
 * other's. 0 for an intracommunicator. */
static inline int comm_group_offset(const struct comm *comm)
{
    return peer_precedes(comm_world_rank(comm, 0), group_world_rank(comm->group, 0)) ? comm->peer_count : 0;
}

/* A context that no process has made before or will make again: one member makes it and tells the others. */
uint64_t comm_context_new(void);
/* An internal communicator with one reference. It retains the groups; an intracommunicator has no remote. */
struct comm *comm_new(uint64_t context, struct group *group, struct group *remote);
/* Hands the caller's reference to the user. The error handler is the parent's. */
MPI_Comm comm_new_handle(struct comm *comm, const struct error_owner *parent);

/* Takes the handle back, with its reference, and runs no attribute's callback. */
void comm_drop_handle(struct comm *comm);

static inline struct comm *comm_retain(struct comm *comm)
{
    comm->references++;
    return comm;
}

void comm_destroy(struct comm *comm);

/* Runs no user's callback and never waits, so a message handler may call it. */
static inline void comm_release(struct comm *comm)
{
    if (UNLIKELY(--comm->references == 0))
        comm_destroy(comm);
}
