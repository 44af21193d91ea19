/* The way for large puts and gets to unmapped memory within a node: cross-memory attach, with the target
 * copying half while the origin copies the other. Messages take over where they are faster, or where the
 * kernel forbids it. */
#include "mpi/rma/messages.h"
#include "mpi/rma/operation.h"
#include "mpi/rma/sync.h"
#include "runtime/runtime.h"
#include "transport/node/attach.h"
#include "transport/node/trial.h"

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
    const size_t ours = size / 2 / CACHE_LINE * CACHE_LINE;
    struct rma_value answer = {0};
    const struct share_message share = {there + ours, (uintptr_t)here + ours, size - ours, (uintptr_t)&answer,
                                        put};
    am_send(peer, AM_RMA_SHARE, &share, sizeof share, NULL, 0);
    const bool copied = copy(peer, put, here, there, ours);
    return (rma_await_value(peer, &answer) || copy(peer, put, here + ours, there + ours, size - ours)) &&
           copied;
}

static void send_block(const struct rma_transfer *transfer, char *here, uint64_t there, size_t size)
{
    struct rma_transfer rest = *transfer;
    rest.origin = rest.result = (struct rma_stream){.address = here, .dense = true};
    remote_carry(&rest, &(struct datatype_run){(MPI_Aint)there, 0, size, 1});
}

/* Between cores that share a cache, the ring's two copies run side by side and beat the kernel's one. */
static void copy_block(struct rma_transfer *transfer, char *here, uint64_t there, size_t size)
{
    enum { BY_KERNEL, BY_RING, WAYS, LEAST_BITS = 15 };
    static struct trial trials[2][TRIAL_CLASSES];
    const struct rma_op *op = transfer->op;
    const int peer = op->peer->world;
    const bool put = op->action == ACTION_PUT;
    const bool has_help = !runtime_job.oversubscribed && transport_is_polling(peer);
    struct trial *trial = trial_for(trials[put], size, LEAST_BITS);
    const struct trial_turn turn =
        has_help ? trial_begin(trial, WAYS) : (struct trial_turn){BY_KERNEL, 0, false};
    if (turn.method == BY_RING || !node_attach_is_allowed(peer) ||
        !(has_help && size >= SHARED_BYTES ? copy_together : copy)(peer, put, here, there, size))
        send_block(transfer, here, there, size);
    if (turn.began)
        flush_peer(op->peer);
    trial_end(trial, turn, size);
}

void bulk_carry(struct rma_transfer *transfer, const struct datatype_run *run)
{
    route_in_blocks(transfer, run, copy_block);
}
