/* What RMA's synchronisation calls wait for, and who gets a lock. */
#ifndef EXPLORE_EPOCH_H
#define EXPLORE_EPOCH_H

#include "tools/explore/action.h"
#include "tools/explore/note.h"

/* These take a STOP_SYNC. */
void epoch_arrive(int rank, const struct note *stop);
/* The call may return; and it would even in an implementation that waits wherever it is allowed to. */
bool epoch_may_return(int rank, const struct note *stop);
bool epoch_must_return(int rank, const struct note *stop);
void epoch_return(int rank, const struct note *stop);

/* The answer of an MPI_Win_test. */
bool epoch_test(int rank, const void *object);

void epochs_offer(struct actions *actions);
int locks_held(int rank);
/* At the end of a run: each lock that was never granted might have been, before its holder's. */
void locks_suppose(void);

#endif
