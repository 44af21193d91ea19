/* Carries updates of control words in a window that spans nodes. They all take the fabric's mechanism: its
 * atomics or, where the target's CPU applies those under the progress lock, a handler under the same lock. */
#include "mpi/rma/control.h"

#include "mpi/rma/messages.h"
#include "mpi/rma/sync.h"

struct control_message {
    uint64_t address, operand, expected;
    uint64_t question; /* 0 wants no answer */
    uint64_t op;
};

void control_on_update(int peer, const void *message, size_t size)
{
    (void)size;
    const struct control_message *update = message;
    const uint64_t old = control_apply((_Atomic uint64_t *)(uintptr_t)update->address,
                                       (enum control_op)update->op, update->operand, update->expected);
    if (update->question)
        rma_answer_value(peer, update->question, old);
}

static void send_update(const struct rma_peer *peer, size_t word, struct control_message update)
{
    update.address = peer->control_region.span.start + word;
    am_send(peer->world, AM_RMA_CONTROL, &update, sizeof update, NULL, 0);
    am_push(peer->world);
}

static void issue_update(const struct rma_peer *peer, size_t word, enum control_op op, uint64_t operand,
                         uint64_t expected, uint64_t *old, struct fabric_group *group)
{
    static const enum fabric_op ops[] = {
        [CONTROL_ADD] = FABRIC_SUM, [CONTROL_READ] = FABRIC_READ, [CONTROL_SWAP_IF] = FABRIC_COMPARE_SWAP};
    const struct fabric_atomic atomic = {ops[op], FABRIC_UINT64, 1, &operand, &expected, old};
    const struct rma_region *region = &peer->control_region;
    PROGRESS_UNTIL(fabric_atomic(peer->world, &atomic, region->span.start + word, &region->key, group));
}

static bool takes_handler(const struct rma_peer *peer)
{
    return !peer->control_region.registration ||
           (fabric_traits.cpu_atomics && transport_is_local(peer->world));
}

/* Over a software provider an atomic is a message too, and one that is always answered. */
static bool adds_by_message(const struct rma_peer *peer)
{
    return takes_handler(peer) || (fabric_traits.cpu_atomics && fabric_traits.software);
}

uint64_t control_fetch_afar(struct window *win, struct rma_peer *peer, size_t word, enum control_op op,
                            uint64_t operand, uint64_t expected)
{
    struct rma_value old = {0};
    atomic_thread_fence(memory_order_seq_cst); /* mapped puts come first, although no CPU atomic follows */
    if (!takes_handler(peer)) {
        struct fabric_group group = {0};
        issue_update(peer, word, op, operand, expected, &old.value, flush_group(&group));
        flush_fabric(&group);
        return old.value;
    }
    if (peer_rank(win, peer) == win->rank)
        return control_apply(control_word(win->control, word), op, operand, expected);
    send_update(peer, word, (struct control_message){0, operand, expected, (uintptr_t)&old, op});
    return rma_await_value(peer->world, &old);
}

static void send_addition(struct rma_peer *peer, size_t word, uint64_t operand)
{
    send_update(peer, word, (struct control_message){.operand = operand, .op = CONTROL_ADD});
    peer->signalled = true;
}

void control_add_afar(struct window *win, struct rma_peer *peer, size_t word, uint64_t operand)
{
    atomic_thread_fence(memory_order_seq_cst); /* as above */
    if (!adds_by_message(peer)) {
        issue_update(peer, word, CONTROL_ADD, operand, 0, NULL, flush_group(&win->signals));
    } else if (peer_rank(win, peer) != win->rank) {
        send_addition(peer, word, operand);
    } else {
        atomic_fetch_add(control_word(win->control, word), operand);
        progress_wake();
    }
}

bool control_add_behind(struct window *win, struct rma_peer *peer, size_t word, uint64_t operand)
{
    if ((peer_state(peer) & PEER_PENDING) != PEER_SENT || !(win->one_node || adds_by_message(peer)))
        return false;
    send_addition(peer, word, operand);
    return true;
}

void control_drain(struct window *win)
{
    for (struct rma_peer *peer = win->peers; peer < win->peers + win->size; peer++) {
        if (peer->signalled)
            flush_owe(win, peer, PEER_SENT);
        peer->signalled = false;
    }
    flush_window(win);
    if (!win->one_node)
        flush_fabric(&win->signals);
}
