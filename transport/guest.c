/* A guest on this node gets our file, and we get its. One on another is reached through the fabric.
 *
 * Jobs finish when they like. What lies in a ring outlives its sender, but a packet may not, and a transfer
 * to a closed endpoint is a failure. So a rank that finishes says farewell to each guest that it has
 * exchanged packets with. The guest answers with its own, and neither sends more. */
#include "transport/guest.h"

#include "transport/am.h"
#include "transport/batch.h"
#include "transport/helper.h"
#include "transport/node/node.h"
#include "transport/progress.h"

static struct guest {
    int alias;
    bool told; /* our farewell */
} * guests;
static int unanswered;

int guest_write_card(struct guest_card *card)
{
    *card = (struct guest_card){.identity = *peer_self(), .mailbox = node_memory_find(node_self, 1)};
    return descriptors_lift(arena_open_door(&card->door));
}

static bool is_neighbour(const struct guest_card *card)
{
    return card->identity.node == peer_self()->node && card->mailbox.file != arena_own;
}

static bool is_first_with_file(const struct guest_card *cards, const struct guest_card *card)
{
    while (cards->mailbox.file != card->mailbox.file || cards->identity.node != card->identity.node)
        cards++;
    return cards == card;
}

static void give_file(const struct guest_card *cards, int count, int door)
{
    for (const struct guest_card *card = cards; card < cards + count; card++) {
        if (!is_neighbour(card))
            continue;
        const bool sent = WITHOUT_LOCK(arena_send(door, card->door));
        if (!sent) {
            runtime_await_verdict();
            runtime_fatal("rank %d of the other job has gone", card->identity.rank);
        }
    }
}

static void take_files(const struct guest_card *cards, const int *peers, int count, int door)
{
    for (const struct guest_card *card = cards; card < cards + count; card++) {
        if (!is_neighbour(card) || !is_first_with_file(cards, card))
            continue;
        /* They come in any order. */
        const uint32_t file = WITHOUT_LOCK(arena_adopt(descriptors_lift(arena_receive(door))));
        const bool known = node_uses_file(file);
        for (int i = 0; i < count; i++)
            if (is_neighbour(&cards[i]) && cards[i].mailbox.file == file && !node_peer_of(peers[i]))
                node_admit(peers[i], &cards[i].mailbox);
        if (known || !node_uses_file(file))
            node_memory_release(file);
    }
}

/* A door holds few messages, so one group gives while the other takes. */
void guest_admit(const struct guest_card *cards, int ours, int all, bool first, int door, int *peers)
{
    int crowd = 0;
    bool gives = false;
    for (int i = 0; i < all; i++) {
        peers[i] = peer_admit(&cards[i].identity);
        crowd += peer_is_guest(peers[i]) && cards[i].identity.host == peer_self()->host;
        gives |= i < ours && peers[i] == runtime_job.rank && is_first_with_file(cards, &cards[i]);
    }
    if (crowd > runtime_job.spare_processors)
        runtime_job.oversubscribed = true;
    node_update();
    helper_start();
    if (gives && first)
        give_file(cards + ours, all - ours, door);
    take_files(cards + ours, peers + ours, all - ours, door);
    if (gives && !first)
        give_file(cards + ours, all - ours, door);
    close(door);
}

void guest_reach(int peer, int alias, const struct fabric_address *address)
{
    if (alias >= 0)
        guests[peer].alias = alias;
    alias = peer_is_guest(peer) ? guests[peer].alias : runtime_job.rank;
    if (node_peer_of(peer))
        node_peer_of(peer)->alias = (unsigned)alias;
    if (address) {
        fabric_admit(peer, alias, address);
        helper_start();
    }
}

static void say_farewell(int peer)
{
    guests[peer].told = true;
    fabric_expect_farewell(peer);
    am_send(peer, AM_FAREWELL, NULL, 0, NULL, 0);
}

AM_HANDLER(AM_FAREWELL, const void *message UNUSED)
{
    if (guests[peer].told)
        unanswered--;
    else
        say_farewell(peer);
}

/* A poll that finds nothing would not tell: its messages may lie behind a cell that another is filling. */
bool guest_has_left(int peer)
{
    const struct node_peer *local = node_peer_of(peer);
    return peer_is_guest(peer) && !am_has_tasks(peer) &&
           (local ? local->mailbox->gone && node_self->ring.head == node_self->ring.tail : guests[peer].told);
}

void guests_start(void)
{
    peer_table_open(&guests, sizeof *guests);
    unanswered = 0;
}

/* A guest that has died since it disconnected must not hold us for ever. */
void guests_take_leave(void)
{
    for (int peer = runtime_job.size; peer < runtime_job.peer_count; peer++)
        if (!guests[peer].told && (batch_was_used(peer) || (!node_peer_of(peer) && am_has_tasks(peer)))) {
            unanswered++;
            say_farewell(peer);
        }
    const uint64_t limit = runtime_now() + FAREWELL_SECONDS * UINT64_C(1000000000);
    PROGRESS_UNTIL(!unanswered || runtime_now() > limit);
}

void guests_finish(void)
{
    peer_table_close(&guests);
}
