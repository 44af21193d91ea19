/* What the three kinds of virtual topology share. */
#include "mpi/comm/shape.h"

struct comm_topology *shape_new(int kind, int in_degree, int out_degree, size_t extra_count, int **extra)
{
    const size_t count = (size_t)in_degree + (size_t)out_degree + extra_count;
    struct comm_topology *topology = runtime_alloc(1, sizeof *topology + count * sizeof(int));
    int *lists = (int *)(topology + 1);
    *topology = (struct comm_topology){.references = 1,
                                       .kind = kind,
                                       .in_degree = in_degree,
                                       .out_degree = out_degree,
                                       .sources = lists,
                                       .destinations = lists + in_degree};
    *extra = topology->destinations + out_degree;
    return topology;
}

int shape_check(MPI_Comm handle, int kind, struct comm **comm)
{
    TRY(comm_check(handle, comm));
    if ((*comm)->topology && (*comm)->topology->kind == kind)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TOPOLOGY, "the communicator has no %s topology",
                     kind == MPI_CART    ? "Cartesian"
                     : kind == MPI_GRAPH ? "graph"
                                         : "distributed graph");
}

struct comm *shape_first_ranks(struct comm *comm, int size)
{
    return size == comm->size ? comm_duplicate(comm)
                              : comm_split(comm, comm->rank < size ? 0 : MPI_UNDEFINED, 0);
}

void shape_copy(int *to, int room, const int *from, int count)
{
    for (int i = 0; i < room && i < count; i++)
        to[i] = from[i];
}

API_QUERY(Topo_test, ON_COMM(handle), (MPI_Comm handle, int *status), REQUIRE_COMM(handle), status,
          it->topology ? it->topology->kind : MPI_UNDEFINED)
