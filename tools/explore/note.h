/* A rank's note, with all that it pointed to in the rank's memory. Ranks are the world's. */
#ifndef EXPLORE_NOTE_H
#define EXPLORE_NOTE_H

#include "mpi/lab/tool.h"
#include "mpi/lab/weak/steer.h"

enum { SIDE_ORIGIN, SIDE_RESULT, SIDE_TARGET, SIDES };

struct layout {
    struct datatype_run run; /* its offset is an address */
    struct layout *next;
};

struct note {
    enum steer_kind kind;
    const void *object; /* for an operation or a synchronisation, its window */
    uint64_t values[3], stack;
    char call[40];
    bool same_call;      /* no code of the program has run since the last stop */
    int peer;            /* the target of an operation or a synchronisation, or ALL_RANKS */
    unsigned group;      /* of a window, a post or a start: a bit for each rank */
    bool loads_expected; /* from the window's other ranks */
    struct rma_sync sync;
    struct rma_op op;
    const struct datatype *basic; /* of the operation's target buffer, or MPI_BYTE */
    struct layout *sides[SIDES];
    struct p2p_transfer transfer;
    char *data; /* of a send */
    struct note *next;
};

/* While the rank waits for the answer. NULL if its memory cannot be read. */
struct note *note_complete(int rank, const struct steer_note *given);

#endif
