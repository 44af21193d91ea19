/* A reader-writer lock that starves nobody, made of fetch-and-add alone. test/model/lock.pml is its model.
 *
 * A reader adds itself to the lock word, and holds the lock if no writer is there. Everyone else takes a
 * ticket and waits for its turn. A reader with the turn enters and passes the turn on; a writer waits for the
 * readers to leave, and keeps the turn until it unlocks.
 *
 * Each ticket has a slot at the target, where its owner leaves its rank and its predecessor a mark. Whichever
 * comes second sees the other. If that is the predecessor it sends mail, so a waiter polls its own memory. A
 * writer that has seen its successor in time hands over by mail alone, and leaves it the word to correct.
 *
 * A reader that waits behind a writer may be what the readers inside are waiting for. So a writer's patience
 * ends: it opens the lock to all readers for a while, goes to the back of the queue, and doubles its
 * patience. It thus outlasts any reader that will leave, and blocks none for good. Only that one writer, at
 * the head of the queue, looks at the word, at growing intervals. */
#include "mpi/rma/rwlock.h"

#define COUNT(word, one) ((unsigned)((word) / (one)) & 0xffff)

enum { TICKETS = 1 << 15, SLOTS_PER_WORD = 4, SLOT_BITS = 16, SLOT_PASSED = 1 << 15 };

/* Each step is named by what the agent has just done; `seen` holds the answer to that. */
enum {
    STEP_COUNTED_AS_READER = STEP_HELD + 1,
    STEP_TOOK_TICKET,
    STEP_REGISTER,
    STEP_REGISTERED,
    STEP_AWAIT_MAIL,
    STEP_CLEARED_SLOT,
    STEP_LEFT_QUEUE,
    STEP_MARKED_SLOT,
    STEP_LOOKED,
    STEP_PAUSED,
    STEP_CLOSED,
    STEP_TOOK_NEW_TICKET,
};

unsigned rwlock_slots(int ranks)
{
    unsigned slots = SLOTS_PER_WORD;
    while (slots < (unsigned)ranks)
        slots *= 2;
    return slots;
}

/* The first slots share the lock word's cache line, which a waiter has just fetched. */
unsigned rwlock_end_word(unsigned slots)
{
    const unsigned line = CACHE_LINE / sizeof(uint64_t);
    return (WORD_LOCK + slots / SLOTS_PER_WORD + line) / line * line;
}

static bool admits_reader(uint64_t word)
{
    return !COUNT(word, WRITER) || word & OPEN;
}

static size_t slot_word(const struct lock_agent *agent, unsigned ticket)
{
    const struct window *win = window_of(agent->home->set);
    return WORD_LOCK + 1 + (ticket & (win->lock_slots - 1)) / SLOTS_PER_WORD;
}

static unsigned slot_shift(unsigned ticket)
{
    return ticket % SLOTS_PER_WORD * SLOT_BITS;
}

static unsigned slot_seen(const struct lock_agent *agent, unsigned ticket)
{
    return (unsigned)(agent->seen >> slot_shift(ticket)) & 0xffff;
}

static void add(struct lock_agent *agent, size_t word, uint64_t amount, unsigned next)
{
    link_atomic(agent->home, word, amount ? LINK_SUM : LINK_NO_OP, amount, 0, &agent->seen, &agent->replies);
    agent->step = (uint8_t)next;
}

static void add_to_slot(struct lock_agent *agent, unsigned ticket, uint64_t amount, unsigned next)
{
    add(agent, slot_word(agent, ticket), amount << slot_shift(ticket), next);
}

static void subtract_unseen(struct lock_agent *agent, size_t word, uint64_t amount)
{
    link_atomic(agent->home, word, LINK_SUM, -amount, 0, NULL, &agent->replies);
}

static void send_mail(const struct lock_agent *agent, unsigned slot, bool with_lock)
{
    const int rank = (int)slot - 1;
    struct link *link = window_link(window_of(agent->home->set), rank);
    if (link->stream) {
        window_send_mail(agent->home, rank, with_lock ? MAIL_OF_PROXY_LOCK : MAIL_OF_PROXY_TURN);
        link_wake_services(agent->home);
    } else {
        window_send_mail(link, agent->home->rank, with_lock ? MAIL_OF_LOCK : MAIL_OF_TURN);
    }
}

static bool take_mail(const struct lock_agent *agent, bool with_lock)
{
    struct window *win = window_of(agent->home->set);
    if (agent->rank != win->rank)
        return window_take_mail(win, agent->rank, with_lock ? MAIL_OF_PROXY_LOCK : MAIL_OF_PROXY_TURN);
    return window_take_mail(win, agent->home->rank, with_lock ? MAIL_OF_LOCK : MAIL_OF_TURN);
}

/* A writer that hands the lock over is still counted, and there is no reader inside. */
static void use_turn(struct lock_agent *agent)
{
    const uint64_t debt = agent->with_lock ? QUEUED + WRITER : 0;
    if (!agent->exclusive) {
        agent->step_after_passing = STEP_HELD;
        add(agent, WORD_LOCK, READER - QUEUED - debt, STEP_LEFT_QUEUE);
    } else if (agent->with_lock) {
        subtract_unseen(agent, WORD_LOCK, debt);
        agent->step = STEP_HELD;
    } else {
        add(agent, WORD_LOCK, 0, STEP_LOOKED);
    }
}

/* The slot must be clear before its owner leaves the queue, or the tickets could come round to it. */
static void leave_slot(struct lock_agent *agent, bool with_lock)
{
    const uint64_t contents = (uint64_t)agent->rank + 1 + (with_lock ? 0 : SLOT_PASSED);
    subtract_unseen(agent, slot_word(agent, agent->ticket), contents << slot_shift(agent->ticket));
    agent->with_lock = with_lock;
    if (agent->exclusive)
        use_turn(agent);
    else
        agent->step = STEP_CLEARED_SLOT;
}

static void pass_turn(struct lock_agent *agent)
{
    agent->passing = agent->ticket + 1;
    add_to_slot(agent, agent->passing, SLOT_PASSED, STEP_MARKED_SLOT);
}

/* A writer has the turn, and has seen the word. */
static void judge_readers(struct lock_agent *agent)
{
    const bool open = agent->seen & OPEN, inside = COUNT(agent->seen, READER);
    const bool behind = COUNT(agent->seen, QUEUED) > COUNT(agent->seen, WRITER);
    if (!open && !inside) {
        agent->step = STEP_HELD;
        return;
    }
    const uint64_t now = runtime_now(), waited = agent->head_since ? now - agent->head_since : 0;
    agent->head_since = 0;
    if (open && behind && !agent->gave_way) { /* only once, since it earns no patience */
        agent->gave_way = true;
        add(agent, WORD_LOCK, TICKET, STEP_TOOK_NEW_TICKET);
    } else if (open && (!inside || waited >= agent->patience / 2)) {
        add(agent, WORD_LOCK, -OPEN, STEP_CLOSED);
    } else if (behind && waited >= agent->patience) {
        agent->patience *= 2;
        add(agent, WORD_LOCK, OPEN + TICKET, STEP_TOOK_NEW_TICKET);
    } else {
        agent->head_since = now - waited;
        agent->next_look = now + (waited / 8 < WRITER_LONGEST_LOOK_NS ? waited / 8 : WRITER_LONGEST_LOOK_NS);
        agent->step = STEP_PAUSED;
    }
}

static void took_ticket(struct lock_agent *agent)
{
    agent->ticket = (unsigned)(agent->seen / TICKET);
    if (COUNT(agent->seen, QUEUED))
        agent->step = STEP_REGISTER;
    else if (agent->exclusive)
        agent->step = COUNT(agent->seen, READER) ? STEP_LOOKED : STEP_HELD;
    else
        use_turn(agent);
    counter_add(COUNTER_LOCK_WAITS, agent->step != STEP_HELD);
}

static void left_queue(struct lock_agent *agent)
{
    if (agent->seen / TICKET == (agent->ticket + 1) % TICKETS)
        agent->step = agent->step_after_passing;
    else
        pass_turn(agent);
}

/* False if it has to wait. */
static bool take_step(struct lock_agent *agent)
{
    switch (agent->step) {
    case STEP_COUNTED_AS_READER:
        if (admits_reader(agent->seen))
            agent->step = STEP_HELD;
        else
            add(agent, WORD_LOCK, TICKET + QUEUED - READER, STEP_TOOK_TICKET);
        break;
    case STEP_TOOK_TICKET:
        took_ticket(agent);
        break;
    case STEP_REGISTER:
        add_to_slot(agent, agent->ticket, (uint64_t)agent->rank + 1, STEP_REGISTERED);
        break;
    case STEP_REGISTERED:
        INVARIANT((slot_seen(agent, agent->ticket) & ~(unsigned)SLOT_PASSED) == 0);
        if (slot_seen(agent, agent->ticket))
            leave_slot(agent, false);
        else
            agent->step = STEP_AWAIT_MAIL;
        break;
    case STEP_AWAIT_MAIL: {
        const bool with_lock = take_mail(agent, true);
        if (!with_lock && !take_mail(agent, false))
            return false;
        leave_slot(agent, with_lock);
        break;
    }
    case STEP_CLEARED_SLOT:
        use_turn(agent);
        break;
    case STEP_LEFT_QUEUE:
        left_queue(agent);
        break;
    case STEP_MARKED_SLOT:
        INVARIANT(slot_seen(agent, agent->passing) < SLOT_PASSED);
        if (slot_seen(agent, agent->passing))
            send_mail(agent, slot_seen(agent, agent->passing), false);
        agent->step = agent->step_after_passing;
        break;
    case STEP_CLOSED:
        agent->seen -= OPEN;
        judge_readers(agent);
        break;
    case STEP_LOOKED:
        judge_readers(agent);
        break;
    case STEP_PAUSED:
        if (runtime_now() < agent->next_look)
            return false;
        add(agent, WORD_LOCK, 0, STEP_LOOKED);
        break;
    default: { /* STEP_TOOK_NEW_TICKET */
        const unsigned ticket = (unsigned)(agent->seen / TICKET);
        agent->step_after_passing = STEP_REGISTER;
        pass_turn(agent);
        agent->ticket = ticket;
    }
    }
    return true;
}

bool rwlock_advance(struct lock_agent *agent)
{
    while (agent->step > STEP_HELD)
        if (agent->replies.pending || !take_step(agent))
            return false;
    return true;
}

bool rwlock_acquire(struct lock_agent *agent, struct link *home, int rank, bool exclusive)
{
    INVARIANT(agent->step == STEP_FREE && !agent->replies.pending);
    agent->home = home;
    agent->rank = rank;
    agent->exclusive = exclusive;
    agent->with_lock = agent->gave_way = false;
    agent->patience = WRITER_PATIENCE_NS;
    if (exclusive)
        add(agent, WORD_LOCK, TICKET + QUEUED + WRITER, STEP_TOOK_TICKET);
    else
        add(agent, WORD_LOCK, READER, STEP_COUNTED_AS_READER);
    return rwlock_advance(agent);
}

void rwlock_prepare_release(struct lock_agent *agent)
{
    INVARIANT(agent->step == STEP_HELD);
    if (agent->exclusive && !link_word(agent->home, WORD_LOCK))
        add_to_slot(agent, agent->ticket + 1, 0, STEP_HELD);
}

bool rwlock_release(struct lock_agent *agent)
{
    INVARIANT(agent->step == STEP_HELD && !agent->replies.pending);
    agent->step = agent->step_after_passing = STEP_FREE;
    if (!agent->exclusive) {
        link_add(agent->home, WORD_LOCK, -READER);
    } else if (!link_word(agent->home, WORD_LOCK) && slot_seen(agent, agent->ticket + 1)) {
        send_mail(agent, slot_seen(agent, agent->ticket + 1), true);
    } else {
        add(agent, WORD_LOCK, -(QUEUED + WRITER), STEP_LEFT_QUEUE);
    }
    return rwlock_advance(agent);
}

static LIST_HEAD(, lock_agent) background;
static bool advance_background(void);
static struct am_service service = {.poll = advance_background};

/* One that rests may start others, which join at the head. */
static bool advance_background(void)
{
    bool happened = false;
    for (struct lock_agent *agent = LIST_FIRST(&background), *next; agent; agent = next) {
        next = LIST_NEXT(agent, background);
        if (!rwlock_advance(agent))
            continue;
        happened = true;
        LIST_REMOVE(agent, background);
        if (LIST_EMPTY(&background))
            am_remove_service(&service);
        if (agent->rested)
            agent->rested(agent);
    }
    return happened;
}

void rwlock_continue(struct lock_agent *agent, void (*rested)(struct lock_agent *agent))
{
    INVARIANT(progress_depth && agent->step > STEP_HELD);
    if (LIST_EMPTY(&background))
        am_add_service(&service);
    agent->rested = rested;
    LIST_INSERT_HEAD(&background, agent, background);
}
