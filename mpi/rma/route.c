/* Chooses the way that an operation takes to each region of its target, and feeds it the target's runs. */
#include <inttypes.h>

#include "mpi/rma/operation.h"
#include "mpi/rma/sync.h"
#include "transport/transport.h"

enum {
    COARSE_BYTES = 4096, /* blocks under this size are cheaper packed into messages than moved one by one */
    BATCH_BYTES = 4096,  /* up to here a software provider's system calls cost more than a copy */
    ATTACH_BYTES = 32 << 10, /* from here the kernel's one copy may beat the ring's two */
    FEW_ELEMENTS = 64, /* a software provider spends a locked instruction on each, and our handler none */
};

void route_in_parts(struct rma_transfer *transfer, const struct datatype_run *run, size_t most, rma_way *way)
{
    if (LIKELY(run->length * run->count <= most)) {
        way(transfer, run);
        return;
    }
    if (action_is_atomic(transfer->op->action))
        most -= most % transfer->op->target.type->basic->size;
    const size_t blocks = run->length < most ? most / run->length : 1;
    for (size_t block = 0; block < run->count; block += blocks) {
        const MPI_Aint offset = run->offset + (MPI_Aint)block * run->stride;
        const size_t count = run->count - block < blocks ? run->count - block : blocks;
        for (size_t done = 0; done < run->length; done += most) {
            const size_t length = run->length - done < most ? run->length - done : most;
            way(transfer, &(struct datatype_run){offset + (MPI_Aint)done, run->stride, length, count});
        }
    }
}

void route_in_blocks(struct rma_transfer *transfer, const struct datatype_run *run, rma_block_way *way)
{
    struct rma_stream *stream = transfer->op->action == ACTION_PUT ? &transfer->origin : &transfer->result;
    for (size_t block = 0; block < run->count; block++) {
        uint64_t there = (uint64_t)run->offset + block * (uint64_t)run->stride;
        if (stream->dense) {
            way(transfer, stream_take(stream, run->length), there, run->length);
            continue;
        }
        struct datatype_run here;
        for (const uint64_t end = there + run->length;
             there < end && cursor_next(&stream->cursor, end - there, &here);)
            for (size_t i = 0; i < here.count; i++, there += here.length)
                way(transfer, datatype_address(stream->address, here.offset + (MPI_Aint)i * here.stride),
                    there, here.length);
    }
}

/* Judged by the first block: a wrong guess costs only time. */
static inline bool is_coarse(const struct rma_buffer *buffer, size_t bytes, size_t least)
{
    if (!buffer->type || buffer->type->dense)
        return true;
    struct datatype_cursor cursor;
    struct datatype_run run;
    cursor_start(&cursor, buffer->type, buffer->count);
    return cursor_next(&cursor, bytes, &run) && (run.length == bytes || run.length >= least);
}

static inline bool has_coarse_layouts(const struct rma_op *op, size_t least)
{
    return is_coarse(&op->target, op->bytes, least) && is_coarse(&op->origin, op->bytes, least) &&
           is_coarse(&op->result, op->bytes, least);
}

/* A lone operation goes straight to the provider. Those that follow it, or that the end of an active epoch
 * will follow, share packets. */
static inline bool is_worth_batching(const struct rma_op *op)
{
    return fabric_traits.software && op->bytes <= BATCH_BYTES &&
           (peer_state(op->peer) & PEER_PENDING || op->win->started || op->win->fenced);
}

static inline rma_way *choose_for_copy(const struct rma_op *op, const struct rma_region *region)
{
    if (region->mapped)
        return mapped_carry;
    if (transport_is_local(op->peer->world))
        return op->bytes >= ATTACH_BYTES && has_coarse_layouts(op, ATTACH_BYTES) ? bulk_carry : remote_carry;
    return region->registration && !is_worth_batching(op) && has_coarse_layouts(op, COARSE_BYTES)
               ? direct_copy
               : remote_carry;
}

/* One location has one mechanism. On one node that is apply.h's, whoever runs it. Across nodes it is the
 * NIC's for the types that the NIC can update, and otherwise the target's progress lock, under which handlers
 * run and so do the atomics of a provider that leaves them to the CPU. */
static inline rma_way *choose_for_update(const struct rma_op *op, const struct rma_region *region)
{
    const struct window *win = op->win;
    if (win->one_node)
        return region->mapped ? mapped_carry : remote_carry;
    const struct datatype *basic = op->target.type->basic;
    if (!fabric_traits.cpu_atomics && region->registration && direct_can_swap(basic))
        return direct_update;
    if (peer_rank(win, op->peer) == win->rank)
        return mapped_carry;
    if (!fabric_traits.cpu_atomics || !region->registration || transport_is_local(op->peer->world))
        return remote_carry;
    if (win->updates_by_message || is_worth_batching(op) ||
        (fabric_traits.software && op->bytes > FEW_ELEMENTS * basic->size))
        return remote_carry;
    return direct_atomic_most(op) && has_coarse_layouts(op, COARSE_BYTES) ? direct_update : remote_carry;
}

static inline bool has_order(const struct rma_op *op, rma_way *way)
{
    return !op->win->one_node && action_is_atomic(op->action) && way != mapped_carry && op->win->ordered;
}

static enum rma_lane lane_of(const struct rma_op *op, rma_way *way, uint64_t low)
{
    if (way != direct_update)
        return LANE_MESSAGES;
    const bool one_stream = op->target.type->dense && low % op->target.type->basic->size == 0;
    return fabric_traits.updates_in_order && !op->result.type && one_stream && direct_atomic_most(op)
               ? LANE_ORDERED_ATOMICS
               : LANE_UNORDERED;
}

/* Messages are handled in order, but nothing orders them against the fabric's atomics, or those against each
 * other unless the provider says so. Where such updates could meet at a location, the earlier ones end first.
 */
static void keep_order(struct rma_peer *peer, enum rma_lane lane, uint64_t low, uint64_t high)
{
    if ((lane != peer->lane || lane == LANE_UNORDERED) && low < peer->updated_high &&
        peer->updated_low < high)
        flush_peer(peer);
}

/* After the last piece has left, since until then another thread's flush may clear the bounds. */
static inline void note_update(const struct rma_op *op, rma_way *way, uint64_t low, uint64_t high)
{
    if (!has_order(op, way))
        return;
    struct rma_peer *peer = op->peer;
    const enum rma_lane lane = lane_of(op, way, low);
    const bool first = peer->updated_low == peer->updated_high;
    peer->lane = (uint8_t)(first || lane == peer->lane ? lane : LANE_UNORDERED);
    peer->updated_low = first || low < peer->updated_low ? low : peer->updated_low;
    peer->updated_high = first || high > peer->updated_high ? high : peer->updated_high;
}

static inline rma_way *choose(const struct rma_op *op, const struct rma_region *region, uint64_t low,
                              uint64_t high)
{
    rma_way *way = action_is_atomic(op->action) ? choose_for_update(op, region) : choose_for_copy(op, region);
    if (UNLIKELY(peer_state(op->peer) & PEER_OVERDUE) && way != remote_carry)
        flush_peer(op->peer);
    if (has_order(op, way))
        keep_order(op->peer, lane_of(op, way, low), low, high);
    return way;
}

/* The target's next run, as addresses. A pair with padding is given as one element at a time, by its start
 * and its packed size, since it must be updated whole. */
static bool next_run(const struct rma_op *op, struct datatype_cursor *cursor, struct datatype_run *run)
{
    const size_t left = op->bytes - (cursor->total - cursor->left);
    const struct datatype *basic = op->target.type->basic;
    const bool padded = action_is_atomic(op->action) && !basic->dense;
    if (!left || !cursor_next(cursor, padded ? 1 : left, run))
        return false;
    if (padded) {
        run->length = basic->size;
        cursor_seek(cursor, cursor->total - cursor->left + basic->size - 1);
    }
    run->offset = (MPI_Aint)(op->address + (uint64_t)run->offset);
    return true;
}

static inline void start_transfer(struct rma_transfer *transfer, const struct rma_op *op,
                                  struct rma_request *request)
{
    transfer->op = op;
    transfer->request = request;
    stream_start(&transfer->origin, &op->origin);
    stream_start(&transfer->result, &op->result);
}

static void move_within(const struct rma_op *op, const struct rma_region *region, struct rma_request *request,
                        uint64_t low, uint64_t high)
{
    rma_way *way = choose(op, region, low, high);
    if (way == mapped_carry && !action_is_atomic(op->action)) {
        void *target = datatype_address(region->mapped, (MPI_Aint)(op->address - region->span.start));
        const unsigned depth = progress_threaded ? progress_leave() : 0; /* threads copy side by side */
        if (op->action == ACTION_PUT)
            datatype_copy(target, op->target.count, op->target.type, op->origin.address, op->origin.count,
                          op->origin.type);
        else
            datatype_copy(op->result.address, op->result.count, op->result.type, target, op->target.count,
                          op->target.type);
        progress_return(depth);
        return;
    }
    struct rma_transfer transfer;
    start_transfer(&transfer, op, request);
    transfer.region = region;
    struct datatype_run run = {(MPI_Aint)low, 0, op->bytes, 1};
    if (LIKELY(op->target.type->dense) && (!action_is_atomic(op->action) || op->target.type->basic->dense)) {
        way(&transfer, &run);
    } else {
        struct datatype_cursor cursor;
        for (cursor_start(&cursor, op->target.type, op->target.count); next_run(op, &cursor, &run);)
            way(&transfer, &run);
    }
    note_update(op, way, low, high);
}

/* One block of a target buffer that lies in several attached regions. With no transfer, it only checks. */
static int cross_block(const struct rma_op *op, struct rma_transfer *transfer, uint64_t address, size_t left)
{
    const size_t element = action_is_atomic(op->action) ? op->target.type->basic->size : 1;
    for (size_t length; left; address += length, left -= length) {
        struct rma_region region;
        length = dynamic_locate(op->win, op->peer, address, &region)
                     ? region.span.start + region.span.size - address
                     : 0;
        length = length < left ? length - length % element : left;
        if (!length)
            return error_set(MPI_ERR_RMA_RANGE,
                             "%zu bytes at address %#" PRIx64 " are not attached at rank %d", left, address,
                             peer_rank(op->win, op->peer));
        if (transfer) {
            const uint64_t there = address + region.shift;
            region.span.start += region.shift;
            transfer->region = &region;
            rma_way *way = choose(op, &region, address, address + length);
            way(transfer, &(struct datatype_run){(MPI_Aint)there, 0, length, 1});
            note_update(op, way, address, address + length);
            transfer->region = NULL;
        }
    }
    return MPI_SUCCESS;
}

static int cross_regions(const struct rma_op *op, struct rma_transfer *transfer)
{
    struct datatype_cursor cursor;
    struct datatype_run run;
    for (cursor_start(&cursor, op->target.type, op->target.count); next_run(op, &cursor, &run);)
        for (size_t block = 0; block < run.count; block++)
            TRY(cross_block(op, transfer, (uint64_t)run.offset + block * (uint64_t)run.stride, run.length));
    return MPI_SUCCESS;
}

static int move_dynamic(const struct rma_op *op, struct rma_request *request, uint64_t low, uint64_t high)
{
    struct rma_region region;
    if (dynamic_locate(op->win, op->peer, low, &region) && span_holds(&region.span, low, high - low) &&
        !region.shift) {
        move_within(op, &region, request, low, high);
        return MPI_SUCCESS;
    }
    TRY(cross_regions(op, NULL));
    struct rma_transfer transfer;
    start_transfer(&transfer, op, request);
    return cross_regions(op, &transfer);
}

int rma_move(const struct rma_op *op, struct rma_request *request)
{
    MPI_Aint low, high;
    datatype_span(op->target.type, op->target.count, &low, &high);
    /* Another thread may free the types while a way waits for room. */
    const struct rma_buffer *buffers[] = {&op->origin, &op->result, &op->target};
    for (size_t i = 0; UNLIKELY(progress_threaded) && i < 3; i++)
        if (buffers[i]->type)
            datatype_retain(buffers[i]->type);
    atomic_store_explicit(&op->peer->needs_fence, true, memory_order_relaxed);
    flush_give_way(op->peer);
    int status = MPI_SUCCESS;
    if (op->win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        status = move_dynamic(op, request, op->address + (uint64_t)low, op->address + (uint64_t)high);
    else
        move_within(op, &op->peer->memory, request, op->address + (uint64_t)low,
                    op->address + (uint64_t)high);
    for (size_t i = 0; UNLIKELY(progress_threaded) && i < 3; i++)
        if (buffers[i]->type)
            datatype_release(buffers[i]->type);
    return status;
}
