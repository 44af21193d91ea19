/* The mapped link: the origin's processor does the work, and nothing is left under way. It needs no lock.
 *
 * Completion is a sequentially consistent fence: by the C11 model nothing less puts a store before the same
 * thread's later loads for all to see. x86 keeps every other order by itself, and its atomics are such
 * fences, so there the instruction is left out unless a plain store has come since the last one. */
#pragma once

#include "transport/link/state.h"

#ifdef __x86_64__
enum { TOTAL_STORE_ORDER = true };
#else
enum { TOTAL_STORE_ORDER = false };
#endif

extern THREAD_LOCAL bool link_has_stored;

/* After this thread's plain stores to mapped memory. */
static inline void link_note_store(void)
{
    if (TOTAL_STORE_ORDER)
        link_has_stored = true;
}

/* Completes this thread's accesses to mapped memory. It may have made stores that were not noted. */
static inline void link_fence(bool unnoted_stores)
{
    if (!TOTAL_STORE_ORDER || (link_has_stored | unnoted_stores)) {
        atomic_thread_fence(memory_order_seq_cst);
        link_has_stored = false;
    } else {
        atomic_thread_fence(memory_order_acq_rel);
    }
}

/* The same, where a sequentially consistent read-modify-write comes next. */
static inline void link_fence_before_atomic(void)
{
    if (!TOTAL_STORE_ORDER)
        atomic_thread_fence(memory_order_seq_cst);
}

/* Like a link's carry, for a piece whose run begins at that place in this process. */
size_t link_carry_mapped(struct link *link, const struct link_piece *piece, char *place);
link_kind mapped_carry;
