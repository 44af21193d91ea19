/* The move of a window's data from the adapters to the processors, as in transport/link/handover.c and
 * adapter.c, from the window's making to its freeing.
 *
 * The ranks form a tree of radix RADIX. Each makes up to OPERATIONS updates of one location, each of any
 * kind: an atomic that the adapter has, a loop of compare-and-swaps, or a long update, which begins the move and
 * may be dropped while it waits, as if its memory were detached. Atomics land at any later time. Messages keep
 * their order between two ranks, and are handled whatever the receiver's program does. It shows that
 *
 *   - no processor updates the location while any rank's atomic is in flight or could still leave;
 *   - each update is applied once, and none overtakes an earlier one of its origin;
 *   - no rank is left waiting, and no message reaches a rank before it can act on it or after it has freed. */
#ifndef RANKS
#define RANKS 3
#endif
#ifndef RADIX
#define RADIX 2
#endif
#ifndef OPERATIONS
#define OPERATIONS 2
#endif

#define parent(rank) (((rank) - 1) / RADIX)
#define is_child(child, rank) ((child) > 0 && parent(child) == (rank))
#define NOBODY RANKS

mtype = { PAUSE, QUIET, MOVED, NOT_BEGUN, EARLY, PAUSED, DONE };

/* Each rank but the root has these with its parent. */
chan up[RANKS] = [2] of { mtype };
chan down[RANKS] = [2] of { mtype };

mtype stage[RANKS] = NOT_BEGUN;
byte unquiet[RANKS];
bool connected[RANKS], freed[RANKS];
byte flying[RANKS];  /* plain atomics, which keep their order */
bool swap_flying[RANKS], swapped[RANKS];
byte issued[RANKS], applied[RANKS];
byte arrivals;       /* at the barrier of MPI_Win_free */
bool processors_have_begun;
hidden byte other;

inline tell_children(rank, news, except)
{
    for (other : 1 .. RANKS - 1) {
        if
        :: is_child(other, rank) && other != except -> assert(connected[rank]); down[other] ! news
        :: else
        fi
    }
}

inline move(rank)
{
    stage[rank] = DONE;
    tell_children(rank, MOVED, NOBODY)
}

inline release(rank)
{
    unquiet[rank]--;
    if
    :: !unquiet[rank] && rank > 0 -> up[rank] ! QUIET
    :: !unquiet[rank] && rank == 0 -> move(rank)
#ifdef MOVES_WITH_ITS_SUBTREE
    :: !unquiet[rank] && rank > 0 -> up[rank] ! QUIET; stage[rank] = DONE
#endif
    :: else
    fi
}

inline pause_atomics(rank, told_by)
{
    stage[rank] = PAUSED;
    if
#ifndef PAUSE_ONLY_DOWNWARDS
    :: rank > 0 && parent(rank) != told_by -> up[rank] ! PAUSE
#endif
    :: else
    fi;
    tell_children(rank, PAUSE, told_by);
    release(rank)
}

#ifdef PAUSES_TWICE
#define heeds_pause(rank) (stage[rank] == NOT_BEGUN || (stage[rank] == PAUSED && unquiet[rank]))
#else
#define heeds_pause(rank) (stage[rank] == NOT_BEGUN)
#endif

inline handle(rank, sender)
{
    assert(!freed[rank]);
    if
    :: news == MOVED -> move(rank)
    :: news == QUIET -> release(rank)
#ifdef EARLY_PAUSE_DROPPED
    :: news == PAUSE && !connected[rank]
#else
    :: news == PAUSE && !connected[rank] -> stage[rank] = EARLY
#endif
    :: news == PAUSE && connected[rank] && heeds_pause(rank) -> pause_atomics(rank, sender)
    :: else
    fi;
    news = 0
}

#ifdef SWAPS_NOT_COUNTED
#define count_swap(rank) skip
#define release_swap(rank) skip
#else
#define count_swap(rank) unquiet[rank]++
#define release_swap(rank) release(rank)
#endif
#ifdef ATOMICS_NOT_COUNTED
#define count_atomic(rank) skip
#define release_atomic(rank) skip
#else
#define count_atomic(rank) unquiet[rank]++
#define release_atomic(rank) release(rank)
#endif

/* The messages between a rank and its parent, and the rank's adapter. */
proctype network(byte me)
{
    mtype news;
end:
    do
    :: atomic { up[me] ? news -> handle(parent(me), me) }
    :: atomic { down[me] ? news -> handle(me, parent(me)) }
    :: atomic { flying[me] -> assert(!processors_have_begun); flying[me]--; applied[me]++; release_atomic(me) }
    :: atomic {
           swap_flying[me] -> assert(!processors_have_begun);
           if
           :: swapped[me] = true; applied[me]++
           :: skip
           fi;
           swap_flying[me] = false;
           release_swap(me)
       }
    od
}

#ifdef ISSUES_WHILE_PAUSED
#define adapter_is_open(rank) (stage[rank] != DONE)
#else
#define adapter_is_open(rank) (stage[rank] == NOT_BEGUN)
#endif
#ifdef LOOP_GOES_ON
#define may_swap(rank) (adapter_is_open(rank) || tried)
#else
#define may_swap(rank) adapter_is_open(rank)
#endif
#ifdef SWAP_FORGOTTEN
#define judges_swap(rank) (swapped[rank] && stage[rank] != DONE)
#else
#define judges_swap(rank) swapped[rank]
#endif

inline by_processor()
{
    processors_have_begun = true;
    assert(applied[me] + 1 == issued[me]);
    applied[me]++
}

inline short_update()
{
    if
    :: atomic { adapter_is_open(me) -> flying[me]++; count_atomic(me) }
    :: atomic { stage[me] == DONE -> by_processor() }
    fi
}

/* may_follow keeps a loop behind the origin's earlier atomics. */
inline swap_loop()
{
    do
    :: atomic { may_swap(me) && !flying[me] -> swap_flying[me] = true; tried = true; count_swap(me) };
       atomic {
           !swap_flying[me] ->
           if
           :: judges_swap(me) -> swapped[me] = false; tried = false; break
           :: else -> swapped[me] = false
           fi
       }
    :: atomic { stage[me] == DONE -> by_processor(); tried = false; break }
    od
}

inline long_update()
{
    atomic {
        if
        :: stage[me] == NOT_BEGUN -> pause_atomics(me, NOBODY)
        :: else
        fi
    };
    if
    :: atomic { stage[me] == DONE -> by_processor() }
    :: applied[me]++ /* dropped */
    fi
}

proctype program(byte me)
{
    bool tried;
    byte left = OPERATIONS;
    atomic {
        connected[me] = true;
        if
        :: stage[me] == EARLY -> pause_atomics(me, NOBODY)
        :: else
        fi
    };
    do
    :: atomic { left -> left--; issued[me]++ };
       if
       :: true; short_update()
       :: true; swap_loop()
       :: true; long_update()
       fi
    :: atomic { left = 0; break }
    od;
    atomic { !flying[me] -> assert(applied[me] == issued[me]); issued[me] = 0; applied[me] = 0 };
#ifndef NO_WAIT_BEFORE_BARRIER
    stage[me] != PAUSED;
#endif
    arrivals++;
    arrivals == RANKS;
#ifdef NO_WAIT_AFTER_BARRIER
    freed[me] = true
#else
    atomic { stage[me] != PAUSED -> freed[me] = true }
#endif
}

init
{
    byte rank;
    atomic {
        for (rank : 0 .. RANKS - 1) {
            unquiet[rank]++;
#ifndef CHILDREN_NOT_COUNTED
            if
            :: rank > 0 -> unquiet[parent(rank)]++
            :: else
            fi
#endif
        };
        for (rank : 0 .. RANKS - 1) {
            run network(rank);
            run program(rank)
        }
    }
}
