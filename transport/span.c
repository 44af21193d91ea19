/* Sets of address ranges, over the C library's balanced trees. */
#include "transport/span.h"

/* Ranges that overlap compare equal. */
static int compare(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (a->start < b->start)
        return b->start - a->start < a->size ? 0 : -1;
    return a->start - b->start < b->size ? 0 : 1;
}

bool span_insert(void **set, struct span *span)
{
    struct span **member = tsearch(span, set, compare);
    if (!member)
        runtime_fatal("out of memory");
    return *member == span;
}

void span_remove(void **set, const struct span *span)
{
    tdelete(span, set, compare);
}

struct span *span_overlapping(void *const *set, uintptr_t start, size_t size)
{
    struct span **member = tfind(&(struct span){start, size}, set, compare);
    return member ? *member : NULL;
}

struct span *span_holding(void *const *set, uintptr_t start, size_t size)
{
    struct span *member = span_overlapping(set, start, 1);
    return member && span_holds(member, start, size) ? member : NULL;
}

struct span *span_any(void *const *set)
{
    return *set ? *(struct span **)*set : NULL;
}
