/* A random RMA program: a list of steps that every rank derives alike from one seed. Each rank runs its
 * own steps in the list's order. Every order that the program relies on points forward in the list, so
 * applying the steps one by one to plain arrays predicts all results. The steps of a team follow its FORK;
 * each thread runs its own, and none relies on another's. */
#ifndef ORIEL_TEST_RANDOM_H
#define ORIEL_TEST_RANDOM_H

#include "calls.h"
#include "elements.h"

enum { MOST_MEMBERS = 8, MOST_THREADS = 3, EVERYONE = -1 };

/* Where a transfer's elements lie: blocks of `block` elements, `stride` apart. */
enum shape { BASIC, CONTIGUOUS, VECTOR, RESIZED, DESCENDING, SHAPES };
struct layout {
    enum shape shape;
    int block, stride;
};

enum action {
    OPERATE,
    INCREMENT, /* inspect, add 1 to each element and put them back; needs an exclusive lock */
    INSPECT,   /* get and flush; all elements must have had the same number of increments */
    STORE,
    LOAD,
    FENCE_CALL,
    POST_AND_START,
    COMPLETE_AND_WAIT,
    LOCK,
    UNLOCK,
    FLUSH,
    FLUSH_LOCAL,
    SYNC,
    SEND,
    RECEIVE,
    BARRIER,
    YIELD,
    REATTACH,
    AWAIT, /* polls a counter until it has `option` notifications, and resets it */
    FORK,  /* runs the next `option` steps in threads, and joins them */
    STOP,  /* has the rank stopped after `offset` microseconds, for `option` more */
    ACTIONS
};

/* Offsets and counts are in elements. A peer of EVERYONE makes a lock, unlock or flush the _all call. */
struct step {
    enum action action;
    int actor, peer;
    int thread;     /* from 1 in a team, or else 0 */
    int option;     /* a lock's type, a fence's assertion, or whether an operation waits for its request */
    uint64_t edges; /* of POST_AND_START: bit origin * MOST_MEMBERS + target */
    bool notifies;
    int counter;
    enum call call;
    enum form form;
    enum op op;
    int offset, count;
    struct layout origin_layout, target_layout, result_layout;
    int fewest, most; /* increments that an inspection may find on top of `expected` */

    /* Only the actor has these. `expected` is NULL where the result depends on timing. */
    char *origin, *result, *expected;
    _Alignas(8) char compare[8];
    MPI_Request request;
    bool pending;
};

struct program {
    uint64_t seed;
    int members;
    int world_ranks[MOST_MEMBERS], lengths[MOST_MEMBERS], units[MOST_MEMBERS];
    int counters[MOST_MEMBERS]; /* all 0 in a program without notifications */
    int me;                     /* -1 on a rank that sits this program out */
    enum memory memory;
    const char *granularity; /* this rank's value of the hint, or NULL */
    const struct element *element;
    struct step *steps;
    int step_count;
    int race; /* the later step of the two that race, or 0 */
};

static inline int layout_place(struct layout layout, int count, int i)
{
    const int block = i / layout.block;
    return (layout.shape == DESCENDING ? count / layout.block - 1 - block : block) * layout.stride +
           i % layout.block;
}

static inline int layout_span(struct layout layout, int count)
{
    return (count / layout.block - 1) * layout.stride + layout.block;
}

/* What a plan needs to know of each world rank. */
struct process {
    int node, threaded;
};

/* With `race`, one synchronisation that is needed is left out. */
struct program program_plan(uint64_t seed, int world_rank, int world_ranks, const struct process processes[],
                            bool race);
void program_free(struct program *program);

/* Collective over MPI_COMM_WORLD. A wrong result ends the job, unless the program has a race. */
void program_run(struct program *program);
void program_print_step(const struct program *program, int index, FILE *file);

/* A child process stops and resumes the rank, wherever it then is. Without a start, requests do nothing. */
void stopper_start(void);
void stopper_request(int delay_microseconds, int microseconds);
void stopper_finish(void);

#endif
