/* What the point-to-point calls share: their checks, and the record behind a request. */
#pragma once

#include "mpi/core/comm.h"
#include "mpi/p2p/protocol.h"

/* The checks fill in what a transfer asks for. */
static ALWAYS_INLINED int check_data(struct p2p_transfer *transfer, const void *buffer, MPI_Count count,
                                     MPI_Datatype datatype)
{
    const size_t size = datatype_plain_size(datatype);
    transfer->declared = datatype;
    if (LIKELY(size && (uint64_t)count >> 56 == 0 && buffer)) {
        transfer_set_data(transfer, buffer, (size_t)count * size, NULL);
        return MPI_SUCCESS;
    }
    const struct datatype *type = NULL;
    if (count != 0 || datatype != MPI_DATATYPE_NULL) /* programs name no type for a message with no data */
        TRY(datatype_check_fully(datatype, count, &type));
    transfer_set_data(transfer, buffer, (size_t)count, type);
    if (!buffer && type && transfer->capacity && type->true_lb == 0)
        return error_set(MPI_ERR_BUFFER, "the buffer is a null pointer, and count is %lld", (long long)count);
    return MPI_SUCCESS;
}

static ALWAYS_INLINED int check_address(struct p2p_transfer *transfer, const struct comm *comm, int rank,
                                        int tag, bool wildcards)
{
    if (LIKELY((unsigned)rank < (unsigned)comm->peer_count))
        transfer->peer = comm_world_rank(comm, rank);
    else if (rank == MPI_PROC_NULL || (wildcards && rank == MPI_ANY_SOURCE))
        transfer->peer = rank;
    else
        return error_set(MPI_ERR_RANK, "rank %d is not between 0 and %d", rank, comm->peer_count - 1);
    transfer->any_tag = wildcards && tag == MPI_ANY_TAG;
    if (UNLIKELY(tag < 0 && !transfer->any_tag))
        return error_set(MPI_ERR_TAG, "tag %d is not between 0 and %d", tag, COMM_TAG_UB);
    transfer->envelope = (struct p2p_envelope){comm->context + CHANNEL_P2P, (uint32_t)tag, comm->rank};
    transfer->synchronous = false;
    transfer->standard = true;
    return MPI_SUCCESS;
}

static ALWAYS_INLINED int check_send(struct p2p_transfer *send, const void *buffer, MPI_Count count,
                                     MPI_Datatype datatype, int dest, int tag, const struct comm *comm)
{
    TRY(check_data(send, buffer, count, datatype));
    return check_address(send, comm, dest, tag, false);
}

static ALWAYS_INLINED int check_receive(struct p2p_transfer *receive, void *buffer, MPI_Count count,
                                        MPI_Datatype datatype, int source, int tag, const struct comm *comm)
{
    TRY(check_data(receive, buffer, count, datatype));
    return check_address(receive, comm, source, tag, true);
}

extern const struct request_kind p2p_unpublished HIDDEN;

static inline void transfer_init_unpublished(struct p2p_transfer *transfer)
{
    transfer->request = (struct request){.kind = &p2p_unpublished};
}

int p2p_truncated(const struct p2p_transfer *receive) __attribute__((cold));

static inline int receive_outcome(const struct p2p_transfer *receive, MPI_Status *status)
{
    HOOK(message_received, receive);
    status_fill(status, receive->matched.source, (int)receive->matched.tag, (MPI_Count)receive->size);
    return UNLIKELY(receive->request.error) ? p2p_truncated(receive) : MPI_SUCCESS;
}

/* A transfer that the program has a request for. */
struct p2p_operation {
    struct p2p_transfer transfer;
    struct comm *comm;
};
_Static_assert(sizeof(struct p2p_operation) <= POOL_BLOCK, "operations come from the pool");

/* Makes a request of an operation from the pool, whose transfer has passed its checks. */
static inline MPI_Request operation_publish(struct p2p_operation *operation, const struct request_kind *kind,
                                            struct comm *comm)
{
    struct p2p_transfer *transfer = &operation->transfer;
    request_init(&transfer->request, kind, ON_COMM(comm->owner.handle));
    datatype_retain(transfer->type);
    operation->comm = comm_retain(comm);
    return request_publish(&transfer->request);
}

static inline int operation_destroy(struct request *request)
{
    struct p2p_operation *operation = (struct p2p_operation *)request;
    datatype_release(operation->transfer.type);
    comm_release(operation->comm);
    pool_give(operation);
    return MPI_SUCCESS;
}

/* Orphans are pending sends that the program cannot wait for: buffered ones, and those whose request was
 * freed. Whatever ends their communicator for good does. */
void p2p_orphan_add(struct p2p_transfer *send, const struct comm *comm);
void p2p_orphan_remove(struct p2p_transfer *send);
/* Those of the communicator, or without one those of the session, which is NULL for the world model. */
void p2p_orphans_drain(const struct comm *comm, MPI_Session session);
void p2p_send_cancel(struct p2p_transfer *send);

/* Sends a copy of the data, at the cost of the buffer that serves the communicator. The transfer itself is
 * not started, but is left as one that can be cancelled. */
int buffer_send(struct p2p_transfer *send, const struct comm *comm);
void buffer_detach(const void *comm_or_session);
void buffer_finish(void);
