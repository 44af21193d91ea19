/* How the receiver of a rendezvous gets the data: from a mapping, by cross-memory attach, by the fabric's
 * reads, or by asking the sender for it. */
#include "mpi/p2p/protocol.h"
#include "transport/node/attach.h"

enum { SPLIT_ALIGNMENT = 4096 };

struct fabric_fetch {
    struct am_task task;
    struct fabric_group group;
    struct p2p_transfer *receive;
    struct p2p_offer offer;
    size_t issued;
    uint64_t began;
};

static bool senders_may_write;
/* Transfers that overlap go the same way and are timed as one, until the last of them ends. */
const struct p2p_transfer *p2p_timed;
static struct attach_turn timed_turn;
static size_t timed_bytes;

/* Valgrind does not see another process's writes, and would call the received bytes uninitialised. */
void p2p_fetch_start(void)
{
    const char *preloaded = getenv("LD_PRELOAD");
    senders_may_write = !runtime_job.oversubscribed && !(preloaded && strstr(preloaded, "vgpreload"));
}

static void ask(struct p2p_transfer *receive, const struct p2p_offer *offer, struct p2p_ask message,
                bool invites)
{
    if (invites && !hooks) /* under the lab's tools, a send behaves alike in every run */
        message.invitation = (struct p2p_invitation){P2P_INVITED, (uint32_t)receive->size};
    message.sender = offer->sender;
    message.receiver = transfer_token(receive);
    p2p_tell(receive->source, P2P_ASK, &message, sizeof message);
}

/* Frees the sender of all that it was not asked for. This rank has read `taken` bytes itself. */
static void answer(struct p2p_transfer *receive, const struct p2p_offer *offer, size_t taken)
{
    p2p_send_receipt(receive->source, P2P_TAKEN, offer->sender, offer->size - receive->size + taken + 1);
    p2p_receive_advance(receive, taken);
}

static void fetch_by_attach(struct p2p_transfer *receive, int peer, const struct p2p_offer *offer)
{
    size_t mine = receive->size;
    if (mine >= 2 * SPLIT_ALIGNMENT && senders_may_write) {
        mine = mine / 2 / SPLIT_ALIGNMENT * SPLIT_ALIGNMENT;
        ask(receive, offer,
            (struct p2p_ask){
                .offset = mine, .size = receive->size - mine, .address = (uintptr_t)receive->buffer + mine},
            false);
    }
    if (!node_attach_read(peer, receive->buffer, offer->address, mine)) {
        p2p_links[peer].unreachable = true;
        ask(receive, offer, (struct p2p_ask){.size = mine}, false);
        mine = 0;
    }
    answer(receive, offer, mine);
}

static bool prefers_attach(const struct p2p_transfer *receive, int peer)
{
    static struct trial trials[TRIAL_CLASSES];
    if (!p2p_timed || p2p_timed->source != peer) {
        timed_turn = node_attach_choose(peer, receive->size, trials);
        timed_bytes = 0;
    }
    /* A trial must not cost a whole stream the slower way. */
    if (timed_turn.attach && timed_turn.judge && !timed_turn.judge->best && timed_bytes > 2 * receive->size)
        return false;
    timed_bytes += receive->size;
    p2p_timed = receive;
    return timed_turn.attach;
}

void p2p_stop_timing(void)
{
    node_attach_judge(&timed_turn, timed_bytes);
    p2p_timed = NULL;
}

static void reads_finished(struct fabric_group *group)
{
    struct fabric_fetch *fetch = CONTAINER_OF(group, struct fabric_fetch, group);
    const size_t size = fetch->receive->size;
    /* On a software provider packets cost several times what one read does, but save a slow round trip. */
    if (fabric_traits.software && size <= P2P_TCP_EAGER_MOST &&
        runtime_now() - fetch->began > size * P2P_SLOW_LINK_NS_PER_BYTE)
        ask(fetch->receive, &fetch->offer, (struct p2p_ask){0}, true);
    answer(fetch->receive, &fetch->offer, size);
    pool_give(fetch);
}

static bool issue_reads(struct am_task *task, int peer)
{
    struct fabric_fetch *fetch = (struct fabric_fetch *)task;
    const struct p2p_transfer *receive = fetch->receive;
    while (fetch->issued < receive->size) {
        const size_t left = receive->size - fetch->issued;
        const size_t size = MIN(left, fabric_traits.most_bytes);
        if (!fabric_read(peer, (char *)receive->buffer + fetch->issued, size,
                         fetch->offer.address + fetch->issued, &fetch->offer.key, &fetch->group))
            return false;
        fetch->issued += size;
    }
    /* Only now, since the group may have run empty between two steps. The last read ends in a later poll. */
    fetch->group.finished = reads_finished;
    return true;
}

/* For a receive that takes the ring. If no trial is due, a rendezvous would only delay the next. */
static bool ring_has_won(const struct p2p_transfer *receive)
{
    return receive != p2p_timed || !timed_turn.judge || (timed_turn.judge->gap && !timed_turn.trial.began);
}

void p2p_fetch(struct p2p_transfer *receive, int peer, const struct p2p_offer *offer, bool awaited)
{
    const struct p2p_link *link = &p2p_links[peer];
    const bool readable = offer->address && !receive->type;
    const char *mapped;
    if (receive->size == 0) {
        answer(receive, offer, 0);
    } else if (readable && peer == runtime_job.rank) {
        node_copy(receive->buffer, (const void *)(uintptr_t)offer->address, receive->size);
        answer(receive, offer, receive->size);
    } else if (!receive->type && (mapped = node_memory_map(&offer->place))) {
        node_copy(receive->buffer, mapped, receive->size);
        node_memory_unmap(&offer->place);
        answer(receive, offer, receive->size);
    } else if (readable && !link->local) {
        struct fabric_fetch *fetch = pool_take();
        *fetch = (struct fabric_fetch){
            .task.step = issue_reads, .receive = receive, .offer = *offer, .began = runtime_now()};
        am_defer(peer, &fetch->task);
    } else if (readable && !link->unreachable && prefers_attach(receive, peer)) {
        fetch_by_attach(receive, peer, offer);
    } else {
        const bool invites =
            awaited && link->local && receive->size <= P2P_INVITED_MOST && ring_has_won(receive);
        ask(receive, offer, (struct p2p_ask){.size = receive->size}, invites);
        answer(receive, offer, 0);
    }
}
