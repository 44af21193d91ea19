/* The send calls: four modes, each blocking, nonblocking and persistent. A ready send is a standard one. */
#include "mpi/p2p/call.h"

enum send_mode { STANDARD, SYNCHRONOUS, BUFFERED };

static inline void poll_now_and_then(int peer, size_t bytes)
{
    if (peer >= 0 && p2p_poll_is_due(p2p_links[peer].sent, bytes))
        progress_poll();
}

static OUT_OF_LINE int send_and_wait(enum send_mode mode, const void *buffer, MPI_Count count,
                                     MPI_Datatype datatype, int dest, int tag, const struct comm *comm)
{
    struct p2p_transfer send;
    TRY(check_send(&send, buffer, count, datatype, dest, tag, comm));
    if (mode == BUFFERED)
        return buffer_send(&send, comm);
    send.synchronous = mode == SYNCHRONOUS;
    transfer_init_unpublished(&send);
    datatype_retain(send.type);
    p2p_send_start(&send, LEAVE_AT_ONCE);
    request_wait(&send.request);
    HOOK(message_sent, &send);
    datatype_release(send.type);
    poll_now_and_then(send.peer, send.capacity);
    return MPI_SUCCESS;
}

static ALWAYS_INLINED int send_blocking(enum send_mode mode, const void *buffer, MPI_Count count,
                                        MPI_Datatype datatype, int dest, int tag, MPI_Comm handle)
{
    struct comm *comm = REQUIRE_COMM(handle);
    if (mode == STANDARD) {
        struct p2p_transfer send; /* its address goes nowhere, so it lives in registers */
        TRY(check_send(&send, buffer, count, datatype, dest, tag, comm));
        if (LIKELY(!send.type && send.peer >= 0 &&
                   p2p_send_short(send.peer, send.envelope, send.buffer, send.capacity, LEAVE_AT_ONCE))) {
            poll_now_and_then(send.peer, send.capacity);
            return MPI_SUCCESS;
        }
    }
    return send_and_wait(mode, buffer, count, datatype, dest, tag, comm);
}

static int destroy(struct request *request)
{
    if (UNLIKELY(request->abandoned))
        p2p_orphan_remove((struct p2p_transfer *)request);
    return operation_destroy(request);
}

static int start(struct request *request)
{
    struct p2p_transfer *send = (struct p2p_transfer *)request;
    p2p_send_start(send, LEAVE_IN_SERIES);
    poll_now_and_then(send->peer, send->capacity);
    return MPI_SUCCESS;
}

static int start_buffered(struct request *request)
{
    struct p2p_operation *operation = (struct p2p_operation *)request;
    TRY(buffer_send(&operation->transfer, operation->comm));
    request_complete(request);
    return MPI_SUCCESS;
}

static int cancel(struct request *request)
{
    p2p_send_cancel((struct p2p_transfer *)request);
    return MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    if (fabric_traits.open)
        batch_end_series();
    HOOK(message_sent, (struct p2p_transfer *)request);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    status_set_cancelled(status, ((struct p2p_transfer *)request)->cancelled);
    return MPI_SUCCESS;
}

static void abandon(struct request *request, MPI_Request handle)
{
    struct p2p_operation *operation = (struct p2p_operation *)request;
    request_drop_handle(request, handle);
    p2p_orphan_add(&operation->transfer, operation->comm);
}

static const struct request_kind send_kind = {destroy, NULL, cancel, report, abandon, NULL};
static const struct request_kind persistent_kind = {destroy, start, cancel, report, abandon, NULL};
static const struct request_kind persistent_buffered_kind = {destroy, start_buffered, cancel,
                                                             report,  abandon,        NULL};

static int send_request(enum send_mode mode, const struct request_kind *kind, const void *buffer,
                        MPI_Count count, MPI_Datatype datatype, int dest, int tag, MPI_Comm handle,
                        MPI_Request *request)
{
    struct comm *comm = REQUIRE_COMM(handle);
    REQUIRE(request);
    struct p2p_operation *operation = pool_take();
    struct p2p_transfer *send = &operation->transfer;
    int error = check_send(send, buffer, count, datatype, dest, tag, comm);
    if (!error && mode == BUFFERED && kind == &send_kind)
        error = buffer_send(send, comm);
    if (UNLIKELY(error)) {
        pool_give(operation);
        return error;
    }
    send->synchronous = mode == SYNCHRONOUS;
    *request = operation_publish(operation, kind, comm);
    if (kind == &send_kind && mode == BUFFERED)
        request_complete(&send->request);
    else if (kind == &send_kind)
        start(&send->request);
    return MPI_SUCCESS;
}

#define SEND(count_t, ...) \
    const void *buffer, count_t count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm
#define SEND_REQUEST(count_t, displacement_t) SEND(count_t, displacement_t), MPI_Request *request
#define ARGUMENTS buffer, count, datatype, dest, tag, comm

#define SEND_CALLS(mode, Blocking, Nonblocking, Persistent, kind)              \
    API_COUNTED(Blocking, ON_COMM(comm), SEND, send_blocking(mode, ARGUMENTS)) \
    API_COUNTED(Nonblocking, ON_COMM(comm), SEND_REQUEST,                      \
                send_request(mode, &send_kind, ARGUMENTS, request))            \
    API_COUNTED(Persistent, ON_COMM(comm), SEND_REQUEST, send_request(mode, &kind, ARGUMENTS, request))

SEND_CALLS(STANDARD, Send, Isend, Send_init, persistent_kind)
SEND_CALLS(STANDARD, Rsend, Irsend, Rsend_init, persistent_kind)
SEND_CALLS(SYNCHRONOUS, Ssend, Issend, Ssend_init, persistent_kind)
SEND_CALLS(BUFFERED, Bsend, Ibsend, Bsend_init, persistent_buffered_kind)
