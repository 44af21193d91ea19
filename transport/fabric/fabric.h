/* What Oriel needs of libfabric, with none of its names. This process is one of its own peers.
 *
 * All but the helper's sleeps and fabric_interrupt need the progress lock, and none waits. A call that
 * returns false has done nothing: poll and retry. A transfer that fails ends the job with a message that
 * names the peer.
 *
 * Each peer has a share of what may be in flight, and a call is refused while that is full. So a peer that
 * has stopped holds up no other. A share is 64 transfers and 24 packets, or fewer once the provider's queue
 * is half full. The completion that makes room ends a fabric_sleep. A call is also refused while the
 * connection that it has asked for is being made. */
#pragma once

#include "transport/machine.h"

struct fabric_traits {
    const char *provider, *device;
    bool open;
    bool software;         /* system calls or the target's CPU carry every byte, so batching pays */
    bool cpu_atomics;      /* the target's CPU applies atomics, and only inside calls of this interface */
    bool updates_in_order; /* atomics that fetch nothing are applied at one peer in the order of issue */
    bool atomics_in_order; /* so are all atomics, fetching ones too; they may still complete in any order */
    bool writes_in_order;  /* nor does an atomic overtake a write of up to copied_bytes */
    bool blocks;           /* a message of any size goes straight between a socket and its buffers */
    size_t packet_bytes; /* the longest packet: FABRIC_PACKET_MOST or more, and alike for all that can talk */
    size_t most_bytes;   /* for one read or write */
    size_t copied_bytes; /* up to this size, a write's source is free when the call returns; at least 64 */
};
extern struct fabric_traits fabric_traits;

/* Collective over the job: loads libfabric, agrees on a provider and an interface, and learns every address.
 * It calls runtime_exchange at least once. Failure is fatal. */
void fabric_open(void);

/* For a meeting with another job, where each process opens its own endpoint if it has none yet. The ways are
 * the providers and interfaces that it could open, best first, or else the one that it has. */
struct fabric_ways {
    uint64_t words[1200];
};
void fabric_list_ways(struct fabric_ways *ways, bool several_hosts);
/* Both sides pick the same kind, by the order of the first. If they have none in common it stays closed. */
void fabric_open_late(const struct fabric_ways *ours, const struct fabric_ways *theirs, bool first,
                      bool several_hosts);
struct fabric_address {
    uint64_t secret, size; /* 0 while the fabric is closed */
    char kind[47];
    bool stays_on_host;
    char bytes[256];
};
void fabric_own_address(struct fabric_address *address);
/* NULL, or what keeps its owner from talking to the other's. */
const char *fabric_address_fault(const struct fabric_address *address, const struct fabric_address *other,
                                 bool several_hosts);
/* The alias is our number among that peer's peers. It does nothing for a peer that is known. */
void fabric_admit(int peer, int alias, const struct fabric_address *address);
/* The guest may close its endpoint from now on, and a packet that it does not take is dropped. */
void fabric_expect_farewell(int peer);

/* Before the job's last barrier. Peers that pass it first hang up, and from here on that is no failure. */
void fabric_begin_shutdown(void);
void fabric_close(void);
/* The first TCP port to listen on, or 0 for any. Behind a firewall, only the tcp provider's range may be
 * open. */
int fabric_port_range(int *last);
/* For oriel-info: lists the providers that could serve, and what the others lack. Needs no job. */
void fabric_describe(FILE *out);
/* Of the libfabric that is loaded, as "1.17". */
const char *fabric_version(void);

/* What a peer needs to reach registered memory, which it names by the owner's virtual addresses. */
struct fabric_key {
    uint64_t key, address_bias;
};
struct fabric_region;
/* For a window. Until it is deregistered, transfers whose buffers lie inside use it too.
 * NULL when registrations have run out, or the provider refuses this memory. */
struct fabric_region *fabric_register(void *base, size_t size, struct fabric_key *key);
/* Keeps other transfers from using it, for memory that the program may free first. */
void fabric_keep_private(struct fabric_region *region);
void fabric_deregister(struct fabric_region *region);
/* The same for a buffer that a peer reads once. In a window or the shared heap it costs no registration. */
struct fabric_region *fabric_hold(const void *base, size_t size, struct fabric_key *key);
void fabric_release(struct fabric_region *region);

/* Follows some operations apart from the rest: each adds one to pending, and takes it off when it completes.
 * finished, if set, runs like a message handler when pending falls to 0, and may free the group. */
struct fabric_group {
    size_t pending;
    void (*finished)(struct fabric_group *group);
};

/* A write or atomic is complete when it is in the target's memory, and a read or fetch when the data is here.
 * Local buffers are any memory. The size is not 0. group may be NULL. */
bool fabric_write(int peer, const void *source, size_t size, uint64_t address, const struct fabric_key *key,
                  struct fabric_group *group);
bool fabric_read(int peer, void *destination, size_t size, uint64_t address, const struct fabric_key *key,
                 struct fabric_group *group);

/* Under fabric_traits.blocks. A block takes no copy and no round trip. Its sender announces it in a packet
 * that has left before it. The receiver of that must at once give the block its place, since it holds up all
 * that follows. Blocks take their places in order, and count as transfers. */
bool fabric_send_block(int peer, const void *source, size_t size, struct fabric_group *group);
void fabric_receive_block(int peer, void *destination, size_t size, struct fabric_group *group);

/* These two have the numbers that libfabric's ABI gives them. */
enum fabric_type {
    FABRIC_INT8,
    FABRIC_UINT8,
    FABRIC_INT16,
    FABRIC_UINT16,
    FABRIC_INT32,
    FABRIC_UINT32,
    FABRIC_INT64,
    FABRIC_UINT64,
    FABRIC_FLOAT,
    FABRIC_DOUBLE,
    FABRIC_TYPES,
};
enum fabric_op {
    FABRIC_MIN,
    FABRIC_MAX,
    FABRIC_SUM,
    FABRIC_PROD,
    FABRIC_LOR,
    FABRIC_LAND,
    FABRIC_BOR,
    FABRIC_BAND,
    FABRIC_LXOR,
    FABRIC_BXOR,
    FABRIC_READ,
    FABRIC_REPLACE,
    FABRIC_COMPARE_SWAP,
    FABRIC_OPS,
};

struct fabric_atomic {
    enum fabric_op op;
    enum fabric_type type;
    size_t count;
    const void *operand, *compare; /* both are free when the call returns */
    void *result;                  /* NULL fetches nothing */
};
/* The most elements that one call takes: 0 if the provider lacks the operation. A table look-up.
 * Where fabric_traits.software is set it may lack them all, and the traits of atomics then mean nothing. */
size_t fabric_atomic_most(enum fabric_op op, enum fabric_type type, bool fetch);
bool fabric_atomic(int peer, const struct fabric_atomic *atomic, uint64_t address,
                   const struct fabric_key *key, struct fabric_group *group);

/* True if every read, write and atomic so far is complete. */
bool fabric_is_quiet(void);

/* Packets reach each peer whole, once and in order. Their buffers are 8-byte aligned. */
enum { FABRIC_PACKET_MOST = 16 * 1000 + 64 };
/* NULL only while all buffers are in use and the provider will register no more. */
void *fabric_packet_take(void);
/* On success the buffer goes back to the pool by itself. */
bool fabric_packet_send(int peer, void *packet, size_t size);
/* True if every buffer is back in the pool. The provider may still need polls to send the smallest ones. */
bool fabric_packets_sent(void);

/* Drives the provider, completes operations and hands over packets. True if anything happened.
 * receive may issue operations and send packets. */
bool fabric_poll(void (*receive)(int peer, const void *packet, size_t size));

/* For the helper thread. fabric_prepare_sleep returns false if there is work to poll first. After it, and
 * without the lock, fabric_sleep blocks until the provider may need polling or fabric_interrupt is called.
 * It returns true if the provider announced traffic. */
bool fabric_prepare_sleep(void);
bool fabric_sleep(void);
void fabric_interrupt(void);

/* The doorbell wakes the helper of a peer that has just left MPI. A wait that has lasted so many nanoseconds
 * rings at the peers that were asked something and have been silent since. */
void fabric_expect_answer(int peer);
void fabric_ring(uint64_t waited);
/* True if it listened and somebody rang. fabric_interrupt ends it too. */
bool fabric_nap(uint64_t nanoseconds, bool listens);
