/* Vector clocks, and the mail that carries them between ranks. */

#include "mpi/lab/check/check.h"

enum { CLOCK_MOST = 1920 }; /* which still fits a message */

size_t clock_width;
uint64_t mails_sent;

static void *mailbox;
static int *unsettled, unsettled_count;
static bool *is_unsettled;

struct mail_head {
    struct mail_address address;
    uint64_t flags;
};

void clock_start(void)
{
    if (clock_width)
        return;
    const size_t ranks = (size_t)runtime_job.size;
    if (ranks > CLOCK_MOST)
        runtime_fatal("--check takes at most %d ranks, not %zu", CLOCK_MOST, ranks);
    strands_start();
    unsettled = runtime_alloc(ranks, sizeof *unsettled);
    is_unsettled = runtime_alloc(ranks, sizeof *is_unsettled);
}

void clock_join(tick **into, const tick *from)
{
    if (!from)
        return;
    if (!*into)
        *into = runtime_alloc(clock_width, sizeof(tick));
    tick *to = *into;
    for (size_t i = 0, width = clock_width; i < width; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}

tick *clock_read(tick *now)
{
    memcpy(now, strand_self()->clock, CLOCK_BYTES);
    lock_add_held(now);
    return now;
}

tick *clock_export(tick *now)
{
    loads_settle();
    clock_read(now);
    struct strand *strand = strand_self();
    strand->clock[strand->slot]++;
    return now;
}

/* A message to ourselves queues behind all that this node has sent us. */
void clock_acquire(const tick *from)
{
    loads_flush();
    clock_join(&strand_self()->clock, from);
    check_send(runtime_job.rank, AM_CHECK_END, &(struct access_end){0}, sizeof(struct access_end), NULL);
    const uint64_t mark = transport_mark(runtime_job.rank);
    PROGRESS_UNTIL(am_reached(runtime_job.rank, mark));
}

void check_send(int peer, unsigned kind, const void *head, size_t size, const tick *clock)
{
    char *room;
    PROGRESS_UNTIL((room = am_begin(peer, kind, size + (clock ? CLOCK_BYTES : 0))));
    memcpy(room, head, size);
    if (clock)
        memcpy(room + size, clock, CLOCK_BYTES);
    am_commit(peer);
    if (!transport_is_local(peer) && !is_unsettled[peer]) {
        is_unsettled[peer] = true;
        unsettled[unsettled_count++] = peer;
    }
}

/* A peer leaves the list only when nothing was sent to it meanwhile, so no thread passes another's wait. */
void check_settle(void)
{
    for (int i = 0; i < unsettled_count; i++)
        transport_mark(unsettled[i]);
    while (unsettled_count) {
        const int peer = unsettled[unsettled_count - 1];
        const uint64_t mark = transport_mark(peer);
        PROGRESS_UNTIL(am_reached(peer, mark));
        if (transport_mark(peer) == mark && unsettled_count && unsettled[unsettled_count - 1] == peer)
            is_unsettled[unsettled[--unsettled_count]] = false;
    }
}

bool check_remember(void **set, void *key, int (*compare)(const void *, const void *))
{
    void **member = tsearch(key, set, compare);
    if (!member)
        runtime_fatal("out of memory");
    return *member == key;
}

static int compare_addresses(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct mail_address));
}

struct mail *mail_find(struct mail_address address)
{
    struct mail **found = tfind(&address, &mailbox, compare_addresses);
    return found ? *found : NULL;
}

struct mail *mail_at(struct mail_address address)
{
    struct mail *mail = mail_find(address);
    if (!mail) {
        mail = runtime_alloc(1, sizeof *mail);
        mail->address = address;
        check_remember(&mailbox, mail, compare_addresses);
    }
    return mail;
}

void clock_on_mail(int peer UNUSED, const void *message, size_t size)
{
    const struct mail_head *head = message;
    struct mail *mail = mail_at(head->address);
    mail->flags |= head->flags;
    clock_join(&mail->clock, size > sizeof *head ? (const tick *)(head + 1) : NULL);
}

void mail_send(int peer, struct mail_address address, const tick *clock, uint64_t flags)
{
    const struct mail_head head = {address, flags};
    mails_sent += clock && address.kind != MAIL_ANSWER;
    am_send(peer, AM_CHECK_MAIL, &head, sizeof head, clock, clock ? CLOCK_BYTES : 0);
    if (address.kind >= MAIL_BARRIER) /* the others are followed by the message that they belong to */
        am_push(peer);
}

struct mail *mail_await(struct mail_address address)
{
    if (address.sender >= 0)
        am_wake(address.sender);
    PROGRESS_UNTIL(mail_find(address));
    return mail_find(address);
}

void mail_drop(struct mail *mail)
{
    tdelete(mail, &mailbox, compare_addresses);
    free(mail->clock);
    free(mail);
}

uint64_t mail_acquire(struct mail_address address)
{
    struct mail *mail = mail_await(address);
    const uint64_t flags = mail->flags;
    tick *clock = mail->clock;
    mail->clock = NULL;
    mail_drop(mail);
    clock_acquire(clock);
    free(clock);
    return flags;
}

uint64_t mail_barrier(struct window *win, uint64_t number, uint64_t flags, bool orders)
{
    const int size = win ? win->size : runtime_job.size, rank = win ? win->rank : runtime_job.rank;
    tick *now = ROOM_FOR_CLOCK;
    check_settle();
    for (int distance = 1; distance < size; distance *= 2) {
        const int to = (rank + distance) % size, from = (rank + size - distance) % size;
        mail_send(win ? world_rank_of(win, to) : to,
                  (struct mail_address){MAIL_BARRIER, runtime_job.rank, win ? name_at(win, to) : 0, number},
                  orders ? clock_export(now) : NULL, flags);
        flags |= mail_acquire((struct mail_address){MAIL_BARRIER, win ? world_rank_of(win, from) : from,
                                                    win ? name_at(win, win->rank) : 0, number});
    }
    clock_acquire(NULL);
    return flags;
}
