/* Every threshold of two-sided messages, in bytes. */
#ifndef ORIEL_P2P_TUNING_H
#define ORIEL_P2P_TUNING_H

#include "transport/transport.h"

enum {
    /* A longer message is cut into fragments, so that the receiver copies one while the sender copies the
     * next. Between nodes a fragment is a whole packet, less the longest header. */
    P2P_NODE_FRAGMENT = 4 * 1024,
    P2P_FABRIC_FRAGMENT = AM_MOST - 80,

    /* Up to this size the data leaves at once. Beyond it, it waits for the receive. */
    P2P_NODE_EAGER_MOST = 16 * 1024,
    P2P_FABRIC_EAGER_MOST = 64 * 1024,

    /* From this size, contiguous data that waited moves by cross-memory attach, and not through the ring. */
    P2P_ATTACH_LEAST = 16 * 1024,
    /* From this size the sender copies half of it meanwhile, if each rank has a processor. */
    P2P_ATTACH_SHARED_LEAST = 16 * 1024,

    /* While a rank holds more than this for messages that it has not asked for, their senders' sends complete
     * only when they are received. */
    P2P_UNEXPECTED_MOST = 256 * 1024 * 1024,
};

#endif
