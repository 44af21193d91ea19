/* Matching: a hash table from context and peer to their two queues. */
#include "mpi/p2p/match.h"

#include <stdlib.h>

#include "runtime/runtime.h"

struct match_channel {
    uint64_t context;
    int peer;
    struct match_channel *next;
    TAILQ_HEAD(, p2p_transfer) posted;
    TAILQ_HEAD(, p2p_message) unexpected;
};

enum { FIRST_BITS = 6, CHANNELS_PER_PEER = 4 };

static struct match_channel **buckets;
static unsigned bits; /* of the number of buckets */
static size_t channel_count;
static size_t wildcards; /* posted receives from MPI_ANY_SOURCE */
static uint64_t next_order;

static inline struct match_channel **bucket_of(uint64_t context, int peer)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return &buckets[(context * golden_ratio + (uint32_t)peer) * golden_ratio >> (64 - bits)];
}

static inline struct match_channel *find(uint64_t context, int peer)
{
    struct match_channel *channel = *bucket_of(context, peer);
    while (channel && UNLIKELY(channel->context != context || channel->peer != peer))
        channel = channel->next;
    return channel;
}

static void insert(struct match_channel *channel)
{
    struct match_channel **bucket = bucket_of(channel->context, channel->peer);
    channel->next = *bucket;
    *bucket = channel;
}

/* Empty channels stay for the next message, until the table is full. Then they go, and the table grows only
 * if it is still half full, so that its size follows the messages in flight and not the communicators ever
 * made. */
static void make_room(void)
{
    struct match_channel *kept = NULL;
    for (size_t i = 0; i < (size_t)1 << bits; i++) {
        for (struct match_channel *channel = buckets[i], *next; channel; channel = next) {
            next = channel->next;
            if (TAILQ_EMPTY(&channel->posted) && TAILQ_EMPTY(&channel->unexpected)) {
                free(channel);
                channel_count--;
            } else {
                channel->next = kept;
                kept = channel;
            }
        }
    }
    if (channel_count >> (bits - 1))
        bits++;
    free((void *)buckets);
    buckets = (struct match_channel **)runtime_alloc((size_t)1 << bits, sizeof(void *));
    for (struct match_channel *next; kept; kept = next) {
        next = kept->next;
        insert(kept);
    }
}

__attribute__((noinline)) static struct match_channel *create(uint64_t context, int peer)
{
    if (channel_count >> bits)
        make_room();
    struct match_channel *channel = runtime_alloc(1, sizeof *channel);
    channel->context = context;
    channel->peer = peer;
    TAILQ_INIT(&channel->posted);
    TAILQ_INIT(&channel->unexpected);
    insert(channel);
    channel_count++;
    return channel;
}

/* While it is empty, the channel lasts only until the next call. */
static inline struct match_channel *find_or_create(uint64_t context, int peer)
{
    struct match_channel *channel = find(context, peer);
    return LIKELY(channel) ? channel : create(context, peer);
}

static inline bool takes_tag(const struct p2p_transfer *receive, uint32_t tag)
{
    return receive->envelope.tag == tag || receive->any_tag;
}

static inline struct p2p_message *first_message(const struct match_channel *channel,
                                                const struct p2p_transfer *receive)
{
    const enum match_queue queue = channel->peer == MPI_ANY_SOURCE ? MATCH_BY_CONTEXT : MATCH_BY_PEER;
    struct p2p_message *message = TAILQ_FIRST(&channel->unexpected);
    while (message && !takes_tag(receive, message->offer.envelope.tag))
        message = TAILQ_NEXT(message, links[queue]);
    return message;
}

static inline struct p2p_transfer *first_receive(int peer, const struct p2p_envelope *envelope)
{
    const struct match_channel *channel = find(envelope->context, peer);
    struct p2p_transfer *receive = channel ? TAILQ_FIRST(&channel->posted) : NULL;
    while (receive && !takes_tag(receive, envelope->tag))
        receive = TAILQ_NEXT(receive, link);
    return receive;
}

struct p2p_message *match_or_post(struct p2p_transfer *receive)
{
    struct match_channel *channel = find_or_create(receive->envelope.context, receive->peer);
    struct p2p_message *message = first_message(channel, receive);
    if (message) {
        match_remove_message(message);
        return message;
    }
    receive->channel = channel;
    receive->order = next_order++;
    wildcards += receive->peer == MPI_ANY_SOURCE;
    TAILQ_INSERT_TAIL(&channel->posted, receive, link);
    return NULL;
}

void match_unpost(struct p2p_transfer *receive)
{
    TAILQ_REMOVE(&receive->channel->posted, receive, link);
    receive->channel = NULL;
    wildcards -= receive->peer == MPI_ANY_SOURCE;
}

__attribute__((flatten)) struct p2p_transfer *match_arrival(int peer, const struct p2p_envelope *envelope)
{
    struct p2p_transfer *receive = first_receive(peer, envelope);
    if (wildcards) {
        struct p2p_transfer *wildcard = first_receive(MPI_ANY_SOURCE, envelope);
        if (wildcard && (!receive || wildcard->order < receive->order))
            receive = wildcard;
    }
    if (receive)
        match_unpost(receive);
    return receive;
}

void match_add_message(struct p2p_message *message)
{
    for (int queue = 0; queue < MATCH_QUEUES; queue++) {
        const int peer = queue == MATCH_BY_PEER ? message->peer : MPI_ANY_SOURCE;
        struct match_channel *channel = find_or_create(message->offer.envelope.context, peer);
        message->channels[queue] = channel;
        TAILQ_INSERT_TAIL(&channel->unexpected, message, links[queue]);
    }
}

void match_remove_message(struct p2p_message *message)
{
    for (int queue = 0; queue < MATCH_QUEUES; queue++)
        TAILQ_REMOVE(&message->channels[queue]->unexpected, message, links[queue]);
}

struct p2p_message *match_probe(const struct p2p_transfer *pattern)
{
    const struct match_channel *channel = find(pattern->envelope.context, pattern->peer);
    return channel ? first_message(channel, pattern) : NULL;
}

struct p2p_message *match_serial(int peer, uint64_t context, uint32_t serial)
{
    const struct match_channel *channel = find(context, peer);
    struct p2p_message *message = channel ? TAILQ_FIRST(&channel->unexpected) : NULL;
    while (message && message->serial != serial)
        message = TAILQ_NEXT(message, links[MATCH_BY_PEER]);
    return message;
}

void match_start(int peers)
{
    bits = FIRST_BITS;
    while ((size_t)1 << bits < CHANNELS_PER_PEER * (size_t)peers)
        bits++;
    buckets = (struct match_channel **)runtime_alloc((size_t)1 << bits, sizeof(void *));
}

void match_finish(void)
{
    for (size_t i = 0; i < (size_t)1 << bits; i++) {
        for (struct match_channel *channel = buckets[i], *next; channel; channel = next) {
            next = channel->next;
            struct p2p_message *message =
                channel->peer == MPI_ANY_SOURCE ? TAILQ_FIRST(&channel->unexpected) : NULL;
            for (struct p2p_message *later; message; message = later) {
                later = TAILQ_NEXT(message, links[MATCH_BY_CONTEXT]);
                free(message);
            }
            free(channel);
        }
    }
    free((void *)buckets);
    buckets = NULL;
    channel_count = wildcards = 0;
}
