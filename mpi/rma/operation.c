/* The checks that every operation passes at its origin, before any memory is touched. */
#include "mpi/rma/operation.h"

static inline size_t buffer_bytes(const struct rma_buffer *buffer)
{
    return buffer->count * buffer->type->size;
}

static inline int check_side(const struct rma_side *side, const char *name, struct rma_buffer *buffer)
{
    *buffer = (struct rma_buffer){0};
    if (!side)
        return MPI_SUCCESS;
    TRY(datatype_check(side->datatype, side->count, &buffer->type));
    buffer->address = (void *)side->address;
    buffer->count = (size_t)side->count;
    if (UNLIKELY(!side->address) && buffer_bytes(buffer) && buffer->type->true_lb == 0)
        return error_set(MPI_ERR_BUFFER, "the %s buffer is a null pointer", name);
    return MPI_SUCCESS;
}

/* As for a message, the data may be shorter than the buffer that receives it. */
static inline int check_fit(const struct rma_buffer *from, const struct rma_buffer *to, const char *to_name)
{
    if (LIKELY(buffer_bytes(from) <= buffer_bytes(to)))
        return MPI_SUCCESS;
    return error_set(from->type == to->type ? MPI_ERR_COUNT : MPI_ERR_TYPE,
                     "%zu bytes do not fit the %s buffer of %zu bytes", buffer_bytes(from), to_name,
                     buffer_bytes(to));
}

static int check_same_elements(const struct rma_buffer *buffer, const struct datatype *basic,
                               const char *name)
{
    if (!buffer->type || !buffer_bytes(buffer) ||
        (buffer->type->basic && buffer->type->basic->element == basic->element))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_TYPE, "the %s and target datatypes are not made of the same predefined type",
                     name);
}

static int check_update(const struct rma_call *call, struct rma_op *op)
{
    const struct datatype *basic = op->target.type->basic;
    if (call->action == LINK_COMPARE_SWAP) {
        if (!op->target.type->predefined || !basic->comparable)
            return error_set(MPI_ERR_TYPE, "the datatype is not a predefined integer, logical or byte type");
        return call->compare ? MPI_SUCCESS
                             : error_set(MPI_ERR_BUFFER, "the compare buffer is a null pointer");
    }
    const uintptr_t action = (uintptr_t)call->op - (uintptr_t)MPI_OP_NULL;
    if (action >= LINK_REDUCTIONS || !handle_lookup(call->op, HANDLE_OP))
        return error_set(MPI_ERR_OP, "%p is not a predefined operation", (void *)call->op);
    op->action = (enum link_action)action;
    if (action == LINK_NO_OP && !call->result)
        return error_set(MPI_ERR_OP, "MPI_NO_OP is only for the calls that fetch");
    if (!op->bytes)
        return MPI_SUCCESS;
    if (!basic)
        return error_set(MPI_ERR_TYPE, "the target datatype is made of more than one predefined type");
    TRY(check_same_elements(&op->origin, basic, "origin"));
    TRY(check_same_elements(&op->result, basic, "result"));
    if (!(basic->operations >> action & 1))
        return error_set(MPI_ERR_OP, "operation %p is not defined for datatype %p", (void *)call->op,
                         (void *)basic->handle);
    return MPI_SUCCESS;
}

/* The standard has the request forms only in passive epochs, but programs use them in all. */
static inline int check_epoch(const struct rma_call *call, const struct rma_op *op)
{
    const struct window *win = op->win;
    if (LIKELY(target_access(op->to) != ACCESS_CLOSED || op->to->lock || win->lock_all || win->fenced))
        return MPI_SUCCESS;
    return error_set(
        MPI_ERR_RMA_SYNC,
        "no epoch is open on rank %d: it takes a lock, a start, or a fence without MPI_MODE_NOSUCCEED",
        call->rank);
}

static inline int check_range(const struct rma_call *call, struct rma_op *op)
{
    op->address = (uint64_t)call->displacement;
    if (op->win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return MPI_SUCCESS;
    if (UNLIKELY(call->displacement < 0))
        return error_set(MPI_ERR_DISP, "the displacement is %" PRIdPTR ", below 0", call->displacement);
    if (!buffer_bytes(&op->target))
        return MPI_SUCCESS;
    const struct span *memory = &op->to->link.card.memory.span;
    MPI_Aint offset, low, high, first, end;
    datatype_span(op->target.type, op->target.count, &low, &high);
    if (UNLIKELY(__builtin_mul_overflow(call->displacement, op->to->unit, &offset) ||
                 __builtin_add_overflow(offset, low, &first) || __builtin_add_overflow(offset, high, &end) ||
                 first < 0 || end > (MPI_Aint)memory->size))
        return error_set(MPI_ERR_RMA_RANGE,
                         "bytes %" PRIdPTR " to %" PRIdPTR " from displacement %" PRIdPTR " (unit %" PRIu64
                         ") lie outside rank %d's window of %zu bytes",
                         low, high - 1, call->displacement, op->to->unit, call->rank, memory->size);
    op->address = memory->start + (uint64_t)offset;
    return MPI_SUCCESS;
}

static inline int check_call(const struct rma_call *call, struct rma_op *op)
{
    TRY(window_check(call->win, &op->win));
    if (call->one_element) {
        TRY(datatype_check(call->target_datatype, 1, &op->target.type));
        if (!op->target.type->predefined)
            return error_set(MPI_ERR_TYPE, "the datatype is not a predefined one");
    }
    op->action = call->action;
    op->compare = call->compare;
    op->target = (struct rma_buffer){.count = (size_t)call->target_count};
    TRY(check_side(call->op == MPI_NO_OP ? NULL : call->origin, "origin", &op->origin));
    TRY(check_side(call->result, call->origin ? "result" : "origin", &op->result));
    TRY(datatype_check(call->target_datatype, call->target_count, &op->target.type));
    op->bytes = buffer_bytes(op->origin.type ? &op->origin : &op->target);
    if (op->origin.type)
        TRY(check_fit(&op->origin, &op->target, "target"));
    if (op->result.type)
        TRY(check_fit(&op->target, &op->result, call->origin ? "result" : "origin"));
    if (link_is_update(call->action))
        TRY(check_update(call, op));
    if (call->request && !*call->request)
        return error_set(MPI_ERR_ARG, "request is a null pointer");
    op->to = NULL;
    if (call->rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    TRY(window_check_rank(op->win, call->rank));
    op->to = window_target(op->win, call->rank);
    TRY(check_epoch(call, op));
    return check_range(call, op);
}

/* An operation that moves nothing still notifies, as an empty put. */
static int check_notification(struct rma_op *op)
{
    if (!op->win->lock_all && !op->to->lock)
        return error_set(MPI_ERR_RMA_SYNC, "a notification needs MPI_Win_lock or MPI_Win_lock_all");
    if (!op->bytes) {
        op->action = LINK_PUT;
        op->origin = op->target = (struct rma_buffer){.type = datatype_named(MPI_BYTE)};
        op->result.type = NULL;
    }
    const int rank = op->to->link.rank;
    return rma_check_counter(op->counter, window_counter_count(op->win, rank), rank);
}

static int issue_through_tool(const struct rma_op *op, MPI_Request *request)
{
    LOCK_THIS_BLOCK();
    return hooks->operation(op, request);
}

static ALWAYS_INLINED int operate(const struct rma_call *call, bool notifies, int counter)
{
    struct rma_op op;
    op.notifies = notifies;
    op.counter = counter;
    TRY(check_call(call, &op));
    MPI_Request *request = call->request ? *call->request : NULL;
    if (UNLIKELY(op.origin.type && op.result.type && op.bytes < buffer_bytes(&op.target)) && op.to)
        return error_set(MPI_ERR_COUNT, "the origin buffer has %zu bytes, and the target buffer %zu",
                         op.bytes, buffer_bytes(&op.target));
    if (notifies && op.to)
        TRY(check_notification(&op));
    if (LIKELY(op.to && (op.bytes || notifies)))
        return UNLIKELY(hooks) ? issue_through_tool(&op, request) : rma_issue(&op, request);
    if (request)
        *request = request_completed;
    return MPI_SUCCESS;
}

int rma_operate(const struct rma_call *call)
{
    const char *name = api_call.name;
    return api_result(ON_WIN(call->win), name, operate(call, false, 0));
}

int rma_operate_and_notify(const struct rma_call *call, int counter)
{
    return operate(call, true, counter);
}
