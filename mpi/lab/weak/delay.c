/* Weak mode's operations. They wait in a list until a completion demands them, and then go in a shuffled
 * order, with pauses that let other ranks see it. */

#include "mpi/lab/weak/weak.h"
#include "mpi/rma/grant.h"
#include "mpi/rma/making.h"

enum {
    /* A full list is carried out, so memory stays bounded. Most calls search it, so a long run keeps it
       short. */
    MOST_DELAYED = 4096,
    LONG_RUN = 1 << 16,
    MOST_DELAYED_IN_LONG_RUN = 128,
    MOST_STAGED_BYTES = 64 << 20,
    FIRST_PATIENCE_NS = 500000000,
};

struct delayed {
    int access;  /* READS and WRITES, if it is an accumulate */
    int follows; /* the earlier accesses to its bytes that it must not overtake */
    uint64_t low, high;
    struct rma_op op;
    struct weak_site *site;
    uint64_t choice, place; /* the lowest place goes first */
    uint64_t serial, ticket;
    bool holds_gate; /* it has fetched, and has yet to update */
    void *staged;    /* the origin's data, once the program has its buffer back */
};

/* Which operations must complete. With neither a call nor a ticket, it is all or those that are staged. */
struct demand {
    const struct rma_sync *sync;
    uint64_t ticket;
    bool only_staged;
};

static size_t staged_bytes;
static struct weak_window *to_drain;
static bool drain(void);
static struct progress_poller drainer = {drain, NULL};

/* The one order that the standard promises, as far as accumulate_ordering keeps it. */
int weak_accesses_followed(const struct rma_op *op)
{
    const char *kept = window_hint(op->win, "accumulate_ordering");
    const int accesses = weak_accesses_of(op);
    return (accesses & READS ? (strstr(kept, "rar") ? READS : 0) | (strstr(kept, "raw") ? WRITES : 0) : 0) |
           (accesses & WRITES ? (strstr(kept, "war") ? READS : 0) | (strstr(kept, "waw") ? WRITES : 0) : 0);
}

static void note_order(struct delayed *delayed)
{
    const struct rma_op *op = &delayed->op;
    delayed->access = weak_accesses_of(op);
    delayed->follows = weak_accesses_followed(op);
    MPI_Aint low, high;
    datatype_span(op->target.type, op->target.count, &low, &high);
    delayed->low = op->address + (uint64_t)low;
    delayed->high = op->address + (uint64_t)high;
}

static bool must_precede(const struct delayed *earlier, const struct delayed *later)
{
    return earlier->access & later->follows && earlier->low < later->high && later->low < earlier->high &&
           earlier->op.to == later->op.to;
}

static void count_staged(struct weak_window *weak)
{
    if (weak->staged++)
        return;
    if (!to_drain)
        progress_add_poller(&drainer);
    weak->staged_since = runtime_now();
    weak->next_to_drain = to_drain;
    to_drain = weak;
}

static void discount_staged(struct weak_window *weak)
{
    if (--weak->staged)
        return;
    struct weak_window **place = &to_drain;
    while (*place != weak)
        place = &(*place)->next_to_drain;
    *place = weak->next_to_drain;
    if (!to_drain)
        progress_remove_poller(&drainer);
}

/* Local completion of a put or accumulate only has to free the buffer. */
static bool stage(struct weak_window *weak, struct delayed *delayed)
{
    struct rma_op *op = &delayed->op;
    if (delayed->staged || !op->bytes)
        return true;
    if (op->result.type || staged_bytes + op->bytes > MOST_STAGED_BYTES)
        return false;
    const struct datatype *basic = delayed->access ? op->origin.type->basic : datatype_named(MPI_BYTE);
    const size_t count = op->bytes / basic->size;
    delayed->staged = runtime_alloc(count, (size_t)basic->extent);
    datatype_copy(delayed->staged, count, basic, op->origin.address, op->origin.count, op->origin.type);
    datatype_release(op->origin.type);
    op->origin = (struct rma_buffer){delayed->staged, count, basic};
    staged_bytes += op->bytes;
    count_staged(weak);
    return true;
}

static bool must_go(struct weak_window *weak, struct delayed *delayed, const struct demand *demand)
{
    if (delayed->holds_gate)
        return true;
    if (demand->sync) {
        const int rank = delayed->op.to->link.rank;
        return sync_completes(demand->sync, rank, true) ||
               (sync_completes(demand->sync, rank, false) && !stage(weak, delayed));
    }
    if (demand->ticket)
        return delayed->ticket == demand->ticket && !stage(weak, delayed);
    /* drain may have interrupted the wait for this very lock. */
    const bool due = delayed->op.notifies || (delayed->staged && !weak->notifying);
    return !demand->only_staged || (due && !grant_is_under_way(delayed->op.to));
}

/* Moves what is demanded, and the accumulates that must precede it, out of the list. */
static size_t take_demanded(struct weak_window *weak, const struct demand *demand, struct delayed *taken)
{
    size_t count = 0, first = weak->count;
    for (size_t i = weak->count; i-- > 0;) {
        struct delayed *delayed = &weak->list[i];
        bool goes = must_go(weak, delayed, demand);
        for (size_t later = count; !goes && delayed->access && later-- > 0;)
            goes = must_precede(delayed, &taken[later]);
        if (goes) {
            taken[count++] = *delayed;
            delayed->site = NULL;
            first = i;
        }
    }
    for (size_t i = first; i < weak->count; i++)
        if (weak->list[i].site)
            weak->list[first++] = weak->list[i];
    weak->count = first;
    return count;
}

static int compare_places(const void *left, const void *right)
{
    const struct delayed *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

static void append(struct weak_window *weak, const struct delayed *delayed)
{
    if (weak->count == weak->room)
        weak->list = runtime_realloc(weak->list, weak->room = 2 * weak->room + 1, sizeof *weak->list);
    weak->list[weak->count++] = *delayed;
}

/* Under the gate. What is left of the update returns to the list, to go first. False if nothing is left. */
static bool fetch_ahead(struct weak_window *weak, struct delayed rest)
{
    struct rma_op fetch = rest.op;
    fetch.action = LINK_NO_OP;
    fetch.origin.type = rest.op.result.type = NULL;
    if (rest.op.compare == fetch.result.address || rma_issue(&fetch, NULL))
        return false;
    link_complete(&fetch.to->link, LINK_LOCALLY);
    if ((rest.op.compare && memcmp(rest.op.compare, fetch.result.address, fetch.bytes) != 0) ||
        !stage(weak, &rest))
        return false;
    datatype_release(fetch.result.type);
    rest.op.action = rest.op.compare ? LINK_REPLACE : rest.op.action;
    rest.op.compare = NULL;
    rest.place = rest.serial = 0;
    weak->holding = rest.holds_gate = true;
    append(weak, &rest);
    return true;
}

/* If it `may_hold`, it need only complete locally, and nothing follows it. */
static void issue(struct weak_window *weak, const struct delayed *delayed, bool may_hold)
{
    static uint64_t latest; /* of all windows' operations that have gone */
    const struct rma_op *op = &delayed->op;
    epoch_await_target(weak->win, op->to);
    const bool overtaken = delayed->serial < latest || delayed->staged;
    if (!delayed->holds_gate && choice_is_due(delayed->site, overtaken ? TURN_LONG_PAUSE : TURN_PAUSE))
        choice_wait(delayed->choice, overtaken);
    latest = delayed->serial > latest ? delayed->serial : latest;
    if (delayed->access && !weak->win->fenced)
        grant_await(weak->win, op->to); /* the lock's holder may need the gate */
    const bool gated = delayed->holds_gate || (delayed->access && piece_take_gate(weak, &op->to->link));
    if (gated && may_hold && delayed->access == (READS | WRITES) && !op->notifies && !delayed->holds_gate &&
        op->origin.address != op->result.address && choice_is_due(delayed->site, TURN_HOLD) &&
        fetch_ahead(weak, *delayed))
        return;
    const int error = piece_issue(op, delayed->site, delayed->choice);
    if (gated)
        piece_leave_gate(weak, &op->to->link);
    weak->holding = false;
    weak->error = weak->error ? weak->error : error;
    if (delayed->staged) {
        link_complete(&op->to->link, LINK_LOCALLY);
        free(delayed->staged);
        staged_bytes -= op->bytes;
        discount_staged(weak);
    }
    if (op->notifies) {
        weak->notifying--;
        discount_staged(weak);
    }
    op_hold_types(op, datatype_release);
}

static void carry_out(struct weak_window *weak, const struct demand *demand)
{
    if (!weak->count)
        return;
    struct delayed *taken = runtime_realloc(NULL, weak->count, sizeof *taken);
    const size_t count = take_demanded(weak, demand, taken);
    qsort(taken, count, sizeof *taken, compare_places);
    const bool locally = demand->ticket || (demand->sync && demand->sync->kind == SYNC_FLUSH_LOCAL);
    for (size_t i = 0; i < count; i++)
        issue(weak, &taken[i], locally && i + 1 == count);
    free(taken);
}

/* An operation that is complete locally must arrive in the end, even if its origin only waits for the answer.
 * A program that lives by that gets less patience each time. One that notifies goes at the first poll,
 * without the others. Unlike other pollers this one waits: it runs at a point where another thread could have
 * come in, and does what that thread's flush would. */
static bool drain(void)
{
    static uint64_t patience = FIRST_PATIENCE_NS;
    const uint64_t now = runtime_now();
    for (struct weak_window *weak = to_drain; weak; weak = weak->next_to_drain) {
        if (weak->busy ||
            (!weak->notifying && now - weak->staged_since < (weak->holding ? LONG_PAUSE_NS : patience)) ||
            !(weak->win->locks || weak->win->lock_all))
            continue;
        patience -= weak->notifying || weak->holding ? 0 : patience / 4;
        const size_t before = weak->staged;
        lab_enter(&weak->busy);
        carry_out(weak, &(struct demand){.only_staged = true});
        lab_leave(&weak->busy);
        if (weak->staged != before)
            return true;
    }
    return false;
}

void weak_operation(const struct rma_op *op, uint64_t ticket)
{
    static uint64_t serials;
    struct weak_window *weak = op->win->lab->weak;
    struct delayed next = {.op = *op, .site = choice_site(op->action), .ticket = ticket};
    next.place = next.choice = choice_next(next.site);
    op_hold_types(op, datatype_retain);
    lab_enter(&weak->busy);
    if (weak->count >= (++weak->operations < LONG_RUN ? MOST_DELAYED : MOST_DELAYED_IN_LONG_RUN))
        carry_out(weak, &(struct demand){0});
    next.serial = ++serials;
    if (link_is_update(op->action))
        note_order(&next);
    bool hasty = choice_is_hasty(next.choice) && !weak->holding;
    for (size_t i = 0; next.follows && i < weak->count; i++) {
        if (must_precede(&weak->list[i], &next)) {
            next.place = next.place > weak->list[i].place ? next.place : weak->list[i].place;
            hasty = false;
        }
    }
    if (op->notifies) {
        weak->notifying++;
        count_staged(weak);
    }
    if (hasty)
        issue(weak, &next, false);
    else
        append(weak, &next);
    lab_leave(&weak->busy);
}

static int complete(struct weak_window *weak, const struct demand *demand)
{
    lab_enter(&weak->busy);
    carry_out(weak, demand);
    const int error = weak->error;
    weak->error = MPI_SUCCESS;
    lab_leave(&weak->busy);
    return error;
}

int weak_request(struct window *win, uint64_t ticket)
{
    return complete(win->lab->weak, &(struct demand){.ticket = ticket});
}

int delay_complete(const struct rma_sync *sync)
{
    if (!sync_completes(sync, sync->rank, false))
        return MPI_SUCCESS;
    return complete(sync->win->lab->weak, &(struct demand){.sync = sync});
}
