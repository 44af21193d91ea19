/* What the library counts for the performance variables of MPI_T, while any of them is started. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* X(NAME, class, meaning). Each kind of link has its bytes right after its operations. */
#define COUNTERS(X)                                                                                         \
    X(MAPPED_OPERATIONS, COUNTER, "operations that this rank did by loads, stores and atomics")             \
    X(MAPPED_BYTES, AGGREGATE, "bytes of operations on mapped memory")                                      \
    X(NEIGHBOUR_OPERATIONS, COUNTER, "operations issued to other memory of this node")                      \
    X(NEIGHBOUR_BYTES, AGGREGATE, "bytes of operations on other memory of this node")                       \
    X(STREAM_OPERATIONS, COUNTER, "operations issued over a software provider, such as tcp")                \
    X(STREAM_BYTES, AGGREGATE, "bytes of operations over a software provider")                              \
    X(ADAPTER_OPERATIONS, COUNTER, "operations issued on an adapter's links")                               \
    X(ADAPTER_BYTES, AGGREGATE, "bytes of operations on an adapter's links")                                \
    X(LOCK_WAITS, COUNTER, "requests for a window's lock that found it taken; a stream's target counts it") \
    X(ROUND_TRIPS, COUNTER, "round trips of links between nodes that ended in a wait, one after another")   \
    X(WAIT_POLLS, COUNTER, "polls made in waits")                                                           \
    X(UNEXPECTED_MESSAGES, COUNTER, "messages that came before their receive, the library's own too")

enum counter {
#define COUNTER_ENUMERATOR(name, class, meaning) COUNTER_##name,
    COUNTERS(COUNTER_ENUMERATOR) COUNTER_KINDS
};

/* Relaxed throughout: they order nothing, and need no lock. */
struct counters {
    atomic_uint users, mapped_users; /* started handles: of any counter, and of those of mapped memory */
    _Atomic uint64_t values[COUNTER_KINDS];
};
extern struct counters counters __attribute__((visibility("hidden")));

static inline bool counters_are_on(void)
{
    return __builtin_expect(atomic_load_explicit(&counters.users, memory_order_relaxed), 0);
}

static inline void counter_add(enum counter counter, uint64_t amount)
{
    if (counters_are_on())
        atomic_fetch_add_explicit(&counters.values[counter], amount, memory_order_relaxed);
}

static inline uint64_t counter_value(enum counter counter)
{
    return atomic_load_explicit(&counters.values[counter], memory_order_relaxed);
}
