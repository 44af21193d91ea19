/* Every threshold of two-sided messages. Sizes are in bytes. */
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

    /* On a software provider, packets cost several times what one read does, but save a round trip. So up to
     * this size the data leaves at once if even the fastest rendezvous with that peer took longer than so
     * many nanoseconds for each byte. That is thrice what packets take on loopback, and so errs towards the
     * read. */
    P2P_SLOW_LINK_EAGER_MOST = 1024 * 1024,
    P2P_SLOW_LINK_NS_PER_BYTE = 4,
    /* The first rendezvous may include connecting. A late receiver looks like a slow link, so the timing is
     * repeated once in so many sends. */
    P2P_TIMINGS_LEAST = 2,
    P2P_TIMING_PERIOD = 16,

    /* While a rank holds more than this for messages that it has not asked for, their senders' sends complete
     * only when they are received. */
    P2P_UNEXPECTED_MOST = 256 * 1024 * 1024,
};

#endif
