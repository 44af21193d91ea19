/* One put, get or accumulate on its way: operation.c checks it, route.c cuts its target into runs and picks a
 * way for them, and the ways carry them. */
#ifndef ORIEL_RMA_OPERATION_H
#define ORIEL_RMA_OPERATION_H

#include <string.h>

#include "mpi/core/request.h"
#include "mpi/datatype/cursor.h"
#include "mpi/rma/window.h"

/* What is done at the target. The reductions' numbers are their handles' distance from MPI_OP_NULL. */
enum rma_action {
    ACTION_SUM = 1,
    ACTION_MIN,
    ACTION_MAX,
    ACTION_PROD,
    ACTION_BAND = 8,
    ACTION_BOR,
    ACTION_BXOR,
    ACTION_LAND = 16,
    ACTION_LOR,
    ACTION_LXOR,
    ACTION_REPLACE = 28,
    ACTION_NO_OP,
    ACTION_REDUCTIONS = 32,
    ACTION_COMPARE_SWAP = ACTION_REDUCTIONS,
    ACTION_PUT, /* these two are not atomic */
    ACTION_GET,
};

static inline bool action_is_atomic(enum rma_action action)
{
    return action < ACTION_PUT;
}

static inline MPI_Op action_op(enum rma_action action)
{
    return (MPI_Op)((uintptr_t)MPI_OP_NULL + action);
}

/* A call's arguments as the program gave them. A side that the call does not have is NULL. */
struct rma_side {
    const void *address;
    MPI_Count count;
    MPI_Datatype datatype;
};

struct rma_call {
    enum rma_action action; /* 0 for an accumulate, whose op has yet to be checked */
    MPI_Op op;
    const struct rma_side *origin, *result; /* a get's buffer is its result */
    const void *compare;
    int rank;
    MPI_Aint displacement;
    MPI_Count target_count;
    MPI_Datatype target_datatype;
    MPI_Win win;
    MPI_Request **request; /* set for the request forms */
};

struct rma_buffer {
    void *address;
    size_t count;
    const struct datatype *type; /* NULL if the operation has no such side */
};

/* A checked operation. */
struct rma_op {
    struct window *win;
    struct rma_peer *peer;
    enum rma_action action;
    struct rma_buffer origin, result, target;
    const void *compare;
    uint64_t address; /* of the target buffer, in the target's process */
    size_t bytes;     /* that move */
};

/* Counts the pieces of one operation that have yet to complete locally. */
struct rma_request {
    struct request request;
    struct fabric_group pieces;
    struct rma_peer *peer;
};

/* operation.c */
int rma_operate(const struct rma_call *call);
/* Starts a checked operation. request may be NULL. Fails only for a range outside a dynamic window. */
int rma_issue(const struct rma_op *op, MPI_Request *request);

static inline void rma_request_release(struct rma_request *request)
{
    if (request && --request->pieces.pending == 0)
        request->pieces.finished(&request->pieces);
}

/* One of the origin's buffers, read or written in the order of its type map. */
struct rma_stream {
    char *address; /* of the next byte if it is dense, or else of the buffer */
    bool dense;
    struct datatype_cursor cursor;
};

static inline void stream_start(struct rma_stream *stream, const struct rma_buffer *buffer)
{
    stream->dense = !buffer->type || buffer->type->dense;
    stream->address = buffer->address;
    if (!stream->dense)
        cursor_start(&stream->cursor, buffer->type, buffer->count);
    else if (buffer->type)
        stream->address = datatype_address(buffer->address, buffer->type->true_lb);
}

/* Passes over the next bytes of a dense stream. */
static inline char *stream_take(struct rma_stream *stream, size_t bytes)
{
    stream->address += bytes;
    return stream->address - bytes;
}

static inline void stream_read(struct rma_stream *stream, void *packed, size_t bytes)
{
    if (stream->dense)
        memcpy(packed, stream_take(stream, bytes), bytes);
    else
        cursor_pack(&stream->cursor, stream->address, packed, bytes);
}

/* The next bytes, packed: where they are if it is dense, or else in the staging buffer. */
static inline const char *stream_borrow(struct rma_stream *stream, void *staging, size_t bytes)
{
    if (stream->dense)
        return stream_take(stream, bytes);
    cursor_pack(&stream->cursor, stream->address, staging, bytes);
    return staging;
}

static inline void stream_write(struct rma_stream *stream, const void *packed, size_t bytes)
{
    if (stream->dense)
        memcpy(stream_take(stream, bytes), packed, bytes);
    else
        cursor_unpack(&stream->cursor, stream->address, packed, bytes);
}

static inline void stream_skip(struct rma_stream *stream, size_t bytes)
{
    if (stream->dense)
        stream->address += bytes;
    else
        cursor_seek(&stream->cursor, stream->cursor.total - stream->cursor.left + bytes);
}

/* An operation while it is being issued. */
struct rma_transfer {
    const struct rma_op *op;
    const struct rma_region *region;
    struct rma_request *request; /* or NULL */
    struct rma_stream origin, result;
};

/* A way carries a run of whole elements, whose offset is an address at the target, and advances the streams.
 */
typedef void rma_way(struct rma_transfer *transfer, const struct datatype_run *run);

/* route.c */
int rma_move(const struct rma_op *op, struct rma_request *request);
/* Hands the run on in parts of at most that many bytes. */
void route_in_parts(struct rma_transfer *transfer, const struct datatype_run *run, size_t most, rma_way *way);
/* Hands on a put's or get's run in blocks that are contiguous at both ends. */
typedef void rma_block_way(struct rma_transfer *transfer, char *here, uint64_t there, size_t size);
void route_in_blocks(struct rma_transfer *transfer, const struct datatype_run *run, rma_block_way *way);

rma_way mapped_carry;  /* mapped.c: loads, stores and CPU atomics */
rma_way remote_carry;  /* remote.c: active messages */
rma_way bulk_carry;    /* bulk.c: cross-memory attach */
rma_way direct_copy;   /* direct.c: the fabric's reads and writes */
rma_way direct_update; /* direct.c: the fabric's atomics */

/* How many elements one of the fabric's atomic calls takes for this operation; 0 if it lacks it. */
size_t direct_atomic_most(const struct rma_op *op);
/* Whether a NIC that applies atomics itself can update this type at all. */
bool direct_can_swap(const struct datatype *basic);

/* Runs one small operation if the target's lock is free, as if under it, and waits. False if it was not free.
 */
bool remote_try_locked(const struct rma_op *op, enum rma_lock lock);
void remote_finish(void);

/* dynamic.c: copies out the attached region that holds the address, asking the target if it must. */
bool dynamic_locate(struct window *win, struct rma_peer *peer, uint64_t address, struct rma_region *region);
void dynamic_clear(struct window *win);

struct rma_shortcut {
    struct window *win;
    struct rma_peer *peer;
    char *target;
    size_t bytes; /* 0 also for a predefined type that is not dense: the caller must refuse it */
};

/* What all short paths share: where `count` of a predefined type lie in a peer's mapped memory, if every
 * check passes. Otherwise the call takes the long path, which says what is wrong. */
static inline __attribute__((always_inline)) bool rma_shortcut(struct rma_shortcut *found, MPI_Win handle,
                                                               int rank, MPI_Aint displacement,
                                                               MPI_Count count, MPI_Datatype datatype)
{
    struct window *win = handle_lookup(handle, HANDLE_WIN);
    if (UNLIKELY(!win || (unsigned)rank >= (unsigned)win->size))
        return false;
    struct rma_peer *peer = &win->peers[(unsigned)rank];
    KEEP_IN_REGISTER(peer);
    /* One comparison covers the epoch, the mapping, a negative displacement and overflow. */
    if (UNLIKELY((uint64_t)displacement >= atomic_load_explicit(&peer->open_limit, memory_order_acquire))) {
        if ((uint64_t)displacement >= peer->short_limit ||
            !atomic_load_explicit(&win->fenced, memory_order_acquire))
            return false;
        atomic_store_explicit(&win->used, true, memory_order_relaxed);
    }
    const size_t index = (uintptr_t)datatype - DATATYPE_FIRST;
    if (UNLIKELY(index >= DATATYPE_PREDEFINED))
        return false;
    if (UNLIKELY(count < 0 || count > INT32_MAX))
        return false;
    const size_t bytes = (size_t)count * datatype_dense_size[index];
    char *target = peer->base + (uint64_t)displacement * peer->unit;
    *found = (struct rma_shortcut){win, peer, target, bytes};
    return LIKELY((uintptr_t)target + bytes <= peer->end);
}

#endif
