/* The algorithms that builders share. Each runs over a team, a group with this rank in it, and leaves no
 * transfer in flight.
 *
 * All ranks must choose alike, though their datatypes may differ. So a choice rests on sizes in bytes and on
 * the team, never on an extent or on whether a type is dense. */
#pragma once

#include "mpi/coll/schedule.h"

_Static_assert(2 * (NETWORK_RADIX - 1) <= SCHEDULE_WINDOW, "a round's sends and receives start together");

/* The rank that many places on, or back, around the team; at most one lap. */
static inline int ring_step(int rank, int distance, int size)
{
    const int sum = rank + distance;
    return sum < 0 ? sum + size : sum >= size ? sum - size : sum;
}

/* How a team lies on the nodes. */
struct nodes {
    struct group *mine;    /* the members on this node; the first is its leader */
    struct group *leaders; /* one for each node */
    struct group *in_turn; /* all the members, node by node, so that a ring enters each node once */
};
const struct nodes *nodes_find(struct comm *comm);
/* NULL unless the team is the communicator's own group, spans nodes, and has two members on one of them. */
static inline const struct nodes *nodes_of(const struct schedule *s, const struct group *team)
{
    return team->size > 2 && runtime_job.node_count > 1 && team == s->comm->group ? nodes_find(s->comm)
                                                                                  : NULL;
}
/* How many nodes the communicator's own group lies on. */
int nodes_count(struct comm *comm);
/* An intracommunicator whose placement makes no difference. */
static inline bool team_is_flat(struct comm *comm)
{
    return !comm->inter && (runtime_job.node_count == 1 || comm->size <= 2 || nodes_count(comm) == 1);
}
bool team_spans_nodes(const struct group *team);
/* By what factor each round of short messages multiplies the ranks that one has heard from. */
static inline int team_radix(const struct group *team)
{
    return team->size > 2 && runtime_job.node_count > 1 && team_spans_nodes(team) ? NETWORK_RADIX : 2;
}
/* In a tree whose radix is a power of two, the rank at `place` after the root has children at each multiple
 * of a power of the radix, below its reach. Its parent lies `back` places before it. */
struct tree {
    int radix, place, reach, back;
};

/* The higher radix saves rounds, but sends more bytes from one rank. */
static inline struct tree tree_of(const struct group *team, int root, size_t size)
{
    struct tree tree = {size < RING_BLOCK ? team_radix(team) : 2, ring_step(team->rank, -root, team->size), 1,
                        0};
    while (tree.reach < team->size && !(tree.back = tree.place & (tree.reach * tree.radix - 1)))
        tree.reach *= tree.radix;
    return tree;
}

/* Whether so many bytes in all pay for a ring's round for each rank, of which one for each node is slow. */
static inline bool team_suits_ring(const struct schedule *s, const struct group *team, size_t size)
{
    const struct nodes *nodes = nodes_of(s, team);
    return size >= (size_t)team->size * RING_BLOCK &&
           (size > (size_t)(nodes ? nodes->leaders : team)->size * NETWORK_RING_BLOCK ||
            !team_spans_nodes(team));
}
/* The rank among the leaders of that world rank's. */
int nodes_leader(const struct nodes *nodes, int world_rank);
static inline const struct group *team_for_ring(const struct schedule *s, const struct group *team)
{
    const struct nodes *nodes = nodes_of(s, team);
    return nodes ? nodes->in_turn : team;
}
/* The communicator's group, or both groups of an intercommunicator in the order of coll.h. */
const struct group *team_of_all(struct comm *comm);

/* Cuts a block into a part for each rank. The first is the longest. */
struct layout layout_split(struct schedule *s, struct block whole, int parts);

void barrier_steps(struct schedule *s, const struct group *team);
void bcast_steps(struct schedule *s, const struct group *team, struct block data, int root);
void bcast_tree(struct schedule *s, const struct group *team, struct block data, int root);

/* mine is NULL if this rank's block is in place. */
void allgather_steps(struct schedule *s, const struct group *team, const struct block *mine,
                     const struct layout *all);
/* Each rank has its own block, and `full`, unless it is MPI_PROC_NULL, has them all. */
void allgather_ring(struct schedule *s, const struct group *team, const struct layout *all, int full);

/* A message to and from each of the peers, who are the team or an intercommunicator's other group. */
void alltoall_direct(struct schedule *s, const struct group *team, const struct group *peers,
                     const struct layout *out, const struct layout *in);
void alltoall_steps(struct schedule *s, const struct group *team, const struct layout *out,
                    const struct layout *in);

/* With the schedule's operation. The result may be where the input is. */
void allreduce_steps(struct schedule *s, const struct group *team, struct block input, struct block result);
