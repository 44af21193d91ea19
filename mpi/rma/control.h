/* Atomic operations on any rank's control words. Fence, post/start/complete/wait and the locks are written
 * over these, and do not know what carries them. Each is a full memory barrier at the origin. */
#ifndef ORIEL_RMA_CONTROL_H
#define ORIEL_RMA_CONTROL_H

#include "mpi/rma/window.h"
#include "transport/transport.h"

/* A word is named by its place in the control block. */
#define CONTROL_WORD(member, index) \
    (offsetof(struct rma_control, member) + (size_t)(index) * sizeof(uint64_t))

enum control_op { CONTROL_ADD, CONTROL_READ, CONTROL_SWAP_IF };

uint64_t control_fetch_afar(struct window *win, struct rma_peer *peer, size_t word, enum control_op op,
                            uint64_t operand, uint64_t expected);
void control_add_afar(struct window *win, struct rma_peer *peer, size_t word, uint64_t operand);

static inline _Atomic uint64_t *control_word(struct rma_control *control, size_t word)
{
    return (_Atomic uint64_t *)((char *)control + word);
}

static inline uint64_t control_apply(_Atomic uint64_t *word, enum control_op op, uint64_t operand,
                                     uint64_t expected)
{
    if (op == CONTROL_ADD)
        return atomic_fetch_add(word, operand);
    if (op == CONTROL_READ)
        return atomic_load(word);
    atomic_compare_exchange_strong(word, &expected, operand);
    return expected;
}

/* Waits for the word's earlier value. */
static inline uint64_t control_fetch(struct window *win, struct rma_peer *peer, size_t word,
                                     enum control_op op, uint64_t operand, uint64_t expected)
{
    if (LIKELY(peer->control))
        return control_apply(control_word(peer->control, word), op, operand, expected);
    return control_fetch_afar(win, peer, word, op, operand, expected);
}

/* Does not wait, and is not ordered behind operations that are under way. */
static inline void control_add(struct window *win, struct rma_peer *peer, size_t word, uint64_t operand)
{
    if (LIKELY(peer->control)) {
        atomic_fetch_add(control_word(peer->control, word), operand);
        transport_wake(peer->world);
    } else {
        control_add_afar(win, peer, word, operand);
    }
}

/* If all that is under way to the peer is messages, the addition can follow them with no round trip between.
 * False if it cannot, and then nothing was done. */
bool control_add_behind(struct window *win, struct rma_peer *peer, size_t word, uint64_t operand);

/* Until every control_add has been applied. */
void control_drain(struct window *win);

#endif
