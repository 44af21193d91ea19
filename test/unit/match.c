/* The matching queues against a model of two plain lists. */
#include <stdlib.h>

#include "mpi/p2p/match.h"
#include "test/unit/suite.h"

enum { STEPS = 20000, MANY = 200000 };

static struct p2p_transfer *new_receive(uint64_t context, int peer, int tag)
{
    struct p2p_transfer *receive = calloc(1, sizeof *receive);
    receive->envelope = (struct p2p_envelope){context, (uint32_t)tag, 0};
    receive->peer = peer;
    receive->any_tag = tag == MPI_ANY_TAG;
    return receive;
}

static struct p2p_message *new_message(uint64_t context, int peer, int tag)
{
    struct p2p_message *message = calloc(1, sizeof *message);
    message->offer.envelope = (struct p2p_envelope){context, (uint32_t)tag, 0};
    message->peer = peer;
    return message;
}

static bool fits(const struct p2p_transfer *receive, const struct p2p_message *message)
{
    return receive && message && receive->envelope.context == message->offer.envelope.context &&
           (receive->peer == MPI_ANY_SOURCE || receive->peer == message->peer) &&
           (receive->any_tag || receive->envelope.tag == message->offer.envelope.tag);
}

/* In order of arrival; NULL once taken. */
static struct p2p_transfer *receives[STEPS];
static struct p2p_message *messages[STEPS];
static int receive_count, message_count;

static void post(struct p2p_transfer *receive)
{
    int i = 0;
    while (i < message_count && !fits(receive, messages[i]))
        i++;
    ck_assert(match_probe(receive) == messages[i] && match_or_post(receive) == messages[i]);
    if (messages[i]) {
        free(messages[i]);
        free(receive);
        messages[i] = NULL;
    } else {
        receives[receive_count++] = receive;
    }
}

static void arrive(struct p2p_message *message)
{
    int i = 0;
    while (i < receive_count && !fits(receives[i], message))
        i++;
    ck_assert(match_arrival(message->peer, &message->offer.envelope) == receives[i]);
    if (receives[i]) {
        free(receives[i]);
        free(message);
        receives[i] = NULL;
    } else {
        message->serial = (uint32_t)message_count;
        match_add_message(message);
        messages[message_count++] = message;
    }
}

static void cancel(int index)
{
    if (receives[index]) {
        match_unpost(receives[index]);
        free(receives[index]);
        receives[index] = NULL;
    }
    struct p2p_message *message = messages[index];
    if (message) {
        ck_assert(match_serial(message->peer, message->offer.envelope.context, message->serial) == message);
        match_remove_message(message);
        free(message);
        messages[index] = NULL;
    }
}

static int below(unsigned *seed, int limit)
{
    return rand_r(seed) % limit;
}

START_TEST(agrees_with_two_lists)
{
    unsigned seed = (unsigned)_i;
    /* With many tags and few wildcards, searches grow long and file what they pass over. */
    const bool filing = _i >= 4;
    const int contexts = filing ? 1 : 1 << (3 * _i), peers = filing ? 2 : 5, tags = filing ? 20 << _i : 3;
    receive_count = message_count = 0;
    match_start(peers);
    for (int step = 0; step < STEPS / 4; step++) {
        const uint64_t context = (uint64_t)below(&seed, contexts) << (_i % 2 ? 32 : 2);
        const int peer = below(&seed, peers), tag = below(&seed, tags), action = below(&seed, 9);
        if (action < 4)
            post(new_receive(context, below(&seed, 4) ? peer : MPI_ANY_SOURCE,
                             below(&seed, filing ? 40 : 4) ? tag : MPI_ANY_TAG));
        else if (action < 8)
            arrive(new_message(context, peer, tag));
        else
            cancel(below(&seed, message_count + 1));
    }
    for (int i = 0; i < STEPS; i++)
        cancel(i);
    match_finish();
}
END_TEST

/* With one list, this would take tens of thousands of times as many steps, and meet the time limit. */
START_TEST(passes_over_other_sources_and_contexts)
{
    match_start(3);
    for (uint64_t i = 0; i < MANY; i++) {
        match_add_message(new_message(0, 1, 7));
        match_add_message(new_message(i + 1, 2, 7));
    }
    struct p2p_transfer *receive = new_receive(0, 2, 7);
    int matched = 0;
    for (int i = 0; i < MANY; i++)
        matched += !match_or_post(receive) && match_arrival(2, &receive->envelope) == receive;
    ck_assert_int_eq(matched, MANY);
    free(receive);
    match_finish();
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("match");
    tcase_set_timeout(cases, 30);
    tcase_add_loop_test(cases, agrees_with_two_lists, 0, 8);
    tcase_add_test(cases, passes_over_other_sources_and_contexts);
    return run_cases("match", cases);
}
