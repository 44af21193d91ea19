/* A rank's trace is lines of: a kind, the rank, the time of day in nanoseconds, a window's number, a world
 * rank, five values, the MPI call, and the window's name in hexadecimal. tools/mpiexec makes JSON of them. */
#pragma once

enum { TRACE_VALUES = 5 };

/* With the values. */
enum trace_kind {
    TRACE_OPERATION, /* its ticket, whether it fetches, its offset, its bytes, and its counter or -1 */
    TRACE_REQUEST,   /* the ticket of one that is complete */
    TRACE_SYNC,      /* whether it returns, its kind, its assertions and its lock */
    TRACE_COUNTER,   /* its index, or -1 if all are new, and its total */
    TRACE_BEGIN, /* of a transfer: its address, communicator, tag, bytes and note; a receive has no note */
    TRACE_END,   /* the same; a send has no note */
    TRACE_COLLECTIVE, /* whether it ends, its communicator and its tag */
    TRACE_CONCLUSION,
};
