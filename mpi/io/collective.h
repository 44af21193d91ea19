/* Collective accesses. One never waits: it takes the steps that it can, so the same steps serve a blocking
 * call and, from a poller, a nonblocking one. */
#pragma once

#include "mpi/io/access.h"

/* What ranks tell each other. Each learns the largest of each, so a fact that is wanted small is negated. */
enum { FACT_FAULT, FACT_LOW, FACT_HIGH, FACT_BLOCKS, FACT_GRANULE, FACT_UNORDERED, FACTS };

struct collective {
    struct access access;
    bool (*step)(struct collective *it); /* the next, or NULL at the end. False if it could do nothing */
    bool meeting;                        /* the facts are under way */
    const void *subject;
    int64_t facts[FACTS];

    MPI_Offset low, high; /* of all ranks' bytes */
    size_t chunk, granule;
    MPI_Offset base;          /* of the round's first chunk */
    unsigned half;            /* of each buffer, that the round uses */
    size_t marked, round_end; /* positions */

    bool running;
    void (*finished)(struct collective *it); /* NULL for a blocking one */
    TAILQ_ENTRY(collective) in_file, in_launched;
};

/* The access is placed, or has a fault. At the end it has the same fault at every rank, if any. */
void collective_run(struct collective *it);
/* `finished` runs on one of the program's threads, perhaps before this returns. */
void collective_launch(struct collective *it, void (*finished)(struct collective *it));

/* Frees this rank's collective buffer. All ranks do so together, after an agreement. */
void collective_drop_buffer(struct file *file);
