/* The way through the fabric's own reads, writes and atomics, on registered memory. */
#include "mpi/rma/apply.h"
#include "mpi/rma/sync.h"

enum { STAGED_BYTES = 8192 };

static struct fabric_group *group_of(const struct rma_transfer *transfer, bool borrows)
{
    return borrows && transfer->request ? &transfer->request->pieces
                                        : flush_group(&transfer->op->peer->issued);
}

static void copy_block(struct rma_transfer *transfer, char *here, uint64_t there, size_t size)
{
    const struct rma_op *op = transfer->op;
    const struct fabric_key *key = &transfer->region->key;
    const int peer = op->peer->world;
    for (size_t done = 0, part; done < size; done += part) {
        part = size - done < fabric_traits.most_bytes ? size - done : fabric_traits.most_bytes;
        const bool put = op->action == ACTION_PUT, borrows = !put || part > fabric_traits.copied_bytes;
        struct fabric_group *group = group_of(transfer, borrows);
        PROGRESS_UNTIL(put ? fabric_write(peer, here + done, part, there + done, key, group)
                           : fabric_read(peer, here + done, part, there + done, key, group));
        flush_owe(op->win, op->peer, PEER_ISSUED | (borrows ? PEER_BORROWS : 0));
    }
}

void direct_copy(struct rma_transfer *transfer, const struct datatype_run *run)
{
    route_in_blocks(transfer, run, copy_block);
}

static enum fabric_op fabric_op_of(enum rma_action action)
{
    static const enum fabric_op ops[] = {[ACTION_SUM] = FABRIC_SUM,
                                         [ACTION_MIN] = FABRIC_MIN,
                                         [ACTION_MAX] = FABRIC_MAX,
                                         [ACTION_PROD] = FABRIC_PROD,
                                         [ACTION_BAND] = FABRIC_BAND,
                                         [ACTION_BOR] = FABRIC_BOR,
                                         [ACTION_BXOR] = FABRIC_BXOR,
                                         [ACTION_LAND] = FABRIC_LAND,
                                         [ACTION_LOR] = FABRIC_LOR,
                                         [ACTION_LXOR] = FABRIC_LXOR,
                                         [ACTION_REPLACE] = FABRIC_REPLACE,
                                         [ACTION_NO_OP] = FABRIC_READ,
                                         [ACTION_COMPARE_SWAP] = FABRIC_COMPARE_SWAP};
    return ops[action];
}

static enum fabric_type bits_of(const struct datatype *basic)
{
    return (enum fabric_type)(FABRIC_UINT8 + 2 * __builtin_ctzl(basic->size));
}

bool direct_can_swap(const struct datatype *basic)
{
    return basic->element <= ELEMENT_DOUBLE && fabric_atomic_most(FABRIC_COMPARE_SWAP, bits_of(basic), true);
}

size_t direct_atomic_most(const struct rma_op *op)
{
    const struct datatype *basic = op->target.type->basic;
    if (basic->element > ELEMENT_DOUBLE)
        return 0;
    return fabric_atomic_most(fabric_op_of(op->action), (enum fabric_type)basic->element, op->result.type);
}

static void issue_atomic(const struct rma_transfer *transfer, const struct fabric_atomic *atomic,
                         uint64_t address, struct fabric_group *group)
{
    PROGRESS_UNTIL(fabric_atomic(transfer->op->peer->world, atomic, address, &transfer->region->key, group));
}

static void await_atomic(const struct rma_transfer *transfer, const struct fabric_atomic *atomic,
                         uint64_t address)
{
    struct fabric_group group = {0};
    issue_atomic(transfer, atomic, address, &group);
    PROGRESS_UNTIL(!group.pending);
}

/* For an operation that the NIC lacks, on a type that it updates: nothing else would exclude its atomics. */
static void swap_until_applied(struct rma_transfer *transfer, const struct datatype_run *run)
{
    const struct rma_op *op = transfer->op;
    const struct datatype *basic = op->target.type->basic;
    uint64_t operand, seen = 0, expected, wanted, unused;
    struct rma_work work = {op->action, basic, NULL, op->compare, (char *)&unused};
    if (op->origin.type)
        work.operand = stream_borrow(&transfer->origin, &operand, basic->size);
    do {
        wanted = expected = seen;
        apply_plainly(&work, &wanted, basic->size);
        await_atomic(
            transfer,
            &(struct fabric_atomic){FABRIC_COMPARE_SWAP, bits_of(basic), 1, &wanted, &expected, &seen},
            (uint64_t)run->offset);
    } while (seen != expected);
    if (op->result.type)
        stream_write(&transfer->result, &seen, basic->size);
}

static void update_part(struct rma_transfer *transfer, const struct datatype_run *run)
{
    const struct rma_op *op = transfer->op;
    const struct datatype *basic = op->target.type->basic;
    _Alignas(CACHE_LINE) char operand[STAGED_BYTES], result[STAGED_BYTES];
    struct fabric_atomic atomic = {.op = fabric_op_of(op->action),
                                   .type = (enum fabric_type)basic->element,
                                   .count = run->length / basic->size,
                                   .compare = op->compare};
    if (op->origin.type)
        atomic.operand = stream_borrow(&transfer->origin, operand, run->length);
    if (!transfer->result.dense) {
        atomic.result = result;
        await_atomic(transfer, &atomic, (uint64_t)run->offset);
        stream_write(&transfer->result, result, run->length);
        return;
    }
    if (op->result.type)
        atomic.result = stream_take(&transfer->result, run->length);
    issue_atomic(transfer, &atomic, (uint64_t)run->offset, group_of(transfer, atomic.result));
    flush_owe(op->win, op->peer, PEER_ISSUED | (atomic.result ? PEER_BORROWS : 0));
}

void direct_update(struct rma_transfer *transfer, const struct datatype_run *run)
{
    const size_t size = transfer->op->target.type->basic->size, most = direct_atomic_most(transfer->op);
    for (size_t block = 0; block < run->count; block++) {
        const struct datatype_run one = {run->offset + (MPI_Aint)block * run->stride, 0, run->length, 1};
        if ((size_t)one.offset % size) /* no NIC updates it, so every origin comes this way */
            remote_carry(transfer, &one);
        else if (!most)
            route_in_parts(transfer, &one, size, swap_until_applied);
        else
            route_in_parts(transfer, &one, most < STAGED_BYTES / size ? most * size : STAGED_BYTES,
                           update_part);
    }
}
