/* The two forms of the fence in mpi/rma/fence.c. In both, no operation of one epoch overtakes one of the epoch
 * before or reaches a rank that has yet to arrive, and no rank is left waiting. */
#ifndef BEHIND_OPERATIONS

/* fence_barrier. Four nodes at radix 3 make one full round and one that is not, the first node has three ranks,
 * and four fences use each word twice. An epoch's operations land at the last moment, when their rank
 * completes them.
 *
 * An add is there at once. That loses nothing: words only rise, so a late add could only make a wait longer. */
#ifndef NODES
#define NODES 4
#endif
#define RANKS (NODES + 2)
#define RADIX 3
#define ROUNDS 2
#define FENCES 4

#define node (_pid < NODES -> _pid : 0)
#define neighbours (node == 0 -> RANKS - NODES + 1 : 1)
#define all (fences[_pid] * neighbours)

/* One word for each round would do too: a leader that is a fence ahead shows that all have arrived at this one. */
#ifdef ONE_WORD
#define word(at) arrivals[((at) * ROUNDS + round) * 2]
#define turns fences[_pid]
#else
#define word(at) arrivals[((at) * ROUNDS + round) * 2 + fences[_pid] % 2]
#define turns ((fences[_pid] + 1) / 2)
#endif
#ifdef EXPECTS_FULL_ROUND
#define expected ((RADIX - 1) * turns)
#elif defined TURNS_ROUNDED_DOWN
#define expected (told * (fences[_pid] / 2))
#else
#define expected (told * turns)
#endif
#ifdef LEADER_DOES_NOT_GATHER
#define has_gathered true
#else
#define has_gathered (node_arrivals[node] + 1 == all)
#endif

byte arrivals[NODES * ROUNDS * 2], node_arrivals[NODES];
byte fences[RANKS];
byte completed[RANKS]; /* epochs whose operations have landed */

inline disseminate()
{
    distance = 1;
    do
    :: d_step { distance < NODES && told + 1 < RADIX && (told + 1) * distance < NODES ->
                told++; word((node + told * distance) % NODES)++ }
    :: d_step { distance < NODES && (told + 1 == RADIX || (told + 1) * distance >= NODES) &&
                word(node) >= expected -> told = 0; distance = distance * RADIX; round++ }
    :: atomic { distance >= NODES -> distance = 0; round = 0; break }
    od
}

active [RANKS] proctype rank()
{
    byte distance, round, told, other;
    do
    :: d_step {
           fences[_pid] < FENCES -> fences[_pid]++;
#ifndef WITHOUT_COMPLETION
           completed[_pid]++
#endif
       };
       if
       :: NODES > 1 && _pid < NODES && has_gathered ->
#ifdef LEADER_COUNTS_EARLY
          node_arrivals[node]++; disseminate(); skip
#else
          disseminate(); node_arrivals[node]++
#endif
       :: d_step { NODES == 1 || _pid >= NODES -> node_arrivals[node]++ }
       fi;
       d_step { /* from here on the rank may load, store and issue */
           node_arrivals[node] >= all;
           for (other : 0 .. RANKS - 1) { assert(completed[other] >= fences[_pid]) }
           other = 0;
#ifdef WITHOUT_COMPLETION
           completed[_pid]++
#endif
       }
    :: fences[_pid] == FENCES -> break
    od
}

#else

/* arrive_behind_operations. In each of three epochs, each of three ranks may issue a put, a get or an RDMA
 * transfer to either peer. Entries keep their order; answers and transfers land at any time. What a target
 * holds stays in its channel. */
#define RANKS 3
#define FENCES 2
#define me (_pid % RANKS)
#define peer(ahead) ((me + (ahead)) % RANKS)
#define to(ahead) (me * (RANKS - 1) + (ahead) - 1) /* links, by how far ahead the target is of the origin */
#define from(ahead) (peer(RANKS - (ahead)) * (RANKS - 1) + (ahead) - 1)
#define LINKS (RANKS * (RANKS - 1))

mtype = { PUT, GET, CALL_FENCE };

chan entries[LINKS] = [2 * FENCES + 1] of { mtype, byte };
bool held[LINKS];
byte unresumed[LINKS]; /* arrivals that are on their way, or hold the link */
byte transfer[LINKS];  /* 1 + the epoch of one that is under way */
byte answer[LINKS];    /* the same */
byte gets[RANKS], fence_calls[RANKS];
byte epoch[RANKS]; /* fences that a rank has ended */

#ifdef TRANSFER_WHILE_HELD
#define is_unheld(link) true
#else
#define is_unheld(link) !unresumed[link]
#endif
#ifdef ARRIVAL_PASSES_TRANSFER
#define is_in_order(link) true
#else
#define is_in_order(link) !transfer[link]
#endif
#ifdef RESUMES_BEFORE_ANSWERS
#define is_answered true
#else
#define is_answered !gets[me]
#endif
#ifdef TARGET_DOES_NOT_HOLD
#define may_handle(link) nempty(entries[link])
#else
#define may_handle(link) nempty(entries[link]) && !held[link]
#endif

#define issue(link)                                             \
    :: entries[link] ! PUT, epoch[me]                           \
    :: d_step { entries[link] ! GET, epoch[me]; gets[me]++ }    \
    :: d_step { is_unheld(link) -> transfer[link] = 1 + epoch[me] }

inline arrive(link)
{
    d_step { is_in_order(link) -> entries[link] ! CALL_FENCE, 0; unresumed[link]++ }
}

inline resume(link)
{
    assert(held[link]); held[link] = false; unresumed[link]--
}

active [RANKS] proctype rank()
{
    do
    :: if
       issue(to(1))
       issue(to(2))
       :: true
       fi;
       if
       :: epoch[me] == FENCES -> break
       :: else
       fi;
       arrive(to(1));
       arrive(to(2));
       d_step {
           is_answered && fence_calls[me] == RANKS - 1 -> epoch[me]++;
#ifndef COUNT_CLEARED_LATE
           fence_calls[me] = 0;
#endif
           resume(from(1));
           resume(from(2))
       };
#ifdef COUNT_CLEARED_LATE
       fence_calls[me] = 0
#endif
    od
}

/* Whatever touches a rank's memory must do so in the epoch that issued it. An answer does too, since a get's
 * buffer may lie in the window. */
#define serve(ahead)                                                                              \
    :: d_step {                                                                                   \
           may_handle(from(ahead)) -> entries[from(ahead)] ? kind, issued;                        \
           if                                                                                     \
           :: kind == CALL_FENCE -> fence_calls[me]++; held[from(ahead)] = true                   \
           :: kind == PUT -> assert(issued == epoch[me])                                          \
           :: kind == GET -> assert(issued == epoch[me]); answer[from(ahead)] = 1 + issued        \
           fi;                                                                                    \
           kind = 0; issued = 0                                                                   \
       }                                                                                          \
    :: d_step { transfer[from(ahead)] -> assert(transfer[from(ahead)] == 1 + epoch[me]);          \
                transfer[from(ahead)] = 0 }                                                       \
    :: d_step { answer[to(ahead)] -> assert(answer[to(ahead)] == 1 + epoch[me]);                  \
                answer[to(ahead)] = 0; gets[me]-- }

active [RANKS] proctype handler()
{
    mtype kind;
    byte issued;
end:
    do
    serve(1)
    serve(2)
    od
}

#endif
