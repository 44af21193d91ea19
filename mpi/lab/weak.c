/* Weak mode: the least helpful implementation that the standard allows. Operations wait in a list until a
 * completion demands them, and then go in a shuffled order, with pauses that let other ranks see it. */
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "mpi/lab/tool.h"
#include "runtime/runtime.h"
#include "runtime/settings.h"

enum {
    MOST_DELAYED = 4096, /* operations in one window's list, and bytes of staged data: memory stays bounded */
    MOST_STAGED = 16 << 20,
    EARLY_ONE_IN = 4, /* an operation may also go at once, or half of the allowed outcomes would never show */
    PAUSE_NS = 3000000,
    FREE_PAUSES = 24, /* after so many they thin out, so that a long run stays quick */
};

struct delayed {
    struct rma_op op;
    uint64_t ticket, place; /* the lowest place goes first */
    uint64_t low, high;     /* of its target */
    size_t serial;
    void *staged; /* the origin's data, once the program has its buffer back */
};

struct weak_window {
    size_t count, staged_bytes;
    struct delayed *list; /* in the order of issue */
    bool busy;
    bool posts_owed;
    bool barrier_owed;
};

enum choice { CHOICE_PAUSE = ACTION_GET + 1, CHOICES };

static uint64_t seed;

/* Each kind of choice has its own sequence, so a loop that polls for a varying time disturbs no other kind.
 */
static uint64_t choose(unsigned kind)
{
    static uint64_t made[CHOICES];
    uint64_t value = seed;
    const uint64_t inputs[] = {(uint64_t)runtime_job.rank, kind, ++made[kind]};
    for (size_t i = 0; i < 3; i++) {
        value = (value + inputs[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
        value ^= value >> 32;
    }
    return value;
}

static void pause_a_while(bool surely)
{
    static uint64_t chances;
    chances++;
    if (chances > FREE_PAUSES && chances & (chances - 1))
        return;
    const uint64_t choice = choose(CHOICE_PAUSE);
    const uint64_t length = surely ? PAUSE_NS : choice % 2 * (choice % PAUSE_NS);
    const unsigned depth = progress_leave();
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
    progress_return(depth);
}

bool weak_start(void)
{
    if (setting_text(SETTING_WEAK))
        seed = (uint64_t)setting_number(SETTING_WEAK, LONG_MAX);
    return setting_text(SETTING_WEAK);
}

static struct weak_window *state_of(struct window *win)
{
    if (!win->lab->weak)
        win->lab->weak = runtime_alloc(1, sizeof *win->lab->weak);
    return win->lab->weak;
}

void weak_close(struct window *win)
{
    if (win->lab->weak)
        free(win->lab->weak->list);
    free(win->lab->weak);
}

static bool writes(const struct rma_op *op)
{
    return op->action != ACTION_NO_OP;
}

/* The one order that the standard promises, as far as accumulate_ordering keeps it. */
static bool must_precede(const struct delayed *earlier, const struct delayed *later)
{
    const struct rma_op *a = &earlier->op, *b = &later->op;
    if (a->peer != b->peer || !action_is_atomic(a->action) || !action_is_atomic(b->action) ||
        earlier->low >= later->high || later->low >= earlier->high)
        return false;
    const char *kept = window_hint(a->win, "accumulate_ordering");
    return (writes(a) && writes(b) && strstr(kept, "waw")) ||
           (writes(a) && b->result.type && strstr(kept, "raw")) ||
           (a->result.type && writes(b) && strstr(kept, "war")) ||
           (a->result.type && b->result.type && strstr(kept, "rar"));
}

/* What a fence or a start did not wait for, the first operation must. A barrier stays owed through epochs of
 * other kinds, since the other ranks pay it only in their next fence. */
static void pay_debts(struct window *win, bool collectively)
{
    struct weak_window *weak = state_of(win);
    if (weak->posts_owed)
        pscw_await_posts(win);
    weak->posts_owed = false;
    if (weak->barrier_owed && collectively)
        fence_barrier(win);
    weak->barrier_owed &= !collectively;
}

static bool is_in_debt(struct window *win)
{
    return state_of(win)->posts_owed || (state_of(win)->barrier_owed && win->fenced);
}

static int compare_places(const void *left, const void *right)
{
    const struct delayed *a = left, *b = right;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return a->serial < b->serial ? -1 : 1;
}

struct demand {
    const struct rma_sync *sync; /* or NULL, and then: */
    uint64_t ticket;             /* 0 demands all */
};

static bool concerns(const struct demand *demand, const struct delayed *delayed, bool remotely)
{
    if (demand->sync)
        return sync_completes(demand->sync, peer_rank(delayed->op.win, delayed->op.peer), remotely);
    return !demand->ticket || (delayed->ticket == demand->ticket && !remotely);
}

/* Local completion of a put or accumulate only has to free the buffer. */
static bool stage(struct weak_window *weak, struct delayed *delayed)
{
    struct rma_op *op = &delayed->op;
    if (delayed->staged)
        return true;
    if (op->result.type || weak->staged_bytes + op->bytes > MOST_STAGED)
        return false;
    const struct datatype *basic =
        action_is_atomic(op->action) ? op->origin.type->basic : datatype_named(MPI_BYTE);
    const size_t count = op->bytes / basic->size;
    delayed->staged = runtime_alloc(count, (size_t)basic->extent);
    datatype_copy(delayed->staged, count, basic, op->origin.address, op->origin.count, op->origin.type);
    datatype_release(op->origin.type);
    op->origin = (struct rma_buffer){delayed->staged, count, basic};
    weak->staged_bytes += op->bytes;
    return true;
}

/* Moves what is demanded, and the accumulates that must precede it, out of the list. */
static size_t take_demanded(struct weak_window *weak, const struct demand *demand, struct delayed *taken)
{
    size_t count = 0, kept = weak->count;
    for (size_t i = weak->count; i-- > 0;) {
        struct delayed *delayed = &weak->list[i];
        bool goes =
            concerns(demand, delayed, true) || (concerns(demand, delayed, false) && !stage(weak, delayed));
        for (size_t later = 0; !goes && action_is_atomic(delayed->op.action) && later < count; later++)
            goes = must_precede(delayed, &taken[later]);
        if (goes) {
            weak->staged_bytes -= delayed->staged ? delayed->op.bytes : 0;
            taken[count++] = *delayed;
        } else {
            weak->list[--kept] = *delayed;
        }
    }
    weak->count -= kept;
    memmove(weak->list, weak->list + kept, weak->count * sizeof *weak->list);
    return count;
}

/* One thread at a time, or a flush could return while another thread still holds its operations. */
static int carry_out(struct window *win, const struct demand *demand)
{
    struct weak_window *weak = state_of(win);
    PROGRESS_UNTIL(!weak->busy, PROGRESS_ANYONE);
    if (!weak->count)
        return MPI_SUCCESS;
    weak->busy = true;
    struct delayed *taken = runtime_realloc(NULL, weak->count, sizeof *taken);
    const size_t count = take_demanded(weak, demand, taken);
    qsort(taken, count, sizeof *taken, compare_places);
    if (count)
        pay_debts(win, win->fenced);
    int error = MPI_SUCCESS;
    for (size_t i = 0; i < count; i++) {
        const struct rma_op *op = &taken[i].op;
        if (i == 0 || taken[i].serial < taken[i - 1].serial) {
            if (i)
                flush_peer(taken[i - 1].op.peer);
            if (i || op->origin.type)
                pause_a_while(i > 0);
        }
        const int outcome = rma_issue(op, NULL);
        error = error ? error : outcome;
        if (taken[i].staged)
            flush_peer_locally(op->peer);
        op_hold_types(op, datatype_release);
        free(taken[i].staged);
    }
    free(taken);
    weak->busy = false;
    progress_wake();
    return error;
}

int weak_operation(const struct rma_op *op, uint64_t ticket)
{
    static size_t serials;
    struct weak_window *weak = state_of(op->win);
    while (weak->count >= MOST_DELAYED && !is_in_debt(op->win))
        TRY(carry_out(op->win, &(struct demand){0}));
    MPI_Aint low, high;
    datatype_span(op->target.type, op->target.count, &low, &high);
    const uint64_t choice = choose(op->action);
    struct delayed next = {
        *op, ticket, choice >> 8, op->address + (uint64_t)low, op->address + (uint64_t)high, ++serials, NULL};
    bool early = choice % EARLY_ONE_IN == 0 && !is_in_debt(op->win) && !weak->busy &&
                 (peer_state(op->peer) & PEER_OPEN || op->win->fenced);
    const size_t recent = weak->count < MOST_DELAYED ? 0 : weak->count - MOST_DELAYED;
    for (size_t i = recent; action_is_atomic(op->action) && i < weak->count; i++) {
        if (must_precede(&weak->list[i], &next)) {
            next.place = next.place > weak->list[i].place ? next.place : weak->list[i].place;
            early = false;
        }
    }
    if (recent) /* too many to search, so it goes after them all */
        next.place = UINT64_MAX;
    if (early) {
        TRY(rma_issue(op, NULL));
        if (weak->count && op->origin.type) {
            flush_peer(op->peer);
            pause_a_while(true);
        }
        return MPI_SUCCESS;
    }
    if ((weak->count & (weak->count - 1)) == 0)
        weak->list = runtime_realloc(weak->list, weak->count ? 2 * weak->count : 1, sizeof *weak->list);
    weak->list[weak->count++] = next;
    op_hold_types(op, datatype_retain);
    op->win->used = true;
    return MPI_SUCCESS;
}

int weak_request(struct window *win, uint64_t ticket)
{
    return carry_out(win, &(struct demand){.ticket = ticket});
}

int weak_synchronise(const struct rma_sync *sync)
{
    struct window *win = sync->win;
    struct weak_window *weak = state_of(win);
    struct rma_sync instead = *sync;
    if (sync->kind == SYNC_FENCE && sync->assertions & MPI_MODE_NOPRECEDE && !win->used) {
        pay_debts(win, true);
        weak->barrier_owed = true;
        fence_open(win, sync->assertions);
        return MPI_SUCCESS;
    }
    if (sync->kind == SYNC_START) {
        weak->posts_owed = !(sync->assertions & MPI_MODE_NOCHECK);
        instead.assertions |= MPI_MODE_NOCHECK;
    }
    if (sync->kind == SYNC_FENCE || sync->kind == SYNC_COMPLETE || sync->kind == SYNC_FREE)
        pay_debts(win, sync->kind != SYNC_COMPLETE);
    const int error = carry_out(win, &(struct demand){.sync = sync});
    instead.act(&instead);
    return error;
}
