/* Every threshold of two-sided messages, in bytes. */
#ifndef ORIEL_P2P_TUNING_H
#define ORIEL_P2P_TUNING_H

#include "transport/transport.h"

enum {
    /* A longer message is cut into fragments, so that the receiver copies one while the sender copies the
     * next. One is a whole packet, less the longest header. */
    P2P_FRAGMENT_MOST = AM_MOST - 2 * CACHE_LINE,

    /* Up to this size the data leaves at once. Beyond it, it waits for the receive. */
    P2P_NODE_EAGER_MOST = 32 * 1024,
    P2P_FABRIC_EAGER_MOST = 64 * 1024,

    /* While a rank holds more than this for messages that it has not asked for, their senders' sends complete
     * only when they are received. */
    P2P_UNEXPECTED_MOST = 256 * 1024 * 1024,
};

#endif
