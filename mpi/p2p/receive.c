/* The receive calls, the probes, and the receives of a probed message. */
#include "mpi/p2p/call.h"
#include "mpi/p2p/match.h"

static ALWAYS_INLINED int receive_blocking(void *buffer, MPI_Count count, MPI_Datatype datatype, int source,
                                           int tag, MPI_Comm handle, MPI_Status *status)
{
    struct comm *comm = REQUIRE_COMM(handle);
    struct p2p_transfer receive;
    TRY(check_receive(&receive, buffer, count, datatype, source, tag, comm));
    transfer_init_unpublished(&receive);
    datatype_retain(receive.type);
    p2p_receive_start(&receive);
    request_wait(&receive.request);
    datatype_release(receive.type);
    return receive_outcome(&receive, status);
}

static int start(struct request *request)
{
    p2p_receive_start((struct p2p_transfer *)request);
    return MPI_SUCCESS;
}

static int cancel(struct request *request)
{
    p2p_receive_cancel((struct p2p_transfer *)request);
    return MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    const struct p2p_operation *operation = (struct p2p_operation *)request;
    const int error = receive_outcome(&operation->transfer, status);
    status_set_cancelled(status, operation->transfer.cancelled);
    if (UNLIKELY(error)) /* the communicator's handle may be freed already */
        error_redirect(&operation->comm->owner);
    return error;
}

static const struct request_kind receive_kind = {operation_destroy,   NULL, cancel, report,
                                                 request_drop_handle, NULL};
static const struct request_kind persistent_kind = {operation_destroy,   start, cancel, report,
                                                    request_drop_handle, NULL};

static int receive_request(const struct request_kind *kind, void *buffer, MPI_Count count,
                           MPI_Datatype datatype, int source, int tag, MPI_Comm handle, MPI_Request *request)
{
    struct comm *comm = REQUIRE_COMM(handle);
    REQUIRE(request);
    struct p2p_operation *operation = pool_take();
    const int error = check_receive(&operation->transfer, buffer, count, datatype, source, tag, comm);
    if (UNLIKELY(error)) {
        pool_give(operation);
        return error;
    }
    *request = operation_publish(operation, kind, comm);
    if (kind == &receive_kind)
        p2p_receive_start(&operation->transfer);
    return MPI_SUCCESS;
}

/* Waits unless there is a flag. Takes the message out of matching if there is a place for its handle. */
static int probe(int source, int tag, MPI_Comm handle, int *flag, MPI_Message *taken, MPI_Status *status)
{
    struct comm *comm = REQUIRE_COMM(handle);
    struct p2p_transfer pattern;
    TRY(check_address(&pattern, comm, source, tag, true));
    if (source == MPI_PROC_NULL) {
        status_fill(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        if (flag)
            *flag = true;
        if (taken)
            *taken = MPI_MESSAGE_NO_PROC;
        return MPI_SUCCESS;
    }
    comm_retain(comm);
    pattern.request = (struct request){.role = REQUEST_PROBES};
    if (flag)
        STEERED_LOOK(&pattern.request, NULL);
    if (!flag)
        PROGRESS_AWAIT(&pattern, match_probe(&pattern));
    else if (!match_probe(&pattern))
        progress_test();
    struct p2p_message *message = match_probe(&pattern);
    if (flag)
        *flag = message != NULL;
    if (message) {
        const struct p2p_offer *offer = &message->offer;
        status_fill(status, offer->envelope.source, (int)offer->envelope.tag, (MPI_Count)offer->size);
    }
    if (message && taken) {
        match_remove_message(message);
        message->comm = comm_retain(comm);
        *taken = handle_create(HANDLE_MESSAGE, message);
    } else if (taken) {
        *taken = MPI_MESSAGE_NULL;
    }
    if (message)
        HOOK(message_probed, message->peer, message->offer.note);
    comm_release(comm);
    return MPI_SUCCESS;
}

static int imrecv(void *buffer, MPI_Count count, MPI_Datatype datatype, MPI_Message *handle,
                  MPI_Request *request)
{
    REQUIRE(handle);
    REQUIRE(request);
    if (*handle == MPI_MESSAGE_NO_PROC) {
        TRY(receive_request(&receive_kind, buffer, count, datatype, MPI_PROC_NULL, 0, MPI_COMM_SELF,
                            request));
        *handle = MPI_MESSAGE_NULL;
        return MPI_SUCCESS;
    }
    struct p2p_message *message = REQUIRE_HANDLE(*handle, HANDLE_MESSAGE);
    struct p2p_operation *operation = pool_take();
    const int error = check_data(&operation->transfer, buffer, count, datatype);
    if (error) {
        pool_give(operation);
        error_redirect(&message->comm->owner);
        return error;
    }
    handle_destroy(*handle);
    *handle = MPI_MESSAGE_NULL;
    operation->transfer.peer = message->peer;
    operation->transfer.envelope = message->offer.envelope;
    *request = operation_publish(operation, &receive_kind, message->comm);
    comm_release(message->comm);
    operation->transfer.request.role = REQUEST_RECEIVES;
    HOOK(transfer_begun, &operation->transfer);
    p2p_receive_message(&operation->transfer, message);
    return MPI_SUCCESS;
}

static int mrecv(void *buffer, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                 MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    TRY(imrecv(buffer, count, datatype, message, &request));
    return request_wait_and_end(&request, status);
}

#define DATA(count_t) void *buffer, count_t count, MPI_Datatype datatype
#define RECEIVE(count_t, ...) DATA(count_t), int source, int tag, MPI_Comm comm, MPI_Status *status
#define RECEIVE_REQUEST(count_t, ...) DATA(count_t), int source, int tag, MPI_Comm comm, MPI_Request *request
#define MRECV(count_t, ...) DATA(count_t), MPI_Message *message, MPI_Status *status
#define IMRECV(count_t, ...) DATA(count_t), MPI_Message *message, MPI_Request *request

API_COUNTED(Recv, ON_COMM(comm), RECEIVE,
            receive_blocking(buffer, count, datatype, source, tag, comm, status))
API_COUNTED(Irecv, ON_COMM(comm), RECEIVE_REQUEST,
            receive_request(&receive_kind, buffer, count, datatype, source, tag, comm, request))
API_COUNTED(Recv_init, ON_COMM(comm), RECEIVE_REQUEST,
            receive_request(&persistent_kind, buffer, count, datatype, source, tag, comm, request))
API_COUNTED(Mrecv, ON_SELF, MRECV, mrecv(buffer, count, datatype, message, status))
API_COUNTED(Imrecv, ON_SELF, IMRECV, imrecv(buffer, count, datatype, message, request))

API(Probe, ON_COMM(comm), (int source, int tag, MPI_Comm comm, MPI_Status *status),
    probe(source, tag, comm, NULL, NULL, status))
API(Iprobe, ON_COMM(comm), (int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status),
    flag ? probe(source, tag, comm, flag, NULL, status) : NULL_POINTER(flag))
API(Mprobe, ON_COMM(comm), (int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
    message ? probe(source, tag, comm, NULL, message, status) : NULL_POINTER(message))
API(Improbe, ON_COMM(comm),
    (int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
    !message ? NULL_POINTER(message)
    : !flag  ? NULL_POINTER(flag)
             : probe(source, tag, comm, flag, message, status))
