/* Holds, closes and opens a gate. */
#include "transport/link/gate.h"

#include "transport/node/node.h"

enum { SPINS = 256 };

static _Atomic uint64_t no_slot = 1;
THREAD_LOCAL _Atomic uint64_t *gate_slot = &no_slot;

/* Whoever we wait for needs no progress of ours: only a processor. */
static void stand_by(unsigned *spins)
{
    if (++*spins > SPINS)
        sched_yield();
}

static bool take(struct gate *gate)
{
    return !atomic_load_explicit(&gate->held, memory_order_relaxed) &&
           !atomic_exchange_explicit(&gate->held, true, memory_order_acquire);
}

/* A holder that comes straight back keeps the data in its cache, but must not do so for ever: a waiter that
 * shares its processor would never find the gate free. */
static void hold(struct gate *gate)
{
    if (UNLIKELY(atomic_load_explicit(&gate->wanted, memory_order_relaxed)) &&
        atomic_exchange_explicit(&gate->wanted, false, memory_order_relaxed))
        sched_yield();
    uint64_t since = 0;
    for (unsigned spins = 0; !take(gate); stand_by(&spins)) {
        if (spins == SPINS)
            since = runtime_now();
        else if (spins > SPINS && runtime_now() > since + LOCK_OVERTAKING_NS)
            atomic_store_explicit(&gate->wanted, true, memory_order_relaxed);
    }
}

static void close_to_atomics(struct gate *gate, const struct gate_users *users)
{
    gate->closed = true; /* sequentially consistent, like the loads below, to pair with gate_try_atomic */
    for (int i = 0; i < users->count; i++) {
        const struct node_mailbox *user = node_peer_of(users->world_ranks[i])->mailbox;
        for (uint64_t slot = 0, taken = user->gate_slots_taken; slot < taken && slot < NODE_GATE_SLOTS;
             slot++)
            for (unsigned spins = 0; user->gate_slots[slot].name == gate->name;)
                stand_by(&spins);
    }
}

void gate_update(struct gate *gate, const struct gate_users *users, const struct link_work *work,
                 const struct link_run *run)
{
    const size_t size = link_types[work->type].size;
    const bool atomic = run_bytes(run) == size && gate_suits_atomic(size, run->address);
    if (atomic && UNLIKELY(gate_slot == &no_slot))
        gate_slot = &node_self->gate_slots[node_self->gate_slots_taken++ % NODE_GATE_SLOTS].name;
    hold(gate);
    const bool closed = atomic_load_explicit(&gate->closed, memory_order_relaxed);
    if (atomic) {
        gate_atomic(*work, (void *)(uintptr_t)run->address, size);
        if (closed && ++gate->atomics_since_loop == GATE_ATOMICS_TO_REOPEN)
            gate->closed = false; /* releases the loops' stores to the atomics that see it */
    } else {
        gate->atomics_since_loop = 0;
        if (!closed)
            close_to_atomics(gate, users);
        link_apply(work, run);
    }
    atomic_store_explicit(&gate->held, false, memory_order_release);
}
