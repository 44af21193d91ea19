/* What an active message is, whichever way it travels. */
#pragma once

#include "transport/machine.h"

enum am_kind {
    AM_P2P_FIRST = 0, /* mpi/p2p numbers its kinds from here */
    AM_RMA_FIRST = 12,
    AM_LAB_FIRST = 24,
    AM_BARRIER = 40,
    AM_FAREWELL,
    AM_PARTITION,
    AM_RECEIPT,
    AM_KINDS,
};

enum {
    AM_INLINE = 56,      /* within a node, a message up to this size travels in one cache line */
    AM_MOST = 16 * 1000, /* the largest message, but for one that has to fit only a longer packet */
};

/* The message is 8-byte aligned, and valid until the handler returns. A handler may run on a helper thread:
 * it never waits, polls or runs a user's callback. It may send. */
typedef void am_handler(int peer, const void *message, size_t size);
