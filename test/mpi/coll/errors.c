/* Bad arguments get their class, and leave the communicator usable. Arguments that do not count are ignored.
 */
/* ranks: 2 */
/* paths: node */
#include <stdint.h>

#include "forms.h"

static void test_refusals(MPI_Comm comm)
{
    int a[4] = {0}, b[4] = {0};
    const int ones[] = {1, 1}, places[] = {0, 1}, negative[] = {1, -1};
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);

    EXPECT_ERROR(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Ibarrier(MPI_COMM_NULL, &request), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Ibarrier(comm, NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Barrier_init(comm, (MPI_Info)comm, &request), MPI_ERR_INFO);
    EXPECT_ERROR(MPI_Bcast(a, 1, MPI_INT, 2, comm), MPI_ERR_ROOT);
    EXPECT_ERROR(MPI_Bcast(a, 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT);
    EXPECT_ERROR(MPI_Bcast(a, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Bcast(a, 1, MPI_DATATYPE_NULL, 0, comm), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Ibcast(a, 1, uncommitted, 0, comm, &request), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, b, 1, MPI_INT, 1 - rank, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Gather(a + rank, 1, MPI_INT, a, 1, MPI_INT, rank, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Scatter(MPI_IN_PLACE, 1, MPI_INT, b, 1, MPI_INT, rank, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Allgatherv(a, 1, MPI_INT, b, negative, places, MPI_INT, comm), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Allgatherv(a, 1, MPI_INT, b, ones, NULL, MPI_INT, comm), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Alltoall(a, 1, MPI_INT, a, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Alltoall_c(a, INT64_MAX, MPI_BYTE, b, 1, MPI_INT, comm), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Alltoallw(a, ones, places, NULL, b, ones, places, NULL, comm), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Allreduce(a, b, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Allreduce(a, b, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Allreduce(a, b, 1, MPI_BYTE, MPI_SUM, comm), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Reduce(a, b, 1, MPI_FLOAT, MPI_BAND, 0, comm), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Reduce_scatter(a, b, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Exscan(a, a, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Neighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    MPI_Type_free(&uncommitted);
}

static void test_intercomm(void)
{
    int a = 0, b = 0;
    MPI_Comm inter = uneven_intercomm();
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    EXPECT_ERROR(MPI_Scan(&a, &b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Allreduce(MPI_IN_PLACE, &b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Bcast(&a, 1, MPI_INT, 1, inter), MPI_ERR_ROOT);
    MPI_Comm_free(&inter);
}

static void test_mismatch(MPI_Comm comm)
{
    int values[3] = {rank, rank, rank};
    EXPECT_ERROR(MPI_Bcast(values, 2 - rank, MPI_INT, 0, comm), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EXPECT_EQUAL(values[1], rank);
    EXPECT_ERROR(MPI_Bcast(values, 1 + rank, MPI_INT, 0, comm), rank ? MPI_ERR_COUNT : MPI_SUCCESS);
    MPI_Ibcast(values, 2 - rank, MPI_INT, 0, comm, &request);
    EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EXPECT_ERROR(MPI_Allgather(values, 2, MPI_INT, values + 2, 1, MPI_INT, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
}

static void test_ignored(MPI_Comm comm)
{
    int values[2] = {rank + 1, 0}, got = 0;
    if (rank == 0)
        MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, values, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0,
                    comm);
    else
        MPI_Gatherv(values, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, comm);
    EXPECT_EQUAL(values[1], rank ? 0 : 2);
    MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, comm);

    /* Both buffers are MPI_BOTTOM, and the unused blocks have no datatype. */
    MPI_Count counts[2] = {rank == 1, rank == 0};
    MPI_Aint from[2] = {0}, to[2] = {0};
    MPI_Datatype types[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
    types[1 - rank] = MPI_INT;
    MPI_Get_address(values, &from[1 - rank]);
    MPI_Get_address(&got, &to[1 - rank]);
    MPI_Alltoallw_c(MPI_BOTTOM, counts, from, types, MPI_BOTTOM, counts, to, types, comm);
    EXPECT_EQUAL(got, 2 - rank);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i <= rank; i++) /* the ranks need not fail equally often */
        test_refusals(comm);
    test_mismatch(comm);
    test_intercomm();
    test_ignored(MPI_COMM_WORLD);
    MPI_Comm_free(&comm);
    return test_finish();
}
