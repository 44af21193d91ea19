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
};

#endif
