/* The checker's map of memory. A stretch is the history that some bytes share. */
#ifndef ORIEL_LAB_STRETCH_H
#define ORIEL_LAB_STRETCH_H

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
    size_t users, place; /* stretch.c's */
    struct window *win;  /* one of the windows that expose it */
    uint32_t exposures, count;
    struct kept entries[];
};

/* Changes a copy, which has room for one more entry and no references of its own. It may stand for later
 * bytes too. The span is the rest of the range. */
typedef void stretch_visitor(struct stretch *stretch, struct span rest, void *argument);
void stretches_visit(const uintptr_t *starts, size_t count, size_t size, stretch_visitor *act,
                     void *argument);
/* Visits them all, if the map has doubled outside windows since it last did. */
void stretches_sweep(stretch_visitor *act);
/* Of the first byte. Cuts the span where another begins. */
const struct stretch *stretch_at(struct span *bytes);

#endif
