/* The lock of mpi/rma/rwlock.c, as lock.c uses it. The steps and the inlines have the names that they have there.
 *
 *     by default    Ranks lock in either way for as long as they like. No access overlaps an exclusive one, the
 *                   invariants hold, nothing deadlocks, and the word, the slots and the mail end empty.
 *     PASSING       A reader holds the lock until a second one has read, while writers wait. All finish.
 *     LIVENESS      Under weak fairness rank 0 is always served, however long the others keep locking.
 *                   READERS and WRITERS have a bit for each rank that may lock in that way.
 *
 * Atomics are sequentially consistent, and land at any later time and in any order. Mail is there at once,
 * which is the same: only its addressee looks, as late as it likes. A proxy is an agent whose atomics are
 * prompt. A rank has at most one release of a shared lock under way. Tickets and slots wrap around after a few
 * requests. An rwlock_try_ function does what the first atomic would have done, or undoes it, and has no
 * step of its own. The order of requests at different targets, which is grant.c's, is not here.
 *
 * There is no clock. By default a writer's patience may end at any moment. Where progress is at stake,
 * doubling is taken to outlast any reader that will leave: in each request it ends at any moment EARLY times,
 * and after that only when nothing else can move. */
#ifndef RANKS
#define RANKS 3
#endif
#ifndef SLOTS
#define SLOTS RANKS /* the fewest that rwlock_slots gives */
#endif
#if SLOTS > RANKS
#define TICKETS SLOTS
#else
#define TICKETS (2 * SLOTS)
#endif
#ifndef READERS
#define READERS 255
#endif
#ifndef WRITERS
#define WRITERS 255
#endif
#ifndef EARLY
#define EARLY 2
#endif
#if !defined PASSING && !defined LIVENESS
#define SAFETY
#endif

#define READER 1
#define WRITER 16
#define QUEUED 256
#define OPEN 4096
#define TICKET 8192
#define COUNT(w, one) ((w) / (one) & 15)
#define SLOT_PASSED 8

#define is_open(w) ((w) & OPEN)
#define inside(w) COUNT(w, READER)
#define behind(w) (COUNT(w, QUEUED) > COUNT(w, WRITER))

/* How long a writer has had the turn. */
#define NO_TIME 0
#define HALF_PATIENCE 1
#define ALL_PATIENCE 2

mtype = { HELD, COUNTED_AS_READER, TOOK_TICKET, REGISTER, REGISTERED, AWAIT_MAIL, CLEARED_SLOT, LEFT_QUEUE,
          MARKED_SLOT, LOOKED, PAUSED, CLOSED, TOOK_NEW_TICKET };
#define FREE 0

#define NOWHERE 0
#define AT_WORD 1
#define AT_SLOT 2 /* plus its number */

/* A field is zero once its value is dead, which spares the search most of its states. */
typedef lock_agent {
    int seen;
    short amount; /* the atomic whose answer will be `seen` */
    byte place;
    mtype step, step_after_passing;
    byte ticket, early;
    bool gave_way;
    bool exclusive;
    byte clearing, cleared; /* subtract_unseen: an amount and its slot, and the debt */
    bool paying
}

int word;
byte slots[SLOTS];
byte mail_of_turn[RANKS], mail_of_lock[RANKS];
lock_agent agents[2 * RANKS];
bool releasing[RANKS]; /* the release of a shared lock is under way */
byte reading, writing; /* epochs that may still touch the target's memory */
byte finished;

#define agent agents[_pid] /* a rank's own, or in its background the one that is leaving */
#define leaving agents[RANKS + _pid]
#define pending(a) (a.place || a.clearing || a.paying)

#ifdef READER_IGNORES_WRITER
#define admits_reader(w) true
#elif defined READERS_PASS_FOR_EVER
#define admits_reader(w) (!COUNT(w, WRITER) || is_open(w) || reading)
#else
#define admits_reader(w) (!COUNT(w, WRITER) || is_open(w))
#endif

#if defined DEBT_UNPAID || defined PREDECESSOR_PAYS
#define owes(with_lock) false
#else
#define owes(with_lock) (with_lock)
#endif

/* The bound is why RWLOCK_MOST_RANKS is under half of a field's range. A borrow breaks it too. */
inline update_word(change)
{
    word = (word + (change) + TICKETS * TICKET) % (TICKETS * TICKET);
    assert(COUNT(word, READER) <= 2 * RANKS && COUNT(word, QUEUED) <= 2 * RANKS &&
           COUNT(word, WRITER) <= COUNT(word, QUEUED))
}

inline add(sum, next)
{
    agent.place = AT_WORD; agent.amount = sum; agent.step = next
}

inline add_to_slot(number, sum, next)
{
    agent.place = AT_SLOT + (number) % SLOTS; agent.amount = sum; agent.step = next
}

inline come_to(next)
{
    agent.step = next;
    agent.step_after_passing = FREE;
    if
    :: agent.step == HELD && agent.exclusive -> writing++; agent.early = 0; agent.gave_way = false;
       assert(writing == 1 && !reading)
    :: agent.step == HELD && !agent.exclusive -> reading++; agent.ticket = 0; assert(!writing)
    :: agent.step == FREE -> agent.ticket = 0
    :: else
    fi
}

inline use_turn(with_lock)
{
    if
    :: !agent.exclusive ->
       agent.step_after_passing = HELD;
       add(READER - QUEUED - owes(with_lock) * (QUEUED + WRITER), LEFT_QUEUE)
    :: agent.exclusive && with_lock -> agent.paying = owes(true); come_to(HELD)
    :: else -> add(0, LOOKED)
    fi
}

/* Once a reader has left the queue, tickets can come round to its slot without it, so that is cleared first. */
inline leave_slot(with_lock)
{
#ifndef SLOT_NOT_CLEARED
    agent.clearing = _pid + 1 + (with_lock -> 0 : SLOT_PASSED);
    agent.cleared = agent.ticket % SLOTS;
#endif
    if
#ifndef READER_LEAVES_BEFORE_CLEARING
    :: !agent.exclusive -> agent.step = CLEARED_SLOT; agent.amount = with_lock
#endif
    :: else -> use_turn(with_lock)
    fi
}

inline pass_turn()
{
    add_to_slot(agent.ticket + 1, SLOT_PASSED, MARKED_SLOT)
}

#ifdef ENTERS_WHILE_OPEN
#define is_empty(w) (!inside(w))
#else
#define is_empty(w) (!is_open(w) && !inside(w))
#endif

/* In a d_step the first option that holds is taken. */
inline judge_readers(w, waited)
{
    if
    :: is_empty(w) -> come_to(HELD)
    :: is_open(w) && behind(w) && !agent.gave_way -> agent.gave_way = true; add(TICKET, TOOK_NEW_TICKET)
    :: is_open(w) && (!inside(w) || waited >= HALF_PATIENCE) -> add(-OPEN, CLOSED)
    :: behind(w) && waited == ALL_PATIENCE -> add(OPEN + TICKET, TOOK_NEW_TICKET)
    :: else -> agent.step = PAUSED
    fi
}

inline took_ticket()
{
    agent.ticket = agent.seen / TICKET;
    if
    :: COUNT(agent.seen, QUEUED) -> agent.step = REGISTER
    :: agent.exclusive -> come_to((inside(agent.seen) -> LOOKED : HELD))
    :: else -> use_turn(false)
    fi
}

inline left_queue()
{
    if
    :: agent.seen / TICKET == (agent.ticket + 1) % TICKETS -> come_to(agent.step_after_passing)
    :: else -> pass_turn()
    fi
}

inline marked_slot()
{
    assert(agent.seen < SLOT_PASSED);
    if
    :: agent.seen -> mail_of_turn[agent.seen - 1]++
    :: else
    fi;
    come_to(agent.step_after_passing)
}

inline land()
{
    if
    :: agent.place == AT_WORD -> agent.seen = word; update_word(agent.amount); agent.amount = 0
    :: agent.place >= AT_SLOT ->
       agent.seen = slots[agent.place - AT_SLOT];
       slots[agent.place - AT_SLOT] = agent.seen + agent.amount;
       agent.amount = 0
    :: else
    fi;
    agent.place = NOWHERE
}

/* A look that would only pause again changes nothing, and is left out. */
#define has_step (agent.step != FREE && agent.step != HELD &&                                \
                  (agent.step != AWAIT_MAIL || mail_of_lock[_pid] || mail_of_turn[_pid]) && \
                  (agent.step != PAUSED || is_open(word) || !inside(word)))
#define can_advance (agent.place || !pending(agent) && has_step)

/* The awaited atomic lands, and the agent takes the steps that follow from it. */
inline advance()
{
    land();
    do
    :: pending(agent) || !has_step -> break
    :: agent.step == COUNTED_AS_READER ->
       if
       :: admits_reader(agent.seen) -> come_to(HELD)
#ifdef READERS_DO_NOT_QUEUE /* but try again */
       :: else -> update_word(-READER); add(READER, COUNTED_AS_READER)
#else
       :: else -> add(TICKET + QUEUED - READER, TOOK_TICKET)
#endif
       fi
    :: agent.step == TOOK_TICKET -> took_ticket()
    :: agent.step == REGISTER -> add_to_slot(agent.ticket, _pid + 1, REGISTERED)
    :: agent.step == REGISTERED ->
       assert((agent.seen & ~SLOT_PASSED) == 0);
       if
       :: agent.seen -> leave_slot(false)
       :: else -> agent.step = AWAIT_MAIL
       fi
    :: agent.step == AWAIT_MAIL ->
       assert(mail_of_lock[_pid] + mail_of_turn[_pid] == 1);
       leave_slot(mail_of_lock[_pid]);
       mail_of_lock[_pid] = 0;
       mail_of_turn[_pid] = 0
    :: agent.step == CLEARED_SLOT -> use_turn(agent.amount)
    :: agent.step == LEFT_QUEUE -> left_queue()
    :: agent.step == MARKED_SLOT -> marked_slot()
    :: agent.step == CLOSED -> agent.seen = agent.seen - OPEN; agent.step = LOOKED
    :: agent.step == LOOKED -> judge_readers(agent.seen, NO_TIME)
    :: agent.step == PAUSED -> judge_readers(word, HALF_PATIENCE)
    :: agent.step == TOOK_NEW_TICKET ->
       agent.step_after_passing = REGISTER;
       pass_turn();
       agent.ticket = agent.seen / TICKET
    od;
    agent.seen = (pending(agent) && !agent.place && (agent.step == LOOKED || agent.step == LEFT_QUEUE)
                  -> agent.seen : 0)
}

#ifdef UNLOCK_WITHOUT_FLUSH
bool unflushed[RANKS];
#define end_writing unflushed[_pid] = true
#else
#define end_writing writing--
#endif
#ifdef RELEASE_BEFORE_QUIET
#define is_quiet true
#else
#define is_quiet (!pending(agent))
#endif
#define can_release (agent.step == HELD && is_quiet && leaving.step == FREE && !pending(leaving) && \
                     (agent.exclusive || !releasing[_pid]))

/* release_remote, after its flush. `seen` is the answer to rwlock_prepare_release. */
inline release()
{
    if
    :: !agent.exclusive -> reading--; releasing[_pid] = true
    :: agent.seen ->
       end_writing;
       mail_of_lock[agent.seen - 1]++;
#ifdef PREDECESSOR_PAYS
       leaving.paying = true
#endif
    :: else ->
       end_writing;
       leaving.ticket = agent.ticket;
       leaving.place = AT_WORD; leaving.amount = -(QUEUED + WRITER); leaving.step = LEFT_QUEUE
    fi;
    agent.step = FREE; agent.exclusive = false; agent.ticket = 0; agent.seen = 0
}

#ifdef PASSING
bool has_locked[RANKS];
#define may_read (!has_locked[_pid] && (_pid == 0 || _pid == 1 && agents[0].step == HELD))
#define may_write (!has_locked[_pid] && _pid > 1)
#define may_unlock (_pid != 0 || has_locked[1])
#define may_finish has_locked[_pid]
ltl all_finish { <> (finished == RANKS) }
#else
#define may_read (READERS >> _pid & 1)
#define may_write (WRITERS >> _pid & 1)
#define may_unlock true
#define may_finish true
#endif

#ifdef LIVENESS
ltl served { [] <> (agents[0].step == FREE) }
#endif

#define is_blocked (agent.step == PAUSED && !is_open(word) && inside(word) && behind(word))

active [RANKS] proctype rank()
{
    do
    :: atomic {
           if
           :: agent.step == FREE && may_read -> add(READER, COUNTED_AS_READER)
           :: agent.step == FREE && may_write ->
              agent.exclusive = true;
#ifndef SAFETY
              agent.early = EARLY;
#endif
#ifdef WRITERS_DO_NOT_QUEUE /* but wait until they find it empty */
              agent.step = AWAIT_MAIL
           :: agent.step == AWAIT_MAIL && agent.exclusive && !COUNT(word, QUEUED) ->
#endif
              add(TICKET + QUEUED + WRITER, TOOK_TICKET)
           :: can_advance
           fi;
           d_step { advance() }
       }

       /* A writer's patience ends. */
#if defined SAFETY || defined PATIENCE_NOT_DOUBLED
    :: d_step { is_blocked -> judge_readers(word, ALL_PATIENCE) }
#elif !defined ENDLESS_PATIENCE
    :: d_step { is_blocked && agent.early -> agent.early--; judge_readers(word, ALL_PATIENCE) }
    :: atomic { is_blocked && timeout -> d_step { judge_readers(word, ALL_PATIENCE) } }
#endif

       /* rwlock_prepare_release. One that finds nobody is as good as none, which is the way of mapped words. */
    :: d_step { agent.step == HELD && agent.exclusive && !agent.seen && slots[(agent.ticket + 1) % SLOTS] ->
                agent.seen = slots[(agent.ticket + 1) % SLOTS]; assert(agent.seen < SLOT_PASSED) }
    :: d_step {
           can_release && may_unlock -> release();
#ifdef PASSING
           has_locked[_pid] = true
#endif
       }
    :: d_step { agent.step == FREE && may_finish -> finished++ }; break
    od
}

#define owner agents[_pid - RANKS]

/* What goes on beside a rank: its leaving agent, and the atomics that it did not wait for. The rank waits for
 * each before it can start another of the kind, so fairness to this process is fairness to them all. */
active [RANKS] proctype background()
{
end:
    do
    :: d_step {
           agent.place -> land();
           if
           :: agent.step == LEFT_QUEUE -> left_queue()
           :: else -> marked_slot()
           fi;
           agent.seen = 0
       }
    :: d_step { owner.clearing -> slots[owner.cleared] = slots[owner.cleared] - owner.clearing;
                owner.clearing = 0; owner.cleared = 0 }
    :: d_step { owner.paying -> update_word(-(QUEUED + WRITER)); owner.paying = false }
    :: d_step { releasing[_pid - RANKS] -> update_word(-READER); releasing[_pid - RANKS] = false }
#ifdef PREDECESSOR_PAYS
    :: d_step { agent.paying -> update_word(-(QUEUED + WRITER)); agent.paying = false }
#endif
#ifdef UNLOCK_WITHOUT_FLUSH
    :: d_step { unflushed[_pid - RANKS] -> writing--; unflushed[_pid - RANKS] = false }
#endif
    od
}

#ifdef SAFETY
active proctype audit()
{
    byte i;
    atomic {
        finished == RANKS && timeout;
        assert(word % TICKET == 0);
        for (i : 0 .. SLOTS - 1) { assert(!slots[i]) }
        for (i : 0 .. RANKS - 1) { assert(!mail_of_turn[i] && !mail_of_lock[i]) }
    }
}
#endif
