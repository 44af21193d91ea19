/* The lock of mpi/rma/lock.c: one word at the target, with a count of readers and two flags.
 *
 * It shows that no access overlaps an exclusive one, and that every rank finishes. With -DPASSING, that
 * needs a shared lock to be granted past waiting writers.
 *
 * Each atomic operation on the word is one step, and a control_add arrives at any later time. A loop that
 * only reads the word is a guard. A writer's phases double without bound, so the model lets a few of them
 * end at any moment, and the rest only when nothing else can happen. Ranks lock a finite number of times:
 * the model says nothing of a writer among readers that never stop. */
#define READER 1
#define WRITER 16
#define HOLD_BACK 32

#ifdef READER_IGNORES_WRITER
#define admits_shared(w) (!((w) & HOLD_BACK))
#else
#define admits_shared(w) (!((w) & (WRITER | HOLD_BACK)))
#endif
#define admits_exclusive(w) (!((w) & ~HOLD_BACK))

#ifdef PASSING
#define RANKS 4
#else
#define RANKS 3
#endif

byte word;
byte late_readers, late_writers; /* subtractions that are on their way to the word */
byte short_phases = 2;
byte reading, writing;           /* epochs that may still touch the target's memory */
byte finished;

ltl all_finish { <> (finished == RANKS) }

active proctype network()
{
end:
    do
    :: d_step { late_readers -> late_readers--; word = word - READER }
    :: d_step { late_writers -> late_writers--; word = word - WRITER }
    od
}

inline acquire_shared()
{
    do
    :: d_step { seen = word; word = word + READER };
       if
       :: d_step { admits_shared(seen) -> seen = 0; reading++; assert(!writing) }; break
       :: else -> d_step {
              seen = 0;
#ifndef READER_STAYS_COUNTED
              late_readers++
#endif
          };
          admits_shared(word)
       fi
    od
}

#ifdef STRICT_QUEUE
#define may_toggle (expired && !holding && !(word & WRITER))
#else
#define may_toggle (expired && (holding || !(word & WRITER)))
#endif
#ifdef BLIND_SWAP
#define unchanged true
#else
#define unchanged (word == seen)
#endif

/* The first swap, from 0, is one case of the loop's. */
inline acquire_exclusive()
{
    expired = true;
    do
    :: d_step { admits_exclusive(word) -> seen = word };
       if
       :: d_step { unchanged -> word = WRITER; seen = 0; holding = false; writing++;
                   assert(writing == 1 && !reading) }; break
       :: d_step { !unchanged -> seen = 0 }
       fi
    :: d_step { !admits_exclusive(word) && may_toggle -> seen = word };
       d_step {
           if
           :: word == seen -> word = (holding -> word & ~HOLD_BACK : word | HOLD_BACK);
                              holding = !holding; expired = false
           :: else
           fi;
           seen = 0
       }
    :: d_step { !expired && short_phases -> short_phases--; expired = true }
    :: atomic { !expired && timeout -> expired = true }
    od
}

/* The epoch's operations end before the subtraction leaves, or it travels behind them, to the same effect. */
inline release(accesses, late)
{
#ifdef UNLOCK_WITHOUT_FLUSH
    late++; accesses--
#else
    accesses--; late++
#endif
}

#ifdef PASSING
bool first_holds, second_has_read;

active proctype first_reader()
{
    byte seen;
    acquire_shared();
    first_holds = true;
    second_has_read;
    release(reading, late_readers);
    finished++
}

active proctype second_reader()
{
    byte seen;
    first_holds;
    acquire_shared();
    release(reading, late_readers);
    second_has_read = true;
    finished++
}

active [2] proctype writer()
{
    byte seen;
    bool holding, expired;
    acquire_exclusive();
    release(writing, late_writers);
    finished++
}
#else
/* A deferred lock, one operation and the unlock are one step of the target's handler, if the word admits
 * them. If it does not, the origin locks in the usual way. */
active [RANKS] proctype rank()
{
    byte seen, epochs = (_pid == 1 -> 2 : 1);
    bool holding, expired;
    do
    :: epochs -> epochs--;
       if
       :: true -> acquire_shared(); release(reading, late_readers)
       :: true -> acquire_exclusive(); release(writing, late_writers)
       :: d_step { admits_shared(word) -> assert(!writing) }
       :: d_step { admits_exclusive(word) -> assert(!writing && !reading) }
       fi
    :: else -> break
    od;
    finished++
}
#endif
