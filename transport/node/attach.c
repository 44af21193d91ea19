/* Copies to and from another process of the node, where the kernel allows it. */
#include "transport/node/attach.h"

#include <sys/uio.h>

#include "transport/node/node.h"

typedef ssize_t attach_call(pid_t, const struct iovec *, unsigned long, const struct iovec *, unsigned long,
                            unsigned long);

/* One call moves under 2 GiB. */
static bool copy(attach_call *call, pid_t pid, uintptr_t local, uint64_t remote, size_t size)
{
    for (size_t done = 0; done < size;) {
        const struct iovec here = {(void *)(local + done), size - done};
        const struct iovec there = {(void *)(uintptr_t)(remote + done), size - done};
        const ssize_t moved = call(pid, &here, 1, &there, 1, 0);
        if (moved <= 0)
            return false;
        done += (size_t)moved;
    }
    return true;
}

/* In another process-id namespace the number may name a stranger, so first read back something known. */
static bool allowed(struct node_peer *peer)
{
    if (peer->attach == ATTACH_UNTRIED) {
        const struct node_mailbox *mailbox = peer->mailbox;
        const uintptr_t remote = (uintptr_t)mailbox->address + offsetof(struct node_mailbox, address);
        const void *seen = NULL;
        const bool read = copy(process_vm_readv, mailbox->pid, (uintptr_t)&seen, remote, sizeof seen);
        const bool another = mailbox->pid != node_self->pid || mailbox == node_self;
        peer->attach = read && another && seen == mailbox->address ? ATTACH_ALLOWED : ATTACH_FORBIDDEN;
    }
    return peer->attach == ATTACH_ALLOWED;
}

/* Between cores that share a cache, the ring's two copies run side by side and beat the kernel's one. But the
 * ring needs a peer that can help. */
struct attach_turn node_attach_choose(int peer, size_t size, struct trial trials[TRIAL_CLASSES])
{
    enum { BY_RING, BY_ATTACH, WAYS };
    struct node_peer *other = node_peer_of(peer);
    struct attach_turn turn = {.attach = allowed(other),
                               .peer_can_help = !runtime_job.oversubscribed && node_has_polled(other)};
    if (turn.attach && turn.peer_can_help && node_copying == COPY_BY_TRIAL) {
        turn.judge = trial_for(trials, size, (unsigned)__builtin_ctz(ATTACH_BYTES));
        turn.trial = trial_begin(turn.judge, WAYS);
        turn.attach = turn.trial.method == BY_ATTACH;
    }
    return turn;
}

void node_attach_judge(const struct attach_turn *turn, size_t size)
{
    trial_end(turn->judge, turn->trial, size);
}

bool node_attach_read(int peer, void *local, uint64_t remote, size_t size)
{
    struct node_peer *other = node_peer_of(peer);
    return allowed(other) && copy(process_vm_readv, other->mailbox->pid, (uintptr_t)local, remote, size);
}

bool node_attach_write(int peer, const void *local, uint64_t remote, size_t size)
{
    struct node_peer *other = node_peer_of(peer);
    return allowed(other) && copy(process_vm_writev, other->mailbox->pid, (uintptr_t)local, remote, size);
}
