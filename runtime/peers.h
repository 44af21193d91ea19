/* The table of peers. It starts with the job's ranks, each at its world rank. Behind them come guests: the
 * ranks of other jobs that this process has met, numbered as it alone likes. No entry is ever taken out.
 * The progress lock guards it. */
#pragma once

#include "runtime/runtime.h"

/* Rings and packets name their sender in so many bits. */
enum { PEER_BITS = 24 };

/* A process, in names that mean the same to every job. */
struct peer_identity {
    uint64_t job, host, node;
    int32_t rank, job_size;
    char host_name[HOST_NAME_MAX + 8];
};

/* Between runtime_start and the first exchange, and after the last. */
void peers_start(void);
void peers_finish(void);

/* Allocates an array with a zeroed entry for each peer, and moves it whenever there are more. `table` is the
 * address of its pointer. */
void peer_table_open(void *table, size_t entry_size);
void peer_table_close(void *table);

static inline bool peer_is_guest(int peer)
{
    return peer >= runtime_job.size;
}

/* Ours. From the first call on, runtime_job.name is set. */
const struct peer_identity *peer_self(void);
/* The peer's number. A job's first rank to be admitted makes room for all of it, in the order of rank. */
int peer_admit(const struct peer_identity *identity);
const struct peer_identity *peer_guest(int peer);
/* An order that all processes agree on. */
bool peer_precedes(int a, int b);
