/* The messages that carry a transfer, and what a rank keeps for each peer.
 *
 *     short        SHORT, with all the data
 *     eager        OFFER with the first fragment, then FRAGMENTs; a synchronous one is answered by TAKEN
 *     block        the same, but all that follows the OFFER is one block of the fabric
 *     rendezvous   OFFER alone. Once it is matched, the receiver reads what it can from the sender's memory,
 *                  sends ASK for the rest, which comes as REPLY and FRAGMENTs or as one WRITTEN, and answers
 *                  TAKEN. If it was waiting, and asks for everything, it may ask for the next few eagerly
 *
 * A FRAGMENT continues the latest OFFER or REPLY. It has no header, so its data fills whole cache lines.
 * A token is the address of a transfer, and means something only to the rank that made it. */
#pragma once

#include "mpi/p2p/transfer.h"
#include "transport/batch.h"
#include "transport/node/segment.h"
#include "transport/transport.h"

enum {
    /* A longer message is cut into fragments, so that the receiver copies one while the sender copies the
     * next. One is a whole packet, less the longest header. */
    P2P_FRAGMENT_MOST = AM_MOST - 2 * CACHE_LINE,
};

enum p2p_kind {
    P2P_SHORT = AM_P2P_FIRST,
    P2P_OFFER,
    P2P_REPLY,
    P2P_FRAGMENT,
    P2P_ASK,
    P2P_WRITTEN,
    P2P_TAKEN,
    P2P_CANCEL,
    P2P_VERDICT,
    P2P_THROTTLE,
    P2P_ORPHAN,
};

struct p2p_offer {
    struct p2p_envelope envelope;
    uint64_t size;
    uint64_t sender;  /* the token, or 0 if it wants no answer */
    uint64_t address; /* of data that the receiver may read, or 0 */
    struct fabric_key key;
    struct node_place place; /* if the receiver can map the data */
    uint32_t eager, block;
    uint64_t note;
};

struct p2p_reply {
    uint64_t receiver, offset;
};

/* So many messages of up to that size need not wait for their receives. */
struct p2p_invitation {
    uint32_t count, size;
};

struct p2p_ask {
    uint64_t sender, receiver;
    uint64_t offset, size;
    uint64_t address; /* where the sender may write those bytes, or 0 */
    struct p2p_invitation invitation;
};

/* WRITTEN and TAKEN: so much comes off the transfer's outstanding. An answer to an offer counts as 1.
 * VERDICT: 1 if the message was cancelled. */
struct p2p_receipt {
    uint64_t token, amount;
};

struct p2p_cancel {
    uint64_t sender, context, serial;
};

/* Nobody waits for this send. The receiver drops it, with a TAKEN, if it can no longer receive it. */
struct p2p_orphan {
    uint64_t context;
    uint32_t serial;
    enum p2p_ending { ENDING_WORLD, ENDING_SESSION, ENDING_COMM } ending;
};

struct p2p_link {
    uint32_t short_below;             /* 0 while the peer throttles this rank */
    uint32_t sent, received;          /* serial numbers, which both sides count and so need not send */
    struct p2p_invitation invitation; /* what is left of the peer's */
    bool local;
    bool throttled;   /* by this rank */
    bool unreachable; /* by cross-memory attach */
    /* Where the next fragment goes: a receive if there is one, or else the unexpected message. */
    struct p2p_transfer *filling;
    struct p2p_message *waiting;
    size_t offset;
};

extern struct p2p_link *p2p_links HIDDEN;
extern bool p2p_unbuffered HIDDEN; /* weak mode: a standard send waits for its receive */
/* Who may still post a receive. */
extern struct p2p_users {
    int sessions;
    bool world_has_begun, world_has_ended;
} p2p_users HIDDEN;

static inline uint64_t transfer_token(const struct p2p_transfer *transfer)
{
    return (uintptr_t)transfer;
}

static inline struct p2p_transfer *transfer_of(uint64_t token)
{
    return (struct p2p_transfer *)(uintptr_t)token;
}

/* Sends a message of the protocol that carries no data. */
void p2p_tell(int peer, enum p2p_kind kind, const void *message, size_t size);
void p2p_send_receipt(int peer, enum p2p_kind kind, uint64_t token, uint64_t amount);

/* A rank that only sends must still hear that it is throttled, before it has sent much more. */
static inline bool p2p_poll_is_due(uint32_t sends, size_t bytes)
{
    return UNLIKELY(sends % LONG_SENDS_BETWEEN_POLLS == 0) &&
           (bytes > P2P_LONG_SEND_BYTES || sends % SENDS_BETWEEN_POLLS == 0);
}

/* Whoever completes a send that may have left in a series calls batch_end_series. */
enum p2p_departure { LEAVE_AT_ONCE, LEAVE_IN_SERIES };

/* The whole of a standard send that is short and finds room. False if nothing was done. */
static inline bool p2p_send_short(int peer, struct p2p_envelope envelope, const void *data, size_t size,
                                  enum p2p_departure departure)
{
    struct p2p_link *link = &p2p_links[peer];
    if (UNLIKELY(size >= link->short_below || hooks))
        return false;
    struct p2p_envelope *message = am_begin(peer, P2P_SHORT, sizeof *message + size);
    if (UNLIKELY(!message))
        return false;
    *message = envelope;
    if (size)
        am_fill(peer, message + 1, data, size);
    am_commit(peer);
    link->sent++;
    if (!link->local && departure == LEAVE_IN_SERIES)
        batch_push_in_series(peer);
    else if (!link->local)
        am_push(peer);
    return true;
}

/* The transfer's request is pending, and the part that says what was asked for is filled in. */
void p2p_send_start(struct p2p_transfer *send, enum p2p_departure departure);
void p2p_receive_start(struct p2p_transfer *receive);
/* Starts a receive of a message that has been taken out of the queues, and frees the message. */
void p2p_receive_message(struct p2p_transfer *receive, struct p2p_message *message);
/* Asks for the message of that serial number back. The request is pending until the verdict. */
void p2p_send_settle(struct p2p_transfer *send, size_t amount); /* of what is outstanding */
void p2p_receive_cancel(struct p2p_transfer *receive);

/* Fetches the data of a rendezvous, whose receive has its size and outstanding set. */
void p2p_fetch(struct p2p_transfer *receive, int peer, const struct p2p_offer *offer, bool awaited);
extern const struct p2p_transfer *p2p_timed HIDDEN;
void p2p_stop_timing(void);

static inline void p2p_receive_advance(struct p2p_transfer *receive, size_t amount)
{
    receive->outstanding -= amount;
    if (receive->outstanding)
        return;
    if (UNLIKELY(receive == p2p_timed))
        p2p_stop_timing();
    request_complete(&receive->request);
}

void p2p_sender_finish(void);
void p2p_receiver_start(void);
void p2p_fetch_start(void);

/* ---- spare records of one size, so that the short paths call no allocator. */
enum { POOL_BLOCK = 288, POOL_SPARES_MOST = 1024 };

struct pool_block {
    struct pool_block *next;
};

struct pool {
    struct pool_block *first;
    size_t spares;
};

extern struct pool p2p_pool HIDDEN;

/* POOL_BLOCK bytes, not cleared. */
static inline void *pool_take(void)
{
    struct pool_block *block = p2p_pool.first;
    if (UNLIKELY(!block))
        return runtime_realloc(NULL, 1, POOL_BLOCK);
    p2p_pool.first = block->next;
    p2p_pool.spares--;
    return block;
}

static inline void pool_give(void *memory)
{
    if (UNLIKELY(p2p_pool.spares == POOL_SPARES_MOST)) {
        free(memory);
        return;
    }
    struct pool_block *block = memory;
    block->next = p2p_pool.first;
    p2p_pool.first = block;
    p2p_pool.spares++;
}
