/* The first claim on a topic is kept, and each later one is compared with it. Ranks tell their terms at their
 * own times, so a topic stays until all who have a part in it have been heard. */
#include "tools/mpiexec/mismatch.h"

#include "runtime/launcher.h"
#include "tools/mpiexec/order.h"
#include "tools/mpiexec/support.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A key from 0 up is that of one block of a collective. */
enum { KEY_DATA = -1, KEY_CALL = -2, KEY_ROOT = -3, KEY_OPERATION = -4 };

struct claim {
    int64_t key;
    int64_t hash, bytes; /* a hash of 0 matches any */
    int rank;
    char *call, *where, *words;
};

/* A message, a communicator or window, or one collective on that. */
struct topic {
    int64_t name[4];
    void *claims;
    int heard, parties;
    int64_t *calls; /* of a communicator or window: each member's so far */
    struct meeting *meeting;
};
enum { OF_MESSAGE, OF_MEMBERS, OF_COLLECTIVE };

struct terms {
    void *topics;
    struct order *order;
    int size, ended;
    bool sizes_differ;
    finding_handler *found;
    void *context;
};

/* Where one rank's facts are being read. */
struct reading {
    struct terms *terms;
    int rank;
    bool threaded; /* so its calls have no one order */
    const struct fact *at, *call;
};

struct terms *terms_make(int size, finding_handler *found, void *context)
{
    struct terms *terms = allocate(1, sizeof *terms);
    *terms = (struct terms){.order = order_make(size), .size = size, .found = found, .context = context};
    return terms;
}

bool terms_sizes_differ(const struct terms *terms)
{
    return terms->sizes_differ;
}

static int compare_topics(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct topic, claims));
}

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(int64_t));
}

static struct topic *topic_at(struct terms *terms, struct topic key)
{
    struct topic **found = tfind(&key, &terms->topics, compare_topics);
    if (!found)
        found = checked(
            tsearch(memcpy(allocate(1, sizeof key), &key, sizeof key), &terms->topics, compare_topics));
    return *found;
}

static void claim_free(void *kept)
{
    struct claim *claim = kept;
    free(claim->call);
    free(claim->where);
    free(claim->words);
    free(claim);
}

static void topic_free(void *kept)
{
    struct topic *topic = kept;
    tdestroy(topic->claims, claim_free);
    free(topic->calls);
    free(topic);
}

static void topic_hear(struct terms *terms, struct topic *topic)
{
    if (++topic->heard < topic->parties)
        return;
    tdelete(topic, &terms->topics, compare_topics);
    topic_free(topic);
}

static struct claim *claim_make(const struct reading *reading, int64_t key, char *words)
{
    const char *text = reading->call->text;
    const size_t length = strcspn(text, " ");
    struct claim *claim = allocate(1, sizeof *claim);
    *claim = (struct claim){key, .rank = reading->rank, .call = text_format("%.*s", (int)length, text),
                            .where = text_format("%s", text + length + !!text[length])};
    claim->words = words;
    return claim;
}

static struct claim *read_signature(struct reading *reading, int64_t key)
{
    struct claim *claim = claim_make(reading, key, NULL);
    int runs = 0;
    for (; reading->at->kind == FACT_run; reading->at++)
        text_append(&claim->words, "%s%lld %s", runs++ ? ", " : "", (long long)reading->at->numbers[0],
                    reading->at->text);
    if (reading->at->kind == FACT_signature) {
        claim->hash = reading->at->signature.hash;
        claim->bytes = reading->at++->signature.bytes;
    }
    text_append(&claim->words, runs && runs < LAUNCHER_RUNS_NAMED ? "" : "%s%lld bytes",
                runs ? ", ...: " : "", (long long)claim->bytes);
    return claim;
}

/* The large-count form of a call is the same call. */
static bool is_same_call(const char *a, const char *b)
{
    const size_t common = strlen(a) < strlen(b) ? strlen(a) : strlen(b);
    return !strcmp(a, b) || (!strncmp(a, b, common) && !strcmp(a[common] ? a + common : b + common, "_c"));
}

static bool agree(const struct claim *a, const struct claim *b, bool sizes_too)
{
    if (a->key == KEY_CALL)
        return is_same_call(a->call, b->call);
    if (a->key == KEY_ROOT || a->key == KEY_OPERATION)
        return !strcmp(a->words, b->words);
    return (a->hash == b->hash || !a->hash || !b->hash) && (!sizes_too || a->bytes == b->bytes);
}

static bool is_blocking(const struct claim *claim)
{
    return !text_matches(claim->call, "MPI_I!(ntercomm*) *_init?(_c) *_idup*");
}

static void report(const struct terms *terms, const struct claim *a, const struct claim *b)
{
    static const char *const kinds[][2] = {
        {"mismatch of type signatures", "give both sides the same sequence of basic types"},
        {"mismatch of collective calls",
         "make the same calls in the same order on all ranks, or they deadlock or mix data"},
        {"mismatch of roots", "give the same root on all ranks"},
        {"mismatch of operations", "give the same operation on all ranks"}};
    const char *const *kind = kinds[a->key < 0 ? KEY_DATA - a->key : 0];
    /* Oriel lets blocking collectives and the other forms pass each other. */
    const bool ends_job = a->key == KEY_ROOT || (a->key == KEY_CALL && is_blocking(a) == is_blocking(b));
    const struct claim *both[] = {a->rank <= b->rank ? a : b, a->rank <= b->rank ? b : a};
    char *text = NULL;
    for (size_t i = 0; i < LENGTH(both); i++)
        text_append(&text, "\n  rank %d: %s at %s%s%s", both[i]->rank, both[i]->call, both[i]->where,
                    both[i]->words ? ": " : "", both[i]->words ? both[i]->words : "");
    text_append(&text, "\n  fix: %s", kind[1]);
    terms->found(terms->context,
                 &(struct finding){kind[0], {both[0]->where, both[1]->where}, text, ends_job});
    free(text);
}

/* Takes the claim. False if it disagrees. */
static bool submit(struct terms *terms, struct topic *topic, struct claim *claim)
{
    const struct claim *first = *(struct claim **)checked(tsearch(claim, &topic->claims, compare_keys));
    if (first == claim)
        return true;
    const bool collective = topic->name[0] == OF_COLLECTIVE, agreed = agree(first, claim, collective);
    terms->sizes_differ |= collective && first->bytes != claim->bytes;
    if (!agreed)
        report(terms, first, claim);
    claim_free(claim);
    return agreed;
}

static void join_meeting(const struct reading *reading, struct topic *topic, bool blocking)
{
    if (!topic->meeting)
        topic->meeting = order_meeting(topic->parties);
    order_add(reading->terms->order, reading->rank, topic->meeting, blocking && !reading->threaded,
              reading->call->text);
}

static void read_message(struct reading *reading, int64_t sender, int64_t note)
{
    struct topic *topic = topic_at(reading->terms, (struct topic){{OF_MESSAGE, sender, note}, .parties = 2});
    const struct fact *call = reading->call;
    join_meeting(reading, topic,
                 call->kind == FACT_match && !call->match.any && text_starts(call->text, "MPI_Recv "));
    submit(reading->terms, topic, read_signature(reading, KEY_DATA));
    topic_hear(reading->terms, topic);
}

static void read_operation(struct reading *reading)
{
    struct claim *origin = read_signature(reading, KEY_DATA), *target = read_signature(reading, KEY_DATA);
    text_append(&origin->words, " at the origin");
    text_append(&target->words, " at the target");
    if (!agree(origin, target, false))
        report(reading->terms, origin, target);
    claim_free(origin);
    claim_free(target);
}

/* In a v form a block is one rank's, and in an all-to-all one pair's, whose receiving list comes first. */
static int64_t block_key(const struct fact *call, const char *name, int64_t index, int lists)
{
    const int64_t rank = call->collective.rank, size = call->collective.size;
    if (index < 0)
        return strstr(name, "erv") ? rank : KEY_DATA;
    if (strcasestr(name, "alltoall"))
        return lists == 1 ? index * size + rank : rank * size + index;
    return index;
}

/* The library's own collectives have blocks too. Those of neighbours, or of two groups, need not be alike. */
static bool has_like_blocks(const struct fact *call, const char *name)
{
    return !call->collective.others && !strcasestr(name, "neighbor") &&
           text_matches(name, "*bcast* *gather* *scatter* *alltoall* *reduce* *scan*");
}

static bool is_term(const struct fact *fact)
{
    return fact->kind == FACT_given || fact->kind == FACT_run || fact->kind == FACT_signature;
}

static void read_collective(struct reading *reading)
{
    struct terms *terms = reading->terms;
    const struct fact *call = reading->call;
    const int64_t context = call->collective.context, leader = call->collective.leader;
    const int64_t size = call->collective.size + call->collective.others;
    const int64_t rank = call->collective.others ? reading->rank : call->collective.rank;
    const int64_t places = call->collective.others ? terms->size : size;
    if (!call->collective.judged || rank < 0 || rank >= places || size > terms->size)
        return;
    struct topic *members =
        topic_at(terms, (struct topic){{OF_MEMBERS, context, leader, size}, .parties = 0});
    if (!members->calls)
        members->calls = allocate((size_t)places, sizeof *members->calls);
    struct topic *topic =
        topic_at(terms, (struct topic){{OF_COLLECTIVE, context, leader, members->calls[rank]++},
                                       .parties = (int)size});
    struct claim *claim = claim_make(reading, KEY_CALL, NULL);
    char *name = text_format("%s", claim->call);
    const bool blocks = has_like_blocks(call, name);
    join_meeting(reading, topic, is_blocking(claim));
    bool agreed = submit(terms, topic, claim);
    for (int lists = 0; agreed && is_term(reading->at);) {
        const struct fact *term = reading->at;
        while (term->kind == FACT_run)
            term++;
        const int64_t number = term->numbers[0];
        reading->at += term->kind == FACT_given;
        if (term->kind != FACT_given) {
            lists += number == 0;
            claim = read_signature(reading, block_key(call, name, number, lists));
            if (blocks)
                submit(terms, topic, claim);
            else
                claim_free(claim);
        } else if (*term->text) {
            submit(terms, topic, claim_make(reading, KEY_OPERATION, text_format("%s", term->text)));
        } else if (number >= 0) {
            agreed = submit(terms, topic, claim_make(reading, KEY_ROOT, text_format("root %d", (int)number)));
        }
    }
    free(name);
    topic_hear(terms, topic);
}

static void report_if_partial(const void *node, VISIT visit, void *context)
{
    const struct terms *terms = context;
    struct topic *topic = *(struct topic *const *)node;
    struct claim **call = tfind(&(int64_t){KEY_CALL}, &topic->claims, compare_keys);
    if (!call || (visit != postorder && visit != leaf))
        return;
    char *text = text_format(": only %d of %d ranks made this one\n  rank %d: %s at %s\n  fix: make it on "
                             "all ranks of the communicator",
                             topic->heard, topic->parties, (*call)->rank, (*call)->call, (*call)->where);
    terms->found(terms->context,
                 &(struct finding){"mismatch of collective calls", {(*call)->where, ""}, text, false});
    free(text);
}

/* A script may run another MPI program next. */
static void read_end(struct terms *terms)
{
    if (++terms->ended < terms->size)
        return;
    order_conclude(terms->order, terms->found, terms->context);
    twalk_r(terms->topics, report_if_partial, terms);
    tdestroy(terms->topics, topic_free);
    terms->topics = NULL;
    terms->ended = 0;
}

void terms_take(struct terms *terms, int rank, const struct fact *facts)
{
    struct reading reading = {terms, rank, fact_next(facts, FACT_thread)->thread.threaded, facts, NULL};
    while (reading.at->kind != FACT_UNKNOWN && reading.at->kind != FACT_thread) {
        const struct fact *call = reading.call = reading.at++;
        if (call->kind == FACT_send)
            read_message(&reading, rank, call->numbers[0]);
        else if (call->kind == FACT_match)
            read_message(&reading, call->match.source, call->match.note);
        else if (call->kind == FACT_operation)
            read_operation(&reading);
        else if (call->kind == FACT_collective)
            read_collective(&reading);
        else if (call->kind == FACT_end)
            read_end(terms);
    }
}
