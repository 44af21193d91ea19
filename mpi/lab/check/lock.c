/* Order through what the target keeps: its lock, and flags in its memory.
 *
 * Which rank gets a lock first is chance, so a lock orders only what is done under it. The order outlasts the
 * lock if the new holder read something under it, and so may know who came first, or if the earlier holder
 * let others know that it had the lock. */
#include <stdlib.h>

#include "mpi/lab/check/check.h"
#include "mpi/rma/grant.h"
#include "runtime/runtime.h"

enum { FLAG_CLOCKS = 1024 };

/* Each array is by whether the lock was exclusive, and then by whether it had MPI_MODE_NOCHECK. */
struct lock_record {
    tick *released[2], *announced[2];
    struct {
        int holders;
        tick *unlocks; /* only the holders' own ticks */
        const struct site *site;
    } uses[2][2];
};

struct lock_change {
    uint64_t window, question; /* an unlock asks nothing */
    uint32_t site, slot;
    bool exclusive, unchecked, announced;
};

struct flag_question {
    uint64_t window, question, address;
};

static struct check_peer *held;
static uint64_t questions;

static struct mail_address answer_to(int target, uint64_t question, uint64_t part)
{
    return (struct mail_address){MAIL_ANSWER, target, question, part};
}

void lock_add_held(tick *clock)
{
    for (const struct check_peer *peer = held; peer; peer = peer->next_held)
        clock_join(&clock, peer->under_lock);
}

static bool knows_all(const tick *clock, const tick *ticks)
{
    for (size_t i = 0; ticks && i < clock_width; i++)
        if (clock[i] < ticks[i])
            return false;
    return true;
}

static void check_no_check(const struct window *win, const struct lock_change *change,
                           const struct site *site, const tick *clock)
{
    static const char kind[] = "false assertion MPI_MODE_NOCHECK";
    const struct lock_record *record = win->lab->check->lock;
    for (int exclusive = !change->exclusive; exclusive < 2; exclusive++) {
        for (int unchecked = !change->unchecked; unchecked < 2; unchecked++) {
            const struct site *other = record->uses[exclusive][unchecked].site;
            if ((record->uses[exclusive][unchecked].holders ||
                 !knows_all(clock, record->uses[exclusive][unchecked].unlocks)) &&
                report_is_new(kind, other, site))
                report_error(kind, other, site,
                             ": conflicting locks on rank %d of %s may be held at once\n  rank %d: %s at %s\n"
                             "  rank %d: %s at %s\n  fix: leave the assertion out, or order the two epochs "
                             "with MPI_Barrier",
                             win->rank, report_window(win), other->rank, other->what, other->where,
                             site->rank, site->what, site->where);
        }
    }
}

static void answer_with(int peer, struct mail_address address, tick *const clocks[2],
                        const struct lock_change *change)
{
    tick joined[CLOCK_MOST];
    memset(joined, 0, CLOCK_BYTES);
    for (int exclusive = !change->exclusive; exclusive < 2 && !change->unchecked; exclusive++)
        clock_join(&(tick *){joined}, clocks[exclusive]);
    mail_send(peer, address, joined, 0);
}

void lock_on_change(int peer, const void *message, size_t size)
{
    (void)size;
    const struct lock_change *change = message;
    const tick *clock = (const tick *)(change + 1);
    const struct window *win = window_named(change->window);
    struct check_window *check = win->lab->check;
    if (!check->lock)
        check->lock = runtime_alloc(1, sizeof *check->lock);
    struct lock_record *record = check->lock;
    __typeof__(&record->uses[0][0]) use = &record->uses[change->exclusive][change->unchecked];
    if (change->question) {
        check_no_check(win, change, site_of(peer, change->site), clock);
        use->holders++;
        use->site = site_of(peer, change->site);
        answer_with(peer, answer_to(runtime_job.rank, change->question, 0), record->released, change);
        answer_with(peer, answer_to(runtime_job.rank, change->question, 1), record->announced, change);
        return;
    }
    use->holders--;
    if (!use->unlocks)
        use->unlocks = runtime_alloc(clock_width, sizeof(tick));
    use->unlocks[change->slot] = clock[change->slot];
    clock_join(&record->released[change->exclusive], clock);
    if (change->announced)
        clock_join(&record->announced[change->exclusive], clock);
}

void lock_enter(struct window *win, int rank, enum rma_lock lock, bool unchecked)
{
    struct check_peer *peer = &win->lab->check->peers[rank];
    const int target = world_rank_of(win, rank);
    struct site *site = win->lock_all ? win->lab->check->opened_at : site_here();
    grant_await(win, window_target(win, rank));
    if (peer->asking || peer->lock) { /* another thread, under MPI_Win_lock_all */
        PROGRESS_UNTIL(peer->lock);
        return;
    }
    peer->asking = true;
    tick now[CLOCK_MOST];
    clock_export(now);
    const struct lock_change change = {
        name_at(win, rank), ++questions, site_tell(site, target), 0, lock == LOCKED_EXCLUSIVE,
        unchecked,          false};
    check_send(target, AM_CHECK_LOCK, &change, sizeof change, now);
    am_wake(target);
    mail_acquire(answer_to(target, change.question, 1));
    struct mail *released = mail_await(answer_to(target, change.question, 0));
    loads_flush();
    clock_join(&peer->under_lock, released->clock);
    mail_drop(released);
    peer->asking = false;
    peer->lock = lock;
    peer->unchecked = unchecked;
    peer->has_read = rank == win->rank || win->loads_expected;
    peer->mails_before = mails_sent;
    peer->next_held = held;
    held = peer;
}

void lock_leave(struct window *win, int rank)
{
    struct check_peer *peer = &win->lab->check->peers[rank];
    if (!peer->lock)
        return;
    tick now[CLOCK_MOST];
    clock_export(now);
    const struct lock_change change = {name_at(win, rank),
                                       0,
                                       0,
                                       (uint32_t)strand_self()->slot,
                                       peer->lock == LOCKED_EXCLUSIVE,
                                       peer->unchecked,
                                       mails_sent != peer->mails_before};
    if (peer->has_read)
        clock_join(&strand_self()->clock, peer->under_lock);
    struct check_peer **place = &held;
    while (*place != peer)
        place = &(*place)->next_held;
    *place = peer->next_held;
    free(peer->under_lock);
    peer->under_lock = NULL;
    peer->lock = UNLOCKED;
    check_send(world_rank_of(win, rank), AM_CHECK_LOCK, &change, sizeof change, now);
}

/* Flags that share a clock can hide a race, but never raise a false alarm. */
static tick **flag_clock(struct check_window *check, uint64_t address)
{
    if (!check->flags)
        check->flags = runtime_alloc(FLAG_CLOCKS, sizeof *check->flags);
    return &check->flags[(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % FLAG_CLOCKS];
}

void flag_release(struct window *win, const struct access *access, const tick *clock)
{
    struct check_window *check = win->lab->check;
    clock_join(&check->all_writes, clock);
    if (!access->basic)
        return;
    const bool single =
        access->run.length * access->run.count == datatype_dense_size[access->basic - DATATYPE_FIRST];
    clock_join(single ? flag_clock(check, (uint64_t)access->run.offset) : &check->wide_flags, clock);
}

/* A question with a clock is an MPI_Win_sync on shared memory, where any store may be a flag. */
void flag_on_question(int peer, const void *message, size_t size)
{
    const struct flag_question *question = message;
    struct check_window *check = window_named(question->window)->lab->check;
    tick known[CLOCK_MOST];
    memset(known, 0, CLOCK_BYTES);
    if (size > sizeof *question)
        clock_join(&check->all_writes, (const tick *)(question + 1));
    clock_join(&(tick *){known}, check->wide_flags);
    clock_join(&(tick *){known},
               question->address ? *flag_clock(check, question->address) : check->all_writes);
    mail_send(peer, answer_to(runtime_job.rank, question->question, 0), known, 0);
}

static void ask(struct window *win, int rank, uint64_t address, const tick *clock)
{
    const struct flag_question question = {name_at(win, rank), ++questions, address};
    const int target = world_rank_of(win, rank);
    check_send(target, AM_CHECK_FLAG, &question, sizeof question, clock);
    am_wake(target);
    mail_acquire(answer_to(target, question.question, 0));
}

void flag_acquire(struct window *win, int rank, uint64_t address)
{
    ask(win, rank, address, NULL);
}

void flag_sync(struct window *win)
{
    ask(win, win->rank, 0, NULL);
    if (win->flavor != MPI_WIN_FLAVOR_SHARED)
        return;
    tick now[CLOCK_MOST];
    clock_export(now);
    mails_sent++;
    ask(win, 0, 0, now);
}

void lock_forget(struct check_window *check)
{
    for (int i = 0; check->lock && i < 2; i++) {
        free(check->lock->released[i]);
        free(check->lock->announced[i]);
        free(check->lock->uses[i][false].unlocks);
        free(check->lock->uses[i][true].unlocks);
    }
    for (size_t i = 0; check->flags && i < FLAG_CLOCKS; i++)
        free(check->flags[i]);
    free(check->lock);
    free(check->flags);
    free(check->wide_flags);
    free(check->all_writes);
}
