/* Links: the one seam between RMA and the transport. For each window and target in use a rank holds a link,
 * and the floor above says what must happen on it and in which order, never how the bytes travel.
 *
 *     kind        when                                     data                              a signal is
 *     mapped      same node, memory of Oriel's heap        loads, stores, CPU atomics        an add
 *     neighbour   same node, other memory                  the ring, cross-memory attach     the next message
 *     stream      other nodes, by a software provider      packets; long blocks by RDMA      the next entry
 *     adapter     any rank of a window that uses one       RDMA reads, writes and atomics    sent when done
 *
 * This header is all that the floor above includes. set.h opens links, queue.h has their queues, mapped.h the
 * order of mapped memory, dynamic.h attachments, message.h calls, handler.h holding at the target, and
 * handover.h the move from adapters to processors. Unless a call says otherwise it needs the progress lock,
 * and does not wait. */
#pragma once

#include "transport/link/dynamic.h"
#include "transport/link/handler.h"
#include "transport/link/handover.h"
#include "transport/link/mapped.h"
#include "transport/link/message.h"
#include "transport/link/queue.h"
#include "transport/link/set.h"
#include "transport/transport.h"

/* Before transport_start. */
void link_start(link_loops *loops, link_callee *callee, link_finder *finder);

/* ---- Put, get and update */

/* Takes as much of a piece as can go now, and returns how many bytes. After 0, the same piece must be offered
 * again from the first place in the queue. LINK_FAULT if its memory is not attached.
 *
 * Updates keep their order. Nor does a piece overtake a put or update of another kind that is locally
 * complete: MPI does not ask for that, but ARMCI-MPI counts on it. */
#define LINK_FAULT SIZE_MAX
size_t link_carry(struct link *link, const struct link_piece *piece);

/* Counts an operation for MPI_T: one that was done in place, or else under the link's kind. */
static inline void link_count(const struct link *link, bool in_place, size_t bytes)
{
    if (!counters_are_on())
        return;
    const enum counter operations = in_place || link->carry == mapped_carry ? COUNTER_MAPPED_OPERATIONS
                                    : link->control                         ? COUNTER_NEIGHBOUR_OPERATIONS
                                    : link->stream                          ? COUNTER_STREAM_OPERATIONS
                                                                            : COUNTER_ADAPTER_OPERATIONS;
    counter_add(operations, 1);
    counter_add(operations + 1, bytes);
}

static inline bool link_may_map(const struct link *link)
{
    return link->card.memory.mapped || atomic_load_explicit(&link->maps_regions, memory_order_relaxed);
}

/* Where a range of the target's memory lies in this process, if the caller may do that work on it now, with
 * link_carry_mapped or by itself. Otherwise NULL. Does not need the progress lock. */
static inline char *link_mapping(struct link *link, uint64_t address, size_t size, bool update)
{
    if (!link_is_open(link) || (update && !link->control))
        return NULL;
    if (link->set->dynamic)
        return dynamic_mapping(link, address, size);
    return link->card.memory.mapped ? region_local(&link->card.memory, address) : NULL;
}

/* The gate at which we may update the target's mapped memory ourselves, or NULL. */
static inline struct gate *link_gate(const struct link *link)
{
    return link->control ? &link->control->gate : NULL;
}

/* ---- Control words. Their owner's processor only loads them. */

/* A control word of the target's, if this process may update it with its own atomics, or else NULL. Then the
 * calls below need no lock either, and their answers are there on return. */
static inline _Atomic uint64_t *link_word(const struct link *link, size_t word)
{
    return link->control ? &link->control->words[word] : NULL;
}

void link_send_atomic(struct link *link, size_t word, enum link_action action, uint64_t operand,
                      uint64_t expected, uint64_t *old, struct link_client *client);

/* Adds to a word, reads it (LINK_NO_OP), or compares and swaps it. It follows this thread's accesses to
 * mapped memory, and no other operation or atomic. It counts in the client until it is done and the word's
 * earlier value is in *old. The client may be NULL if old is, and then the target is woken. */
static ALWAYS_INLINED void link_atomic(struct link *link, size_t word, enum link_action action,
                                       uint64_t operand, uint64_t expected, uint64_t *old,
                                       struct link_client *client)
{
    if (UNLIKELY(!link->control)) {
        link_send_atomic(link, word, action, operand, expected, old, client);
        return;
    }
    const uint64_t seen = control_update(&link->control->words[word], action, operand, expected);
    if (old)
        *old = seen;
    if (!client)
        transport_wake(link->peer);
}

static inline void link_add(struct link *link, size_t word, uint64_t amount)
{
    link_atomic(link, word, LINK_SUM, amount, 0, NULL, NULL);
}

/* Adds to a word of `home` once all earlier operations of the link are complete at the target. If that is
 * another set's link to the same target, this is a notification, for which a remote completion waits. Takes
 * the progress lock if it needs it, and a notification waits while the queue is full. */
void link_signal_at(struct link *link, struct link *home, size_t word, uint64_t amount);
#define link_signal(link, word, amount) link_signal_at(link, link, word, amount)

/* After an add to a word that a background service of the target watches. */
static inline void link_wake_services(const struct link *link)
{
    if (link->rank != link->set->rank)
        transport_wake_helper(link->peer);
}

/* Would a link_call follow all of the link's earlier operations and notifications? */
bool link_is_in_order(const struct link *link);

/* ---- Completion: of this link's operations so far, and of no others. All take the lock if they need it. */

/* Acquire, so that whoever finds a link idle sees what its gets have fetched. */
static inline bool link_is_idle(const struct link *link)
{
    return !atomic_load_explicit(&link->busy, memory_order_acquire);
}

/* Starts what a remote completion will wait for. */
void link_begin_completion(struct link *link);
/* These wait. The second begins on every link before it waits for any. */
void link_complete_busy(struct link *link, enum link_level level);
void link_complete_all(struct link_set *set, enum link_level level);
/* A remote completion of all that never waits: false if it must be tried again. It needs the lock. */
bool link_test_all(struct link_set *set);

static inline void link_complete(struct link *link, enum link_level level)
{
    if (UNLIKELY(!link_is_idle(link)))
        link_complete_busy(link, level);
}

static inline bool link_set_has_faults(const struct link_set *set)
{
    return atomic_load_explicit(&set->faults, memory_order_relaxed);
}

/* A rank at which an operation was dropped, because its memory had been detached, or -1. Each is given once.
 * With a rank of -1 it looks at all. */
int link_take_fault(struct link_set *set, int rank);
