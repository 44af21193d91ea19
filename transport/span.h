/* A set of address ranges that do not overlap, with logarithmic look-up. An empty set is a null pointer.
 * A span is the first member of its owner's structure. */
#pragma once

#include "transport/machine.h"

struct span {
    uintptr_t start;
    size_t size; /* not 0 */
};

static inline bool span_holds(const struct span *span, uintptr_t start, size_t size)
{
    return start - span->start <= span->size && size <= span->size - (start - span->start);
}

/* False if it overlaps a member. */
bool span_insert(void **set, struct span *span);
void span_remove(void **set, const struct span *span);
/* The member that holds the whole range, or NULL. */
struct span *span_holding(void *const *set, uintptr_t start, size_t size);
/* A member that shares a byte with the range, or NULL. */
struct span *span_overlapping(void *const *set, uintptr_t start, size_t size);
/* Any member, or NULL: for emptying a set. */
struct span *span_any(void *const *set);
