/* Every threshold by which the library chooses a way or a time: sizes in bytes, times in nanoseconds. */
#ifndef ORIEL_TUNING_H
#define ORIEL_TUNING_H

enum {
    /* ---- Waits */
    WAIT_POLLS_PER_LOOK = 64, /* at the clock, where a poll costs no system call */
    WAIT_SPIN_NS = 30000,     /* longer than a round trip over TCP */
    WAIT_YIELD_NS = 2000000,
    WAIT_CROWDED_YIELD_NS = 500000, /* where ranks outnumber processors */
    /* A yield that takes this long has met a process that computes, and would cost a time slice each time.
     * A sleeper is let back in as soon as it is woken, so for a while waits sleep instead. */
    WAIT_SLOW_YIELD_NS = 1000000,
    WAIT_SHORTEST_SLEEP_NS = 100000,
    WAIT_LONGEST_SLEEP_NS = 10000000,
    LOCK_OVERTAKING_NS = 100000,

    /* ---- Calls with nothing to wait for, such as a flush on mapped memory, poll once in so many */
    TICKS_PER_POLL = 256,
    TICKS_PER_POLL_SHARED = 64, /* where ranks outnumber processors, or there is a fabric */
    TICKS_PER_POLL_BUSY = 4,    /* while a nonblocking collective is running */

    /* ---- Helper threads */
    HELPER_NAP_NS = 50000,
    HELPER_FIRST_LOOK_NS = 250000,
    HELPER_LONGEST_LOOK_NS = 2000000, /* at the fabric, while the program polls */
    HELPER_LONGEST_TICK_NS = 4000000, /* at what the rank has left under way */
    WAKE_FIRST_NS = 2000,             /* between a sender's attempts to wake a peer's helper */
    WAKE_LAST_NS = 1000000,
    WAKE_GRACE_NS = 100000, /* for two-sided messages, a peer that computes is left in peace so long */

    /* ---- Links */
    LINK_QUEUE_MOST = 256,         /* operations that one link holds at the origin */
    STAGED_BYTES = 8192,           /* on the stack, for a buffer that is not contiguous */
    LONG_BLOCK_BYTES = 4096,       /* a shorter block of such a buffer is packed with its neighbours */
    PACKED_PIECE_BYTES = 64 << 10, /* after so much of that, the next block is looked at */
    GATE_HELD_BYTES = 256 << 10,   /* the most that one holding of a gate updates */
    GATE_ATOMICS_TO_REOPEN = 16,
    MESSAGE_DUE_BYTES = 192 << 10,  /* of one link's answers, which its target keeps while we have no room */
    ATTACH_BYTES = 32 << 10,        /* from here the kernel's one copy may beat the ring's two */
    ATTACH_SHARED_BYTES = 64 << 10, /* below this, asking the target for help costs more than it saves */
    STREAM_RDMA_BYTES = 16000,      /* a block that fills a packet is cheaper by a read or a write */
    STREAM_HELD_BYTES = 64 << 10,   /* a link's credit: what its target may have to hold for it */
    STREAM_PUSH_NS = 50000,         /* between packets that local flushes send */
    ADAPTER_BLOCK_BYTES = 4096,     /* shorter blocks of one operation are cheaper packed into messages */
    ADAPTER_ELEMENTS_MOST = 16,     /* a longer update moves its window from the adapters to the processors */
    NODE_COPY_LARGE_BITS = 19,      /* copies from this power of two choose their instructions by trial */

    /* ---- Synchronisation */
    FENCE_RADIX = 8,
    HANDOVER_RADIX = 8,
    WRITER_PATIENCE_NS = 2000000,      /* for how long a writer first holds readers back */
    WRITER_LONGEST_LOOK_NS = 50000000, /* between its looks at the readers that have yet to leave */
    GRANT_UNUSED_NS = 2000000,  /* a lock_all gives back a lock that has waited so long for an earlier one */
    GRANT_ORDER_NS = 100000000, /* for how long a first use that is not granted holds up later locks */

    /* ---- Two-sided messages */
    SENDS_BETWEEN_POLLS = 256,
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

    /* ---- Collectives */
    FEW_RANKS = 8,             /* up to here, a message for each rank beats forwarding */
    NETWORK_RADIX = 8,         /* between nodes, a round costs more than messages to this many ranks */
    SMALL_BLOCK = 1024,        /* up to this many bytes for each rank, the number of messages counts most */
    RING_BLOCK = 8 * 1024,     /* from this many, the bytes count most */
    SEGMENT_SIZE = 512 * 1024, /* longer data is worked on in pieces, which bounds temporary memory */
    SHORT_ALLREDUCE = 128,     /* up to here a blocking one takes a path of its own */
};

#endif
