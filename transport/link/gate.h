/* Updates by processors. Single elements take CPU atomics and longer runs take vector loops, and a gate at
 * each target keeps the two apart, for all the threads and processes of its node.
 *
 *     open     A thread names the gate in its own slot, sees that it is open, and applies its atomic. So
 *              atomics share no cache line but their target's.
 *     closed   A loop has held the gate, closed it, and waited until no slot named it. Atomics now hold it
 *              too, and open it again once enough of them have come in a row.
 *
 * No lock guards it, and whoever holds it or names it waits for nothing else. */
#pragma once

#include "transport/link/work.h"

struct gate {
    _Alignas(CACHE_LINE) uint64_t name; /* unique in the node, and not 0 */
    atomic_bool closed, held;
    atomic_bool wanted; /* a waiter has been overtaken for long enough */
    unsigned atomics_since_loop;
};

/* The ranks of the node that may use a gate. */
struct gate_users {
    int count;
    const int *world_ranks;
};

/* Applies an update to a run of this process's memory. */
void gate_update(struct gate *gate, const struct gate_users *users, const struct link_work *work,
                 const struct link_run *run);

static inline bool gate_suits_atomic(size_t size, uintptr_t address)
{
    return size - 1 < sizeof(uint64_t) && ((size | address) & (size - 1)) == 0;
}

#define GATE_ADD(real)                                    \
    do {                                                  \
        real sum, more;                                   \
        memcpy(&sum, element, sizeof sum);                \
        memcpy(&more, work.operand, sizeof more);         \
        memcpy(element, &(real){sum + more}, sizeof sum); \
    } while (0)

/* Updates a copy of an element. To find a real sum's loop would take longer than the atomic that follows. */
static ALWAYS_INLINED void gate_reduce(struct link_work work, void *element, size_t size)
{
    const unsigned summed = work.action == LINK_SUM ? link_types[work.type].number : FABRIC_TYPES;
    if (size == sizeof(double) && summed == FABRIC_DOUBLE)
        GATE_ADD(double);
    else if (size == sizeof(float) && summed == FABRIC_FLOAT)
        GATE_ADD(float);
    else
        link_apply(&(struct link_work){work.action, work.type, work.operand, NULL, NULL},
                   &(struct link_run){(uintptr_t)element, 0, size, 1});
}

#define GATE_ATOMIC(bits)                                                                               \
    static ALWAYS_INLINED void gate_atomic_##bits(struct link_work work, _Atomic uint##bits##_t *place) \
    {                                                                                                   \
        uint##bits##_t operand = 0, old;                                                                \
        if (LIKELY(work.action != LINK_NO_OP))                                                          \
            memcpy(&operand, work.operand, sizeof operand);                                             \
        if (LIKELY(work.action == LINK_SUM && link_types[work.type].number <= FABRIC_UINT64)) {         \
            old = atomic_fetch_add(place, operand);                                                     \
        } else if (work.action == LINK_COMPARE_SWAP) {                                                  \
            memcpy(&old, work.compare, sizeof old);                                                     \
            atomic_compare_exchange_strong(place, &old, operand);                                       \
        } else if (work.action == LINK_REPLACE) {                                                       \
            old = atomic_exchange(place, operand);                                                      \
        } else {                                                                                        \
            uint##bits##_t seen = atomic_load(place);                                                   \
            while (work.action != LINK_NO_OP) {                                                         \
                uint##bits##_t new = seen;                                                              \
                gate_reduce(work, &new, sizeof new);                                                    \
                if (atomic_compare_exchange_weak(place, &seen, new))                                    \
                    break;                                                                              \
            }                                                                                           \
            old = seen;                                                                                 \
        }                                                                                               \
        if (work.result)                                                                                \
            memcpy(work.result, &old, sizeof old);                                                      \
    }

GATE_ATOMIC(8)
GATE_ATOMIC(16)
GATE_ATOMIC(32)
GATE_ATOMIC(64)

/* One element, for which gate_suits_atomic holds. */
static ALWAYS_INLINED void gate_atomic(struct link_work work, void *place, size_t size)
{
    if (LIKELY(size == sizeof(uint64_t)))
        gate_atomic_64(work, place);
    else if (size == sizeof(uint32_t))
        gate_atomic_32(work, place);
    else if (size == sizeof(uint16_t))
        gate_atomic_16(work, place);
    else
        gate_atomic_8(work, place);
}

/* Threads may share one. Until a thread's first gate_update, its slot is one that is never free. */
extern THREAD_LOCAL _Atomic uint64_t *gate_slot;

/* False if the gate is closed or the slot in use, and then it takes gate_update. The swap and the load are
 * sequentially consistent, so either we see the gate closed or the loop sees our slot. */
static ALWAYS_INLINED bool gate_try_atomic(const struct gate *gate, struct link_work work, void *place,
                                           size_t size)
{
    _Atomic uint64_t *slot = gate_slot;
    uint64_t vacant = 0;
    if (UNLIKELY(!atomic_compare_exchange_strong(slot, &vacant, gate->name)))
        return false;
    const bool open = !atomic_load(&gate->closed);
    if (LIKELY(open))
        gate_atomic(work, place, size);
    atomic_store_explicit(slot, 0, memory_order_release); /* a loop that waits for this sees our update */
    return open;
}
