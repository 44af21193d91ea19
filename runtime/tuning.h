/* Every threshold by which the library chooses a way or a time: sizes in bytes, times in nanoseconds. */
#pragma once

/* X(NAME, value, meaning) is a constant, and a control variable of MPI_T. */
#define THRESHOLDS(X)                                                                                       \
    /* ---- Waits */                                                                                        \
    X(WAIT_POLLS_PER_LOOK, 64, "polls between looks at the clock, where a poll costs no system call")       \
    X(WAIT_SPIN_NS, 30000, "a wait spins this long, which is longer than a round trip over TCP")            \
    X(WAIT_YIELD_NS, 2000000, "a wait yields this long before it sleeps")                                   \
    X(WAIT_CROWDED_YIELD_NS, 500000, "a wait yields this long where ranks outnumber processors")            \
    /* Each yield would cost a time slice, whereas a sleeper is let back in as soon as it is woken. */      \
    X(WAIT_SLOW_YIELD_NS, 1000000, "so slow a yield has met a process that computes; waits sleep instead")  \
    X(WAIT_SHORTEST_SLEEP_NS, 100000, "a wait's first sleep")                                               \
    X(WAIT_LONGEST_SLEEP_NS, 10000000, "a wait's longest sleep")                                            \
    X(LOCK_OVERTAKING_NS, 100000, "the progress lock's first waiter can be overtaken this long")            \
    X(TICKS_PER_POLL, 256, "calls with nothing to wait for, such as a mapped flush, poll once in so many")  \
    X(TICKS_PER_POLL_SHARED, 64, "calls for each poll where ranks outnumber processors, or use a fabric")   \
    X(TICKS_PER_POLL_BUSY, 4, "calls for each poll while a nonblocking collective runs")                    \
    /* ---- Helper threads */                                                                               \
    X(HELPER_NAP_NS, 50000, "a helper thread's shortest nap")                                               \
    X(HELPER_FIRST_LOOK_NS, 250000, "until a helper's first look")                                          \
    X(HELPER_PATIENCE_NS, 500000, "a helper queues for a lock that has been held so long with no poll")     \
    X(HELPER_LONGEST_LOOK_NS, 2000000, "between a helper's looks at the fabric, while the program polls")   \
    X(HELPER_LONGEST_TICK_NS, 4000000, "between a helper's looks at what the rank has left under way")      \
    X(DOORBELL_AFTER_NS, 40000, "over TCP, an origin that has waited so long wakes the target's helper")    \
    X(DOORBELL_AFTER_TRANSFER_NS, 500000, "the same while a long transfer is under way")                    \
    X(WAKE_FIRST_NS, 2000, "the first gap between a sender's attempts to wake a peer's helper")             \
    X(WAKE_LAST_NS, 1000000, "the longest gap between a sender's attempts to wake a peer's helper")         \
    X(WAKE_GRACE_NS, 100000, "a two-sided message leaves a peer that computes in peace this long")          \
    /* ---- The fabric */                                                                                   \
    X(CONNECTION_LOOK_NS, 200000, "between looks at connection events, each a system call, if none is due") \
    X(CONNECTION_PATIENCE_SECONDS, 120, "a connection that times out is asked for again this long")         \
    X(KNOCK_ROUND_NS, 100000, "between knocks on efa: well above a round trip to a rank that polls")        \
    X(KNOCK_ROUND_NS_PER_PEER, 100, "more between knocks, to pay for looking at every peer")                \
    X(VERBS_QUEUE, 512, "transmissions in flight on verbs, which bounds the pinned memory")                 \
    X(CONNECTED_QUEUE, 2048, "transmissions in flight on other connected endpoints")                        \
    X(CREDITS_IN_ALL, 256, "credits for packets, which the connections share out")                          \
    X(CREDITS_LEAST, 4, "the fewest credits of one connection")                                             \
    X(CREDITS_MOST, 16, "the most credits of one connection")                                               \
    X(TCP_PACKET_BYTES, 65 << 10, "holds 64 KiB with its headers, since each send over TCP costs much")     \
    X(GATHER_SHUN_FACTOR, 64, "if gathered sends have waited, none is gathered for so many times as long")  \
    X(RECEIVES_MOST, 16000, "the shared queue that adapters take; a larger job relies on their retries")    \
    X(FAREWELL_SECONDS, 10, "a rank that finishes waits this long for the answers of other jobs' ranks")    \
    /* ---- The shared heap */                                                                              \
    X(HEAP_LINES_SEGMENT, 1 << 20, "a segment for blocks that are not whole pages")                         \
    X(HEAP_PAGES_SEGMENT, 4 << 20, "a segment for whole pages; over a quarter of it gets its own")          \
    X(HEAP_CACHE, 72 << 20, "freed shared memory that keeps its pages")                                     \
    X(HEAP_IDLE_MAPPED_MIB, 4096, "peers' segments that stay mapped with no window in them")                \
    X(HEAP_SHARE_OF_LIMIT, 8, "under a limit, caches take this fraction of a rank's part")                  \
    X(HEAP_SPARES, 1 << 20, "freed blocks that a thread keeps for itself")                                  \
    X(HEAP_SPARE_LARGEST, 256 << 10, "a thread keeps no larger block for itself")                           \
    X(HEAP_BLINDLY_ZEROED, 64 << 10, "in a larger window, only pages that exist are zeroed")                \
    X(HEAP_PROMISE_STEP, 2 << 20, "a rank looks at the free memory when it has grown by this")              \
    X(HEAP_MEMORY_MARGIN, 8 << 20, "free memory that the shared heap leaves to the program")                \
    X(HEAP_ADDRESS_SLACK, 2 << 20, "address space that the shared heap leaves to the program")              \
    /* ---- Links */                                                                                        \
    X(LINK_QUEUE_MOST, 256, "operations that one link holds at the origin")                                 \
    X(STAGED_BYTES, 8192, "staging on the stack, for a buffer that is not contiguous")                      \
    X(LONG_BLOCK_BYTES, 4096, "a shorter block of a buffer is packed with its neighbours")                  \
    X(PACKED_PIECE_BYTES, 64 << 10, "after so much packing, the next block's length is looked at")          \
    X(GATE_HELD_BYTES, 256 << 10, "the most that one holding of a gate updates")                            \
    X(GATE_ATOMICS_TO_REOPEN, 16, "single-element updates after which a gate opens to atomics again")       \
    X(MESSAGE_DUE_BYTES, 192 << 10, "of one link's answers, which its target keeps while we have no room")  \
    X(ATTACH_BYTES, 32 << 10, "from here the kernel's one copy may beat the ring's two")                    \
    X(ATTACH_SHARED_BYTES, 64 << 10, "below this, asking the target to help copy costs more than it saves") \
    X(STREAM_RDMA_BYTES, 16000, "a block that fills a packet is cheaper by a read or a write")              \
    X(STREAM_NOTIFIED_BYTES, 1 << 20, "a notified block up to this saves a round trip by going in packets") \
    X(STREAM_HELD_BYTES, 64 << 10, "a link's credit: what its target may have to hold for it")              \
    X(STREAM_PUSH_NS, 50000, "between packets that local flushes send")                                     \
    X(ADAPTER_BLOCK_BYTES, 4096, "shorter blocks of one operation are cheaper packed into messages")        \
    X(ADAPTER_ELEMENTS_MOST, 16, "a longer update moves its window from the adapters to the processors")    \
    X(NODE_COPY_LARGE_BITS, 19, "copies from this power of two choose their instructions by trial")         \
    X(RING_TRIAL_BYTES, 4096, "copies into a ring from this size choose their instructions by trial")       \
    X(WINDOW_HANDLES_RESTING, 1024, "a freed window's handle is refused until so many more are freed")      \
    /* ---- Synchronisation */                                                                              \
    X(FENCE_RADIX, 8, "the radix of a fence among the nodes' leaders")                                      \
    X(TREE_RADIX, 8, "the radix of the trees of start-up, shutdown and hand-over")                          \
    X(WRITER_PATIENCE_NS, 2000000, "for how long a writer first holds readers back")                        \
    X(WRITER_LONGEST_LOOK_NS, 50000000, "between a writer's looks at the readers that have yet to leave")   \
    X(GRANT_UNUSED_NS, 2000000, "a lock_all gives back a lock that has waited so long for an earlier one")  \
    X(GRANT_ORDER_NS, 100000000, "for how long a first use that is not granted holds up later locks")       \
    /* ---- Two-sided messages */                                                                           \
    X(SENDS_BETWEEN_POLLS, 256, "sends that need no wait poll once in so many")                             \
    X(LONG_SENDS_BETWEEN_POLLS, 16, "long sends that need no wait poll once in so many")                    \
    X(P2P_LONG_SEND_BYTES, 4096, "above this a send counts as long for that")                               \
    X(P2P_NODE_EAGER_MOST, 32 << 10, "within a node, a longer message waits for its receive")               \
    X(P2P_FABRIC_EAGER_MOST, 64 << 10, "between nodes, a longer message waits for its receive")             \
    X(P2P_TCP_EAGER_MOST, 1 << 20, "the same over the bare TCP provider, which takes blocks")               \
    X(P2P_TCP_SHORT_MOST, 32 << 10, "over that provider, a series of messages up to this shares packets")   \
    X(P2P_INVITED_MOST, 256 << 10, "up to here, a receiver that prefers the ring asks for eager messages")  \
    X(P2P_INVITED, 31, "a receiver asks for so many eager messages at a time")                              \
    X(P2P_SLOW_LINK_NS_PER_BYTE, 4, "after so slow a read on a software provider it asks for them too")     \
    X(P2P_UNEXPECTED_MOST, 256 << 20, "with more in unexpected messages, sends end only when received")     \
    X(P2P_THROTTLED_EAGER_MOST, 64, "towards such a receiver, a longer message waits for its receive")      \
    X(P2P_THROTTLED_WARNING_SECONDS, 3, "a send that waits so long for such a receiver is reported, once")  \
    X(P2P_ORPHAN_LOOK_NS, 50000000, "between questions whether a freed send can still be received")         \
    X(P2P_PARTITION_SHORT, 2048, "within a node, a quick series of partitions up to this is gathered")      \
    X(P2P_PARTITION_GAP_NS, 3000, "a partition that follows sooner is part of such a series")               \
    X(P2P_PASSED_MOST, 16, "a search that passes over more messages or receives files them by tag")         \
    X(REQUESTS_FEW, 128, "in a longer array of requests, a call goes on from where the last one stopped")   \
    X(REQUESTS_LINGER_NS, 32, "for each of them, a call waits this long for more of a burst of messages")   \
    /* ---- Files */                                                                                        \
    X(FILE_STAGE_BYTES, 256 << 10, "data is packed, converted and sieved in parts that stay in the cache")  \
    X(FILE_READ_PITCH, 8 << 10, "blocks that are closer than this are read through a buffer")               \
    X(FILE_WRITE_PITCH, 32 << 10, "a collective write gathers blocks that are closer than this")            \
    X(FILE_LARGEST_BLOCK, 16 << 20, "a file system's preferred size raises these three, up to this")        \
    X(FILE_SIEVED_SPREAD, 2, "on one node, collective readers each read up to this times their data")       \
    X(FILE_NODE_BUFFER, 1 << 20, "cb_buffer_size on one node")                                              \
    X(FILE_FABRIC_BUFFER, 16 << 20, "cb_buffer_size among several nodes")                                   \
    X(FILE_LARGEST_BUFFER, 1 << 30, "the most that a hint can make a buffer")                               \
    X(FILE_SMALL_CHUNK, 64 << 10, "aggregators start with a pooled buffer for chunks up to this")           \
    X(FILE_NODE_AGGREGATORS, 8, "cb_nodes on one node")                                                     \
    /* ---- Collectives */                                                                                  \
    X(FEW_RANKS, 8, "up to here, a message for each rank beats forwarding")                                 \
    X(NETWORK_RADIX, 8, "between nodes, a round costs more than messages to this many ranks")               \
    X(SMALL_BLOCK, 1024, "up to this many bytes for each rank, the number of messages counts most")         \
    X(RING_BLOCK, 8 << 10, "from this many bytes for each rank, the bytes count most")                      \
    X(NETWORK_RING_BLOCK, 32 << 10, "between nodes, a round costs what so many bytes do")                   \
    X(NETWORK_FEW_RANKS, 32, "up to so many nodes of one rank each, an alltoall forwards nothing")          \
    X(SEGMENT_SIZE, 512 << 10, "longer data is worked on in pieces, which bounds temporary memory")         \
    X(SHORT_ALLREDUCE, 1024, "up to here a blocking allreduce takes a path of its own")

enum {
#define THRESHOLD_ENUMERATOR(name, value, meaning) name = (value),
    THRESHOLDS(THRESHOLD_ENUMERATOR)
};
