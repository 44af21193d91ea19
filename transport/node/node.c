/* Opens the mailboxes, drains our own, and wakes other ranks' threads. */
#include "transport/node/node.h"

#include <sys/prctl.h>

#include "transport/futex.h"

enum { BURST = 128, COLD_MOST = 16, SMALLEST_PAGE = 4096 };

enum node_copying node_copying;
struct node_mailbox *node_self;
struct node_peer **_Atomic node_peer_table;
atomic_uint node_timer;
static struct node_peer *wanted, *present;
static struct node_mailbox nobody;
static size_t table_size;
static uint64_t received; /* our ring's head, kept apart from the line that senders poll */

void node_announce(void)
{
    if (!node_self)
        arena_announce();
}

static void add_peer(int number, struct node_peer *peer, struct node_mailbox *mailbox)
{
    peer->mailbox = mailbox;
    peer->sender.ring = &mailbox->ring;
    peer->attach = node_copying != COPY_BY_RING ? ATTACH_UNTRIED : ATTACH_FORBIDDEN;
    peer->alias = (unsigned)runtime_job.rank;
    peer->next = present;
    node_peer_table[number] = present = peer;
}

/* Where Yama restricts attaching, this admits the launcher's other children and no one else. */
static void allow_attach(void)
{
    if (node_copying != COPY_BY_RING)
        (void)prctl(PR_SET_PTRACER, getppid());
}

/* Once for the process: shared memory that the program holds outlives MPI_Finalize. */
void node_open(void)
{
    if (node_self) {
        node_self->gone = false;
        return;
    }
    const size_t count = (size_t)runtime_job.node_size;
    struct node_mailbox *mailboxes = node_memory_open(count * sizeof *mailboxes);
    struct node_peer *peers = runtime_alloc(count, sizeof *peers);
    node_copying = (enum node_copying)setting_number(SETTING_CMA, COPY_BY_ATTACH);
    table_size = (size_t)runtime_job.size;
    node_peer_table = runtime_alloc(table_size, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        add_peer(runtime_job.node_peers[i], &peers[i], &mailboxes[i]);
    node_self = &mailboxes[runtime_job.node_rank];
    node_self->pid = getpid();
    node_self->address = node_self;
    if (count > 1)
        allow_attach();
}

bool node_uses_file(uint32_t file)
{
    const struct node_peer *peer = present;
    while (peer && peer->place.file != file)
        peer = peer->next;
    return peer || file == arena_own;
}

void node_admit(int peer, const struct node_place *mailbox)
{
    struct node_mailbox *mapped = node_memory_map(mailbox);
    if (!mapped)
        runtime_fatal("cannot map another job's memory: the process has no address space or mappings left");
    add_peer(peer, runtime_alloc(1, sizeof(struct node_peer)), mapped);
    present->place = *mailbox;
    allow_attach();
}

/* A guest's messages may outlive it, so its record stays, with a mailbox whose messages are thrown away. */
static void drop_guests(bool all)
{
    for (struct node_peer **link = &present, *peer; (peer = *link);) {
        if (!peer->place.segment || !(all || peer->mailbox->gone)) {
            link = &peer->next;
            continue;
        }
        *link = peer->next;
        peer->mailbox->owed = true; /* if it is we who finish, it need not hold our memory either */
        node_bell_wake(&peer->mailbox->helper);
        peer->mailbox = &nobody;
        nobody.gone = true;
        peer->sender = (struct ring_sender){.ring = &nobody.ring};
        node_memory_unmap(&peer->place);
        if (!node_uses_file(peer->place.file))
            node_memory_release(peer->place.file);
    }
}

void node_update(void)
{
    static void *replaced[PEER_BITS];
    static size_t replacements;
    for (const struct node_peer *peer = present; peer; peer = peer->next)
        if (peer->place.segment && arena_is_deserted(peer->place.file))
            peer->mailbox->gone = true;
    drop_guests(false);
    if ((size_t)runtime_job.peer_count <= table_size)
        return;
    void *larger = runtime_alloc(2 * (size_t)runtime_job.peer_count, sizeof(void *));
    replaced[replacements] = (void *)node_peer_table;
    node_peer_table = memcpy(larger, replaced[replacements++], table_size * sizeof(void *));
    table_size = 2 * (size_t)runtime_job.peer_count;
}

void node_close(void)
{
    node_self->gone = true;
    drop_guests(true);
    for (; wanted; wanted = wanted->next_wanted)
        wanted->wake_gap = 0;
    for (size_t peer = (size_t)runtime_job.size; peer < table_size; peer++) {
        free(node_peer_table[peer]);
        node_peer_table[peer] = NULL;
    }
}

/* Otherwise each page of the ring would stall some message of the first lap, on both sides. A few short
 * messages, as at the start of a job, do not bring in the whole bulk area. */
void node_warm(struct node_peer *peer, size_t size)
{
    const bool whole = size >= SMALLEST_PAGE || (size > AM_INLINE && ++peer->cold_messages > COLD_MOST);
    const size_t end = whole ? sizeof(struct ring) : offsetof(struct ring, bulk);
    for (size_t at = 0; at < end; at += SMALLEST_PAGE)
        (void)((const volatile char *)&peer->mailbox->ring)[at];
    peer->warm_below = whole ? SIZE_MAX : AM_INLINE + 1;
}

/* Each line that the other core holds costs a wait, unless they are asked for together: those of a message as
 * soon as its cell is seen, with the next cell if it is long. After a short one, those that its like would
 * take are polled with the cell. */
bool node_poll(am_handler *const *handlers)
{
    static size_t watched;
    struct ring *ring = &node_self->ring;
    unsigned handled = 0;
    for (size_t line = 0; line * CACHE_LINE < watched; line++)
        __builtin_prefetch(ring->bulk[(received + line) % RING_LINES]);
    for (const struct ring_cell *cell; handled < BURST && (cell = ring_peek(ring, received)); handled++) {
        char *message;
        const size_t size = cell->size;
        received = ring_advance(ring, received, size, &message);
        watched = size > AM_INLINE && size <= RING_WATCHED_BYTES ? size : 0;
        for (size_t at = 0; size > AM_INLINE && at < size && at < RING_AHEAD_BYTES; at += CACHE_LINE)
            __builtin_prefetch(message + at);
        if (size > RING_AHEAD_BYTES)
            __builtin_prefetch(&ring->cells[ring_cells(received) % RING_CELLS]);
        handlers[cell->kind](cell->sender, message, size);
        ring_release(ring, received);
    }
    return handled;
}

void node_bell_wait(node_bell *bell, uint64_t nanoseconds)
{
    futex_wait(bell, 1, nanoseconds);
}

void node_bell_wake(node_bell *bell)
{
    if (atomic_exchange(bell, 0))
        futex_wake_all(bell);
}

bool node_has_polled(struct node_peer *peer)
{
    const uint64_t before = peer->polls_seen;
    peer->polls_seen = atomic_load_explicit(&peer->mailbox->polls, memory_order_relaxed);
    return peer->polls_seen != before || peer->polls_seen % 2;
}

void node_want_handlers(struct node_peer *peer, uint64_t from)
{
    if (!peer->wake_gap) {
        peer->next_wanted = wanted;
        wanted = peer;
    }
    peer->wake_gap = WAKE_FIRST_NS;
    /* Two looks in quick succession would take a peer that is between two polls for one that has left. */
    peer->wake_at = from > peer->looked_at + WAKE_FIRST_NS ? from : peer->looked_at + WAKE_FIRST_NS;
}

/* A wait names no peer, so a rank that has messages left for us says so. It sets its backlog first. */
static void want_debtors(uint64_t now)
{
    if (!atomic_load_explicit(&node_self->owed, memory_order_relaxed) ||
        !atomic_exchange(&node_self->owed, false))
        return;
    drop_guests(false);
    for (struct node_peer *peer = present; peer; peer = peer->next)
        if (!peer->wake_gap && peer->mailbox->backlog)
            node_want_handlers(peer, now + WAKE_GRACE_NS);
}

static bool has_work(const struct node_mailbox *mailbox)
{
    return mailbox->backlog || atomic_load_explicit(&mailbox->ring.tail, memory_order_relaxed) !=
                                   atomic_load_explicit(&mailbox->ring.head, memory_order_relaxed);
}

/* The sender decides, so a target that is inside MPI pays nothing for having a helper. */
bool node_wake_helpers(uint64_t now)
{
    want_debtors(now);
    for (struct node_peer **link = &wanted, *peer; (peer = *link);) {
        struct node_mailbox *mailbox = peer->mailbox;
        if (mailbox == &nobody)
            ring_release(&nobody.ring, nobody.ring.tail);
        if (now >= peer->wake_at && !has_work(mailbox)) {
            peer->wake_gap = 0;
            *link = peer->next_wanted;
            continue;
        }
        link = &peer->next_wanted;
        if (now < peer->wake_at)
            continue;
        if (!node_has_polled(peer))
            node_bell_ring(&mailbox->helper);
        peer->looked_at = now;
        peer->wake_at = now + peer->wake_gap;
        if (peer->wake_gap < WAKE_LAST_NS)
            peer->wake_gap *= 2;
    }
    return wanted;
}
