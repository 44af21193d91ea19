/* Applies an action to memory that this process can touch: the origin does so for mapped memory, and the
 * target's handler for the rest.
 *
 * On one node, single elements take CPU atomics and longer runs take vector loops, and a gate at each target
 * keeps the two apart. An origin raises its own in_atomic flag, sees that the gate is open, and goes ahead,
 * so atomics share no cache line but their target's. A loop holds the gate, closes it, and waits for every
 * flag to fall. The gate then stays closed, and atomics hold it too, until enough of them have come in a row
 * to open it again. */
#ifndef ORIEL_RMA_APPLY_H
#define ORIEL_RMA_APPLY_H

#include "mpi/datatype/reduce.h"
#include "mpi/rma/operation.h"

enum { APPLY_HELD_BYTES = 256 << 10 }; /* the most that one holding of the gate should update */

struct rma_work {
    enum rma_action action;
    const struct datatype *basic; /* unused by put and get */
    const char *operand;          /* packed, as is the result */
    const char *compare;
    char *result; /* or NULL */
};

/* The run's offset is an address in this process. target is the rank that owns the memory. */
void apply_run(struct window *win, struct rma_peer *target, const struct rma_work *work,
               const struct datatype_run *run);

/* One block, with nothing to keep others away. */
void apply_plainly(const struct rma_work *work, void *memory, size_t bytes);

static inline bool apply_suits_atomic(const struct datatype *basic, uintptr_t address)
{
    return basic->size <= sizeof(uint64_t) && basic->dense && (address & (basic->size - 1)) == 0;
}

#define APPLY_ATOMIC(bits)                                                                               \
    static inline __attribute__((always_inline)) void apply_atomic_##bits(const struct rma_work *work,   \
                                                                          _Atomic uint##bits##_t *place) \
    {                                                                                                    \
        uint##bits##_t operand = 0, old, new;                                                            \
        if (work->action != ACTION_NO_OP)                                                                \
            memcpy(&operand, work->operand, sizeof operand);                                             \
        if (work->action == ACTION_SUM && work->basic->element <= ELEMENT_UINT64) {                      \
            old = atomic_fetch_add(place, operand);                                                      \
        } else if (work->action == ACTION_COMPARE_SWAP) {                                                \
            memcpy(&old, work->compare, sizeof old);                                                     \
            atomic_compare_exchange_strong(place, &old, operand);                                        \
        } else if (work->action == ACTION_REPLACE) {                                                     \
            old = atomic_exchange(place, operand);                                                       \
        } else {                                                                                         \
            uint##bits##_t seen = atomic_load(place);                                                    \
            while (work->action != ACTION_NO_OP) {                                                       \
                new = seen;                                                                              \
                reduce_kernel_for(action_op(work->action), work->basic)(&new, work->operand, 1);         \
                if (atomic_compare_exchange_weak(place, &seen, new))                                     \
                    break;                                                                               \
            }                                                                                            \
            old = seen;                                                                                  \
        }                                                                                                \
        if (work->result)                                                                                \
            memcpy(work->result, &old, sizeof old);                                                      \
    }

APPLY_ATOMIC(8)
APPLY_ATOMIC(16)
APPLY_ATOMIC(32)
APPLY_ATOMIC(64)

/* One element, for which apply_suits_atomic holds. */
static inline __attribute__((always_inline)) void apply_atomic(const struct rma_work *work, void *place,
                                                               size_t size)
{
    if (size == sizeof(uint64_t))
        apply_atomic_64(work, place);
    else if (size == sizeof(uint32_t))
        apply_atomic_32(work, place);
    else if (size == sizeof(uint16_t))
        apply_atomic_16(work, place);
    else
        apply_atomic_8(work, place);
}

/* The short path, for one thread of each rank. False if the gate is closed. The exchange is a full barrier,
 * so either we see the gate closed or the loop sees our flag. */
static inline __attribute__((always_inline)) bool apply_through_gate(struct window *win,
                                                                     const struct rma_peer *target,
                                                                     const struct rma_work *work, void *place,
                                                                     size_t size)
{
    struct rma_control *own = win->control;
    atomic_exchange(&own->in_atomic, true);
    const bool open = !atomic_load(&target->control->gate_closed);
    if (LIKELY(open))
        apply_atomic(work, place, size);
    atomic_store_explicit(&own->in_atomic, false, memory_order_release);
    return open;
}

#endif
