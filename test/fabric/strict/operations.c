/* The strict layer's operations. Each is checked and passed on, some after a random number of polls.
 * So reads and messages overtake writes and atomics, and a buffer that is reused too early shows. */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "strict.h"

TAILQ_HEAD(list, operation);
static struct list held = TAILQ_HEAD_INITIALIZER(held), posted = TAILQ_HEAD_INITIALIZER(posted),
                   done = TAILQ_HEAD_INITIALIZER(done);
static size_t outgoing;
static _Atomic size_t atomics;
static bool failed;

static bool is_reported(const struct operation *operation)
{
    return operation->flags & FI_COMPLETION;
}

static void borrow_context(void *context)
{
    REQUIRE(context, "an operation has a context under FI_CONTEXT2");
    const struct list *lists[] = {&held, &posted, &done};
    const struct operation *other;
    for (size_t i = 0; i < 3; i++)
        TAILQ_FOREACH (other, lists[i], link)
            REQUIRE(other->context != context, "a context serves one operation at a time");
    memset(context, 0xa5, sizeof(struct fi_context2));
}

static void pass_on_those_due(unsigned polls);

static ssize_t hold(struct operation request, void *const *descriptor)
{
    SERIAL;
    static const uint64_t accesses[] = {FI_SEND, FI_RECV, FI_READ, FI_WRITE, FI_WRITE, FI_WRITE, FI_WRITE};
    bool inject = request.flags & FI_INJECT, changes = request.kind == WRITE || request.kind == UPDATE;
    REQUIRE(real.enabled, "the endpoint is enabled");
    REQUIRE(request.size <= (inject ? INJECT_BYTES : rules->message_bytes),
            "no more bytes than the stated size");
    /* rxm accepts the flag and verbs ignores it: there a completion is the answer of the peer's adapter. */
    REQUIRE(!changes || !rules->slingshot || (request.flags & FI_DELIVERY_COMPLETE),
            "a write or an atomic asks to complete at its target");
    REQUIRE(request.kind != SEND || rules->slingshot || !(request.flags & FI_DELIVERY_COMPLETE),
            "a message does not count on delivery-complete, which verbs lacks");
    REQUIRE(rules->key_bytes == 8 || request.key >> 8 * rules->key_bytes == 0, "a key has mr_key_size bytes");
    if (request.kind != RECEIVE && (outgoing == QUEUE_SIZE || draw(256) == 0))
        return -FI_EAGAIN;
    if (!inject)
        request.region = region_covering(descriptor, request.local, request.size, accesses[request.kind]);
    if (request.region)
        request.region->users++;
    if (rules->mode && is_reported(&request))
        borrow_context(request.context);
    struct operation *operation = malloc(sizeof *operation);
    *operation = request;
    if (inject)
        operation->local = memcpy(operation->injected, request.local, request.size);
    /* Few wait, since on a crowded machine each poll in vain costs a time slice. */
    operation->delay = request.kind != RECEIVE && draw(changes ? 8 : 32) == 0 ? 1 + draw(6) : 0;
    outgoing += request.kind != RECEIVE;
    atomics += request.kind >= UPDATE;
    bool was_idle = !operations_need_polling();
    TAILQ_INSERT_TAIL(&held, operation, link);
    pass_on_those_due(0);
    if (was_idle && operations_need_polling())
        eventfd_write(real.held_fd, 1);
    return 0;
}

size_t strict_atomics(void)
{
    return atomics;
}

static ssize_t pass_on(struct operation *it)
{
    struct fi_msg_rma write = {.msg_iov = &(struct iovec){it->local, it->size},
                               .iov_count = 1,
                               .addr = it->peer,
                               .rma_iov = &(struct fi_rma_iov){it->address, it->size, it->key},
                               .rma_iov_count = 1,
                               .context = it};
    switch (it->kind) {
    case SEND:
        return fi_send(real.ep, it->local, it->size, NULL, it->peer, it);
    case RECEIVE:
        return fi_recv(real.ep, it->local, it->size, NULL, FI_ADDR_UNSPEC, it);
    case READ:
        return fi_read(real.ep, it->local, it->size, NULL, it->peer, it->address, it->key, it);
    case WRITE:
        return fi_writemsg(real.ep, &write, FI_DELIVERY_COMPLETE | FI_COMPLETION);
    case UPDATE:
        return fi_atomic(real.ep, it->local, it->count, NULL, it->peer, it->address, it->key, it->type,
                         it->op, it);
    case FETCH:
        return fi_fetch_atomic(real.ep, it->local, it->count, NULL, it->result, NULL, it->peer, it->address,
                               it->key, it->type, it->op, it);
    default:
        return fi_compare_atomic(real.ep, it->local, it->count, NULL, it->compare, NULL, it->result, NULL,
                                 it->peer, it->address, it->key, it->type, it->op, it);
    }
}

/* Those that keep their order on the way to one peer. Anything else may overtake them. */
static bool is_ordered(const struct operation *operation)
{
    return rules->atomics == ATOMICS_OF_CXI ? operation->kind == UPDATE && real.updates_in_order
                                            : operation->kind >= UPDATE;
}

static void complete(struct operation *operation)
{
    outgoing -= operation->kind != RECEIVE;
    if (operation->region)
        operation->region->users--;
    if (!is_reported(operation))
        free(operation);
    else if (draw(2))
        TAILQ_INSERT_HEAD(&done, operation, link);
    else
        TAILQ_INSERT_TAIL(&done, operation, link);
}

static void pass_on_those_due(unsigned polls)
{
    uint64_t waiting = 0; /* a bit for each peer that has an ordered operation held back */
    for (struct operation *operation = TAILQ_FIRST(&held), *next; operation; operation = next) {
        next = TAILQ_NEXT(operation, link);
        uint64_t lane = (uint64_t)is_ordered(operation) << operation->peer % 64;
        bool by_nic = plays_nic && operation->kind >= READ;
        ssize_t result = -FI_EAGAIN;
        if (operation->delay > 0)
            operation->delay -= polls;
        else if (!(waiting & lane))
            result = by_nic ? 0 : pass_on(operation);
        if (result == -FI_EAGAIN) {
            waiting |= lane;
            continue;
        }
        REQUIRE(result == 0, "the provider underneath accepts the operation");
        TAILQ_REMOVE(&held, operation, link);
        if (by_nic) {
            nic_apply(operation);
            complete(operation);
        } else {
            TAILQ_INSERT_TAIL(&posted, operation, link);
        }
    }
}

static void progress(void)
{
    pass_on_those_due(1);
    struct fi_cq_msg_entry entries[32];
    ssize_t count = fi_cq_read(real.cq, entries, 32);
    failed = count == -FI_EAVAIL;
    for (ssize_t i = 0; i < count; i++) {
        struct operation *operation = entries[i].op_context;
        TAILQ_REMOVE(&posted, operation, link);
        if (operation->kind == RECEIVE)
            operation->size = entries[i].len;
        complete(operation);
    }
}

bool operations_need_polling(void)
{
    return !TAILQ_EMPTY(&held) || !TAILQ_EMPTY(&done);
}

void operations_close(void)
{
    TAILQ_CONCAT(&held, &posted, link);
    for (struct operation *operation = TAILQ_FIRST(&held); operation;
         operation = TAILQ_NEXT(operation, link)) {
        REQUIRE(operation->kind <= RECEIVE, "transfers complete before their endpoint closes");
        if (operation->region)
            operation->region->users--;
    }
    TAILQ_CONCAT(&held, &done, link);
    for (struct operation *operation = TAILQ_FIRST(&held), *next; operation; operation = next) {
        next = TAILQ_NEXT(operation, link);
        free(operation);
    }
    TAILQ_INIT(&held);
    outgoing = 0;
}

static ssize_t read_queue(struct fid_cq *cq, void *buffer, size_t most)
{
    (void)cq;
    SERIAL;
    progress();
    struct fi_cq_msg_entry *entries = buffer;
    size_t count = 0;
    for (struct operation *operation = TAILQ_FIRST(&done), *next; operation && count < most;
         operation = next) {
        next = TAILQ_NEXT(operation, link);
        TAILQ_REMOVE(&done, operation, link);
        entries[count++] = (struct fi_cq_msg_entry){.op_context = operation->context, .len = operation->size};
        free(operation);
    }
    return count ? (ssize_t)count : failed ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)cq;
    ssize_t result = fi_cq_readerr(real.cq, entry, flags);
    if (result == 1 && entry->op_context)
        entry->op_context = ((struct operation *)entry->op_context)->context;
    return result;
}

static uint64_t with_completion(uint64_t flags)
{
    return real.selective ? flags : flags | FI_COMPLETION;
}

static ssize_t message(enum kind kind, const struct fi_msg *msg, uint64_t flags)
{
    REQUIRE(msg->iov_count == 1, "one buffer a call");
    return hold((struct operation){.kind = kind,
                                   .context = msg->context,
                                   .flags = with_completion(flags),
                                   .peer = msg->addr,
                                   .local = msg->msg_iov->iov_base,
                                   .size = msg->msg_iov->iov_len},
                msg->desc);
}

static ssize_t transfer(enum kind kind, const struct fi_msg_rma *msg, uint64_t flags)
{
    REQUIRE(msg->iov_count == 1 && msg->rma_iov_count == 1, "one buffer a call");
    REQUIRE(msg->msg_iov->iov_len == msg->rma_iov->len, "both sides have one size");
    return hold((struct operation){.kind = kind,
                                   .context = msg->context,
                                   .flags = with_completion(flags),
                                   .address = msg->rma_iov->addr,
                                   .key = msg->rma_iov->key,
                                   .peer = msg->addr,
                                   .local = msg->msg_iov->iov_base,
                                   .size = msg->msg_iov->iov_len},
                msg->desc);
}

static int valid(enum kind kind, enum fi_datatype type, enum fi_op op, size_t *count)
{
    int result = kind == UPDATE  ? fi_atomicvalid(real.ep, type, op, count)
                 : kind == FETCH ? fi_fetch_atomicvalid(real.ep, type, op, count)
                                 : fi_compare_atomicvalid(real.ep, type, op, count);
    if (result != 0 || rules->atomics == ATOMICS_OF_RXM)
        return result;
    *count = 1;
    bool logical = op == FI_LOR || op == FI_LAND || op == FI_LXOR;
    bool has = rules->atomics == ATOMICS_OF_CXI
                   ? op != FI_PROD && (type <= FI_UINT64 || !logical)
                   : (type == FI_INT64 || type == FI_UINT64) &&
                         (op == FI_SUM || op == FI_ATOMIC_READ || op == FI_CSWAP);
    return has ? 0 : -FI_EOPNOTSUPP;
}

static ssize_t atomic(enum kind kind, const struct fi_msg_atomic *msg, void *compare, void *result,
                      uint64_t flags)
{
    size_t most, count = msg->msg_iov->count;
    REQUIRE(valid(kind, msg->datatype, msg->op, &most) == 0, "the provider has the atomic");
    REQUIRE(count >= 1 && count <= most && count == msg->rma_iov->count,
            "no more elements than an atomic takes");
    size_t element = msg->datatype == FI_FLOAT ? 4 : msg->datatype == FI_DOUBLE ? 8 : 1U << msg->datatype / 2;
    REQUIRE(rules->atomics == ATOMICS_OF_RXM || msg->rma_iov->addr % element == 0,
            "an atomic is aligned in its region");
    return hold((struct operation){.kind = kind,
                                   .context = msg->context,
                                   .flags = with_completion(flags),
                                   .address = msg->rma_iov->addr,
                                   .key = msg->rma_iov->key,
                                   .peer = msg->addr,
                                   .local = msg->msg_iov->addr,
                                   .compare = compare,
                                   .result = result,
                                   .size = count * element,
                                   .count = count,
                                   .type = msg->datatype,
                                   .op = msg->op},
                msg->desc);
}

#pragma GCC diagnostic ignored "-Wunused-parameter" /* from here on, libfabric's tables dictate them */
// NOLINTBEGIN(misc-unused-parameters)

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    return message(SEND, msg, flags);
}

static ssize_t receive_message(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
    return message(RECEIVE, msg, flags);
}

static ssize_t inject(struct fid_ep *ep, const void *buffer, size_t size, fi_addr_t peer)
{
    return hold(
        (struct operation){
            .kind = SEND, .flags = FI_INJECT, .peer = peer, .local = (void *)buffer, .size = size},
        NULL);
}

static ssize_t read_message(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return transfer(READ, msg, flags);
}

static ssize_t write_message(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
    return transfer(WRITE, msg, flags);
}

static ssize_t update(struct fid_ep *ep, const struct fi_msg_atomic *msg, uint64_t flags)
{
    return atomic(UPDATE, msg, NULL, NULL, flags);
}

static ssize_t fetch(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *result,
                     void **result_descriptor, size_t results, uint64_t flags)
{
    region_covering(result_descriptor, result->addr, result->count, FI_READ);
    return atomic(FETCH, msg, NULL, result->addr, flags);
}

static ssize_t compare_swap(struct fid_ep *ep, const struct fi_msg_atomic *msg, const struct fi_ioc *compare,
                            void **compare_descriptor, size_t compares, struct fi_ioc *result,
                            void **result_descriptor, size_t results, uint64_t flags)
{
    region_covering(compare_descriptor, compare->addr, compare->count, FI_WRITE);
    region_covering(result_descriptor, result->addr, result->count, FI_READ);
    return atomic(COMPARE, msg, compare->addr, result->addr, flags);
}

static int update_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op, size_t *count)
{
    return valid(UPDATE, type, op, count);
}

static int fetch_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op, size_t *count)
{
    return valid(FETCH, type, op, count);
}

static int compare_valid(struct fid_ep *ep, enum fi_datatype type, enum fi_op op, size_t *count)
{
    return valid(COMPARE, type, op, count);
}

// NOLINTEND(misc-unused-parameters)

struct fi_ops_msg message_ops = {.sendmsg = send_message, .recvmsg = receive_message, .inject = inject};
struct fi_ops_rma rma_ops = {.readmsg = read_message, .writemsg = write_message};
struct fi_ops_atomic atomic_ops = {.writemsg = update,
                                   .readwritemsg = fetch,
                                   .compwritemsg = compare_swap,
                                   .writevalid = update_valid,
                                   .readwritevalid = fetch_valid,
                                   .compwritevalid = compare_valid};
struct fi_ops_cq queue_ops = {.read = read_queue, .readerr = read_error};
