/* What the two sides of a partitioned message do alike. */
#include "mpi/p2p/partition.h"

int partitioned_check(struct partitioned *base, PARTITIONED_PARAMETERS(const void *, MPI_Count))
{
    TRY(comm_check(comm, &base->comm));
    REQUIRE(request);
    (void)REQUIRE_HINTS(info);
    if (partitions < 1)
        return error_set(MPI_ERR_ARG, "there are %d partitions, and must be at least 1", partitions);
    MPI_Count total;
    if (count < 0 || __builtin_mul_overflow(count, partitions, &total))
        return error_set(MPI_ERR_COUNT, "count %lld is negative, or too large for %d partitions",
                         (long long)count, partitions);
    TRY(check_send(&base->data, buffer, total, datatype, rank, tag, base->comm));
    base->partitions = (size_t)partitions;
    base->partition_bytes = base->data.capacity / base->partitions;
    return MPI_SUCCESS;
}

MPI_Request partitioned_publish(struct partitioned *base, const struct request_kind *kind, int side)
{
    base->set = (struct link_set){.rank = side,
                                  .size = RECEIVER + 1,
                                  .spans_nodes = base->data.peer != MPI_PROC_NULL &&
                                                 !transport_is_local(base->data.peer),
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    base->marked = runtime_alloc(base->partitions, sizeof *base->marked);
    comm_retain(base->comm);
    datatype_retain(base->data.type);
    request_init(&base->request, kind, ON_COMM(base->comm->owner.handle));
    return request_publish(&base->request);
}

void partitioned_begin_round(struct partitioned *base)
{
    base->round++;
    memset(base->marked, false, base->partitions);
    if (base->data.peer == MPI_PROC_NULL)
        request_complete(&base->request);
}

void partitioned_destroy(struct partitioned *base)
{
    link_set_close(&base->set);
    datatype_release(base->data.type);
    comm_release(base->comm);
    free(base->marked);
    free(base);
}

int partitioned_check_request(MPI_Request handle, const struct request_kind *kind, const char *maker,
                              struct request **request)
{
    TRY(HANDLE_CHECK(handle, HANDLE_REQUEST, request));
    if ((*request)->kind == kind)
        return MPI_SUCCESS;
    return request_blame(*request, error_set(MPI_ERR_REQUEST, "the request does not come from %s", maker));
}

int partitioned_check_index(const struct partitioned *base, int partition)
{
    if ((size_t)partition < base->partitions)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG, "partition %d is not between 0 and %zu", partition, base->partitions - 1);
}
