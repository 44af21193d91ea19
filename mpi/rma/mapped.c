/* The way to memory that is mapped here: the origin does the work itself, and nothing is left under way. */
#include "mpi/rma/apply.h"

enum { STAGED_BYTES = 8192 }; /* for an origin or result buffer that is not dense */

static void apply_part(struct rma_transfer *transfer, const struct datatype_run *run)
{
    const struct rma_op *op = transfer->op;
    const size_t bytes = run->length * run->count;
    _Alignas(CACHE_LINE) char operand[STAGED_BYTES], result[STAGED_BYTES];
    struct rma_work work = {op->action, op->target.type->basic, NULL, op->compare, NULL};
    if (op->origin.type)
        work.operand = stream_borrow(&transfer->origin, operand, bytes);
    if (op->result.type)
        work.result = transfer->result.dense ? stream_take(&transfer->result, bytes) : result;
    struct datatype_run here = *run;
    here.offset = (MPI_Aint)region_local(transfer->region, (uint64_t)run->offset);
    apply_run(op->win, op->peer, &work, &here);
    if (work.result == result)
        stream_write(&transfer->result, result, bytes);
}

void mapped_carry(struct rma_transfer *transfer, const struct datatype_run *run)
{
    route_in_parts(transfer, run,
                   transfer->origin.dense && transfer->result.dense ? APPLY_HELD_BYTES : STAGED_BYTES,
                   apply_part);
}
