/* Cross-memory attach: the kernel copies between this process and a neighbour, which takes no part. */
#pragma once

#include "transport/node/trial.h"

/* The way of one long copy to or from a peer. */
struct attach_turn {
    bool attach;        /* or else the ring */
    bool peer_can_help; /* it is polling, on a processor of its own */
    struct trial *judge;
    struct trial_turn trial;
};

/* The one choice between the two, for messages and RMA alike. Each kind of copy brings its own trials. Once
 * the copy is complete, the turn is judged by its time. */
struct attach_turn node_attach_choose(int peer, size_t size, struct trial trials[TRIAL_CLASSES]);
void node_attach_judge(const struct attach_turn *turn, size_t size);

/* False where the kernel forbids it; later calls then fail at no cost. */
bool node_attach_read(int peer, void *local, uint64_t remote, size_t size);
bool node_attach_write(int peer, const void *local, uint64_t remote, size_t size);
