/* The structures of a window's links. Only the files of this directory change them.
 *
 * A link is in one of these states:
 *
 *     idle     nothing is under way, and a flush has nothing to wait for
 *     busy     pieces are in flight, or messages are unconfirmed; new operations go at once
 *     queued   also busy: it is paused, or an operation has found no room, so later ones wait in its queue
 *
 * The progress lock guards all of it. What is atomic may be read without that lock, and what is settled when
 * a link or a set opens never changes. It always holds that:
 *
 *   - a link with anything in its queue or in flight, control words apart, is busy and in its set's list;
 *   - serial numbers rise along each list of flights;
 *   - messages are confirmed in the order in which they were sent. */
#pragma once

#include "transport/link/directory.h"
#include "transport/link/gate.h"
#include "transport/link/region.h"
#include "transport/node/attach.h"

struct link;

/* How far a completion reaches. Each level includes those before it. */
enum link_level {
    LINK_LOCALLY,   /* the origin's buffers are free or filled */
    LINK_DELIVERED, /* the target's memory holds the data */
    LINK_REMOTELY,  /* and its counters have the notifications */
    LINK_WHOLLY,    /* control words are updated too, and nothing refers to the window */
    LINK_LEVELS,
};

/* What a rank exposes. The two numbers mean something only to the floor above. */
struct link_card {
    struct link_region memory, control;
    uint64_t unit, offset; /* the offset reaches only the ranks of the same node */
};

/* Each rank has one in each window, in the node's shared memory. Messages name a window by its address. */
struct link_control {
    struct gate gate;
    struct link_set *set;
    struct link_card card;
    _Alignas(CACHE_LINE) _Atomic uint64_t words[];
};

/* Sequentially consistent, so it releases what came before and acquires what the word's last update did. */
static inline uint64_t control_update(_Atomic uint64_t *word, enum link_action action, uint64_t operand,
                                      uint64_t expected)
{
    if (action == LINK_SUM)
        return atomic_fetch_add(word, operand);
    if (action == LINK_NO_OP)
        return atomic_load(word);
    atomic_compare_exchange_strong(word, &expected, operand);
    return expected;
}

/* handover.c */
struct link_handover {
    enum { HANDOVER_NOT_BEGUN, HANDOVER_EARLY, HANDOVER_PAUSED, HANDOVER_DONE } stage;
    struct link_client unquiet;
};

/* One rank's side of a window. */
struct link_set {
    int rank, size;
    bool spans_nodes, dynamic;
    bool ordered;                 /* updates must keep their order */
    uint64_t granularity;         /* the bytes that an update is expected to have, or 0; see kinds.h */
    struct gate_users neighbours; /* the window's ranks on this node */
    struct link *_Atomic *links;  /* by rank; until its first use, each is a link with no set */

    struct link_control *control;
    struct directory directory;
    bool connected;          /* the directory is there */
    struct node_place *held; /* by link_set_map_neighbours */
    size_t held_count;
    /* The making of a link needs this alone. Attachments and known regions change under both locks, so either
     * is enough to read them. It is taken after the progress lock, and never held in a wait. */
    pthread_mutex_t mutex;
    struct link *_Atomic opened; /* all of them */

    struct link *_Atomic listed; /* all that are busy, and some that were */
    unsigned walkers;            /* threads that wait with a place in that list, which must then not shrink */
    atomic_uint faults;          /* links with one that is not yet reported */
    void *parkings;              /* handler.c: a set of spans, by the origin's rank */
    void *attachments;           /* dynamic.c: likewise, by address */
    struct detached_regions *detached;
    struct link_handover handover;
};

/* Work in a link's queue. step is like a handler; it returns true when done, and may then free itself. */
struct link_task {
    bool (*step)(struct link_task *task, struct link *link);
    STAILQ_ENTRY(link_task) next;
};

/* message.c. All but the last two are serial numbers. */
struct link_messages {
    uint64_t written, signalled; /* the latest that has no answer: of data, and of control */
    uint64_t flushed;            /* what written was at the latest local completion */
    uint64_t asked, confirmed;   /* the latest that will be answered, and that is known to be handled */
    uint64_t holding;            /* the latest call that the target may hold the link for */
    uint64_t marked, ring_mark;  /* within a node: the ring's position after that message */
    size_t held_bytes, due_bytes;
};

/* neighbour.c: the long block that the first operation of the queue is moving. */
struct link_bulk {
    enum { BULK_NONE, BULK_BY_RING, BULK_SHARED } stage;
    size_t sent;
    struct attach_turn turn;
    struct link_client helper;
    bool helped;
};

/* adapter.c */
struct link_updates {
    struct update_range {
        uint64_t low, high, serial;
        unsigned lanes;
    } earlier, current; /* of the operations before the latest one, and of that one */
    /* Of puts and updates: those since the last local completion was noticed, and those before it. */
    struct update_range written, flushed;
    bool was_flushed;
    bool swapping; /* a compare-and-swap of a loop has left, and is not judged yet */
    struct link_client swap;
    uint64_t expected, seen;
};

/* dynamic.c. It lives until it is answered. */
struct link_question {
    enum { QUESTION_NONE, QUESTION_ASKED, QUESTION_REFUSED } stage;
};

/* dynamic.h: the mapped regions that were used last. They change under the set's mutex, while the version is
 * odd, and are read with no lock. */
enum { LINK_RECENT_MAPPINGS = 8 };
struct link_mappings {
    atomic_uint version;
    struct link_mapping {
        _Atomic uint64_t start, size;
        char *_Atomic mapped;
    } recent[LINK_RECENT_MAPPINGS];
};

/* A kind of link. carry takes as much of the piece as it can, from its start, and returns how many bytes. */
typedef size_t link_kind(struct link *link, const struct link_piece *piece, const struct link_region *region);

struct link {
    atomic_bool busy, queued;
    bool paused, listed, active, faulted;
    bool local;  /* the target is on this node */
    bool stream; /* its handler can hold our messages */
    int rank, peer;
    struct link_set *set;
    link_kind *carry;
    struct link_control
        *control; /* the target's, if processors apply its updates and we can be one of them */
    struct link_card card;
    struct link *next_opened, *next_listed, *next_active;

    STAILQ_HEAD(, link_task) tasks;
    uint64_t tasks_queued, tasks_done;
    bool confirm_when_drained;

    uint64_t serial;                                /* of the latest piece or message */
    TAILQ_HEAD(, link_flight) flights[LINK_LEVELS]; /* by the first level that waits for them */
    STAILQ_HEAD(, link_flight) unsent;              /* of control words: no room yet, or not their turn */
    size_t transfers;                               /* flights that no message is ordered with */
    uint64_t pushed_at;

    struct link_messages messages;
    struct link_bulk bulk;
    struct link_updates updates;

    void *known_regions; /* dynamic.c: a set of spans */
    const struct link_region *_Atomic latest_region;
    atomic_bool maps_regions;
    struct link_mappings mappings;
    struct link_question question;
    uint64_t refused_as_detached; /* the latest address that was */
};

/* In the target's process. */
static inline uint64_t link_word_address(const struct link *link, size_t word)
{
    return link->card.control.span.start + offsetof(struct link_control, words) + word * sizeof(uint64_t);
}

/* What a message calls the target's side of the window, and the way back at the target. */
static inline uint64_t link_name(const struct link *link)
{
    return link->card.control.span.start;
}

static inline struct link_set *link_set_named(uint64_t name)
{
    return ((const struct link_control *)(uintptr_t)name)->set;
}
