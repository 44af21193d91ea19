/* Opens the mailboxes, drains our own, and wakes other ranks' threads. */
#include "transport/node/node.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "runtime/settings.h"
#include "transport/node/arena.h"

enum { FIRST_NUDGE_NS = 2000, OWED_NUDGE_NS = 100000, LAST_NUDGE_NS = 1000000, BURST = 128 };
enum { SMALLEST_PAGE = 4096 };

struct node_mailbox *node_self;
struct node_peer **node_peer_of;
static struct node_peer *urged;
static uint64_t received; /* our ring's head, kept apart from the line that senders poll */

void node_announce(void)
{
    if (!node_self)
        arena_announce();
}

/* Once for the process: shared memory that the program holds outlives MPI_Finalize. */
void node_open(void)
{
    if (node_self)
        return;
    const size_t count = (size_t)runtime_job.node_size;
    struct node_mailbox *mailboxes = arena_open(count * sizeof *mailboxes);
    struct node_peer *peers = runtime_alloc(count, sizeof *peers);
    const bool attach = setting_number(SETTING_CMA, 1);
    node_peer_of = runtime_alloc((size_t)runtime_job.size, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        peers[i].mailbox = &mailboxes[i];
        peers[i].sender.ring = &mailboxes[i].ring;
        peers[i].attach = attach ? ATTACH_UNTRIED : ATTACH_FORBIDDEN;
        node_peer_of[runtime_job.node_peers[i]] = &peers[i];
    }
    node_self = &mailboxes[runtime_job.node_rank];
    node_self->pid = getpid();
    node_self->address = node_self;
    /* Where Yama restricts attaching, this admits the launcher's other children and no one else. */
    if (attach && count > 1)
        (void)prctl(PR_SET_PTRACER, getppid());
}

/* Otherwise each page of the bulk area would stall some message of the first lap, on both sides. */
void node_warm(struct node_peer *peer)
{
    for (size_t line = 0; line < RING_LINES; line += SMALLEST_PAGE / CACHE_LINE)
        (void)*(const volatile char *)peer->mailbox->ring.bulk[line];
    peer->warm = true;
}

bool node_poll(am_handler *const *handlers)
{
    struct ring *ring = &node_self->ring;
    unsigned handled = 0;
    for (const struct ring_cell *cell; handled < BURST && (cell = ring_peek(ring, received)); handled++) {
        char *message;
        const size_t size = cell->size;
        received = ring_advance(ring, received, size, &message);
        handlers[cell->kind](runtime_job.node_peers[cell->sender], message, size);
        ring_release(ring, received);
    }
    return handled;
}

void node_bell_wait(node_bell *bell, uint64_t nanoseconds)
{
    const struct timespec limit = {(time_t)(nanoseconds / 1000000000), (long)(nanoseconds % 1000000000)};
    syscall(SYS_futex, bell, FUTEX_WAIT, 1, nanoseconds ? &limit : NULL, NULL, 0);
}

void node_bell_wake(node_bell *bell)
{
    if (atomic_exchange(bell, 0))
        syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool node_has_polled(struct node_peer *peer)
{
    const uint64_t before = peer->polls_seen;
    peer->polls_seen = atomic_load_explicit(&peer->mailbox->polls, memory_order_relaxed);
    return peer->polls_seen != before || peer->polls_seen % 2;
}

void node_urge(struct node_peer *peer)
{
    if (!peer->nudge_gap) {
        peer->next_urged = urged;
        urged = peer;
    }
    peer->nudge_gap = FIRST_NUDGE_NS;
    peer->nudge_at = 0;
}

/* A wait may name no peer, so a rank that has messages left for us says so. It sets its backlog first. */
static void urge_debtors(uint64_t now)
{
    if (!atomic_load_explicit(&node_self->owed, memory_order_relaxed) ||
        !atomic_exchange(&node_self->owed, false))
        return;
    for (int i = 0; i < runtime_job.node_size; i++) {
        struct node_peer *peer = node_peer_of[runtime_job.node_peers[i]];
        if (!peer->nudge_gap && peer->mailbox->backlog) {
            node_urge(peer);
            peer->nudge_at = now + OWED_NUDGE_NS;
        }
    }
}

static bool has_work(const struct node_mailbox *mailbox)
{
    return mailbox->backlog || atomic_load_explicit(&mailbox->ring.tail, memory_order_relaxed) !=
                                   atomic_load_explicit(&mailbox->ring.head, memory_order_relaxed);
}

/* The sender decides, so a target that is inside MPI pays nothing for having a helper. */
void node_nudge(uint64_t now)
{
    urge_debtors(now);
    for (struct node_peer **link = &urged, *peer; (peer = *link);) {
        struct node_mailbox *mailbox = peer->mailbox;
        if (!has_work(mailbox)) {
            peer->nudge_gap = 0;
            *link = peer->next_urged;
            continue;
        }
        link = &peer->next_urged;
        if (now < peer->nudge_at)
            continue;
        if (!node_has_polled(peer))
            node_bell_ring(&mailbox->helper);
        peer->nudge_at = now + peer->nudge_gap;
        if (peer->nudge_gap < LAST_NUDGE_NS)
            peer->nudge_gap *= 2;
    }
}
