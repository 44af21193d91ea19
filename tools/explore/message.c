#include "tools/explore/message.h"

#include "mpi/core/comm.h"
#include "tools/explore/rank.h"

struct transfer {
    int rank;
    unsigned serial;
    enum { SENDS, RECEIVES, PROBES, PROBES_AND_TAKES } role;
    struct p2p_transfer *object, asked;
    const char *data;
    struct transfer *partner;
    /* Events: its start; its match or withdrawal; and what lets its call complete. */
    int begun, closed, ready;
    bool wanted, delivered;
    struct transfer *next;
};

struct pairing {
    struct transfer *receive, *send;
};

/* The oldest first. */
static struct transfer *sends, *receives;
static unsigned transfers_made[MOST_RANKS];

#define EACH_TRANSFER(transfer)             \
    for (int list_ = 0; list_ < 2; list_++) \
        for (struct transfer *transfer = list_ ? receives : sends; transfer; transfer = transfer->next)

void messages_clear(void)
{
    sends = receives = NULL;
    memset(transfers_made, 0, sizeof transfers_made);
}

static name_t place_of(const struct transfer *transfer)
{
    return name_of(PLACE_TRANSFER, transfer->rank, 0, transfer->serial);
}

/* An address may be used again. */
static struct transfer *latest_at(int rank, const void *object)
{
    struct transfer *found = NULL;
    EACH_TRANSFER(transfer)
    if (transfer->rank == rank && transfer->object == object && (!found || transfer->serial > found->serial))
        found = transfer;
    return found;
}

/* What a plain probe finds stays in the rank's queue, so it gets a context that no receive has, and no data.
 */
static void deliver(struct transfer *transfer)
{
    const struct transfer *send = transfer->partner;
    struct steer_order order = {send ? ORDER_MESSAGE : ORDER_SENT,
                                .transfer = transfer->role < PROBES ? transfer->object : NULL};
    if (send) {
        order.value = send->rank;
        order.offer = (struct p2p_offer){.envelope = send->asked.envelope,
                                         .size = send->asked.capacity,
                                         .eager = transfer->role != PROBES,
                                         .note = send->asked.note};
    }
    if (transfer->role == PROBES) {
        uint64_t *context = &order.offer.envelope.context;
        *context = UINT64_MAX - transfer->serial;
        rank_write(transfer->rank, (uintptr_t)&transfer->object->envelope.context, context, sizeof *context);
    }
    rank_order(transfer->rank, &order, send ? send->data : NULL);
    transfer->delivered = true;
    history_fruitful();
}

void message_note(int rank, const struct note *note)
{
    const bool probes = note->transfer.request.role == REQUEST_PROBES;
    const bool is_send = note->transfer.request.role == REQUEST_SENDS;
    if (note->kind == NOTE_WANTED && !probes) {
        struct transfer *transfer = latest_at(rank, note->object);
        if (transfer && !transfer->delivered)
            transfer->wanted = true;
        return;
    }
    struct transfer *transfer = history_allocate(1, sizeof *transfer);
    *transfer = (struct transfer){.rank = rank,
                                  .serial = transfers_made[rank]++,
                                  .role = is_send                            ? SENDS
                                          : !probes                          ? RECEIVES
                                          : strcasestr(note->call, "mprobe") ? PROBES_AND_TAKES
                                                                             : PROBES,
                                  .object = (struct p2p_transfer *)note->object,
                                  .asked = note->transfer,
                                  .data = note->data,
                                  .begun = history_length(),
                                  .wanted = probes};
    /* A collective may wait for the ranks that it sends to. */
    const bool may_wait =
        transfer->asked.standard || transfer->asked.envelope.context % CHANNELS == CHANNEL_COLL;
    if (is_send && !transfer->asked.synchronous && !may_wait)
        deliver(transfer);
    struct transfer **end = is_send ? &sends : &receives;
    while (*end)
        end = &(*end)->next;
    *end = transfer;
    if (!probes)
        history_fruitful();
}

static bool accepts(const struct transfer *receive, const struct transfer *send)
{
    const struct p2p_transfer *wants = &receive->asked, *has = &send->asked;
    return has->peer == receive->rank && has->envelope.context == wants->envelope.context &&
           (wants->peer == MPI_ANY_SOURCE || wants->peer == send->rank) &&
           (wants->any_tag || wants->envelope.tag == has->envelope.tag);
}

/* Neither overtakes an earlier one of its own rank that the other would match. */
static bool may_match(const struct transfer *receive, const struct transfer *send)
{
    if (!accepts(receive, send))
        return false;
    for (const struct transfer *earlier = sends; earlier != send; earlier = earlier->next)
        if (earlier->rank == send->rank && accepts(receive, earlier) && !after(earlier->closed))
            return false;
    for (const struct transfer *earlier = receives; earlier != receive; earlier = earlier->next)
        if (earlier->role == RECEIVES && accepts(earlier, send) &&
            (earlier->partner == send || !after(earlier->closed)))
            return false;
    return after(receive->begun) && after(send->begun);
}

static void make_ready(struct transfer *transfer)
{
    transfer->ready = history_length();
    history_change(place_of(transfer));
}

static void match(void *subject)
{
    struct transfer *receive = ((struct pairing *)subject)->receive,
                    *send = ((struct pairing *)subject)->send;
    history_because(may_match(receive, send));
    receive->partner = send;
    receive->closed = history_length();
    make_ready(receive);
    if (receive->role == PROBES)
        return;
    send->closed = history_length();
    if (send->asked.synchronous)
        make_ready(send);
}

/* A standard send's end says nothing about its receive, so it is an event apart even if that has begun. */
static void buffer(void *subject)
{
    struct transfer *send = subject;
    history_because(after(send->begun));
    make_ready(send);
}

static name_t name_for(const struct transfer *receive, const struct transfer *send)
{
    return name_of(ACTION_MATCH, receive->rank, send->rank, receive->serial);
}

void messages_offer(struct actions *actions)
{
    for (struct transfer *receive = receives; receive; receive = receive->next) {
        for (struct transfer *send = receive->closed ? NULL : sends; send; send = send->next) {
            if (send->closed || !may_match(receive, send))
                continue;
            struct pairing *pairing = history_allocate(1, sizeof *pairing);
            *pairing = (struct pairing){receive, send};
            actions_add(actions, (struct action){name_for(receive, send), receive->rank, ACTION_READY, match,
                                                 pairing, false});
        }
    }
    for (struct transfer *send = sends; send; send = send->next)
        if (!send->delivered && !send->ready && !send->asked.synchronous)
            actions_add(actions,
                        (struct action){name_of(ACTION_BUFFER, send->rank, 0, send->serial), send->rank,
                                        send->closed ? ACTION_READY : ACTION_OPTIONAL, buffer, send, false});
}

/* What the library started for itself, or the program has freed, completes in any wait. */
static bool is_news(const struct transfer *transfer, int rank)
{
    bool abandoned = false;
    if (transfer->rank != rank || !transfer->ready || transfer->delivered)
        return false;
    return transfer->wanted || transfer->asked.envelope.context % CHANNELS != CHANNEL_P2P ||
           (rank_read(rank, (uintptr_t)&transfer->object->request.abandoned, &abandoned, sizeof abandoned) &&
            abandoned);
}

static int count_wanted(int rank, bool ready)
{
    int count = 0;
    EACH_TRANSFER(transfer)
    count += transfer->rank == rank && transfer->wanted && (!ready || transfer->ready);
    return count;
}

bool messages_are_wanted(int rank)
{
    return count_wanted(rank, false);
}

bool messages_have_news(int rank)
{
    EACH_TRANSFER(transfer)
    if (is_news(transfer, rank))
        return true;
    return false;
}

/* Where the call's result depends on which are ready, it reads them all, and so races with their matches. */
void messages_deliver(int rank, bool looks)
{
    const bool chooses = looks || count_wanted(rank, false) > 1;
    const bool could_go_without = looks || count_wanted(rank, true) > 1;
    EACH_TRANSFER(transfer)
    {
        if (transfer->rank != rank)
            continue;
        if (transfer->wanted && chooses)
            history_read(place_of(transfer));
        if (is_news(transfer, rank)) {
            history_because((transfer->wanted && could_go_without) || after(transfer->ready));
            deliver(transfer);
        }
        if (transfer->role >= PROBES && !transfer->closed)
            transfer->closed = history_length();
        transfer->wanted = false;
    }
}

bool message_cancel(int rank, const void *object)
{
    struct transfer *transfer = latest_at(rank, object);
    if (!transfer)
        return false;
    history_read(place_of(transfer));
    if (transfer->closed)
        return false;
    transfer->closed = history_length();
    transfer->delivered = true;
    history_fruitful();
    return true;
}

void matches_suppose(void)
{
    for (const struct transfer *receive = receives; receive; receive = receive->next) {
        if (!receive->closed || history_event(receive->closed)->in_vain ||
            (receive->partner && receive->asked.peer != MPI_ANY_SOURCE))
            continue;
        for (const struct transfer *send = sends; send; send = send->next) {
            if (send == receive->partner || (send->closed && send->closed < receive->closed) ||
                !may_match(receive, send))
                continue;
            history_suppose(name_for(receive, send), receive->rank, receive->closed);
            history_because(may_match(receive, send));
        }
    }
}
