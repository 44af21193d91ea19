/* Tries verbs' atomics on a word of this rank's own, before any peer can call.
 *
 * Before 2.2, libfabric takes the pointer to an operand for the operand, and distributions backport, so its
 * version does not tell. Adding 1 through a real pointer does: the word grows by 1, or by the address. */

#include "transport/fabric/internal.h"

/* False if the adapter refuses or fails. Nothing else is in flight, so the next entry is this one's. */
static bool fetch_and_add(uint64_t *word, const struct fabric_key *key, struct slot *slot)
{
    if (fi_fetch_atomic(fabric.peers[runtime_job.rank].ep, slot->data, 1, slot->descriptor,
                        slot->data + sizeof *word, slot->descriptor, 0, (uintptr_t)word - key->address_bias,
                        key->key, FI_UINT64, FI_SUM, slot) != 0)
        return false;
    struct fi_cq_msg_entry entry;
    ssize_t count;
    while ((count = fi_cq_read(fabric.cq, &entry, 1)) == -FI_EAGAIN)
        sched_yield();
    return count == 1;
}

bool trial_of_atomics(void)
{
    while (!peer_has_room(runtime_job.rank, POOL_TRANSFER))
        if (!connections_poll())
            sched_yield();
    const uint64_t before = 0x0102030405060708; /* an adapter that swaps bytes would show */
    uint64_t word = before;
    struct fabric_key key;
    struct fabric_region *region = fabric_register(&word, sizeof word, &key);
    struct slot *slot = slot_take(POOL_TRANSFER);
    if (!region || !slot)
        runtime_fatal("verbs cannot pin one more page; " FABRIC_MEMLOCK_REMEDY);
    uint64_t *operand = (void *)slot->data, *fetched = operand + 1;
    *operand = 1;
    const bool answered = fetch_and_add(&word, &key, slot) && *fetched == before;
    fabric_deregister(region);
    slot_give(slot);
    fabric.operands_by_value = word == before + (uintptr_t)operand;
    return answered && (fabric.operands_by_value || word == before + 1);
}
