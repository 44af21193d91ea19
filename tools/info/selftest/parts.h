/* What the parts of the self-test share. Ranks are those of MPI_COMM_WORLD. */
#ifndef ORIEL_SELFTEST_PARTS_H
#define ORIEL_SELFTEST_PARTS_H

#include <limits.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* ---- layout.c: where the ranks are. */

extern struct layout {
    int rank, size, nodes;
    int node, local; /* this rank's node, and its number there */
    int *by_node;    /* [size]: the ranks, node after node */
    int *starts;     /* [nodes + 1]: where each node begins in by_node */
    char (*hosts)[HOST_NAME_MAX + 1];
} layout;

void layout_find(void);
int layout_node_size(int node);
int layout_rank_at(int node, int local);
void *allocate(size_t count, size_t size); /* zeroed; failure is fatal */

/* ---- watch.c: what this rank is doing, for the message if it fails or hangs. */

/* A rank that waits is more patient than one that acts, so that the one at fault speaks first. */
enum stance { STARTING, ACTING, AWAITING_PEER, AWAITING_ALL };

void watch_start(double patience);
void watch_check(const char *check, const char *memory);
void watch_pair(enum stance stance, int origin, int target);
/* For a step that all ranks take together. */
void watch_all(const char *step);
/* Reports a failure of the present check. `others` counts the further origins that may have caused it. */
void watch_fail(int origin, int others, int target, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
bool watch_has_failed(void);

/* ---- pair.c: what the checks work on. */

enum { WORDS_BYTES = 4096, BULK_BYTES = 1 << 20 };

struct window {
    MPI_Win handle;
    void *base;
};

struct memory {
    const char *name;
    /* A long accumulate can take a window's atomics from the adapter, so words never gets one. */
    struct window words, bulk;
    unsigned char *buffer; /* BULK_BYTES of the same kind, outside the windows */
};

/* In a round each rank acts on a target, while a source acts on it. */
struct pair {
    int source, target, round;
};

void window_lock(const struct window *window, int rank);
void window_unlock(const struct window *window, int rank);
/* Writes to this rank's own part. NULL gives zeros. */
void window_fill(const struct window *window, size_t at, const void *bytes, size_t size);
/* Tells the source that our memory is ready, and waits for the target's. */
void pair_begin(const struct pair *pair);
/* Tells the target that we have done, and waits for the source. */
void pair_end(const struct pair *pair);
/* BULK_BYTES that every rank can tell from these numbers. */
const unsigned char *pair_pattern(const struct pair *pair, int rank, int purpose);
/* Reports the first byte that differs, if any. */
void expect_bytes(int origin, int target, const char *what, const unsigned char *expected,
                  const unsigned char *found, size_t size);

/* ---- The checks. */

void data_check(const struct memory *memory, const struct pair *pair);
void order_check(const struct memory *memory, const struct pair *pair);

enum { CONTESTANTS_MOST = 16 };

/* This rank updates its targets for that time, while its origins update it. */
struct contest {
    int targets[2], target_count;
    int origins[CONTESTANTS_MOST], origin_count;
    double seconds;
};
void atomicity_check(const struct memory *memory, const struct contest *contest);

/* ---- speed.c and setup.c. Their printing is collective, and done by rank 0. */

enum reach { WITHIN_NODE, BETWEEN_NODES, REACHES };

void speed_measure(const struct memory *memory, enum reach reach, int target);
void speed_print(void);
void setup_print(void);

#endif
