/* The neighbourhood collectives: one message along each edge of a topology. */
#include "mpi/coll/arguments.h"

/* The number of blocks to check: none if no neighbour is real, since programs then pass null buffers. */
static int blocks_in_use(const int *ranks, int degree)
{
    for (int i = 0; i < degree; i++)
        if (ranks[i] != MPI_PROC_NULL)
            return degree;
    return 0;
}

static int neighbors(struct schedule *s, bool same_to_all, const struct side *send,
                     const struct side *receive)
{
    const struct comm_topology *topology = s->comm->topology;
    if (!topology)
        return error_set(MPI_ERR_TOPOLOGY, "the communicator has no topology");
    const int sends = blocks_in_use(topology->destinations, topology->out_degree);
    const int receives = blocks_in_use(topology->sources, topology->in_degree);
    struct layout out, in;
    TRY(layout_check(s, send, same_to_all && sends ? 1 : sends, &out));
    TRY(layout_check(s, receive, receives, &in));
    if (same_to_all)
        out = layout_repeated(out.first);
    for (int i = 0; i < sends; i++)
        DECLARE(topology->destinations[i] == MPI_PROC_NULL ? 0 : USE_READS | USE_DIRECT,
                layout_block(&out, i));
    for (int i = 0; i < receives; i++)
        DECLARE(topology->sources[i] == MPI_PROC_NULL ? 0 : USE_WRITES, layout_block(&in, i));

    /* The ranks list their edges in no common order, so all must be in flight at once. */
    schedule_widen(s, (size_t)sends + (size_t)receives);
    for (int i = 0; i < sends; i++)
        if (topology->destinations[i] != MPI_PROC_NULL)
            schedule_send(s, layout_block(&out, i), s->comm->group, topology->destinations[i]);
    /* What a rank sends downwards arrives from above. In a periodic dimension of size 1 or 2 both neighbours
     * are one rank, whose messages match in order, so the upper block is received first. */
    const int swap = topology->kind == MPI_CART;
    for (int i = 0; i < receives; i++)
        if (topology->sources[i ^ swap] != MPI_PROC_NULL)
            schedule_receive(s, layout_block(&in, i ^ swap), s->comm->group, topology->sources[i ^ swap]);
    return MPI_SUCCESS;
}

#define NEIGHBOR_W_PARAMETERS(count_t, ...) ALLTOALLW_PARAMETERS(count_t, MPI_Aint)
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, REGULAR_PARAMETERS,
           neighbors(s, true, OUT_REGULAR, IN_REGULAR))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, ALLGATHERV_PARAMETERS,
           neighbors(s, true, OUT_REGULAR, IN_VARYING))
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, REGULAR_PARAMETERS,
           neighbors(s, false, OUT_REGULAR, IN_REGULAR))
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, ALLTOALLV_PARAMETERS,
           neighbors(s, false, OUT_VARYING, IN_VARYING))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, NEIGHBOR_W_PARAMETERS,
           neighbors(s, false, OUT_GENERAL, IN_GENERAL))
