/* The way by active messages: the target's handler does the work. It serves unmapped memory within a node,
 * and whatever the fabric cannot do or would do slowly. */
#include <stdlib.h>

#include "mpi/rma/apply.h"
#include "mpi/rma/messages.h"
#include "mpi/rma/sync.h"
#include "runtime/runtime.h"

/* Followed by the packed operand, and then by what a compare-and-swap expects. */
struct operate_head {
    uint64_t address;
    int64_t stride;
    uint64_t window;
    uint64_t fetch; /* 0 wants no answer */
    uint16_t length, count;
    uint8_t action, basic;
    uint8_t lock;    /* run only if this lock is free */
    uint8_t fetches; /* the answer carries the old data */
};

/* Followed by the packed result. */
struct answer_head {
    uint64_t fetch;
    uint64_t refused;
};

/* A part of an operation that waits for its answer. */
struct fetch {
    struct rma_stream result;
    const struct datatype *type; /* or NULL */
    struct rma_peer *peer;
    struct rma_request *request;
    size_t cost;
    bool *refused;
    struct fetch *next_spare;
};

enum {
    PART_BYTES = (AM_MOST - sizeof(struct operate_head)) / CACHE_LINE * CACHE_LINE,
    /* Answers that may be due at once. This bounds what a target holds when our ring is full. */
    MOST_DUE = 192 << 10,
    FETCH_OVERHEAD = 512,
};

static struct fetch *spare_fetches;
static size_t due;

static struct fetch *fetch_begin(struct rma_transfer *transfer, size_t bytes)
{
    struct fetch *fetch = spare_fetches ? spare_fetches : runtime_alloc(1, sizeof *fetch);
    spare_fetches = fetch->next_spare;
    fetch->result.address = transfer->result.address;
    fetch->result.dense = transfer->result.dense;
    fetch->type = transfer->op->result.type;
    if (fetch->type) {
        if (!fetch->result.dense)
            fetch->result.cursor = transfer->result.cursor;
        datatype_retain(fetch->type);
        stream_skip(&transfer->result, bytes);
    }
    fetch->peer = transfer->op->peer;
    fetch->peer->fetches++;
    fetch->request = transfer->request;
    if (fetch->request)
        fetch->request->pieces.pending++;
    fetch->cost = bytes + FETCH_OVERHEAD;
    due += fetch->cost;
    fetch->refused = NULL;
    return fetch;
}

void remote_on_answer(int peer, const void *message, size_t size)
{
    (void)peer;
    const struct answer_head *head = message;
    struct fetch *fetch = (struct fetch *)(uintptr_t)head->fetch;
    if (size > sizeof *head)
        stream_write(&fetch->result, head + 1, size - sizeof *head);
    if (fetch->refused)
        *fetch->refused = head->refused;
    if (fetch->type)
        datatype_release(fetch->type);
    fetch->peer->fetches_answered++;
    rma_request_release(fetch->request);
    due -= fetch->cost;
    fetch->next_spare = spare_fetches;
    spare_fetches = fetch;
}

void remote_finish(void)
{
    for (struct fetch *fetch; (fetch = spare_fetches); free(fetch))
        spare_fetches = fetch->next_spare;
}

static inline void *await_room(int peer, unsigned kind, size_t size)
{
    void *room = am_begin(peer, kind, size);
    if (UNLIKELY(!room))
        PROGRESS_UNTIL((room = am_begin(peer, kind, size)));
    return room;
}

/* A contiguous put needs only an address, so more of it fits a cache line. */
static void send_store(struct rma_transfer *transfer, const struct datatype_run *run)
{
    struct rma_peer *peer = transfer->op->peer;
    uint64_t *address = await_room(peer->world, AM_RMA_STORE, sizeof *address + run->length);
    *address = (uint64_t)run->offset;
    stream_read(&transfer->origin, address + 1, run->length);
    am_commit(peer->world);
    flush_owe(transfer->op->win, peer, PEER_SENT);
}

void remote_on_store(int peer, const void *message, size_t size)
{
    const uint64_t *address = message;
    memcpy((void *)(uintptr_t)*address, address + 1, size - sizeof *address);
    transport_wake(peer); /* it may be asleep in a flush, to which no answer goes */
}

static void send_operation(struct rma_transfer *transfer, const struct datatype_run *run, enum rma_lock lock,
                           bool *refused)
{
    const struct rma_op *op = transfer->op;
    struct rma_peer *peer = op->peer;
    const size_t bytes = run->length * run->count, operand_bytes = op->origin.type ? bytes : 0;
    const bool answered = op->result.type || lock;
    if (answered)
        PROGRESS_UNTIL(due < MOST_DUE);
    struct operate_head *head =
        await_room(peer->world, AM_RMA_OPERATE, sizeof *head + operand_bytes + (op->compare ? bytes : 0));
    struct fetch *fetch = answered ? fetch_begin(transfer, op->result.type ? bytes : 0) : NULL;
    const uintptr_t basic = action_is_atomic(op->action) ? (uintptr_t)op->target.type->basic->handle : 0;
    *head = (struct operate_head){(uint64_t)run->offset, run->stride,
                                  peer->window,          (uintptr_t)fetch,
                                  (uint16_t)run->length, (uint16_t)run->count,
                                  (uint8_t)op->action,   (uint8_t)(basic - DATATYPE_FIRST),
                                  (uint8_t)lock,         op->result.type != NULL};
    if (operand_bytes)
        stream_read(&transfer->origin, head + 1, bytes);
    if (op->compare)
        memcpy((char *)(head + 1) + bytes, op->compare, bytes);
    am_commit(peer->world);
    flush_owe(op->win, peer, PEER_SENT);
    if (fetch) {
        fetch->refused = refused;
        peer->last_fetch = peer->operations;
        am_wake(peer->world);
    }
}

static void send_part(struct rma_transfer *transfer, const struct datatype_run *run)
{
    if (transfer->op->action == ACTION_PUT && run->count == 1)
        send_store(transfer, run);
    else
        send_operation(transfer, run, UNLOCKED, NULL);
}

void remote_carry(struct rma_transfer *transfer, const struct datatype_run *run)
{
    if (LIKELY(run->length * run->count <= CACHE_LINE))
        send_part(transfer, run);
    else
        route_in_parts(transfer, run, PART_BYTES, send_part);
}

bool remote_try_locked(const struct rma_op *op, enum rma_lock lock)
{
    struct rma_transfer transfer = {.op = op};
    stream_start(&transfer.origin, &op->origin);
    stream_start(&transfer.result, &op->result);
    bool refused = false;
    send_operation(&transfer, &(struct datatype_run){(MPI_Aint)op->address, 0, op->bytes, 1}, lock, &refused);
    flush_peer(op->peer);
    return !refused;
}

/* All of the work is done before this returns, so whatever the origin sends next may count on it. */
void remote_on_operate(int peer, const void *message, size_t size)
{
    (void)size;
    const struct operate_head *head = message;
    struct window *win = (struct window *)(uintptr_t)head->window;
    const enum rma_action action = head->action;
    const struct datatype_run run = {(MPI_Aint)head->address, head->stride, head->length, head->count};
    const char *operand = (const char *)(head + 1);
    struct rma_work work = {action, datatype_of_predefined(head->basic), operand, operand + head->length,
                            NULL};
    if (!head->fetch) {
        apply_run(win, &win->peers[win->rank], &work, &run);
        transport_wake(peer);
        return;
    }
    const struct answer_head answer = {head->fetch, head->lock && !lock_is_available(win, head->lock)};
    const size_t bytes = head->fetches && !answer.refused ? run.length * run.count : 0;
    _Alignas(CACHE_LINE) char held[PART_BYTES];
    struct answer_head *room = am_begin(peer, AM_RMA_ANSWER, sizeof answer + bytes);
    if (bytes)
        work.result = room ? (char *)(room + 1) : held;
    if (!answer.refused)
        apply_run(win, &win->peers[win->rank], &work, &run);
    if (room) {
        *room = answer;
        am_commit(peer);
    } else {
        am_send(peer, AM_RMA_ANSWER, &answer, sizeof answer, held, bytes);
    }
}
