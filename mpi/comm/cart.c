/* Cartesian topologies, in row-major order. */
#include "mpi/comm/shape.h"

/* MPI_PROC_NULL beyond an edge. */
static int wrap(const struct comm_topology *grid, int dimension, int64_t coordinate)
{
    const int extent = grid->extents[dimension];
    if (grid->periodic[dimension])
        return (int)((coordinate % extent + extent) % extent);
    return coordinate >= 0 && coordinate < extent ? (int)coordinate : MPI_PROC_NULL;
}

static int shifted(const struct comm_topology *grid, int rank, int dimension, int64_t distance)
{
    int stride = 1;
    for (int later = dimension + 1; later < grid->dimensions; later++)
        stride *= grid->extents[later];
    const int from = rank / stride % grid->extents[dimension], to = wrap(grid, dimension, from + distance);
    return to == MPI_PROC_NULL ? to : rank + (to - from) * stride;
}

static void coordinates_of(const struct comm_topology *grid, int rank, int *coordinates)
{
    for (int dimension = grid->dimensions; dimension-- > 0;) {
        coordinates[dimension] = rank % grid->extents[dimension];
        rank /= grid->extents[dimension];
    }
}

static void attach_grid(struct comm *comm, int dimensions, const int *extents, const int *periodic)
{
    int *extra;
    struct comm_topology *grid =
        shape_new(MPI_CART, 2 * dimensions, 2 * dimensions, 2 * (size_t)dimensions, &extra);
    grid->dimensions = dimensions;
    grid->extents = extra;
    grid->periodic = extra + dimensions;
    for (int i = 0; i < dimensions; i++) {
        grid->extents[i] = extents[i];
        grid->periodic[i] = periodic[i] != 0;
    }
    for (int i = 0; i < 2 * dimensions; i++)
        grid->sources[i] = grid->destinations[i] = shifted(grid, comm->rank, i / 2, i % 2 ? 1 : -1);
    comm->topology = grid;
}

static int check_grid(MPI_Comm handle, int ndims, const int *dims, const int *periods, struct comm **comm,
                      int *size)
{
    TRY(comm_check_intra(handle, comm));
    if (ndims < 0)
        return error_set(MPI_ERR_DIMS, "the number of dimensions is %d", ndims);
    REQUIRE_LIST(dims, ndims);
    REQUIRE_LIST(periods, ndims);
    *size = 1;
    for (int i = 0; i < ndims; i++) {
        if (dims[i] <= 0)
            return error_set(MPI_ERR_DIMS, "dimension %d has the extent %d", i, dims[i]);
        if (__builtin_mul_overflow(*size, dims[i], size) || *size > (*comm)->size)
            return error_set(MPI_ERR_ARG, "the grid needs more than the communicator's %d ranks",
                             (*comm)->size);
    }
    return MPI_SUCCESS;
}

NEWCOMM_BODY(Cart_create, ON_COMM(handle),
             (MPI_Comm handle, int ndims, const int dims[], const int periods[], int reorder UNUSED,
              MPI_Comm *newcomm),
             (handle, ndims, dims, periods, reorder, newcomm))
{
    struct comm *comm;
    int size;
    TRY(check_grid(handle, ndims, dims, periods, &comm, &size));
    REQUIRE(newcomm);
    struct comm *part = shape_first_ranks(comm, size);
    if (part)
        attach_grid(part, ndims, dims, periods);
    *newcomm = comm_publish(part, &comm->owner, NULL);
    return MPI_SUCCESS;
}

API_BODY(Cart_map, ON_COMM(handle),
         (MPI_Comm handle, int ndims, const int dims[], const int periods[], int *newrank),
         (handle, ndims, dims, periods, newrank))
{
    struct comm *comm;
    int size;
    TRY(check_grid(handle, ndims, dims, periods, &comm, &size));
    return ANSWER(newrank, comm->rank < size ? comm->rank : MPI_UNDEFINED);
}

NEWCOMM_BODY(Cart_sub, ON_COMM(handle), (MPI_Comm handle, const int remain_dims[], MPI_Comm *newcomm),
             (handle, remain_dims, newcomm))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_CART);
    const struct comm_topology *grid = comm->topology;
    REQUIRE_LIST(remain_dims, grid->dimensions);
    REQUIRE(newcomm);

    int *coordinates = runtime_alloc(3 * (size_t)grid->dimensions, sizeof(int));
    int *extents = coordinates + grid->dimensions, *periodic = extents + grid->dimensions;
    coordinates_of(grid, comm->rank, coordinates);
    int kept = 0, color = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        if (remain_dims[i]) {
            extents[kept] = grid->extents[i];
            periodic[kept++] = grid->periodic[i];
        } else {
            color = color * grid->extents[i] + coordinates[i];
        }
    }
    struct comm *part = comm_split(comm, color, 0);
    attach_grid(part, kept, extents, periodic);
    free(coordinates);
    *newcomm = comm_publish(part, &comm->owner, NULL);
    return MPI_SUCCESS;
}

API_QUERY(Cartdim_get, ON_COMM(handle), (MPI_Comm handle, int *ndims), REQUIRE_TOPOLOGY(handle, MPI_CART),
          ndims, it->topology->dimensions)

static int put_coordinates(const struct comm *comm, int rank, int maxdims, int *coords)
{
    const int dimensions = comm->topology->dimensions;
    if (rank < 0 || rank >= comm->size)
        return error_set(MPI_ERR_RANK, "rank %d is not in a grid of %d", rank, comm->size);
    if (maxdims < dimensions)
        return error_set(MPI_ERR_ARG, "maxdims is %d, but the grid has %d dimensions", maxdims, dimensions);
    REQUIRE_LIST(coords, dimensions);
    coordinates_of(comm->topology, rank, coords);
    return MPI_SUCCESS;
}

API_BODY(Cart_coords, ON_COMM(handle), (MPI_Comm handle, int rank, int maxdims, int coords[]),
         (handle, rank, maxdims, coords))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_CART);
    return put_coordinates(comm, rank, maxdims, coords);
}

API_BODY(Cart_get, ON_COMM(handle), (MPI_Comm handle, int maxdims, int dims[], int periods[], int coords[]),
         (handle, maxdims, dims, periods, coords))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_CART);
    const struct comm_topology *grid = comm->topology;
    REQUIRE_LIST(dims, grid->dimensions);
    REQUIRE_LIST(periods, grid->dimensions);
    TRY(put_coordinates(comm, comm->rank, maxdims, coords));
    shape_copy(dims, maxdims, grid->extents, grid->dimensions);
    shape_copy(periods, maxdims, grid->periodic, grid->dimensions);
    return MPI_SUCCESS;
}

API_BODY(Cart_rank, ON_COMM(handle), (MPI_Comm handle, const int coords[], int *rank), (handle, coords, rank))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_CART);
    const struct comm_topology *grid = comm->topology;
    REQUIRE_LIST(coords, grid->dimensions);
    REQUIRE(rank);
    int result = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        const int coordinate = wrap(grid, i, coords[i]);
        if (coordinate == MPI_PROC_NULL)
            return error_set(MPI_ERR_ARG,
                             "coordinate %d is outside dimension %d, of extent %d and not periodic",
                             coords[i], i, grid->extents[i]);
        result = result * grid->extents[i] + coordinate;
    }
    *rank = result;
    return MPI_SUCCESS;
}

API_BODY(Cart_shift, ON_COMM(handle),
         (MPI_Comm handle, int direction, int distance, int *source, int *destination),
         (handle, direction, distance, source, destination))
{
    struct comm *comm = REQUIRE_TOPOLOGY(handle, MPI_CART);
    REQUIRE(source);
    REQUIRE(destination);
    if (direction < 0 || direction >= comm->topology->dimensions)
        return error_set(comm->topology->dimensions ? MPI_ERR_ARG : MPI_ERR_TOPOLOGY,
                         "the direction is %d, but the grid has %d dimensions", direction,
                         comm->topology->dimensions);
    *source = shifted(comm->topology, comm->rank, direction, -(int64_t)distance);
    *destination = shifted(comm->topology, comm->rank, direction, distance);
    return MPI_SUCCESS;
}
