/* Loops over memory, and the gate that keeps them apart from CPU atomics. */
#include "mpi/rma/apply.h"

#include <sched.h>

enum { ATOMICS_TO_REOPEN = 16, SPINS = 256, LARGEST_PAIR = 32 };

/* A pair with padding: one element, laid out in memory and packed in the operand and the result. */
static void apply_to_pair(const struct rma_work *work, void *memory)
{
    struct datatype_cursor cursor;
    _Alignas(max_align_t) char operand[LARGEST_PAIR];
    if (work->result) {
        cursor_start(&cursor, work->basic, 1);
        cursor_pack(&cursor, memory, work->result, work->basic->size);
    }
    if (work->action == ACTION_NO_OP)
        return;
    cursor_start(&cursor, work->basic, 1);
    cursor_unpack(&cursor, work->action == ACTION_REPLACE ? memory : operand, work->operand,
                  work->basic->size);
    if (work->action != ACTION_REPLACE)
        reduce_kernel_for(action_op(work->action), work->basic)(memory, operand, 1);
}

/* The action says which of the work's buffers it has, and the analyser cannot see that. */
// NOLINTBEGIN(clang-analyzer-core.NonNullParamChecker)
void apply_plainly(const struct rma_work *work, void *memory, size_t bytes)
{
    if (!work->basic->dense) {
        apply_to_pair(work, memory);
    } else if (work->action == ACTION_COMPARE_SWAP) {
        char old[LARGEST_PAIR];
        memcpy(old, memory, bytes);
        if (memcmp(old, work->compare, bytes) == 0)
            memcpy(memory, work->operand, bytes);
        memcpy(work->result, old, bytes);
    } else {
        if (work->result)
            memmove(work->result, memory, bytes);
        if (work->action == ACTION_REPLACE)
            memmove(memory, work->operand, bytes);
        else if (work->action != ACTION_NO_OP)
            reduce_kernel_for(action_op(work->action), work->basic)(memory, work->operand,
                                                                    bytes / work->basic->size);
    }
}
// NOLINTEND(clang-analyzer-core.NonNullParamChecker)

/* Whoever keeps the flag up waits for nothing, so this needs no progress: only a processor for the holder. */
static void await_fall(const atomic_bool *flag)
{
    for (unsigned spins = 0; atomic_load(flag); spins++)
        if (spins > SPINS)
            sched_yield();
}

static void hold_gate(const struct window *win, struct rma_control *gate, bool for_loop)
{
    while (atomic_exchange_explicit(&gate->gate_held, true, memory_order_acquire))
        await_fall(&gate->gate_held);
    const bool closed = atomic_load_explicit(&gate->gate_closed, memory_order_relaxed);
    if (!for_loop) {
        if (closed && ++gate->atomics_since_loop == ATOMICS_TO_REOPEN)
            gate->gate_closed = false;
        return;
    }
    gate->atomics_since_loop = 0;
    if (closed)
        return;
    gate->gate_closed = true; /* sequentially consistent, to pair with apply_through_gate */
    for (int rank = 0; rank < win->size; rank++)
        await_fall(&win->peers[rank].control->in_atomic);
}

void apply_run(struct window *win, struct rma_peer *target, const struct rma_work *work,
               const struct datatype_run *run)
{
    if (!action_is_atomic(work->action)) {
        if (work->action == ACTION_PUT)
            run_scatter(run, NULL, work->operand);
        else
            run_gather(run, NULL, work->result);
        return;
    }
    const size_t size = work->basic->size;
    const bool atomics =
        run->length * run->count == size && apply_suits_atomic(work->basic, (uintptr_t)run->offset);
    /* In a window that spans nodes there is no gate: we are the target, and hold its progress lock. */
    struct rma_control *gate = target->control;
    if (gate)
        hold_gate(win, gate, !atomics);
    struct rma_work next = *work;
    for (size_t block = 0; block < run->count; block++) {
        char *memory = datatype_address(NULL, run->offset + (MPI_Aint)block * run->stride);
        if (atomics)
            apply_atomic(&next, memory, size);
        else
            apply_plainly(&next, memory, run->length);
        next.operand = next.operand ? next.operand + run->length : NULL;
        next.result = next.result ? next.result + run->length : NULL;
    }
    if (gate)
        atomic_store_explicit(&gate->gate_held, false, memory_order_release);
}
