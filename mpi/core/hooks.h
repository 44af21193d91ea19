/* Where a tool of mpi/lab attaches. In a normal run `hooks` is NULL, and each place costs one predictable
 * branch. All are called under the progress lock, and may wait unless they say otherwise. */
#pragma once

#include "mpi/core/api.h"

struct block;
struct comm;
struct datatype;
struct op;
struct p2p_transfer;
struct request;
struct rma_op;
struct rma_sync;
struct window;

/* Of a buffer. In a collective, USE_DIRECT says that no rank passes another's data on, and USE_CALLS_BACK
 * that a user's operation may load and store it. */
enum { USE_READS = 1, USE_WRITES = 2, USE_DIRECT = 4, USE_CALLS_BACK = 8, USE_FREES = 16 };

struct hooks {
    /* These take over a call that has passed its checks. rma_issue and sync->act do what it would have done.
     */
    int (*operation)(const struct rma_op *op, MPI_Request *request);
    int (*synchronise)(const struct rma_sync *sync);

    /* Before any peer can reach the window, once it has its peers and handle, and after none can reach it. */
    void (*window_opening)(struct window *win);
    void (*window_made)(struct window *win);
    void (*window_closing)(struct window *win);
    /* Gives the memory that RMA will reach in place of the program's: the same, or a public copy. */
    void *(*memory_exposed)(struct window *win, void *base, size_t size);
    void (*memory_withdrawn)(struct window *win, void *base, size_t size);

    /* The program has read one of its counters, which has had `total` notifications, whatever resets took. An
     * operation that notifies says so itself. A total of 0 in counter -1 says that all are new. */
    void (*counter_read)(struct window *win, int index, uint64_t total);

    /* Gives a note, which travels with the message. Only the first may wait, for the program's own. */
    uint64_t (*message_leaving)(const struct p2p_transfer *send);
    void (*message_matched)(const struct p2p_transfer *receive);
    void (*collective_begun)(uint64_t context, uint32_t tag);
    /* The program learns of a message, or of the end of a send or a collective. */
    void (*message_probed)(int peer, uint64_t note);
    void (*message_received)(const struct p2p_transfer *receive);
    void (*message_sent)(const struct p2p_transfer *send);
    /* One that the library started for itself is not `seen`, and then the hook may not wait. */
    void (*collective_ended)(uint64_t context, uint32_t tag, bool seen);

    /* One of the sender's partitions, in a round of its request. The program may learn of an arrival several
     * times, each asked again until it gives true. Only those may wait. The `last` call then forgets it. */
    void (*partition_ready)(int peer, MPI_Request send, uint64_t round, size_t partition);
    bool (*partition_arrived)(int peer, MPI_Request send, uint64_t round, size_t partition, bool last);

    /* What ranks must agree on, so no short path may leave these out. Only the first may wait. -1 stands for
     * none. */
    void (*transfer_begun)(struct p2p_transfer *transfer);
    void (*collective_opened)(const struct comm *comm);
    void (*collective_given)(int root, const struct op *op);
    void (*data_given)(int index, const struct datatype *type, size_t bytes); /* a collective's block */
    const char *(*call_failed)(void); /* fatally; gives its place in the program, or NULL */
    void (*collective_uses)(uint64_t context, uint32_t tag, const struct block *block, unsigned use);
    void (*request_freed)(const void *request);
    /* A call uses the buffer at once. A NULL type means bytes. It takes the lock itself. */
    void (*buffer_used)(const void *buffer, size_t count, const struct datatype *type, unsigned use);
};

extern const struct hooks *hooks HIDDEN;

/* Set beside the hooks while oriel-explore --all decides what happens. It takes every transfer over, and says
 * what a call finds that only looks at requests, or at a window's exposure or counters. */
extern const struct steering {
    void (*take)(struct p2p_transfer *transfer);
    void (*cancel)(struct p2p_transfer *transfer);
    void (*look)(const struct request *request, struct window *exposed);
} * steering HIDDEN;
#define STEERED_LOOK(request, exposed) (UNLIKELY(steering) ? steering->look(request, exposed) : (void)0)

#define HOOK(name, ...) (UNLIKELY(hooks) ? hooks->name(__VA_ARGS__) : (void)0)
