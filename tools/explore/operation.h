/* RMA operations, which the explorer carries out itself, a piece at a time. */
#ifndef EXPLORE_OPERATION_H
#define EXPLORE_OPERATION_H

#include "tools/explore/action.h"
#include "tools/explore/window.h"

/* Which operations a call is about. */
struct choice {
    const struct win *win; /* or NULL, for the origin's operation with that ticket */
    int origin, target;    /* either may be ALL_RANKS */
    uint64_t ticket;
    unsigned before_fence; /* unless 0: only those of the epochs that this fence or an earlier one closes */
    unsigned until_start;  /* unless 0: only those of that MPI_Win_start or an earlier one */
};

void operations_clear(void);
void operation_note(int rank, const struct note *note);
void operations_offer(struct actions *actions);

bool after_operations(struct choice choice, bool remotely);
/* Their origin learns that they are complete, and has its buffers back. */
void operations_complete(struct choice choice, bool remotely);
/* Whether one of the rank's operations has missed the target's memory since the last call. */
bool operations_take_fault(int rank);

#endif
