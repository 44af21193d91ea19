/* The algorithm of a target's lock, for whoever runs it: the origin, or on a stream the target's handler as
 * its proxy. An agent never waits. It takes the steps that it can, and is advanced again until it is at rest,
 * which is when it holds the lock or is done with it. Only where it is left to the background, or its link
 * has no mapped control words, does it need the progress lock. */
#pragma once

#include "mpi/rma/window.h"

/* The lock word. The counts are of readers inside, of writers with a ticket, and of all with one. */
#define READER (UINT64_C(1) << 0)
#define WRITER (UINT64_C(1) << 16)
#define QUEUED (UINT64_C(1) << 32)
#define OPEN (UINT64_C(1) << 48)
#define TICKET (UINT64_C(1) << 49)

enum { RWLOCK_MOST_RANKS = 32000 }; /* a rank may count twice, while it releases and asks again */
enum { STEP_FREE, STEP_HELD };      /* the two steps at which an agent is at rest */

/* How many slots a window of that size has, and the first control word after them. */
unsigned rwlock_slots(int ranks);
unsigned rwlock_end_word(unsigned slots);

/* These three return true if the agent is at rest. */
bool rwlock_acquire(struct lock_agent *agent, struct link *home, int rank, bool exclusive);
bool rwlock_advance(struct lock_agent *agent);
/* Once the epoch's operations are complete, and the agent is quiet. */
bool rwlock_release(struct lock_agent *agent);

/* Leaves an agent that is not at rest to the background, which calls `rested`, if given, when it is. */
void rwlock_continue(struct lock_agent *agent, void (*rested)(struct lock_agent *agent));
/* Looks for the holder's successor while the epoch's operations complete. */
void rwlock_prepare_release(struct lock_agent *agent);

/* It is at rest, and none of its atomics is under way. */
static inline bool rwlock_is_quiet(const struct lock_agent *agent)
{
    return agent->step <= STEP_HELD && !agent->replies.pending;
}

/* The whole of an acquisition or a release on a mapped word, where there is no other writer or ticket. Each
 * returns false if it has left the word as it was. A shared lock needs no agent. */
static inline bool rwlock_try_shared(_Atomic uint64_t *word)
{
    if (atomic_fetch_add(word, READER) % TICKET < WRITER)
        return true;
    atomic_fetch_sub(word, READER);
    return false;
}

static inline bool rwlock_try_exclusive(struct lock_agent *agent, struct link *home, _Atomic uint64_t *word)
{
    /* A wrong guess fetches the line for writing, where a load would fetch it twice. */
    uint64_t seen = (agent->ticket + UINT64_C(1)) * TICKET;
    while (UNLIKELY(!atomic_compare_exchange_strong(word, &seen, seen + TICKET + QUEUED + WRITER)))
        if (seen % TICKET)
            return false;
    agent->home = home;
    agent->exclusive = true;
    agent->ticket = (unsigned)(seen / TICKET);
    agent->step = STEP_HELD;
    return true;
}

static inline bool rwlock_try_release(struct lock_agent *agent, _Atomic uint64_t *word)
{
    uint64_t alone = (agent->ticket + UINT64_C(1)) * TICKET + QUEUED + WRITER;
    if (agent->step != STEP_HELD || !agent->exclusive)
        atomic_fetch_sub(word, READER);
    else if (!atomic_compare_exchange_strong(word, &alone, alone - QUEUED - WRITER))
        return false;
    agent->step = STEP_FREE;
    return true;
}
