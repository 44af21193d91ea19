/* Order through what a rank finds in memory. Whoever fetches or polls some bytes asks their owner, and learns
 * what their writers knew. The owner is told of a write before it is made, so the answer is never too old. */
#include "mpi/lab/check/check.h"

struct flag_question {
    struct span bytes;
    uint64_t slot, at, window, number;
};

/* A question with a clock is an MPI_Win_sync on shared memory, where any store may be a flag. */
void flag_on_question(int peer, const void *message, size_t size)
{
    const struct flag_question *question = message;
    tick *known = EMPTY_CLOCK;
    access_hand_over(false);
    history_see((struct sighting){question->bytes, question->slot, question->at, peer, NULL, known});
    if (question->window) {
        tick **all_writes = &window_named(question->window)->lab->check->all_writes;
        clock_join(all_writes, size > sizeof *question ? (const tick *)(question + 1) : NULL);
        clock_join(&known, *all_writes);
    }
    mail_send(peer, (struct mail_address){MAIL_ANSWER, runtime_job.rank, 0, question->number}, known, 0);
}

void flag_acquire(int peer, struct span bytes, uint64_t window, const tick *clock)
{
    static uint64_t questions;
    const struct strand *strand = strand_self();
    loads_flush();
    const struct flag_question question = {bytes, strand->slot, strand->clock[strand->slot], window,
                                           ++questions};
    check_send(peer, AM_CHECK_FLAG, &question, sizeof question, clock);
    am_wake(peer);
    mail_acquire((struct mail_address){MAIL_ANSWER, peer, 0, question.number});
}

/* In the separate model the program's loads go to a copy that is not watched. */
void flag_sync(struct window *win)
{
    if (loads_are_seen && win->model != MPI_WIN_SEPARATE)
        return;
    flag_acquire(runtime_job.rank, (struct span){0}, name_at(win, win->rank), NULL);
    if (win->flavor != MPI_WIN_FLAVOR_SHARED)
        return;
    mails_sent++;
    flag_acquire(world_rank_of(win, 0), (struct span){0}, name_at(win, 0), clock_export(ROOM_FOR_CLOCK));
}

/* A notice is an access whose group names the counter: its index, and above that how many times the window
 * has got new ones. Mail number 0 counts a counter's notices, and has the clock of those that were read. */
#define NOTICE(win, counter, nth) \
    ((struct mail_address){MAIL_NOTICE, (int32_t)(win)->lab->number, counter, nth})

void flag_on_notice(int peer, const void *message, size_t size UNUSED)
{
    const struct access *notice = message;
    const uint64_t *block = (const uint64_t *)(notice + 1);
    const struct window *win = window_named(notice->window);
    struct mail *mail = mail_at(NOTICE(win, notice->group, ++mail_at(NOTICE(win, notice->group, 0))->flags));
    mail->notified.bytes = (struct span){*block, notice->length};
    mail->notified.call = site_of(peer, notice->site);
    clock_join(&mail->clock, block + 1);
}

/* The operations may land in another order than their notices, but a count cannot tell the program that. */
void flag_count(struct window *win, int index, uint64_t total)
{
    const uint64_t name = (win->lab->check->generation += index < 0) << 32 | (uint32_t)index;
    if (!total)
        return;
    clock_acquire(NULL);
    struct mail *counter = mail_at(NOTICE(win, name, 0));
    for (struct mail *mail; total && (mail = mail_find(NOTICE(win, name, total))); total--) {
        mail->notified.slot = strand_self()->slot;
        mail->notified.at = strand_self()->clock[strand_self()->slot];
        history_see(mail->notified);
        clock_join(&counter->clock, mail->clock);
        mail_drop(mail);
    }
    strand_pass_through(&counter->clock);
    clock_acquire(counter->clock);
}
