/* The send-receive calls: a send and a receive that complete as one. */
#include "mpi/p2p/call.h"

struct exchange {
    struct request request;
    struct exchange_half {
        struct p2p_transfer transfer;
        struct exchange *whole;
    } send, receive;
    int halves_pending;
    struct comm *comm;
    void *copy; /* of the data to send, if the receive replaces it */
};

#define APART(count_t)                                                                                   \
    const void *sendbuf, count_t sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf, \
        count_t recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm
#define APART_ARGUMENTS \
    sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype, source, recvtag, comm

static int half_finished(struct request *request)
{
    struct exchange_half *half = (struct exchange_half *)request;
    struct exchange *exchange = half->whole;
    datatype_release(half->transfer.type);
    if (half == &exchange->send) {
        free(exchange->copy);
        if (exchange->request.abandoned)
            p2p_orphan_remove(&half->transfer);
    }
    if (--exchange->halves_pending == 0)
        request_complete(&exchange->request);
    return MPI_SUCCESS;
}

/* Nobody waits for a half, so its completion calls half_finished. */
static struct p2p_transfer *half_prepare(struct exchange *exchange, struct exchange_half *half)
{
    static const struct request_kind half_kind = {.destroy = half_finished};
    half->whole = exchange;
    half->transfer.request = (struct request){.kind = &half_kind, .abandoned = true};
    datatype_retain(half->transfer.type);
    return &half->transfer;
}

static int exchange_start(struct exchange *exchange, const struct request_kind *kind, bool replace,
                          APART(MPI_Count))
{
    struct p2p_transfer *send = &exchange->send.transfer, *receive = &exchange->receive.transfer;
    TRY(comm_check(comm, &exchange->comm));
    TRY(check_send(send, sendbuf, sendcount, sendtype, dest, sendtag, exchange->comm));
    TRY(check_receive(receive, recvbuf, recvcount, recvtype, source, recvtag, exchange->comm));
    exchange->copy = NULL;
    const bool sent = send->peer == MPI_PROC_NULL ||
                      (!send->type && p2p_send_short(send->peer, send->envelope, send->buffer, send->capacity,
                                                     LEAVE_AT_ONCE));
    if (!sent && replace && send->capacity && receive->peer != MPI_PROC_NULL) {
        exchange->copy = malloc(send->capacity);
        if (!exchange->copy)
            return error_set(MPI_ERR_NO_MEM, "no memory for a copy of %zu bytes", send->capacity);
        transfer_pack(send, 0, exchange->copy, send->capacity);
        transfer_set_data(send, exchange->copy, send->capacity, NULL);
    }
    request_init(&exchange->request, kind, ON_COMM(comm));
    exchange->halves_pending = sent ? 1 : 2;
    if (!sent)
        p2p_send_start(half_prepare(exchange, &exchange->send), LEAVE_AT_ONCE);
    p2p_receive_start(half_prepare(exchange, &exchange->receive));
    return MPI_SUCCESS;
}

static void visit_half(const struct request *request, void (*visit)(const struct request *part))
{
    const struct exchange *exchange = (const struct exchange *)request;
    const struct request *receive = &exchange->receive.transfer.request;
    visit(request_is_pending(receive) ? receive : &exchange->send.transfer.request);
}

static int sendrecv(bool replace, APART(MPI_Count), MPI_Status *status)
{
    static const struct request_kind kind = {.parts = visit_half};
    struct exchange exchange;
    TRY(exchange_start(&exchange, &kind, replace, APART_ARGUMENTS));
    request_wait(&exchange.request);
    return receive_outcome(&exchange.receive.transfer, status);
}

static int destroy(struct request *request)
{
    comm_release(((struct exchange *)request)->comm);
    free(request);
    return MPI_SUCCESS;
}

static void abandon(struct request *request, MPI_Request handle)
{
    struct exchange *exchange = (struct exchange *)request;
    request_drop_handle(request, handle);
    if (request_is_pending(&exchange->send.transfer.request))
        p2p_orphan_add(&exchange->send.transfer, exchange->comm);
}

/* Once the receive has its message the send goes on too, or that message would be lost with it. */
static int cancel(struct request *request)
{
    struct exchange *exchange = (struct exchange *)request;
    struct p2p_transfer *send = &exchange->send.transfer, *receive = &exchange->receive.transfer;
    if (!receive->channel && receive->peer != MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (send->peer != MPI_PROC_NULL && !request_is_pending(&send->request)) {
        *send = (struct p2p_transfer){.envelope = send->envelope,
                                      .peer = send->peer,
                                      .cancelled = send->cancelled,
                                      .serial = send->serial};
        exchange->copy = NULL;
        exchange->halves_pending++;
        request->state = REQUEST_PENDING;
        half_prepare(exchange, &exchange->send);
    }
    p2p_receive_cancel(receive);
    p2p_send_cancel(send);
    return MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    const struct exchange *exchange = (struct exchange *)request;
    const int error = receive_outcome(&exchange->receive.transfer, status);
    status_set_cancelled(status, exchange->receive.transfer.cancelled || exchange->send.transfer.cancelled);
    if (error)
        error_redirect(&exchange->comm->owner);
    return error;
}

static int isendrecv(bool replace, APART(MPI_Count), MPI_Request *request)
{
    static const struct request_kind kind = {destroy, NULL, cancel, report, abandon, visit_half};
    REQUIRE(request);
    struct exchange *exchange = runtime_realloc(NULL, 1, sizeof *exchange);
    struct p2p_transfer *send = &exchange->send.transfer;
    send->request.state = REQUEST_COMPLETE; /* a short send is never started */
    send->cancelled = false;
    const int error = exchange_start(exchange, &kind, replace, APART_ARGUMENTS);
    if (error) {
        free(exchange);
        return error;
    }
    if (send->peer != MPI_PROC_NULL)
        send->serial = p2p_links[send->peer].sent - 1;
    comm_retain(exchange->comm);
    *request = request_publish(&exchange->request);
    return MPI_SUCCESS;
}

#define REPLACE(count_t)                                                                                \
    void *buffer, count_t count, MPI_Datatype datatype, int dest, int sendtag, int source, int recvtag, \
        MPI_Comm comm
#define REPLACE_ARGUMENTS \
    buffer, count, datatype, dest, sendtag, buffer, count, datatype, source, recvtag, comm

#define SENDRECV(count_t, ...) APART(count_t), MPI_Status *status
#define ISENDRECV(count_t, ...) APART(count_t), MPI_Request *request
#define SENDRECV_REPLACE(count_t, ...) REPLACE(count_t), MPI_Status *status
#define ISENDRECV_REPLACE(count_t, ...) REPLACE(count_t), MPI_Request *request

API_COUNTED(Sendrecv, ON_COMM(comm), SENDRECV, sendrecv(false, APART_ARGUMENTS, status))
API_COUNTED(Isendrecv, ON_COMM(comm), ISENDRECV, isendrecv(false, APART_ARGUMENTS, request))
API_COUNTED(Sendrecv_replace, ON_COMM(comm), SENDRECV_REPLACE, sendrecv(true, REPLACE_ARGUMENTS, status))
API_COUNTED(Isendrecv_replace, ON_COMM(comm), ISENDRECV_REPLACE, isendrecv(true, REPLACE_ARGUMENTS, request))
