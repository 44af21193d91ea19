/* Cartesian, graph and distributed graph topologies. */
/* ranks: 7 */
/* paths: node */
#include <limits.h>

#include "members.h"

static void expect_list(const int *got, int count, const int *expected)
{
    for (int i = 0; i < count; i++)
        EXPECT(got[i] == expected[i], "item %d is %d, not %d", i, got[i], expected[i]);
}

/* By trying all of them. */
static int least_spread_of_three(int n)
{
    int least = n;
    for (int a = 1; a * a * a <= n; a++)
        for (int b = a; a * b * b <= n; b++)
            if (n % (a * b) == 0 && n / (a * b) - a < least)
                least = n / (a * b) - a;
    return least;
}

static void balanced_dimensions(void)
{
    for (int n = 1 + rank; n < 3000; n += ranks) {
        int dims[3] = {0};
        MPI_Dims_create(n, 3, dims);
        EXPECT(dims[0] * dims[1] * dims[2] == n && dims[0] >= dims[1] && dims[1] >= dims[2], "wrong for %d",
               n);
        EXPECT_EQUAL(dims[0] - dims[2], least_spread_of_three(n));
    }
    int dims[40] = {0, 3};
    MPI_Dims_create(72 * 3, 3, dims);
    expect_list(dims, LIST(9, 3, 8));
    int tied[3] = {0}; /* 20 x 18 x 14 is as wide, but less even */
    MPI_Dims_create(5040, 3, tied);
    expect_list(tied, LIST(21, 16, 15));
    int five[5] = {0}; /* and so is 14 x 12 x 12 x 7 x 7 */
    MPI_Dims_create(98784, 5, five);
    expect_list(five, LIST(14, 14, 9, 8, 7));
    int many[40] = {0}, prime[2] = {0};
    MPI_Dims_create(2095133040, 40, many); /* the int with the most divisors */
    expect_list(many, LIST(19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1));
    MPI_Dims_create(INT_MAX, 2, prime);
    expect_list(prime, LIST(INT_MAX, 1));
    EXPECT_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
    EXPECT_ERROR(MPI_Dims_create(8, 2, (int[]){2, 2}), MPI_ERR_DIMS);
}

static void cartesian(void)
{
    MPI_Comm first, grid = MPI_COMM_SELF, part;
    EXPECT_ERROR(MPI_Cart_create(MPI_COMM_WORLD, LIST(65536, 65536), (int[]){0, 0}, 0, &grid), MPI_ERR_ARG);
    EXPECT(grid == MPI_COMM_NULL, "a failed call left its result unset");
    EXPECT_ERROR(MPI_Cartdim_get(MPI_COMM_WORLD, &(int){0}), MPI_ERR_TOPOLOGY);
    MPI_Cart_create(MPI_COMM_WORLD, LIST(2, 3), (int[]){0, 1}, 1, &first);
    EXPECT((first == MPI_COMM_NULL) == (rank == 6), "wrong members");
    if (rank == 6)
        return;
    MPI_Comm_dup(first, &grid);
    MPI_Comm_free(&first);

    const int row = rank / 3, column = rank % 3;
    int got[6];
    MPI_Cart_get(grid, 2, got, got + 2, got + 4);
    expect_list(got, LIST(2, 3, 0, 1, row, column));
    MPI_Cart_shift(grid, 0, 1, &got[0], &got[1]);
    MPI_Cart_shift(grid, 1, INT_MIN, &got[2], &got[3]); /* which is 1, modulo 3 */
    MPI_Cart_rank(grid, (int[]){1, -1}, &got[4]);
    expect_list(got, LIST(row ? column : MPI_PROC_NULL, row ? MPI_PROC_NULL : rank + 3,
                          3 * row + (column + 2) % 3, 3 * row + (column + 1) % 3, 5));
    EXPECT_ERROR(MPI_Cart_rank(grid, (int[]){2, 0}, got), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Cart_coords(grid, 6, 2, got), MPI_ERR_RANK);

    MPI_Cart_sub(grid, (int[]){1, 0}, &part);
    expect_peers(part, LIST(column, column + 3));
    MPI_Cart_sub(grid, (int[]){0, 0}, &part);
    MPI_Cartdim_get(part, got);
    EXPECT_EQUAL(got[0], 0);
    expect_peers(part, LIST(rank));
    MPI_Comm_free(&grid);
}

static void graph(void)
{
    MPI_Comm comm;
    EXPECT_ERROR(MPI_Graph_create(MPI_COMM_WORLD, LIST(1, 2), (int[]){1, 2}, 0, &comm), MPI_ERR_RANK);
    MPI_Graph_create(MPI_COMM_WORLD, LIST(3, 5, 6), (int[]){1, 2, 1, 0, 0, 0}, 0, &comm);
    EXPECT((comm == MPI_COMM_NULL) == (rank >= 3), "wrong members");
    if (rank >= 3)
        return;
    int got[9] = {0};
    MPI_Graph_neighbors(comm, 0, 2, got);
    MPI_Graph_neighbors_count(comm, 1, &got[3]);
    MPI_Graphdims_get(comm, &got[4], &got[5]);
    MPI_Topo_test(comm, &got[6]);
    expect_list(got, LIST(1, 2, 0, 2, 3, 6, MPI_GRAPH));
    MPI_Graph_get(comm, 3, 6, got, got + 3);
    expect_list(got, LIST(3, 5, 6, 1, 2, 1, 0, 0, 0));
    MPI_Comm_free(&comm);
}

/* Rank 3 alone describes a ring in which each edge is there twice. */
static void distributed_graph(void)
{
    int sources[MOST_RANKS], degrees[MOST_RANKS], destinations[2 * MOST_RANKS], weights[2 * MOST_RANKS];
    for (int i = 0; i < 2 * ranks; i++) {
        sources[i / 2] = i / 2;
        degrees[i / 2] = 2;
        destinations[i] = (i / 2 + 1) % ranks;
        weights[i] = i;
    }
    MPI_Comm comm;
    MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 3 ? ranks : 0, sources, degrees, destinations,
                          rank == 3 ? weights : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
    const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
    int got[8];
    MPI_Dist_graph_neighbors_count(comm, &got[0], &got[1], &got[2]);
    expect_list(got, LIST(2, 2, 1));
    MPI_Dist_graph_neighbors(comm, 2, got, got + 2, 2, got + 4, got + 6);
    expect_list(got, LIST(left, left, 2 * left, 2 * left + 1, right, right, 2 * rank, 2 * rank + 1));
    MPI_Comm_free(&comm);

    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, LIST(left), MPI_UNWEIGHTED, LIST(right), MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors_count(comm, &got[0], &got[1], &got[2]);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &got[3], 1, MPI_INT, comm);
    expect_list(got, LIST(1, 1, 0, left));
    MPI_Comm_free(&comm);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    balanced_dimensions();
    cartesian();
    graph();
    distributed_graph();
    return test_finish();
}
