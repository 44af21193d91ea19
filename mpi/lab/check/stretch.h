/* The checker's map of memory. Stretches tile the address space, and the bytes of each share one history. */
#pragma once

#include "mpi/lab/check/check.h"

/* Shared by the accesses that complete together. */
struct ending {
    uint64_t origin, group;
    size_t users;
    size_t slot;
    tick at; /* 0 while they last */
    struct ending *next_at_wait;
    MPI_Win window;
    tick *released; /* to whoever sees one of its writes */
};

static inline void ending_release(struct ending *ending)
{
    if (--ending->users)
        return;
    free(ending->released);
    free(ending);
}

/* It has no padding, so equal ones have equal bytes. */
struct kept {
    struct ending *ending;
    const struct site *site;
    tick seen_at; /* for that strand it has ended, whatever its origin knows; or 0 */
    uint16_t seen_by, basic;
    uint8_t phase; /* where its elements begin */
    uint8_t epoch, buffer;
    bool writes;
};

struct stretch {
    struct window *win; /* one of the windows that expose it */
    uint32_t exposures, count;
    struct kept *entries; /* from stretch_resize */
};

void stretch_resize(struct stretch *stretch, uint32_t count);

/* Visits the stretches of a range, cut at its ends, and then joins those that have become alike. */
typedef void stretch_visitor(struct stretch *stretch, struct span bytes, void *argument);
void stretches_visit(uintptr_t start, size_t size, stretch_visitor *act, void *argument);
/* Visits them all, if their number has doubled since it last did. */
void stretches_sweep(stretch_visitor *act);
