/* The record of one send or receive. Whoever starts one for the program retains its type, which the program
 * may free meanwhile, even during a blocking call, from another thread. */
#pragma once

#include "mpi/core/hooks.h"
#include "mpi/core/request.h"
#include "mpi/datatype/datatype.h"
#include "transport/fabric/fabric.h"
#include "transport/node/copy.h"

/* What a message is matched by, beside the peer that it came from. */
struct p2p_envelope {
    uint64_t context;
    uint32_t tag;
    int32_t source; /* the sender's rank in the communicator, for the status */
};

struct p2p_transfer {
    struct request request;

    /* What was asked for. A transfer leaves these alone, so that it can be started again. */
    void *buffer;
    const struct datatype *type; /* NULL if the buffer is one block */
    MPI_Datatype declared;       /* by the program, which may have freed it since */
    struct site *site;           /* the checker's */
    size_t capacity;             /* in bytes */
    struct p2p_envelope envelope;
    int peer; /* a world rank, MPI_ANY_SOURCE or MPI_PROC_NULL */
    bool any_tag, synchronous;
    bool standard; /* a send of the program's that MPI may buffer or not */

    bool cancelled;
    uint64_t note;      /* the hooks' */
    size_t size;        /* the bytes that move */
    size_t outstanding; /* bytes and answers that are still awaited */
    struct fabric_group block;
    TAILQ_ENTRY(p2p_transfer) link; /* among the posted receives, or the orphans */
    union {
        struct {             /* a send */
            uint32_t serial; /* its number among the messages to that peer */
            struct fabric_region *region;
            MPI_Session session; /* of an orphan */
        };
        struct {                           /* a receive */
            struct match_channel *channel; /* set while it is posted */
            uint64_t order;
            struct p2p_envelope matched;
            int source;     /* the world rank that it matched, or MPI_PROC_NULL */
            size_t offered; /* the message's size, if it was truncated */
        };
    };
};

/* A NULL type means bytes. */
static inline void transfer_set_data(struct p2p_transfer *transfer, const void *buffer, size_t count,
                                     const struct datatype *type)
{
    const bool dense = !type || type->dense;
    transfer->buffer = datatype_address(buffer, type && dense ? type->true_lb : 0);
    transfer->type = dense ? NULL : type;
    transfer->capacity = type ? count * type->size : count;
}

void transfer_pack_layout(const struct p2p_transfer *transfer, size_t offset, void *packed, size_t size);
void transfer_unpack_layout(const struct p2p_transfer *transfer, size_t offset, const void *packed,
                            size_t size);

/* Both copy `size` bytes, from that offset of the message. */
static inline void transfer_pack(const struct p2p_transfer *transfer, size_t offset, void *packed,
                                 size_t size)
{
    if (size == 0)
        return;
    if (LIKELY(!transfer->type))
        node_copy(packed, (const char *)transfer->buffer + offset, size);
    else
        transfer_pack_layout(transfer, offset, packed, size);
}

static inline void transfer_unpack(const struct p2p_transfer *transfer, size_t offset, const void *packed,
                                   size_t size)
{
    if (size == 0)
        return;
    if (LIKELY(!transfer->type))
        node_copy((char *)transfer->buffer + offset, packed, size);
    else
        transfer_unpack_layout(transfer, offset, packed, size);
}
