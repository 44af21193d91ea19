/* Picks the fastest of a few methods by timing them on the program's own transfers. Which one that is differs
 * between processors, between sizes, and with how far apart two cores are. */
#pragma once

#include "transport/machine.h"

enum {
    TRIAL_TRIES = 2, /* in a row, since the first finds the cache as another method left it */
    TRIAL_FIRST = 2, /* late, so that a new buffer's page faults do not decide it */
    TRIAL_FIRST_GAP = 32,
    TRIAL_LONGEST_GAP = 512,
    TRIAL_CLASSES = 8,
};

/* Starts as zeros, with method 0. */
struct trial {
    unsigned uses; /* since the last trial ended */
    unsigned gap, best;
    double least_ns_per_byte;
};

struct trial_turn {
    unsigned method;
    uint64_t began; /* 0 if this use is not timed */
    bool first;
};

/* Sizes from 2^least_bits are judged by powers of two, and the last class takes the rest. */
static inline struct trial *trial_for(struct trial trials[TRIAL_CLASSES], size_t size, unsigned least_bits)
{
    const unsigned class = (unsigned)(63 - __builtin_clzl(size >> least_bits | 1));
    return &trials[class < TRIAL_CLASSES ? class : TRIAL_CLASSES - 1];
}

static inline struct trial_turn trial_begin(struct trial *trial, unsigned methods)
{
    if (trial->uses++ < TRIAL_FIRST + trial->gap)
        return (struct trial_turn){trial->best, 0, false};
    const unsigned turn = trial->uses - 1 - TRIAL_FIRST - trial->gap;
    if (turn + 1 == methods * TRIAL_TRIES) {
        trial->uses = 0;
        trial->gap = !trial->gap ? TRIAL_FIRST_GAP : trial->gap << (trial->gap < TRIAL_LONGEST_GAP);
    }
    return (struct trial_turn){turn / TRIAL_TRIES, runtime_now(), turn == 0};
}

static inline void trial_end(struct trial *trial, struct trial_turn turn, size_t size)
{
    if (!turn.began)
        return;
    const double ns_per_byte = (double)(runtime_now() - turn.began) / (double)size;
    if (turn.first || ns_per_byte < trial->least_ns_per_byte) {
        trial->least_ns_per_byte = ns_per_byte;
        trial->best = turn.method;
    }
}
