/* The progress lock's slow side: a queue of tickets, whose head may be overtaken for a short while. Strict
 * order would cost threads that share a processor a context switch for every call. */
#include "transport/lock.h"

#include "transport/futex.h"

enum { SPINS = 50, YIELDS = 2000 };

struct progress_lock progress_lock_state;
THREAD_LOCAL unsigned progress_depth;
bool progress_threaded;

static _Atomic uint32_t next_ticket, head_ticket;
static _Atomic uint64_t head_since; /* when the head of the queue became so */

static bool take(void)
{
    return !atomic_load_explicit(&progress_lock_state.taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(&progress_lock_state.taken, true, memory_order_acquire);
}

/* The holder often shares our processor, so spinning is brief. */
static bool take_soon(void)
{
    for (unsigned spins = 0; spins < SPINS; spins++) {
        if (take())
            return true;
        machine_pause();
    }
    return false;
}

static void take_in_turn(void)
{
    const uint32_t ticket = next_ticket++;
    if (ticket == head_ticket)
        head_since = runtime_now();
    for (uint32_t head; (head = head_ticket) != ticket;)
        futex_wait(&head_ticket, head, 0);
    for (unsigned tries = 0; !take_soon(); tries++) {
        if (tries < YIELDS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = HELPER_NAP_NS}, NULL);
    }
    head_since = runtime_now();
    /* Sequentially consistent, like the taking of a ticket: we see a newcomer, or it sees the new head. */
    if (++head_ticket != next_ticket)
        futex_wake_all(&head_ticket);
}

void progress_lock_contended(void)
{
    progress_lock_state.contenders++;
    const bool may_overtake = head_ticket == next_ticket || runtime_now() < head_since + LOCK_OVERTAKING_NS;
    if (!may_overtake || !take_soon())
        take_in_turn();
    progress_lock_state.contenders--;
    progress_depth = 1;
}

unsigned progress_leave(void)
{
    const unsigned depth = progress_depth;
    if (depth) {
        progress_depth = 1;
        progress_unlock();
    }
    return depth;
}

void progress_return(unsigned depth)
{
    if (depth) {
        progress_lock();
        progress_depth = depth;
    }
}
