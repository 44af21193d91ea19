/* The way for large puts and gets to unmapped memory within a node: cross-memory attach, with the target
 * copying half while the origin copies the other. Where the kernel forbids it, messages take over. */
#include "mpi/rma/messages.h"
#include "mpi/rma/operation.h"
#include "runtime/runtime.h"
#include "transport/node/attach.h"

enum { SHARED_BYTES = 64 << 10 }; /* below this, asking for help costs more than it saves */

struct share_message {
    uint64_t at_target, at_origin, size;
    uint64_t question;
    uint64_t to_target;
};

static bool copy(int peer, bool outward, char *here, uint64_t there, size_t size)
{
    return outward ? node_attach_write(peer, here, there, size) : node_attach_read(peer, here, there, size);
}

void bulk_on_share(int peer, const void *message, size_t size)
{
    (void)size;
    const struct share_message *share = message;
    rma_answer_value(
        peer, share->question,
        copy(peer, !share->to_target, (char *)(uintptr_t)share->at_target, share->at_origin, share->size));
}

static bool copy_together(int peer, bool put, char *here, uint64_t there, size_t size)
{
    if (!node_attach_is_allowed(peer))
        return false;
    if (size < SHARED_BYTES || runtime_job.oversubscribed || !transport_is_polling(peer))
        return copy(peer, put, here, there, size);
    const size_t ours = size / 2 / CACHE_LINE * CACHE_LINE;
    struct rma_value answer = {0};
    const struct share_message share = {there + ours, (uintptr_t)here + ours, size - ours, (uintptr_t)&answer,
                                        put};
    am_send(peer, AM_RMA_SHARE, &share, sizeof share, NULL, 0);
    const bool copied = copy(peer, put, here, there, ours);
    return (rma_await_value(peer, &answer) || copy(peer, put, here + ours, there + ours, size - ours)) &&
           copied;
}

static void copy_block(struct rma_transfer *transfer, char *here, uint64_t there, size_t size)
{
    const struct rma_op *op = transfer->op;
    if (copy_together(op->peer->world, op->action == ACTION_PUT, here, there, size))
        return;
    struct rma_transfer rest = *transfer;
    rest.origin = rest.result = (struct rma_stream){.address = here, .dense = true};
    remote_carry(&rest, &(struct datatype_run){(MPI_Aint)there, 0, size, 1});
}

void bulk_carry(struct rma_transfer *transfer, const struct datatype_run *run)
{
    route_in_blocks(transfer, run, copy_block);
}
