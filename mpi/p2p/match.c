/* Matching: a hash table from a context and a key to two queues. */
#include "mpi/p2p/match.h"

struct match_channel {
    uint64_t context, key;
    struct match_channel *next;
    TAILQ_HEAD(, p2p_transfer) posted;
    TAILQ_HEAD(message_queue, p2p_message) unexpected;
};

enum { FIRST_BITS = 6, CHANNELS_PER_PEER = 4 };

/* A key is a peer and, for what is filed, one of these: all its messages in order, or what has one tag. */
enum { FILED = 1 << 29, BY_TAG = 1 << 30 };

static struct match_channel **buckets;
static unsigned bits; /* of the number of buckets */
static size_t channel_count;
static size_t wildcards; /* posted receives from MPI_ANY_SOURCE */
static size_t filed_receives, filed_messages;
static uint64_t next_order;

static inline uint64_t key_of(int peer)
{
    return (uint32_t)(peer - MPI_ANY_SOURCE);
}

static inline uint64_t by_tag(uint64_t key, uint32_t tag)
{
    return key | BY_TAG | (uint64_t)tag << 32;
}

static inline struct match_channel **bucket_of(uint64_t context, uint64_t key)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    return &buckets[(context * golden_ratio + key) * golden_ratio >> (64 - bits)];
}

static inline struct match_channel *find(uint64_t context, uint64_t key)
{
    struct match_channel *channel = *bucket_of(context, key);
    while (channel && UNLIKELY(channel->context != context || channel->key != key))
        channel = channel->next;
    return channel;
}

static void insert(struct match_channel *channel)
{
    struct match_channel **bucket = bucket_of(channel->context, channel->key);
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

static OUT_OF_LINE struct match_channel *create(uint64_t context, uint64_t key)
{
    if (channel_count >> bits)
        make_room();
    struct match_channel *channel = runtime_alloc(1, sizeof *channel);
    channel->context = context;
    channel->key = key;
    TAILQ_INIT(&channel->posted);
    TAILQ_INIT(&channel->unexpected);
    insert(channel);
    channel_count++;
    return channel;
}

/* While it is empty, the channel lasts only until the next call. */
static inline struct match_channel *find_or_create(uint64_t context, uint64_t key)
{
    struct match_channel *channel = find(context, key);
    return LIKELY(channel) ? channel : create(context, key);
}

static inline bool takes_tag(const struct p2p_transfer *receive, uint32_t tag)
{
    return receive->envelope.tag == tag || receive->any_tag;
}

/* Both searches file all but the last of what they pass over, so the channel does not run empty and go. */
static OUT_OF_LINE struct p2p_message *search_messages(struct match_channel *channel,
                                                       const struct p2p_transfer *receive)
{
    const uint64_t context = channel->context, key = channel->key;
    const enum match_queue queue = receive->peer == MPI_ANY_SOURCE ? MATCH_BY_CONTEXT : MATCH_BY_PEER;
    const uint64_t filed_key = receive->any_tag ? key | FILED : by_tag(key, receive->envelope.tag);
    const struct match_channel *filed = filed_messages ? find(context, filed_key) : NULL;
    if (filed && !TAILQ_EMPTY(&filed->unexpected))
        return TAILQ_FIRST(&filed->unexpected);

    size_t passed = 0;
    struct p2p_message *message = TAILQ_FIRST(&channel->unexpected);
    for (; message && !takes_tag(receive, message->offer.envelope.tag); passed++)
        message = TAILQ_NEXT(message, links[queue]);
    for (size_t left = passed > P2P_PASSED_MOST ? passed - 1 : 0; left; left--, filed_messages++) {
        struct p2p_message *old = TAILQ_FIRST(&channel->unexpected);
        TAILQ_REMOVE(&channel->unexpected, old, links[queue]);
        old->channels[queue] = find_or_create(context, key | FILED);
        TAILQ_INSERT_TAIL(&old->channels[queue]->unexpected, old, links[queue]);
        struct match_channel *tagged = find_or_create(context, by_tag(key, old->offer.envelope.tag));
        TAILQ_INSERT_TAIL(&tagged->unexpected, old, links[MATCH_QUEUES + queue]);
    }
    return message;
}

/* A receive of any tag is never passed over, and so never filed. */
static struct p2p_transfer *search_receives(int peer, const struct p2p_envelope *envelope)
{
    const uint64_t context = envelope->context, key = key_of(peer);
    struct match_channel *channel = filed_receives ? find(context, by_tag(key, envelope->tag)) : NULL;
    if (!channel || TAILQ_EMPTY(&channel->posted))
        channel = find(context, key);
    size_t passed = 0;
    struct p2p_transfer *receive = channel ? TAILQ_FIRST(&channel->posted) : NULL;
    for (; receive && !takes_tag(receive, envelope->tag); passed++)
        receive = TAILQ_NEXT(receive, link);
    for (size_t left = passed > P2P_PASSED_MOST ? passed - 1 : 0; left; left--, filed_receives++) {
        struct p2p_transfer *old = TAILQ_FIRST(&channel->posted);
        TAILQ_REMOVE(&channel->posted, old, link);
        old->channel = find_or_create(context, by_tag(key, old->envelope.tag));
        TAILQ_INSERT_TAIL(&old->channel->posted, old, link);
    }
    return receive;
}

static inline struct p2p_message *first_message(struct match_channel *channel,
                                                const struct p2p_transfer *receive)
{
    struct p2p_message *message = TAILQ_FIRST(&channel->unexpected);
    if (LIKELY(!filed_messages && (!message || takes_tag(receive, message->offer.envelope.tag))))
        return message;
    return search_messages(channel, receive);
}

static inline struct p2p_message *post(struct match_channel *channel, struct p2p_transfer *receive)
{
    receive->channel = channel;
    receive->order = next_order++;
    if (channel->key == key_of(MPI_ANY_SOURCE))
        wildcards++;
    TAILQ_INSERT_TAIL(&channel->posted, receive, link);
    return NULL;
}

/* Apart, like search_arrival, so that the short path saves no registers. */
static OUT_OF_LINE struct p2p_message *search_or_post(struct match_channel *channel,
                                                      struct p2p_transfer *receive)
{
    if (!channel)
        channel = create(receive->envelope.context, key_of(receive->peer));
    struct p2p_message *message = first_message(channel, receive);
    if (!message)
        return post(channel, receive);
    match_remove_message(message);
    return message;
}

struct p2p_message *match_or_post(struct p2p_transfer *receive)
{
    struct match_channel *channel = find(receive->envelope.context, key_of(receive->peer));
    if (LIKELY(channel && TAILQ_EMPTY(&channel->unexpected) && !filed_messages))
        return post(channel, receive);
    return search_or_post(channel, receive);
}

static inline struct p2p_transfer *unpost(struct p2p_transfer *receive)
{
    TAILQ_REMOVE(&receive->channel->posted, receive, link);
    receive->channel = NULL;
    if (receive->peer == MPI_ANY_SOURCE)
        wildcards--;
    return receive;
}

void match_unpost(struct p2p_transfer *receive)
{
    filed_receives -= (receive->channel->key & BY_TAG) != 0;
    unpost(receive);
}

static inline struct p2p_transfer *earlier(struct p2p_transfer *named, struct p2p_transfer *wildcard)
{
    return wildcard && (!named || wildcard->order < named->order) ? wildcard : named;
}

static OUT_OF_LINE struct p2p_transfer *search_arrival(int peer, const struct p2p_envelope *envelope)
{
    struct p2p_transfer *receive = search_receives(peer, envelope);
    if (wildcards)
        receive = earlier(receive, search_receives(MPI_ANY_SOURCE, envelope));
    if (receive)
        match_unpost(receive);
    return receive;
}

static inline struct p2p_transfer *oldest_receive(uint64_t context, int peer)
{
    const struct match_channel *channel = find(context, key_of(peer));
    return channel ? TAILQ_FIRST(&channel->posted) : NULL;
}

struct p2p_transfer *match_arrival(int peer, const struct p2p_envelope *envelope)
{
    struct p2p_transfer *receive = oldest_receive(envelope->context, peer);
    if (wildcards)
        receive = earlier(receive, oldest_receive(envelope->context, MPI_ANY_SOURCE));
    if (UNLIKELY(filed_receives || (receive && !takes_tag(receive, envelope->tag))))
        return search_arrival(peer, envelope);
    return receive ? unpost(receive) : NULL;
}

void match_add_message(struct p2p_message *message)
{
    for (int queue = 0; queue < MATCH_QUEUES; queue++) {
        const int peer = queue == MATCH_BY_PEER ? message->peer : MPI_ANY_SOURCE;
        struct match_channel *channel = find_or_create(message->offer.envelope.context, key_of(peer));
        message->channels[queue] = channel;
        TAILQ_INSERT_TAIL(&channel->unexpected, message, links[queue]);
    }
}

void match_remove_message(struct p2p_message *message)
{
    for (int queue = 0; queue < MATCH_QUEUES; queue++)
        TAILQ_REMOVE(&message->channels[queue]->unexpected, message, links[queue]);
    for (int queue = 0; UNLIKELY(filed_messages) && queue < MATCH_QUEUES; queue++) {
        const struct match_channel *channel = message->channels[queue];
        if (!(channel->key & FILED))
            continue;
        const uint64_t key = by_tag(channel->key - FILED, message->offer.envelope.tag);
        TAILQ_REMOVE(&find(channel->context, key)->unexpected, message, links[MATCH_QUEUES + queue]);
        filed_messages--;
    }
}

struct p2p_message *match_probe(const struct p2p_transfer *pattern)
{
    return first_message(find_or_create(pattern->envelope.context, key_of(pattern->peer)), pattern);
}

/* From the nearer end, since serial numbers ascend. */
static struct p2p_message *find_serial(const struct match_channel *channel, uint32_t serial)
{
    if (!channel || TAILQ_EMPTY(&channel->unexpected))
        return NULL;
    struct p2p_message *first = TAILQ_FIRST(&channel->unexpected),
                       *last = TAILQ_LAST(&channel->unexpected, message_queue);
    if (serial - first->serial > last->serial - first->serial)
        return NULL;
    const bool forwards = serial - first->serial < last->serial - serial;
    struct p2p_message *message = forwards ? first : last;
    while (message && message->serial != serial)
        message = forwards ? TAILQ_NEXT(message, links[MATCH_BY_PEER])
                           : TAILQ_PREV(message, message_queue, links[MATCH_BY_PEER]);
    return message;
}

struct p2p_message *match_serial(int peer, uint64_t context, uint32_t serial)
{
    struct p2p_message *message = find_serial(find(context, key_of(peer)), serial);
    return message ? message : find_serial(find(context, key_of(peer) | FILED), serial);
}

void match_start(int peers)
{
    bits = FIRST_BITS;
    while ((size_t)1 << bits < CHANNELS_PER_PEER * (size_t)peers)
        bits++;
    buckets = (struct match_channel **)runtime_alloc((size_t)1 << bits, sizeof(void *));
}

void match_each_message(void (*visit)(void *message))
{
    for (size_t i = 0; i < (size_t)1 << bits; i++) {
        for (const struct match_channel *channel = buckets[i]; channel; channel = channel->next) {
            const bool owns = (channel->key | FILED) == (key_of(MPI_ANY_SOURCE) | FILED);
            struct p2p_message *message = owns ? TAILQ_FIRST(&channel->unexpected) : NULL;
            for (struct p2p_message *later; message; message = later) {
                later = TAILQ_NEXT(message, links[MATCH_BY_CONTEXT]);
                visit(message);
            }
        }
    }
}

void match_finish(void)
{
    match_each_message(free);
    for (size_t i = 0; i < (size_t)1 << bits; i++) {
        for (struct match_channel *channel = buckets[i], *next; channel; channel = next) {
            next = channel->next;
            free(channel);
        }
    }
    free((void *)buckets);
    buckets = NULL;
    channel_count = wildcards = filed_receives = filed_messages = 0;
}
