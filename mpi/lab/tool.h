/* A tool of the lab. lab.c shows each RMA call to the tools that are on; any member may be left out. */
#pragma once

#include "mpi/rma/epoch.h"
#include "mpi/rma/transfer.h"

/* Each tool's own state for a window. */
struct lab_window {
    unsigned number; /* windows made by this process before it */
    struct check_window *check;
    struct weak_window *weak;
    struct copies *copies;
};

/* An operation with a request has a ticket, which is otherwise 0. */
struct lab_tool {
    bool (*start)(void); /* says whether the tool is on */
    void (*conclude)(void);
    void (*window_opening)(struct window *win);
    void (*window_made)(struct window *win); /* its peers are known */
    void (*window_closing)(struct window *win);
    void (*operation)(const struct rma_op *op, uint64_t ticket);
    void (*counter_read)(struct window *win, int index, uint64_t total); /* as in hooks.h */
    /* Around the wait or test that finds a request complete. */
    void (*before_request)(struct window *win, int rank, uint64_t ticket);
    void (*after_request)(struct window *win, int rank, uint64_t ticket);
    /* A tool may change the call's assertions. */
    void (*before_sync)(struct rma_sync *sync);
    void (*after_sync)(const struct rma_sync *sync);
    /* As each begins, and as the program learns of its end. Either may wait where its hook may. */
    void (*transfer)(struct p2p_transfer *transfer, bool ends);
    void (*collective)(uint64_t context, uint32_t tag, bool ends, bool seen);
};

extern const struct lab_tool check_tool, copies_tool, facts_tool, steer_tool, trace_tool;

/* Does this call complete the operations aimed at that rank: at least locally, or at the target too? */
static inline bool sync_completes(const struct rma_sync *sync, int rank, bool remotely)
{
    const bool completes = sync->kind == SYNC_FENCE || sync->kind == SYNC_COMPLETE ||
                           sync->kind == SYNC_UNLOCK || sync->kind == SYNC_FLUSH ||
                           (sync->kind == SYNC_FLUSH_LOCAL && !remotely);
    return completes && (sync->rank == ALL_RANKS || sync->rank == rank);
}

static inline int world_rank_of(const struct window *win, int rank)
{
    return group_world_rank(win->group, rank);
}

/* What messages call a rank's side of the window, and the way back at that rank. */
static inline uint64_t name_at(struct window *win, int rank)
{
    return link_name(window_link(win, rank));
}

static inline struct window *window_named(uint64_t name)
{
    return name ? window_of(link_set_named(name)) : NULL;
}

/* Where the part that RMA reaches at this rank begins. */
static inline uintptr_t exposed_start(const struct window *win)
{
    return win->set.control->card.memory.span.start;
}

/* For work that one thread at a time may do, and that waits, which lets go of the progress lock. */
static inline void lab_enter(bool *busy)
{
    PROGRESS_UNTIL(!*busy);
    *busy = true;
}

static inline void lab_leave(bool *busy)
{
    *busy = false;
    if (progress_threaded)
        progress_wake();
}

/* weak/ stands in for rma_issue and for a synchronisation's act. */
bool weak_start(void);
void weak_open(struct window *win);
void weak_close(struct window *win);
void weak_operation(const struct rma_op *op, uint64_t ticket);
int weak_request(struct window *win, uint64_t ticket);
int weak_synchronise(const struct rma_sync *sync);
int steer_request(uint64_t ticket);
int steer_synchronise(struct rma_sync *sync);

/* Of an update: what it does to its bytes, and which of its origin's earlier updates it must not overtake. */
enum { READS = 1, WRITES = 2 };
static inline int weak_accesses_of(const struct rma_op *op)
{
    return link_is_update(op->action)
               ? (op->result.type ? READS : 0) | (op->action != LINK_NO_OP ? WRITES : 0)
               : 0;
}
int weak_accesses_followed(const struct rma_op *op);

/* weak/copies.c */
void *copies_add(struct window *win, void *base, size_t size);
void copies_remove(struct window *win, void *base);

/* Where the program made the MPI call that this thread is in. */
const void *lab_caller(void);
