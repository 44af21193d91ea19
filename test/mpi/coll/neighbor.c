/* The neighbourhood collectives in all forms: on grids with edges and with periodic dimensions of size 1 and
 * 2, and on graphs with repeated edges, loops and isolated ranks. */
/* ranks: 4 */
#include "forms.h"

enum { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, KINDS };
enum { MOST_EDGES = 24 };

/* Block i arrives from sources[i], where it was block origins[i]. */
struct edges {
    int ins, outs, sources[MOST_EDGES], origins[MOST_EDGES];
};

static void run(MPI_Comm comm, const struct edges *edges, int kind, int count)
{
    const int stride = kind == ALLGATHER || kind == ALLTOALL ? count : count + 1;
    int counts[MOST_EDGES], places[MOST_EDGES];
    MPI_Count counts_c[MOST_EDGES];
    MPI_Aint places_c[MOST_EDGES], bytes[MOST_EDGES];
    MPI_Datatype types[MOST_EDGES];
    for (int i = 0; i < MOST_EDGES; i++) {
        counts_c[i] = counts[i] = count;
        places_c[i] = places[i] = i * stride;
        bytes[i] = places[i] * (MPI_Aint)sizeof(int);
        types[i] = MPI_INT;
    }
    int *out = edges->outs ? calloc(edges->outs, stride * sizeof(int)) : NULL;
    int *in = edges->ins ? calloc(edges->ins, stride * sizeof(int)) : NULL;
#define FOR_REGULAR(W) out, count, MPI_INT, in, count, MPI_INT, comm
#define FOR_ALLGATHERV(W) out, count, MPI_INT, in, W(counts), W(places), MPI_INT, comm
#define FOR_ALLTOALLV(W) out, W(counts), W(places), MPI_INT, in, W(counts), W(places), MPI_INT, comm
#define FOR_ALLTOALLW(W) out, W(counts), bytes, types, in, W(counts), bytes, types, comm
    EACH_PASS {
        for (int i = 0; out && i < edges->outs * stride; i++)
            out[i] = (i + 1) * ranks + rank + pass;
        if (kind == ALLGATHER)
            CALL(Neighbor_allgather, Ineighbor_allgather, FOR_REGULAR);
        else if (kind == ALLGATHERV)
            CALL(Neighbor_allgatherv, Ineighbor_allgatherv, FOR_ALLGATHERV);
        else if (kind == ALLTOALL)
            CALL(Neighbor_alltoall, Ineighbor_alltoall, FOR_REGULAR);
        else if (kind == ALLTOALLV)
            CALL(Neighbor_alltoallv, Ineighbor_alltoallv, FOR_ALLTOALLV);
        else
            CALL(Neighbor_alltoallw, Ineighbor_alltoallw, FOR_ALLTOALLW);
        for (int i = 0; in && i < edges->ins * stride; i++) {
            const int source = edges->sources[i / stride],
                      origin = kind < ALLTOALL ? 0 : edges->origins[i / stride];
            const bool untouched = source == MPI_PROC_NULL || i % stride == count;
            EXPECT(in[i] == (untouched ? 0 : (origin * stride + i % stride + 1) * ranks + source + pass),
                   "kind %d, form %d, count %d: block %d is wrong", kind, form, count, i / stride);
        }
    }
    free(out);
    free(in);
}

static void test(MPI_Comm comm, const struct edges *edges)
{
    for (int kind = 0; kind < KINDS; kind++)
        for (int variant = 0; variant < 2 * FORMS; variant++) {
            form = variant % FORMS;
            wide = variant >= FORMS;
            run(comm, edges, kind, variant == kind ? 20000 : 2);
        }
    MPI_Comm_free(&comm);
}

static void test_grid(const int *periodic)
{
    const int across = ranks % 2 ? 1 : 2;
    MPI_Comm comm;
    MPI_Cart_create(MPI_COMM_WORLD, 4, (int[]){across, 1, ranks / across, 1}, periodic, 0, &comm);
    struct edges edges = {.ins = 8, .outs = 8};
    for (int i = 0; i < 8; i += 2) {
        MPI_Cart_shift(comm, i / 2, 1, &edges.sources[i], &edges.sources[i + 1]);
        edges.origins[i] = i + 1;
        edges.origins[i + 1] = i;
    }
    test(comm, &edges);
}

/* A ring with many parallel edges, which leaves the last of several ranks out. */
static void test_distributed_graph(void)
{
    const int members = ranks > 1 ? ranks - 1 : 1, degree = rank < members ? MOST_EDGES : 0;
    struct edges edges = {.ins = degree, .outs = degree};
    int destinations[MOST_EDGES];
    for (int i = 0; i < MOST_EDGES; i++) {
        destinations[i] = (rank + 1) % members;
        edges.sources[i] = (rank + members - 1) % members;
        edges.origins[i] = i;
    }
    MPI_Comm comm;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, degree, edges.sources, MPI_UNWEIGHTED, degree,
                                   destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    test(comm, &edges);
}

/* Every rank is next to all, in descending order. */
static void test_graph(void)
{
    int index[MOST_EDGES], all[MOST_EDGES * MOST_EDGES];
    struct edges edges = {.ins = ranks, .outs = ranks};
    for (int i = 0; i < ranks; i++) {
        index[i] = (i + 1) * ranks;
        edges.sources[i] = ranks - 1 - i;
        edges.origins[i] = ranks - 1 - rank;
        for (int j = 0; j < ranks; j++)
            all[i * ranks + j] = ranks - 1 - j;
    }
    MPI_Comm comm;
    MPI_Graph_create(MPI_COMM_WORLD, ranks, index, all, 0, &comm);
    test(comm, &edges);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    EXPECT(ranks <= MOST_EDGES, "too many ranks");
    test_grid((int[]){1, 1, 1, 1});
    test_grid((int[]){0, 1, 0, 0});
    test_distributed_graph();
    test_graph();
    return test_finish();
}
