/* The queues of posted receives and of unexpected messages.
 *
 * Each pair of a context and a peer has queues of its own, and so has each context's MPI_ANY_SOURCE. A search
 * therefore passes over other tags only. If it passes over many, it files them in queues by tag, so that no
 * search passes over them again. What is filed is older than what is not, and so is searched first. */
#pragma once

#include "mpi/p2p/protocol.h"

enum match_queue { MATCH_BY_PEER, MATCH_BY_CONTEXT, MATCH_QUEUES };

/* A message that came before its receive. It stands in its peer's queue and in that of MPI_ANY_SOURCE. */
struct p2p_message {
    TAILQ_ENTRY(p2p_message) links[2 * MATCH_QUEUES]; /* the second half once it is filed by tag */
    struct match_channel *channels[MATCH_QUEUES];
    struct p2p_offer offer;
    int peer;
    uint32_t serial;
    size_t arrived;             /* bytes of data so far */
    struct comm *comm;          /* once a matched probe has taken it */
    struct fabric_group block;  /* pending while the rest of the data is on its way here */
    struct p2p_transfer *taker; /* the receive that waits for that */
    char data[];
};

void match_start(int peers);
/* Frees the messages that are left. */
void match_finish(void);

/* Takes out and returns the earliest message that the receive matches. With none, posts the receive. */
struct p2p_message *match_or_post(struct p2p_transfer *receive);
void match_unpost(struct p2p_transfer *receive);
/* Takes out and returns the earliest posted receive that matches, or NULL. */
struct p2p_transfer *match_arrival(int peer, const struct p2p_envelope *envelope);

/* receiver.c: queues a message that has come before its receive. */
struct p2p_message *p2p_message_keep(int peer, const struct p2p_offer *offer, const void *data,
                                     size_t arrived);
void match_add_message(struct p2p_message *message);
void match_remove_message(struct p2p_message *message);
/* Both leave the message in its queues, and give NULL if there is none. */
struct p2p_message *match_probe(const struct p2p_transfer *pattern);
struct p2p_message *match_serial(int peer, uint64_t context, uint32_t serial);
void match_each_message(void (*visit)(void *message));
