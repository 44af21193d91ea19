/* What the files of this directory share. */
#pragma once

#include <netinet/in.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdalign.h>

#include "transport/fabric/fabric.h"

/* load.c: libfabric's few exported functions. The others are inline calls through its objects. */
struct fabric_library {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
    __typeof__(fi_version) *version;
    uint32_t api; /* the version of the interface that we ask for */
};
extern struct fabric_library fabric_library;
/* NULL, or why it failed. Either way fabric_restore_process must follow, once the endpoint is open. */
const char *fabric_load(bool several_hosts);
void fabric_restore_process(void);

/* provider.c */
/* The entries that could serve, of one provider or (NULL) of all, for freeinfo. NULL if there is none. */
struct fi_info *fabric_query(const char *provider);
/* A copy of the entry that keeps atomics in order too, if its provider can. */
struct fi_info *fabric_query_in_order(const struct fi_info *entry);
/* The entry of rxm over the device and address of a connected one, for freeinfo. NULL if there is none. */
struct fi_info *fabric_query_unconnected(const struct fi_info *entry);
/* As users and other hosts know it. Entries of one name can talk to each other. */
const char *fabric_provider_name(const struct fi_info *info);
/* Lower is better; negative for a provider that the user has to ask for, and has not. */
int fabric_provider_rank(const struct fi_info *info);
bool fabric_provider_is_software(const struct fi_info *info);
bool fabric_provider_is_bare(const struct fi_info *info);
_Noreturn void fabric_explain_no_provider(void);

/* choose.c: collective. The entry that this rank opens, for freeinfo. */
struct fi_info *fabric_choose(void);

/* open.c */
/* Takes the info over. */
void fabric_open_entry(struct fi_info *info);
/* For an adapter that has no atomics. False if there is no rxm to put over it. */
bool fabric_reopen_unconnected(void);
void fabric_add_peer(int peer, int alias, uint64_t secret, const void *address, size_t size);

/* endpoint.c */
enum { ADDRESS_MOST = 256 };
enum slot_pool { POOL_TRANSFER, POOL_SEND, POOL_RECEIVE, POOLS };
struct fabric_peer {
    struct fid_ep *ep; /* what we send through: fabric.ep, or else NULL until a connection stands */
    fi_addr_t address;
    uint64_t secret; /* that it expects of us; 0 until its address is known */
    uint32_t alias;  /* our number among its peers */
    uint32_t packets_out, packets_in;
    uint32_t refused_since; /* in seconds, while it has never answered */
    bool contacted;
    bool connecting;                 /* a connection has been asked for, by either side */
    uint8_t greeted;                 /* when, by the ticks of packet_greet */
    uint8_t in_flight[POOL_RECEIVE]; /* slots of each outgoing pool */
    uint8_t injected;                /* packets since the last that had a completion entry */
    bool awaited;                    /* knock.c last saw a transfer in flight */
    bool silent, listed;             /* doorbell.c: it has not answered since we asked; it may be rung */
    bool leaving;                    /* it or we have said farewell */
    uint8_t credits;                 /* of its connection; 0 for an unconnected endpoint */
    uint8_t credits_used;            /* on a connection: packets to it whose credits have not come back */
    uint8_t credits_owed;
};
struct fabric_endpoint {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_wait *wait_set; /* only where fi_trywait leaves the queue's descriptor readable */
    struct fid_cntr *served;   /* counts what peers aim at us; only where no descriptor announces it */
    struct fid_ep *ep;         /* takes all receives: the one endpoint, or the connections' shared context */
    struct fid_pep *listener;  /* only with connected endpoints, as is the next */
    struct fid_eq *events;
    struct fabric_peer *peers;
    struct sockaddr_in6 *listeners; /* of each peer, in either family; only with connected endpoints */
    uint64_t secret;
    size_t atomic_bytes; /* for the operands, values to compare and results of one call */
    uint64_t write_flags;
    bool atomics_must_fetch;
    bool operands_by_value; /* verbs takes an atomic's pointers for its operands, in libfabric before 2.2 */
    bool shutting_down;
    bool several_hosts;     /* otherwise a software provider keeps to the loopback interface */
    bool needs_descriptors; /* FI_MR_LOCAL */
};
extern struct fabric_endpoint fabric;
#define FABRIC_MEMLOCK_REMEDY                                                                 \
    "raise the limit on locked memory with 'ulimit -l unlimited', or 'memlock unlimited' in " \
    "/etc/security/limits.conf, or under Slurm LimitMEMLOCK=infinity for slurmd"
/* A negative result of the named libfabric call is fatal. */
void fabric_check(ssize_t result, const char *call);
/* What fi_getname gives the address of, at which peers reach this rank. */
struct fid *fabric_named(void);

/* With verbs' own endpoints, and not under rxm. */
static inline bool fabric_is_verbs(void)
{
    const struct fi_ep_attr *attr = fabric.info->ep_attr;
    return attr->type == FI_EP_MSG && attr->protocol == FI_PROTO_RDMA_CM_IB_RC;
}

/* connection.c */
/* Opens the listener and the shared receive context. */
void connections_open(void);
void connections_close(void);
void connection_set_address(int peer, const void *address, size_t size);
/* Asks for a connection, unless one is under way. */
void connection_start(int peer);
/* True if a connection has come to stand. */
bool connections_poll(void);

/* trial.c. False if the adapter turns out to have no atomics. It sets fabric.operands_by_value. */
bool trial_of_atomics(void);

/* region.c */
/* NULL when registrations have run out, or the provider refuses this memory. */
struct fabric_region *fabric_region_open(const void *base, size_t size, uint64_t access);
/* The same for a transfer's local buffer, with no new registration in a window or the shared heap. */
struct fabric_region *fabric_region_hold(const void *base, size_t size, uint64_t access);
void *fabric_region_descriptor(const struct fabric_region *region);
void fabric_regions_close(void);

/* slot.c: the context and the registered buffer of one operation. The progress lock guards them all. A slot
 * is free, or taken, or in flight: taken, and counted in its peer's share until its last completion entry. */
enum { SLOT_BYTES = 16 * 1024, TRANSFER_SHARE = 64, SEND_SHARE = 24 };
/* rxm takes in up to 32 messages whenever it is driven, and buffers any number. A poll must take out more. */
enum { ENTRIES_AT_ONCE = 64, SPARE_RECEIVES = 8 };
struct slot {
    struct fi_context2 context; /* the provider's, and first, so that an entry's context is the slot */
    struct slot *next;
    void *descriptor; /* of data */
    enum slot_pool pool;
    int peer;
    struct fabric_group *group;
    struct fabric_region *region; /* the user's buffer, held for this transfer */
    /* What is left of a transfer that goes through data, a piece at a time. */
    bool inbound;
    char *user;
    size_t left, piece, piece_offset;
    uint64_t address, key;
    alignas(64) char data[]; /* SLOT_BYTES, or more for longer packets */
};
struct slot_pools {
    struct slot *free[POOLS];
    size_t taken[POOLS], size[POOLS];
    size_t in_flight;
    size_t receives, receives_most; /* that should be posted: now, and with all peers connected */
    size_t receive_queue;           /* its length */
    size_t credits;                 /* of each connection within the job; 0 for an unconnected endpoint */
    size_t crowded, crowded_share;  /* with that many in flight, no share is larger than this */
    size_t in_flight_most;          /* which only guests that came later could pass */
};
extern struct slot_pools slots;
/* Settles the shares. Returns how many slots can be in flight or posted for receives at once. */
size_t slots_plan(void);
void slots_open(void);
void slots_close(void);
/* Keeps every receive buffer posted. */
void slots_post_receives(void);
/* Posts receives for all that one more peer may send. If memory lacks, the adapter's retries must serve. */
void slots_admit_peer(int peer);
/* False if the pool cannot grow. */
bool slots_grow(enum slot_pool pool);
/* NULL if a completion's context is not a slot. */
struct slot *slot_of_context(void *context);

static inline struct slot *slot_take(enum slot_pool pool)
{
    if (!slots.free[pool] && (pool == POOL_RECEIVE || !slots_grow(pool)))
        return NULL;
    struct slot *slot = slots.free[pool];
    slots.free[pool] = slot->next;
    slots.taken[pool]++;
    return slot;
}

static inline void slot_give(struct slot *slot)
{
    slot->next = slots.free[slot->pool];
    slots.free[slot->pool] = slot;
    slots.taken[slot->pool]--;
}

static inline struct fi_msg slot_message(struct slot *slot, const struct iovec *bytes, fi_addr_t address)
{
    return (struct fi_msg){
        .msg_iov = bytes, .desc = &slot->descriptor, .iov_count = 1, .addr = address, .context = slot};
}

static inline bool share_is_full(int peer, enum slot_pool pool)
{
    size_t held = fabric.peers[peer].in_flight[pool];
    return held >= (pool == POOL_SEND ? SEND_SHARE : TRANSFER_SHARE) ||
           (slots.in_flight >= slots.crowded &&
            (held >= slots.crowded_share || slots.in_flight >= slots.in_flight_most));
}

static inline void share_add(const struct slot *slot)
{
    fabric.peers[slot->peer].in_flight[slot->pool]++;
    slots.in_flight++;
}

static inline void share_remove(const struct slot *slot)
{
    fabric.peers[slot->peer].in_flight[slot->pool]--;
    slots.in_flight--;
}

/* packet.c: the first contact of a bare provider's unconnected endpoint. */
void packet_greet(int peer);

/* Whether another operation for the peer may be posted now. */
static inline bool peer_has_room(int peer, enum slot_pool pool)
{
    if (fabric.peers[peer].ep)
        return !share_is_full(peer, pool);
    (fabric.listener || !fabric.peers[peer].secret ? connection_start : packet_greet)(peer);
    return false;
}

/* transfer.c */
/* NULL if the peer has no room, or no slot is to be had. */
struct slot *transfer_begin(int peer, struct fabric_group *group);
/* Books the result of posting a read, write or atomic. True if it was accepted. */
bool transfer_posted(ssize_t result, struct slot *slot);
void transfer_complete(struct slot *slot);
/* Posts the next piece of each transfer that waits for that. */
void transfer_resume(void);

/* atomic.c */
void atomic_open(void);

/* packet.c */
typedef void packet_receiver(int peer, const void *packet, size_t size);
/* Sends the credits that could not leave when they fell due. */
void packet_resume(void);
void packet_arrived(struct slot *slot, size_t size, packet_receiver *receive);
void packet_close(void);

/* sockets.c */
struct socket_end {
    struct sockaddr_storage address;
    size_t size;
};
/* False for providers other than tcp and net. */
bool sockets_find_own(struct socket_end *own);
bool sockets_find_peer(int peer, struct socket_end *own, struct socket_end *other);
void sockets_limit_greetings(void);
void sockets_close_on_exec(int peer); /* after the first contact in each direction */

/* failure.c */
#define FABRIC_HOST_KEY "fabric.host"
/* Ends the job, and names both hosts. The peer is -1 if unknown. */
_Noreturn void fabric_fail(int peer, const char *what, const char *cause);
/* Since the first call of this for the peer. */
uint32_t fabric_seconds_refused(int peer);
/* For any result but 0 of a post: returns if the caller should retry, and ends the job otherwise. */
void fabric_refused(ssize_t result, int peer);
void fabric_read_error(void);

static inline bool fabric_accepted(ssize_t result, int peer)
{
    if (result != 0) {
        fabric_refused(result, peer);
        return false;
    }
    if (!fabric.peers[peer].contacted)
        sockets_close_on_exec(peer);
    fabric.peers[peer].contacted = true;
    return true;
}

/* knock.c */
static inline bool fabric_is_efa(void)
{
    return fabric.info->ep_attr->protocol == FI_PROTO_EFA;
}
/* In each poll on efa while a read, write or atomic is in flight. */
void knock_on_slow_peers(void);

/* quirk.c */
void quirks_before_query(void);
/* NULL if the completion queue needs none. */
struct fid_wait *quirks_open_wait_set(void);
void quirks_before_enable(void);
void quirks_after_enable(void);
void quirks_after_addresses(void);

/* doorbell.c */
extern int doorbell; /* or -1 */
void doorbell_open(void);
void doorbell_close(void);
void doorbell_answer(void);

/* sleep.c. The descriptor is the completion queue's, or -1. */
void sleep_open(int descriptor);
void sleep_close(void);
/* After a call that drove the provider and may have left entries: the descriptor no longer shows them. */
void sleep_end(void);
/* Ends each poll. True if it completed something, or the counter has moved since the last. */
bool sleep_note_poll(bool completed);
/* Something waits to be posted again, and no descriptor may tell when it can be. */
extern bool sleep_retry_due;
/* The helper is about to sleep, or has slept: the next poll must not put off its look at fabric.events. */
extern bool sleep_events_due;
