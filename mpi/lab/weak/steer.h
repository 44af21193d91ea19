/* A rank under oriel-explore --all sends a note, and takes orders until ORDER_GO. The explorer reads what the
 * note points to in the rank's memory. After a stop, other ranks may run before this one goes on. */
#pragma once

#include "mpi/p2p/protocol.h"

/* With what the object and the values are. */
enum steer_kind {
    NOTE_HELLO,     /* the job */
    NOTE_WINDOW,    /* a window that opens */
    NOTE_MEMORY,    /* a window; the address in operations, the real one, and the size, or 0 as it goes */
    NOTE_COUNTERS,  /* a window; their address and number */
    NOTE_OPERATION, /* an operation; its ticket, and the accesses that it follows */
    NOTE_TRANSFER,  /* a send or a receive */
    NOTE_WANTED,    /* a transfer or a probe that the next stop is for */
    STOP_SYNC,      /* the call; it and the next give true if an operation has missed its memory */
    STOP_REQUEST,   /* nothing; the ticket */
    STOP_WAIT,
    STOP_LOOK,   /* the window of an MPI_Win_test, whose answer it gives, or nothing */
    STOP_CANCEL, /* a transfer; gives true if it is cancelled */
    STOP_END,
};

struct steer_note {
    enum steer_kind kind;
    const void *object;
    uint64_t values[3], stack; /* a hash of the calls */
    struct api_call call;      /* with no caller if the program has not run since the last stop */
    int thread;
};

struct steer_order {
    enum { ORDER_GO, ORDER_SENT, ORDER_MESSAGE } kind;
    int value;                     /* the answer, or the message's sender */
    struct p2p_transfer *transfer; /* NULL for a probe */
    struct p2p_offer offer;        /* followed by its data, if it is eager */
};

int steer_tell(struct steer_note note);
#define STEER(...) steer_tell((struct steer_note){.kind = __VA_ARGS__})
