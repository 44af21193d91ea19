/* Order through locks, whose record the target keeps.
 *
 * Which rank gets a lock first is chance, so a lock orders only what is done under it. The order outlasts the
 * lock if the new holder read something under it, and so may know who came first, or if the earlier holder
 * let others know that it had the lock. */

#include "mpi/lab/check/check.h"
#include "mpi/rma/grant.h"

struct lock_change {
    uint64_t window, question; /* an unlock asks nothing */
    uint32_t site, slot;
    bool exclusive, unchecked, announced;
};

static struct check_peer *held;
static uint64_t questions;

#define ANSWER_TO(target, question, part) ((struct mail_address){MAIL_ANSWER, target, question, part})

void lock_add_held(tick *clock)
{
    for (const struct check_peer *peer = held; peer; peer = peer->next_held)
        clock_join(&clock, peer->under_lock);
}

static bool may_last(const struct use *use, const tick *clock)
{
    for (size_t i = 0; use->ends && i < clock_width; i++)
        if (clock[i] < use->ends[i])
            return true;
    return use->holders;
}

/* With a site it begins, and otherwise it ends. */
static void note_use(struct use *use, const struct site *site, size_t slot, const tick *clock)
{
    use->holders += site ? 1 : -1;
    use->site = site ? site : use->site;
    use->ends = use->ends ? use->ends : runtime_alloc(clock_width, sizeof(tick));
    if (!site)
        use->ends[slot] = clock[slot];
}

static void check_exposure(const struct window *win, const struct use *other, const struct site *site,
                           const tick *clock)
{
    if (may_last(other, clock))
        report("error", "lock on an exposed window", other->site, site,
               ": rank %d of %s may be locked and exposed at once" AT AT
               "\n  fix: end one epoch, and then synchronise the ranks, before the other begins",
               win->rank, report_window(win), SITE(other->site), SITE(site));
}

void lock_note_exposure(const struct window *win, const struct site *post, const tick *now)
{
    struct lock_record *record = &win->lab->check->lock;
    for (int i = 0; post && i < 4; i++)
        check_exposure(win, &record->locks[i / 2][i % 2], post, now);
    note_use(&record->exposure, post, strand_self()->slot, now);
}

static void check_no_check(const struct window *win, const struct lock_change *change,
                           const struct site *site, const tick *clock)
{
    for (int exclusive = !change->exclusive; exclusive < 2; exclusive++) {
        for (int unchecked = !change->unchecked; unchecked < 2; unchecked++) {
            const struct use *other = &win->lab->check->lock.locks[exclusive][unchecked];
            if (may_last(other, clock))
                report("error", "false assertion MPI_MODE_NOCHECK", other->site, site,
                       ": conflicting locks on rank %d of %s may be held at once" AT AT
                       "\n  fix: leave the assertion out, or order the two epochs with MPI_Barrier",
                       win->rank, report_window(win), SITE(other->site), SITE(site));
        }
    }
}

static void answer_with(int peer, struct mail_address address, tick *const clocks[2],
                        const struct lock_change *change)
{
    tick *joined = EMPTY_CLOCK;
    for (int exclusive = !change->exclusive; exclusive < 2 && !change->unchecked; exclusive++)
        clock_join(&joined, clocks[exclusive]);
    mail_send(peer, address, joined, 0);
}

void lock_on_change(int peer, const void *message, size_t size UNUSED)
{
    const struct lock_change *change = message;
    const tick *clock = (const tick *)(change + 1);
    const struct window *win = window_named(change->window);
    struct lock_record *record = &win->lab->check->lock;
    const struct site *site = change->question ? site_of(peer, change->site) : NULL;
    if (site) {
        check_no_check(win, change, site, clock);
        check_exposure(win, &record->exposure, site, clock);
        answer_with(peer, ANSWER_TO(runtime_job.rank, change->question, 0), record->released, change);
        answer_with(peer, ANSWER_TO(runtime_job.rank, change->question, 1), record->announced, change);
    }
    note_use(&record->locks[change->exclusive][change->unchecked], site, change->slot, clock);
    if (site)
        return;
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
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    const struct lock_change change = {
        name_at(win, rank), ++questions, site_tell(site, target), 0, lock == LOCKED_EXCLUSIVE,
        unchecked,          false};
    check_send(target, AM_CHECK_LOCK, &change, sizeof change, now);
    am_wake(target);
    mail_acquire(ANSWER_TO(target, change.question, 1));
    struct mail *released = mail_await(ANSWER_TO(target, change.question, 0));
    loads_flush();
    clock_join(&peer->under_lock, released->clock);
    mail_drop(released);
    peer->asking = false;
    peer->lock = lock;
    peer->locked_at = site;
    peer->unchecked = unchecked;
    peer->has_operated = false;
    peer->has_read = rank == win->rank || win->loads_expected;
    peer->mails_before = mails_sent;
    peer->next_held = held;
    held = peer;
}

/* MPI may put a lock off until an operation needs it, unless loads and stores could. */
static void warn_of_mutex(const struct window *win, int rank, const struct check_peer *peer)
{
    if (peer->lock == LOCKED_EXCLUSIVE && !peer->has_operated && !peer->unchecked && rank != win->rank &&
        !win->loads_expected)
        report("warning", "lock used as a mutex", peer->locked_at, NULL,
               " on %s" AT " locks rank %d for no operation, so MPI need not take the lock\n"
               "  fix: get something from that rank, and MPI_Win_flush, before what the lock protects",
               report_window(win), SITE(peer->locked_at), rank);
}

void lock_leave(struct window *win, int rank)
{
    struct check_peer *peer = &win->lab->check->peers[rank];
    if (!peer->lock)
        return;
    warn_of_mutex(win, rank, peer);
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    const struct lock_change change = {name_at(win, rank), .slot = (uint32_t)strand_self()->slot,
                                       peer->lock == LOCKED_EXCLUSIVE, peer->unchecked,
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

void lock_forget(struct lock_record *record)
{
    for (int i = 0; i < 2; i++) {
        free(record->released[i]);
        free(record->announced[i]);
        free(record->locks[i][false].ends);
        free(record->locks[i][true].ends);
    }
    free(record->exposure.ends);
}
