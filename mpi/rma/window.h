/* A window, what it knows of each peer, and the control block that synchronisation works on. */
#ifndef ORIEL_RMA_WINDOW_H
#define ORIEL_RMA_WINDOW_H

#include "mpi/core/attribute.h"
#include "mpi/core/group.h"
#include "mpi/core/hooks.h"
#include "mpi/rma/region.h"

enum { FENCE_ROUNDS = 32 };

/* Each rank has one in each window, which the others change with atomic operations. */
struct rma_control {
    _Alignas(CACHE_LINE) _Atomic uint64_t lock;
    _Alignas(CACHE_LINE) _Atomic uint64_t completes;
    _Alignas(CACHE_LINE) _Atomic uint64_t arrivals[FENCE_ROUNDS];
    /* apply.h says how these keep loops and CPU atomics apart. */
    _Alignas(CACHE_LINE) atomic_bool gate_closed;
    atomic_bool gate_held;
    unsigned atomics_since_loop;
    _Alignas(CACHE_LINE) atomic_bool in_atomic;
    _Alignas(CACHE_LINE) _Atomic uint64_t posts[]; /* by the rank that posted */
};

/* A peer's state. The short paths read it without the progress lock; it changes only under it. */
enum {
    PEER_OPEN = 1,     /* a lock or MPI_Win_start admits operations */
    PEER_LOCKED = 2,   /* it is a lock */
    PEER_SENT = 4,     /* messages may not have been handled yet */
    PEER_ISSUED = 8,   /* fabric operations may not be complete yet */
    PEER_BORROWS = 16, /* some of those still use the program's buffers */
    PEER_POLLS = 32,   /* a flush must now and then drive progress, or yield */
    PEER_OVERDUE = 64, /* some messages are of an epoch that has ended, so only messages may follow them */
    PEER_PENDING = PEER_SENT | PEER_ISSUED | PEER_BORROWS,
};

enum rma_lock { UNLOCKED, LOCKED_SHARED, LOCKED_EXCLUSIVE, LOCKED_UNCHECKED };

/* How the accumulates that are under way to a peer travel. Only the first two keep their order. */
enum rma_lane { LANE_MESSAGES, LANE_ORDERED_ATOMICS, LANE_UNORDERED };

struct rma_peer {
    /* The short paths use this cache line and no other. */
    _Alignas(CACHE_LINE) char *base;
    uint64_t unit;
    uintptr_t end;
    uint64_t short_limit;        /* the displacements that the short paths serve: none, unless it is mapped */
    _Atomic uint64_t open_limit; /* the same while PEER_OPEN is set, and otherwise 0 */
    struct rma_control *control; /* where CPU atomics are the window's mechanism, or else NULL */
    _Atomic uint8_t state;
    /* A flush after nothing but gets and CPU atomics has no store to wait for. With threads, or with stores
     * of the program's own, we cannot tell. */
    atomic_bool needs_fence;
    bool always_needs_fence;

    uint8_t lock;   /* enum rma_lock */
    uint8_t lane;   /* enum rma_lane */
    bool acquiring; /* a thread is waiting for the lock */
    bool listed;    /* in the window's list of pending peers */
    bool signalled; /* a control message to it may not have been handled yet */
    int world;
    uint64_t window; /* the address of its own struct window, which messages name */
    uint64_t posts_used;

    uint64_t operations; /* that have left something pending */
    uint64_t fetches, fetches_answered;
    uint64_t last_fetch; /* which of the operations was the latest message to want an answer */
    struct fabric_group issued;
    unsigned flushers;                  /* threads that wait for that group to run empty */
    uint64_t flushing_since;            /* the operations when the first of them began */
    uint64_t updated_low, updated_high; /* bounds of the accumulates under way */

    struct rma_region memory, control_region;
    void *known_regions; /* of a dynamic window: a set of spans */
    const struct rma_region *latest_region;
};

struct rank_list {
    int count;
    int *ranks; /* with room for the whole window */
};

struct window {
    struct error_owner owner;
    int size, rank;
    atomic_bool fenced; /* a fence has opened an epoch */
    atomic_bool used;   /* an operation has been issued since then */
    bool one_node;
    bool short_atomics;      /* one thread and no tool use it, and CPU atomics are the mechanism */
    bool ordered;            /* accumulates keep their order */
    bool loads_expected;     /* the program may reach its peers' memory by loads and stores */
    bool updates_by_message; /* a tool's wish, where the target's CPU would apply the fabric's atomics anyway
                              */
    struct rma_control *control;

    uint64_t fences;
    bool started, posted;
    uint64_t completes_due;
    int locks;                /* held through MPI_Win_lock */
    enum rma_lock lock_all;   /* what MPI_Win_lock_all takes at each peer on first use */
    struct rank_list opened;  /* by MPI_Win_start or MPI_Win_lock_all */
    struct rank_list pending; /* peers that a flush may have to wait for */
    struct fabric_group signals;

    struct lab_window *lab; /* the hooks' own state */
    struct group *group;
    void *allocation;         /* what MPI_Win_free gives back */
    struct node_place shared; /* the block that all parts of a shared window lie in */
    uint64_t shared_offset;   /* of our part */
    void *attachments, *empty_attachments;
    struct info *hints;
    struct attribute_list attributes;
    /* The predefined attributes point here. */
    void *base;
    MPI_Aint bytes;
    int unit, flavor, model;
    char name[MPI_MAX_OBJECT_NAME];

    struct rma_peer peers[];
};

/* Stops the compiler from working a value out again from its parts. */
#define KEEP_IN_REGISTER(value) __asm__("" : "+r"(value))

static inline int window_check(MPI_Win handle, struct window **win)
{
    *win = handle_lookup(handle, HANDLE_WIN);
    if (LIKELY(*win))
        return MPI_SUCCESS;
    error_bad_handle(HANDLE_WIN, handle);
    return MPI_ERR_WIN;
}

static inline int window_check_rank(const struct window *win, int rank)
{
    if (LIKELY((unsigned)rank < (unsigned)win->size))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_RANK, "rank %d is not in the window, whose ranks are 0 to %d", rank,
                     win->size - 1);
}

static inline int peer_rank(const struct window *win, const struct rma_peer *peer)
{
    return (int)(peer - win->peers);
}

/* Acquire and release, so that a thread that finds a peer open also sees what the lock's last holder wrote.
 */
static inline unsigned peer_state(const struct rma_peer *peer)
{
    return atomic_load_explicit(&peer->state, memory_order_acquire);
}

static inline void peer_change(struct rma_peer *peer, unsigned set, unsigned clear)
{
    atomic_store_explicit(&peer->state, (uint8_t)((peer_state(peer) | set) & ~clear), memory_order_release);
}

static inline void peer_open(struct rma_peer *peer, unsigned state)
{
    peer_change(peer, state, 0);
    atomic_store_explicit(&peer->open_limit, peer->short_limit, memory_order_release);
}

static inline void peer_close(struct rma_peer *peer)
{
    atomic_store_explicit(&peer->open_limit, 0, memory_order_relaxed);
    peer_change(peer, 0, PEER_OPEN | PEER_LOCKED);
}

static inline void peer_always_fence(struct rma_peer *peer)
{
    peer->always_needs_fence = true;
    atomic_store_explicit(&peer->needs_fence, true, memory_order_relaxed);
}

struct comm;
struct info;

/* Both set the window's base. shared_allocate is collective, also for a rank that brings an error. */
int window_allocate(struct window *win, size_t alignment);
int shared_allocate(struct window *win, struct comm *comm, size_t alignment, int error);
void window_expose(struct window *win, struct rma_region *region, void *base, size_t size);
/* Keeps the hints that Oriel knows. */
void window_take_hints(struct window *win, const struct info *info);
/* The value in force, or NULL. */
const char *window_hint(const struct window *win, const char *key);
/* What mpi_minimum_memory_alignment asks for. */
int memory_alignment(const struct info *info, size_t *alignment);

#endif
