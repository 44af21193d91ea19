/* Each rank's mailbox in the node's common memory: its ring, and the words by which others wake it. */
#pragma once

#include "transport/node/memory.h"
#include "transport/node/ring.h"
#include "transport/node/trial.h"

/* A futex that a sleeper sets to 1 before its last look for work, and that a waker clears. */
typedef _Atomic uint32_t node_bell;

enum { NODE_GATE_SLOTS = 16 };

struct node_mailbox {
    _Alignas(RING_APART) node_bell waiters; /* every sender reads it, and it changes only around sleep */
    _Alignas(RING_APART) node_bell helper;
    atomic_bool backlog; /* it has tasks that only its own progress can finish */
    atomic_bool owed;    /* some rank's backlog is for this one, or a guest has gone */
    atomic_bool gone;    /* its owner has finished */
    pid_t pid;
    const void *address;                         /* of this mailbox in its owner's process */
    _Alignas(RING_APART) _Atomic uint64_t polls; /* rises as the program polls, and is odd inside a poll */
    /* Where its threads name the gate of a window that they are passing with an atomic. */
    _Alignas(RING_APART) _Atomic uint64_t gate_slots_taken;
    struct {
        _Alignas(CACHE_LINE) _Atomic uint64_t name;
    } gate_slots[NODE_GATE_SLOTS];
    struct ring ring;
};

struct node_peer {
    struct ring_sender sender;
    struct node_mailbox *mailbox;
    uint64_t polls_seen, looked_at, wake_at, wake_gap; /* the gap is 0 unless it is listed */
    uint64_t sent_at;                                  /* our own polls, when we last sent to it */
    struct node_peer *next_wanted;
    struct node_peer *next;  /* of those that have not gone */
    struct node_place place; /* of a guest's mailbox */
    unsigned alias;          /* our number among its peers */
    size_t warm_below;       /* the pages that a shorter message takes in its ring are in our page table */
    unsigned cold_messages;  /* longer ones that it has been sent */
    struct trial filling;    /* of the ways to copy into its ring */
    enum { ATTACH_UNTRIED, ATTACH_ALLOWED, ATTACH_FORBIDDEN } attach;
};

/* The values of ORIEL_CMA. */
extern enum node_copying { COPY_BY_RING, COPY_BY_TRIAL, COPY_BY_ATTACH } node_copying;
extern struct node_mailbox *node_self;
/* It is read without the lock, so it grows by a copy, and the old one stays. */
extern struct node_peer **_Atomic node_peer_table HIDDEN;

/* NULL for other nodes. Acquire: a new table is whole. */
static inline struct node_peer *node_peer_of(int peer)
{
    return atomic_load_explicit(&node_peer_table, memory_order_acquire)[peer];
}

/* A runtime_exchange goes between the two. */
void node_announce(void);
void node_open(void);
void node_close(void);

/* Follows the table of peers, and lets go of the memory of guests that have finished or died. */
void node_update(void);
/* Whether a peer's mailbox lies in that file. */
bool node_uses_file(uint32_t file);
/* Maps a guest's mailbox. Its file has been adopted, and is released when its last guest has gone. */
void node_admit(int peer, const struct node_place *mailbox);

void node_warm(struct node_peer *peer, size_t size);
bool node_poll(am_handler *const *handlers);

void node_bell_wait(node_bell *bell, uint64_t nanoseconds); /* 0 has no limit */
void node_bell_wake(node_bell *bell);

static inline void node_bell_ring(node_bell *bell)
{
    if (UNLIKELY(atomic_load_explicit(bell, memory_order_relaxed)))
        node_bell_wake(bell);
}

/* Since the last call, or it is in a poll now. */
bool node_has_polled(struct node_peer *peer);

/* We need that peer's handlers to run. From that time on, and until it has no work left, node_wake_helpers
 * wakes its helper whenever it stays away from MPI. That returns false once no peer is wanted. */
void node_want_handlers(struct node_peer *peer, uint64_t from);
bool node_wake_helpers(uint64_t now);

/* How many more times our own helper will look in unasked, if it finds nothing to do. Changed under the
 * progress lock. */
extern atomic_uint node_timer HIDDEN;
enum { NODE_TIMER_LOOKS = 12 };

/* For work that must go on if the program leaves MPI. */
static inline void node_start_timer(void)
{
    if (UNLIKELY(atomic_load_explicit(&node_timer, memory_order_relaxed) != NODE_TIMER_LOOKS) &&
        atomic_exchange(&node_timer, NODE_TIMER_LOOKS) == 0)
        node_bell_wake(&node_self->helper);
}
