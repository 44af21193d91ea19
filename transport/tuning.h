/* Every threshold of the transport and of RMA: sizes in bytes, times in nanoseconds. None changes a result.
 */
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

    /* ---- Synchronisation */
    FENCE_RADIX = 8,
    WRITER_PATIENCE_NS = 2000000,      /* for how long a writer first holds readers back */
    WRITER_LONGEST_LOOK_NS = 50000000, /* between its looks at the readers that have yet to leave */
    GRANT_UNUSED_NS = 2000000,  /* a lock_all gives back a lock that has waited so long for an earlier one */
    GRANT_ORDER_NS = 100000000, /* for how long a first use that is not granted holds up later locks */
};

#endif
