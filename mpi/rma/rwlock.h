/* The algorithm of a target's lock, for whoever runs it: the origin, or on a stream the target's handler as
 * its proxy. An agent never waits. It takes the steps that it can, and is advanced again until it is at rest,
 * which is when it holds the lock or is done with it. Only where it is left to the background, or its link
 * has no mapped control words, does it need the progress lock. */
#ifndef ORIEL_RMA_RWLOCK_H
#define ORIEL_RMA_RWLOCK_H

#include "mpi/rma/window.h"

enum { RWLOCK_MOST_RANKS = 32000, RWLOCK_SLOTS_PER_WORD = 4 };

/* How many slots a window of that size has. */
unsigned rwlock_slots(int ranks);

/* These three return true if the agent is at rest. */
bool rwlock_acquire(struct lock_agent *agent, struct link *home, int rank, bool exclusive);
bool rwlock_advance(struct lock_agent *agent);
/* Once the epoch's operations are complete, and the agent is quiet. */
bool rwlock_release(struct lock_agent *agent);

/* Leaves an agent that is not at rest to the background, which calls `rested`, if given, when it is. */
void rwlock_continue(struct lock_agent *agent, void (*rested)(struct lock_agent *agent));
/* Looks for the holder's successor while the epoch's operations complete. */
void rwlock_prepare_release(struct lock_agent *agent);
bool rwlock_is_free(const struct lock_agent *agent);
bool rwlock_is_held(const struct lock_agent *agent);
/* It is at rest, and none of its atomics is under way. */
bool rwlock_is_quiet(const struct lock_agent *agent);

/* A shared lock with no agent, where the word is mapped: held if this returns true, or else not asked for. */
bool rwlock_try_shared(struct link *home);
void rwlock_release_shared(struct link *home);

#endif
