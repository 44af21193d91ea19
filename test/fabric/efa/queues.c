/* The queue pair and its completion queue. A packet leaves as it is posted, if there is room. RDMA waits for
 * a poll, and is done in random order. */
#include "device.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct request {
    uint64_t id;
    enum ibv_wc_opcode opcode;
    enum ibv_wc_status status;
    bool done;
    uint32_t to, remote_key;
    uint64_t remote_address;
    struct ibv_sge local;
    struct packet packet;
};

static struct request *requests[SEND_QUEUE];
static unsigned request_count, posted_count; /* those beyond posted_count are being built */
static struct receive {
    uint64_t id;
    struct ibv_sge buffer;
} receives[RECEIVE_QUEUE];
static unsigned receives_taken, receives_posted;
static uint32_t own_key;
static bool has_queue_pair;
static struct ibv_wc current; /* the entry that the provider is reading */

static void attempt(struct request *request)
{
    if (request->opcode == IBV_WC_SEND) {
        enum delivery delivery = wire_send(request->to, &request->packet);
        request->done = delivery != NO_ROOM;
        request->status = delivery == NOBODY ? IBV_WC_REM_INV_RD_REQ_ERR : IBV_WC_SUCCESS;
        return;
    }
    bool write = request->opcode == IBV_WC_RDMA_WRITE;
    if (write)
        REPORT("write");
    else
        REPORT("read");
    request->done = true;
    if (!memory_move(write, &request->local, request->to, request->remote_key, request->remote_address))
        request->status = IBV_WC_REM_ACCESS_ERR;
}

static struct request *begin(uint64_t id, enum ibv_wc_opcode opcode)
{
    REQUIRE(request_count < SEND_QUEUE, "the send queue does not overflow");
    struct request *request = requests[request_count++] = allocate(sizeof *request);
    request->id = id;
    request->opcode = opcode;
    request->packet.from = self;
    return request;
}

static void add_bytes(const void *bytes, size_t size)
{
    struct packet *packet = &requests[request_count - 1]->packet;
    REQUIRE(packet->size + size <= MTU, "a packet fits the MTU");
    memcpy(packet->data + packet->size, bytes, size);
    packet->size += (uint32_t)size;
}

static void start_requests(struct ibv_qp_ex *qp)
{
    (void)qp;
}

static void begin_send(struct ibv_qp_ex *qp)
{
    begin(qp->wr_id, IBV_WC_SEND);
}

static void begin_read(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
    struct request *request = begin(qp->wr_id, IBV_WC_RDMA_READ);
    request->remote_key = key;
    request->remote_address = address;
}

static void begin_write(struct ibv_qp_ex *qp, uint32_t key, uint64_t address)
{
    begin_read(qp, key, address);
    requests[request_count - 1]->opcode = IBV_WC_RDMA_WRITE;
}

static void set_segments(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *segments)
{
    (void)qp;
    struct request *request = requests[request_count - 1];
    REQUIRE(count <= (request->opcode == IBV_WC_SEND ? SEGMENTS : 1), "a request has few segments");
    for (size_t i = 0; i < count; i++)
        if (request->opcode == IBV_WC_SEND)
            add_bytes(memory_of(&segments[i]), segments[i].length);
        else
            request->local = segments[i];
}

static void set_inline(struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *buffers)
{
    (void)qp;
    REQUIRE(requests[request_count - 1]->opcode == IBV_WC_SEND, "only a send has its data inline");
    for (size_t i = 0; i < count; i++)
        add_bytes(buffers[i].addr, buffers[i].length);
}

static void set_target(struct ibv_qp_ex *qp, struct ibv_ah *host, uint32_t queue_pair, uint32_t key)
{
    (void)qp, (void)host;
    REQUIRE(queue_pair < RANKS_MOST, "the target is a rank");
    requests[request_count - 1]->to = queue_pair;
    requests[request_count - 1]->packet.key = key;
}

static int post_requests(struct ibv_qp_ex *qp)
{
    (void)qp;
    for (; posted_count < request_count; posted_count++)
        if (requests[posted_count]->opcode == IBV_WC_SEND)
            attempt(requests[posted_count]);
    return 0;
}

/* The older way to post, which libfabric 1.17 uses for sends. */
static int post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    (void)qp, (void)refused;
    for (; request; request = request->next) {
        begin(request->wr_id, IBV_WC_SEND);
        for (int i = 0; i < request->num_sge; i++) {
            const struct ibv_sge *segment = &request->sg_list[i];
            add_bytes(request->send_flags & IBV_SEND_INLINE ? pointer(segment->addr) : memory_of(segment),
                      segment->length);
        }
        set_target(NULL, request->wr.ud.ah, request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    }
    return post_requests(NULL);
}

static int post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    (void)qp, (void)refused;
    for (; request; request = request->next) {
        REQUIRE(receives_posted - receives_taken < RECEIVE_QUEUE && request->num_sge == 1,
                "the receive queue does not overflow, and a buffer is one segment");
        receives[receives_posted++ % RECEIVE_QUEUE] = (struct receive){request->wr_id, *request->sg_list};
    }
    return 0;
}

/* Starts anywhere, and tries each target that has no room only once. */
static bool complete_request(void)
{
    bool full[RANKS_MOST] = {false};
    for (unsigned tried = 0, first = posted_count ? draw(posted_count) : 0; tried < posted_count; tried++) {
        unsigned index = (first + tried) % posted_count;
        struct request *request = requests[index];
        if (!request->done && (request->opcode != IBV_WC_SEND || !full[request->to]))
            attempt(request);
        if (!request->done) {
            full[request->to] = true;
            continue;
        }
        current = (struct ibv_wc){.wr_id = request->id, .status = request->status, .opcode = request->opcode};
        if (current.opcode == IBV_WC_RDMA_READ) /* as the real device's library reports it */
            current.opcode = IBV_WC_SEND;
        free(request);
        posted_count--;
        memmove((void *)&requests[index], (void *)&requests[index + 1],
                (--request_count - index) * sizeof request);
        return true;
    }
    return false;
}

/* A packet for an earlier queue pair of this rank has another key, and is dropped. */
static bool complete_receive(void)
{
    const struct packet *packet = receives_taken < receives_posted ? wire_receive() : NULL;
    if (!packet || packet->key != own_key)
        return false;
    const struct receive *receive = &receives[receives_taken++ % RECEIVE_QUEUE];
    REQUIRE(packet->size <= receive->buffer.length, "a packet fits the buffer that is posted");
    memcpy(memory_of(&receive->buffer), packet->data, packet->size);
    current = (struct ibv_wc){.wr_id = receive->id,
                              .opcode = IBV_WC_RECV,
                              .byte_len = packet->size,
                              .src_qp = packet->from.queue_pair,
                              .slid = packet->from.host};
    return true;
}

static int next_poll(struct ibv_cq_ex *cq)
{
    if (!has_queue_pair ||
        !(draw(2) ? complete_request() || complete_receive() : complete_receive() || complete_request()))
        return ENOENT;
    current.qp_num = self.queue_pair;
    cq->wr_id = current.wr_id;
    cq->status = current.status;
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    (void)attr;
    return next_poll(cq);
}

static void end_poll(struct ibv_cq_ex *cq)
{
    (void)cq;
}

/* The older way to poll, which libfabric 1.15 uses. */
static int poll_queue(struct ibv_cq *cq, int most, struct ibv_wc *entries)
{
    int count = 0;
    while (count < most && next_poll((struct ibv_cq_ex *)cq) == 0)
        entries[count++] = current;
    return count;
}

const struct ibv_context_ops queue_operations = {
    .post_send = post_send, .post_recv = post_receive, .poll_cq = poll_queue};

#define READER(type, field)                        \
    static type read_##field(struct ibv_cq_ex *cq) \
    {                                              \
        (void)cq;                                  \
        return current.field;                      \
    }
READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(uint32_t, slid)
READER(unsigned, wc_flags)

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    (void)channel, (void)comp_vector;
    struct ibv_cq_ex *cq = allocate(sizeof *cq);
    *cq = (struct ibv_cq_ex){.context = context,
                             .cq_context = cq_context,
                             .cqe = cqe,
                             .start_poll = start_poll,
                             .next_poll = next_poll,
                             .end_poll = end_poll,
                             .read_opcode = read_opcode,
                             .read_vendor_err = read_vendor_err,
                             .read_byte_len = read_byte_len,
                             .read_qp_num = read_qp_num,
                             .read_src_qp = read_src_qp,
                             .read_slid = read_slid,
                             .read_wc_flags = read_wc_flags};
    return ibv_cq_ex_to_cq(cq);
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *ibvctx, struct ibv_cq_init_attr_ex *attr_ex,
                                  struct efadv_cq_init_attr *efa_attr, uint32_t inlen)
{
    (void)efa_attr, (void)inlen;
    return (struct ibv_cq_ex *)ibv_create_cq(ibvctx, (int)attr_ex->cqe, attr_ex->cq_context, NULL, 0);
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    free(cq);
    return 0;
}

/* Asked only about a sender whose address the provider has not been given. */
static int read_sender(struct efadv_cq *cq, union ibv_gid *gid)
{
    (void)cq, (void)gid;
    return ENOENT;
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *ibvcqx)
{
    (void)ibvcqx;
    static struct efadv_cq extension = {.wc_read_sgid = read_sender};
    return &extension;
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *ibvctx, struct ibv_qp_init_attr_ex *attr_ex,
                                  struct efadv_qp_init_attr *efa_attr, uint32_t inlen)
{
    (void)efa_attr, (void)inlen;
    wire_open();
    memory_open();
    has_queue_pair = true;
    struct ibv_qp_ex *qp = allocate(sizeof *qp);
    *qp = (struct ibv_qp_ex){
        .qp_base = {.context = ibvctx, .qp_context = attr_ex->qp_context, .qp_num = self.queue_pair},
        .wr_start = start_requests,
        .wr_send = begin_send,
        .wr_rdma_read = begin_read,
        .wr_rdma_write = begin_write,
        .wr_set_sge_list = set_segments,
        .wr_set_inline_data_list = set_inline,
        .wr_set_ud_addr = set_target,
        .wr_complete = post_requests,
    };
    return &qp->qp_base;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return (struct ibv_qp_ex *)qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    (void)qp;
    if (attr_mask & IBV_QP_QKEY)
        own_key = attr->qkey;
    return 0;
}

int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    (void)qp, (void)op, (void)flags;
    return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    while (request_count > 0)
        free(requests[--request_count]);
    posted_count = receives_taken = receives_posted = 0;
    has_queue_pair = false;
    wire_close();
    free(qp);
    return 0;
}
