/* What a link is asked to do to a target's memory. */
#pragma once

#include "transport/fabric/fabric.h"
#include "transport/node/copy.h"

/* Below LINK_REDUCTIONS, any number is a reduction that link_apply knows. Those with a name here may be left
 * to a processor's or an adapter's atomics. */
enum link_action {
    LINK_SUM = 1,
    LINK_MIN,
    LINK_MAX,
    LINK_PROD,
    LINK_BAND = 8,
    LINK_BOR,
    LINK_BXOR,
    LINK_LAND = 16,
    LINK_LOR,
    LINK_LXOR,
    LINK_REPLACE = 28,
    LINK_NO_OP,
    LINK_REDUCTIONS = 32,
    LINK_COMPARE_SWAP = LINK_REDUCTIONS,
    LINK_PUT, /* these two are not atomic */
    LINK_GET,
    LINK_ACTIONS,
};

static inline bool link_is_update(enum link_action action)
{
    return action < LINK_PUT;
}

/* The floor above numbers its types of element, and describes each before the start. Type 0 is the byte of a
 * put or get. */
struct link_type {
    uint8_t size;   /* packed; a type with padding has a size that is no power of two */
    uint8_t number; /* enum fabric_type, or FABRIC_TYPES for any other */
};
enum { LINK_TYPES = 256 };
extern struct link_type link_types[LINK_TYPES] HIDDEN;

/* count blocks of length bytes; block i begins at address + i * stride. */
struct link_run {
    uint64_t address;
    int64_t stride;
    size_t length, count;
};

/* The buffers are packed, and NULL where the action has none. */
struct link_work {
    uint8_t action; /* enum link_action */
    uint8_t type;
    const char *operand, *compare;
    char *result;
};

/* The floor above's loops: they do the work on a run of this process's memory, with nothing to keep others
 * away. */
typedef void link_loops(const struct link_work *work, const struct link_run *run);
extern link_loops *link_apply HIDDEN;

/* Follows one operation at its origin. Each piece that still uses its buffers counts in pending, and finished
 * runs, like a handler, when that falls to 0. The other two serve buffers that are not contiguous, by the
 * position in their packed form. Any of the three may be left out. */
struct link_client {
    size_t pending;
    bool failed; /* its memory was no longer attached */
    void (*finished)(struct link_client *client);
    void (*pack)(struct link_client *client, size_t position, void *packed, size_t bytes);
    void (*unpack)(struct link_client *client, size_t position, const void *packed, size_t bytes);
};

static inline void link_client_release(struct link_client *client)
{
    if (client && --client->pending == 0 && client->finished)
        client->finished(client);
}

/* The next part of an operation: a run of whole elements, in the target's addresses. Where it sends or
 * fetches and the work has no buffer for that, the client packs or unpacks. */
struct link_piece {
    struct link_work work;
    struct link_run run;
    size_t position; /* of its first byte in the operation */
    bool sends, fetches;
    bool whole;    /* the operation is this one block */
    bool notifies; /* a notification follows it */
    struct link_client *client;
};

static inline size_t run_bytes(const struct link_run *run)
{
    return run->length * run->count;
}

/* The first whole blocks of a piece with at most that many bytes, or else whole elements of its first. */
static inline struct link_run piece_prefix(const struct link_piece *piece, size_t most)
{
    struct link_run run = piece->run;
    if (LIKELY(run_bytes(&run) <= most))
        return run;
    run.count = run.length <= most ? most / run.length : 1;
    if (run.length > most)
        run.length = most - most % link_types[piece->work.type].size;
    return run;
}

static inline bool piece_is_contiguous(const struct link_piece *piece)
{
    return (!piece->sends || piece->work.operand) && (!piece->fetches || piece->work.result);
}

/* Copies the first bytes that a piece sends. */
static inline void piece_read(const struct link_piece *piece, void *packed, size_t bytes)
{
    if (piece->work.operand)
        node_copy(packed, piece->work.operand, bytes);
    else
        piece->client->pack(piece->client, piece->position, packed, bytes);
}

/* Delivers the first bytes that a piece fetches. */
static inline void piece_write(const struct link_piece *piece, const void *packed, size_t bytes)
{
    if (piece->work.result)
        node_copy(piece->work.result, packed, bytes);
    else
        piece->client->unpack(piece->client, piece->position, packed, bytes);
}
