/* Graph topologies, which every rank knows whole, and distributed ones, of which it knows its own edges. */
#include "mpi/comm/shape.h"

static int check_ranks(const int *ranks, int count, int size)
{
    REQUIRE_LIST(ranks, count);
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return error_set(MPI_ERR_RANK, "rank %d is not in a graph of %d", ranks[i], size);
    return MPI_SUCCESS;
}

/* Also the number of edges, if the rank is the number of nodes. */
static int first_edge(const int *index, int rank)
{
    return rank > 0 ? index[rank - 1] : 0;
}

static int check_graph(MPI_Comm handle, int nnodes, const int *index, const int *edges, struct comm **comm)
{
    TRY(comm_check_intra(handle, comm));
    REQUIRE_LIST(index, nnodes);
    if (nnodes > (*comm)->size)
        return error_set(MPI_ERR_ARG, "the graph has %d nodes, but the communicator %d", nnodes,
                         (*comm)->size);
    for (int rank = 0; rank < nnodes; rank++)
        if (index[rank] < first_edge(index, rank))
            return error_set(MPI_ERR_ARG, "the index falls to %d at node %d", index[rank], rank);
    return check_ranks(edges, first_edge(index, nnodes), nnodes);
}

NEWCOMM_BODY(Graph_create, ON_COMM(handle),
             (MPI_Comm handle, int nnodes, const int index[], const int edges[], int reorder UNUSED,
              MPI_Comm *newcomm),
             (handle, nnodes, index, edges, reorder, newcomm))
{
    struct comm *comm = REQUIRE_OBJECT(struct comm, check_graph, handle, nnodes, index, edges);
    REQUIRE(newcomm);
    struct comm *part = shape_first_ranks(comm, nnodes);
    if (part) {
        const int first = first_edge(index, part->rank), degree = index[part->rank] - first;
        const int nedges = first_edge(index, nnodes);
        int *extra;
        struct comm_topology *graph = part->topology =
            shape_new(MPI_GRAPH, degree, degree, (size_t)nnodes + (size_t)nedges, &extra);
        graph->index = extra;
        graph->edges = extra + nnodes;
        shape_copy(graph->index, nnodes, index, nnodes);
        shape_copy(graph->edges, nedges, edges, nedges);
        shape_copy(graph->sources, degree, graph->edges + first, degree);
        shape_copy(graph->destinations, degree, graph->edges + first, degree);
    }
    *newcomm = comm_publish(part, &comm->owner, NULL);
    return MPI_SUCCESS;
}

API_BODY(Graph_map, ON_COMM(handle),
         (MPI_Comm handle, int nnodes, const int index[], const int edges[], int *newrank),
         (handle, nnodes, index, edges, newrank))
{
    struct comm *comm = REQUIRE_OBJECT(struct comm, check_graph, handle, nnodes, index, edges);
    return ANSWER(newrank, comm->rank < nnodes ? comm->rank : MPI_UNDEFINED);
}

API_BODY(Graphdims_get, ON_COMM(handle), (MPI_Comm handle, int *nnodes, int *nedges),
         (handle, nnodes, nedges))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_GRAPH);
    REQUIRE(nnodes);
    REQUIRE(nedges);
    *nnodes = comm->size;
    *nedges = first_edge(comm->topology->index, comm->size);
    return MPI_SUCCESS;
}

API_BODY(Graph_get, ON_COMM(handle), (MPI_Comm handle, int maxindex, int maxedges, int index[], int edges[]),
         (handle, maxindex, maxedges, index, edges))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_GRAPH);
    REQUIRE_LIST(index, maxindex);
    REQUIRE_LIST(edges, maxedges);
    shape_copy(index, maxindex, comm->topology->index, comm->size);
    shape_copy(edges, maxedges, comm->topology->edges, first_edge(comm->topology->index, comm->size));
    return MPI_SUCCESS;
}

static int get_neighbors(MPI_Comm handle, int rank, int maxneighbors, int *neighbors, int *count)
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_GRAPH);
    TRY(check_ranks(&rank, 1, comm->size));
    REQUIRE_LIST(neighbors, maxneighbors);
    REQUIRE(count);
    const int first = first_edge(comm->topology->index, rank);
    *count = comm->topology->index[rank] - first;
    shape_copy(neighbors, maxneighbors, comm->topology->edges + first, *count);
    return MPI_SUCCESS;
}

API(Graph_neighbors, ON_COMM(comm), (MPI_Comm comm, int rank, int maxneighbors, int neighbors[]),
    get_neighbors(comm, rank, maxneighbors, neighbors, &(int){0}))
API(Graph_neighbors_count, ON_COMM(comm), (MPI_Comm comm, int rank, int *count),
    get_neighbors(comm, rank, 0, NULL, count))

static int check_edges(const struct comm *comm, const int *ranks, const int *weights, int count)
{
    TRY(check_ranks(ranks, count, comm->size));
    if (weights == MPI_UNWEIGHTED || count == 0)
        return MPI_SUCCESS;
    if (!weights || weights == MPI_WEIGHTS_EMPTY)
        return error_set(MPI_ERR_ARG, "%d edges have no weights, and not MPI_UNWEIGHTED", count);
    for (int i = 0; i < count; i++)
        if (weights[i] < 0)
            return error_set(MPI_ERR_ARG, "the weight %d is negative", weights[i]);
    return MPI_SUCCESS;
}

/* Collective. The caller fills in the edges. */
static struct comm_topology *new_distributed(struct comm *comm, int in_degree, int out_degree, bool weighted,
                                             const struct info *hints, MPI_Comm *newcomm)
{
    struct comm *twin = comm_duplicate(comm);
    int *extra;
    struct comm_topology *graph = twin->topology =
        shape_new(MPI_DIST_GRAPH, in_degree, out_degree, (size_t)in_degree + (size_t)out_degree, &extra);
    graph->weighted = weighted;
    graph->source_weights = extra;
    graph->destination_weights = extra + in_degree;
    *newcomm = comm_publish(twin, &comm->owner, hints);
    return graph;
}

NEWCOMM_BODY(Dist_graph_create_adjacent, ON_COMM(handle),
             (MPI_Comm handle, int in_degree, const int sources[], const int source_weights[], int out_degree,
              const int destinations[], const int destination_weights[], MPI_Info info, int reorder UNUSED,
              MPI_Comm *newcomm),
             (handle, in_degree, sources, source_weights, out_degree, destinations, destination_weights, info,
              reorder, newcomm))
{
    struct comm *comm = REQUIRE_INTRACOMM(handle);
    TRY(check_edges(comm, sources, source_weights, in_degree));
    TRY(check_edges(comm, destinations, destination_weights, out_degree));
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(newcomm);
    const bool weighted = source_weights != MPI_UNWEIGHTED && destination_weights != MPI_UNWEIGHTED;
    struct comm_topology *graph = new_distributed(comm, in_degree, out_degree, weighted, hints, newcomm);
    shape_copy(graph->sources, in_degree, sources, in_degree);
    shape_copy(graph->destinations, out_degree, destinations, out_degree);
    if (weighted) {
        shape_copy(graph->source_weights, in_degree, source_weights, in_degree);
        shape_copy(graph->destination_weights, out_degree, destination_weights, out_degree);
    }
    return MPI_SUCCESS;
}

/* One end of an edge, on its way to the rank that it belongs to. */
struct edge_end {
    int owner, outgoing, neighbor, weight;
};

/* Collective. Takes the ends to their owners, in an order that both ends of parallel edges share. Returns
 * those that came here, with their number in *count. */
static struct edge_end *deliver(struct comm *comm, const struct edge_end *ends, size_t *count)
{
    const size_t size = (size_t)comm->size;
    MPI_Count *out_sizes = runtime_alloc(2 * size, sizeof *out_sizes), *in_sizes = out_sizes + size;
    size_t *next = runtime_alloc(size + 1, sizeof *next);
    for (size_t i = 0; i < *count; i++)
        next[ends[i].owner + 1]++;
    for (size_t rank = 0; rank < size; rank++) {
        out_sizes[rank] = (MPI_Count)(next[rank + 1] * sizeof *ends);
        next[rank + 1] += next[rank];
    }
    struct edge_end *out = runtime_alloc(*count, sizeof *out);
    for (size_t i = 0; i < *count; i++)
        out[next[ends[i].owner]++] = ends[i];

    comm_agreed(coll_alltoall_bytes(comm, out_sizes, in_sizes, sizeof *out_sizes));
    *count = 0;
    for (size_t rank = 0; rank < size; rank++)
        *count += (size_t)in_sizes[rank] / sizeof *ends;
    struct edge_end *in = runtime_alloc(*count, sizeof *in);
    comm_agreed(coll_alltoallv_bytes(comm, out, out_sizes, in, in_sizes));
    free(out);
    free(next);
    free(out_sizes);
    return in;
}

NEWCOMM_BODY(Dist_graph_create, ON_COMM(handle),
             (MPI_Comm handle, int n, const int sources[], const int degrees[], const int destinations[],
              const int weights[], MPI_Info info, int reorder UNUSED, MPI_Comm *newcomm),
             (handle, n, sources, degrees, destinations, weights, info, reorder, newcomm))
{
    struct comm *comm = REQUIRE_INTRACOMM(handle);
    TRY(check_ranks(sources, n, comm->size));
    REQUIRE_LIST(degrees, n);
    int total = 0;
    for (int i = 0; i < n; i++)
        if (degrees[i] < 0 || __builtin_add_overflow(total, degrees[i], &total))
            return error_set(MPI_ERR_ARG, "the degree of source %d is %d", sources[i], degrees[i]);
    TRY(check_edges(comm, destinations, weights, total));
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(newcomm);

    const bool weighted = weights != MPI_UNWEIGHTED;
    struct edge_end *given = runtime_alloc(2 * (size_t)total, sizeof *given);
    size_t count = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < degrees[i]; j++) {
            const int destination = destinations[count / 2], weight = weighted ? weights[count / 2] : 0;
            given[count++] = (struct edge_end){sources[i], 1, destination, weight};
            given[count++] = (struct edge_end){destination, 0, sources[i], weight};
        }
    struct edge_end *own = deliver(comm, given, &count);
    int found[2] = {0, 0}; /* incoming and outgoing, as in the next two */
    for (size_t i = 0; i < count; i++)
        found[own[i].outgoing]++;
    struct comm_topology *graph = new_distributed(comm, found[0], found[1], weighted, hints, newcomm);
    int *next_rank[2] = {graph->sources, graph->destinations};
    int *next_weight[2] = {graph->source_weights, graph->destination_weights};
    for (size_t i = 0; i < count; i++) {
        *next_rank[own[i].outgoing]++ = own[i].neighbor;
        *next_weight[own[i].outgoing]++ = own[i].weight;
    }
    free(own);
    free(given);
    return MPI_SUCCESS;
}

API_BODY(Dist_graph_neighbors_count, ON_COMM(handle),
         (MPI_Comm handle, int *indegree, int *outdegree, int *weighted),
         (handle, indegree, outdegree, weighted))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_DIST_GRAPH);
    REQUIRE(indegree);
    REQUIRE(outdegree);
    REQUIRE(weighted);
    *indegree = comm->topology->in_degree;
    *outdegree = comm->topology->out_degree;
    *weighted = comm->topology->weighted;
    return MPI_SUCCESS;
}

static int copy_edges(int room, int *ranks, int *weights, int degree, const int *own_ranks,
                      const int *own_weights)
{
    const int count = MIN(room, degree);
    REQUIRE_LIST(ranks, count);
    shape_copy(ranks, room, own_ranks, degree);
    if (own_weights && weights && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY)
        shape_copy(weights, room, own_weights, degree);
    return MPI_SUCCESS;
}

API_BODY(Dist_graph_neighbors, ON_COMM(handle),
         (MPI_Comm handle, int in_room, int sources[], int source_weights[], int out_room, int destinations[],
          int destination_weights[]),
         (handle, in_room, sources, source_weights, out_room, destinations, destination_weights))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_DIST_GRAPH);
    const struct comm_topology *graph = comm->topology;
    TRY(copy_edges(in_room, sources, source_weights, graph->in_degree, graph->sources,
                   graph->weighted ? graph->source_weights : NULL));
    return copy_edges(out_room, destinations, destination_weights, graph->out_degree, graph->destinations,
                      graph->weighted ? graph->destination_weights : NULL);
}
