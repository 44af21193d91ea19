/* A window, and what a rank keeps for each target that it has used.
 *
 * No lock guards the epochs: MPI does not let two calls that open or close the same one run at once, nor an
 * operation beside the call that closes its epoch. What threads do share is atomic, or says which lock it
 * needs. A target's access is one of:
 *
 *     ACCESS_CLOSED    no lock or start of its own; a fence or MPI_Win_lock_all may still admit operations
 *     ACCESS_PENDING   its lock is asked for; operations wait in the link, here or at the target
 *     ACCESS_LOCKED    its lock is held
 *     ACCESS_STARTED   it has posted for our MPI_Win_start
 *
 * A target is pending exactly while it is among the requests of grant.c, and its open_limit is 0 unless it is
 * locked or started. */
#pragma once

#include "mpi/core/comm.h"
#include "mpi/core/hooks.h"
#include "mpi/rma/arrivals.h"
#include "transport/link/link.h"

/* The control words that each rank has in each window. Those that different ranks watch lie a line apart. */
enum control_word {
    WORD_COMPLETES = 0,
    WORD_TOOL = 8,             /* for mpi/lab, or in an internal window for its maker */
    WORD_ARRIVALS,             /* of a fence's other leaders: two for each round */
    WORD_LOCK = 24,            /* followed by its slots, and those by a mail word for each rank */
    WORD_COUNTERS = WORD_LOCK, /* in their place, in a window that only holds another's counters */
};

/* A mail word counts each kind of news in a field of its own. The last two are for a rank's proxy. */
enum mail_field { MAIL_OF_POST, MAIL_OF_TURN, MAIL_OF_LOCK, MAIL_OF_PROXY_TURN, MAIL_OF_PROXY_LOCK };
enum { MAIL_FIELD_BITS = 12 };

/* The argument of a link_call. */
enum rma_call_kind { CALL_LOCK_SHARED, CALL_LOCK_EXCLUSIVE, CALL_UNLOCK, CALL_FENCE };

enum rma_access { ACCESS_CLOSED, ACCESS_PENDING, ACCESS_LOCKED, ACCESS_STARTED };
enum rma_lock { UNLOCKED, LOCKED_SHARED, LOCKED_EXCLUSIVE, LOCKED_UNCHECKED };

/* One rank's way through a target's lock; rwlock.c has the steps. */
struct lock_agent {
    struct link *home; /* to the rank whose lock it is */
    int rank;          /* for whom it acts */
    uint8_t step, step_after_passing;
    bool exclusive, with_lock, gave_way;
    unsigned ticket, passing;
    struct link_client replies;
    uint64_t seen;
    uint64_t patience, head_since, next_look;
    void (*rested)(struct lock_agent *agent);
    LIST_ENTRY(lock_agent) background;
};

/* grant.c, under the progress lock. */
struct lock_request {
    TAILQ_ENTRY(rma_target) place;
    enum { REQUEST_WANTED, REQUEST_ASKED, REQUEST_UNUSED, REQUEST_RETURNED } stage;
    bool demanded;
    uint64_t made_at;
    uint64_t time;        /* when it was asked for; once it is unused, when to give it back */
    uint64_t silent_from; /* once a later lock waits for it: when to stop, if the probe has no answer */
    const void *thread;
};

struct rma_target {
    struct link link;

    /* For the short paths. */
    char *base; /* of its part in this process, or NULL */
    uint64_t unit;
    uintptr_t end;
    _Atomic uint64_t
        short_limit;             /* the displacements that the short paths serve: none, unless it is mapped */
    _Atomic uint64_t open_limit; /* the same while its own epoch is open */
    struct gate *gate;           /* if we apply updates to its memory ourselves */
    _Atomic uint64_t *lock_word; /* if we take its lock with our own atomics, and no tool is on */
    _Atomic uint8_t access;      /* enum rma_access */
    atomic_bool flush_is_fence;  /* it is locked, and nothing to it is ever under way or unnoted */
    uint8_t lock;                /* enum rma_lock, as MPI_Win_lock asked */
    struct rma_target *next_opened;

    _Atomic uint64_t mail_taken; /* how much of our mail word for it has been seen */
    struct lock_agent agent;
    struct lock_agent *leaving,
        *proxy; /* made on first use: one ends our release, one takes our lock for it */
    struct lock_request request;
    struct link_client probe;
    /* For a report on a long wait: our calls that named it, and the window's completes_due when posted. */
    uint64_t posts, starts, completes, completes_due;
};

struct window {
    struct error_owner owner;
    int size, rank;
    atomic_bool fenced;         /* a fence has opened an epoch */
    atomic_bool used;           /* an operation has been issued since then */
    atomic_bool loads_expected; /* the program may reach its peers' memory by loads and stores */
    bool started, posted;
    atomic_int locks;                  /* held through MPI_Win_lock */
    enum rma_lock lock_all;            /* what MPI_Win_lock_all takes at each target on first use */
    struct rma_target *_Atomic opened; /* by MPI_Win_start or MPI_Win_lock_all */
    uint64_t fences, completes_due;
    uint64_t meetings; /* our calls of MPI_Win_fence and MPI_Win_free */
    unsigned lock_slots, first_mail_word;

    /* Under the progress lock. */
    atomic_uint request_count; /* of its targets that are pending */
    uint64_t pending_in_pass;
    int fence_calls;

    /* The first rank of each node leads it. */
    int node, node_count;
    int *leaders;
    struct arrivals arrivals;

    struct link_set set;
    struct lab_window *lab; /* the hooks' own state */
    struct group *group;
    uint64_t context;         /* for a collective call among its ranks */
    struct window *counters;  /* notify.c, or NULL */
    void *allocation;         /* what MPI_Win_free gives back */
    struct node_place shared; /* the block that all parts of a shared window lie in */
    uint64_t shared_offset;   /* of our part */
    void *empty_attachments;
    struct info *hints;
    struct attribute_list attributes;
    /* The predefined attributes point here. */
    void *base;
    MPI_Aint bytes;
    int unit, flavor, model;
    char name[MPI_MAX_OBJECT_NAME];

    struct link *_Atomic links[]; /* each is the start of a target */
};

static inline int window_check(MPI_Win handle, struct window **win)
{
    *win = handle_lookup(handle, HANDLE_WIN);
    if (LIKELY(*win))
        return MPI_SUCCESS;
    error_bad_handle(HANDLE_WIN, handle);
    return MPI_ERR_WIN;
}
#define REQUIRE_WINDOW(handle) REQUIRE_OBJECT(struct window, window_check, handle)

static inline int window_check_rank(const struct window *win, int rank)
{
    if (LIKELY((unsigned)rank < (unsigned)win->size))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_RANK, "rank %d is not in the window, whose ranks are 0 to %d", rank,
                     win->size - 1);
}

static inline struct window *window_of(struct link_set *set)
{
    return CONTAINER_OF(set, struct window, set);
}

/* Stands in for every target until its first use, and turns all short paths away. It stays zeros. */
extern struct rma_target window_unused_target HIDDEN;

/* The target or its stand-in. Acquire, to see it as its maker left it. */
static inline struct rma_target *window_target_so_far(const struct window *win, int rank)
{
    size_t offset = (unsigned)rank * sizeof *win->links;
    __asm__("" : "+r"(offset)); /* or the compiler spends two more instructions on the address */
    struct link *link = atomic_load_explicit(
        (struct link * _Atomic const *)((const char *)win->links + offset), memory_order_acquire);
    if (!link)
        __builtin_unreachable();
    return (struct rma_target *)link;
}

struct rma_target *window_make_target(struct window *win, int rank);
/* Closes the short paths of operations while MPI_T counts them, and otherwise lets them open again. */
void window_review_short_paths(struct window *win);

static inline struct rma_target *window_target(struct window *win, int rank)
{
    struct rma_target *target = window_target_so_far(win, rank);
    return LIKELY(target != &window_unused_target) ? target : window_make_target(win, rank);
}

/* The same for a short path, or NULL if the handle or the rank is wrong. */
static ALWAYS_INLINED struct rma_target *window_look_up(MPI_Win handle, int rank, struct window **win)
{
    *win = handle_lookup(handle, HANDLE_WIN);
    return LIKELY(*win && (unsigned)rank < (unsigned)(*win)->size) ? window_target_so_far(*win, rank) : NULL;
}

static inline struct link *window_link(struct window *win, int rank)
{
    return &window_target(win, rank)->link;
}

/* How many counters a rank has. It is the unit of the window that holds them. */
static inline int window_counter_count(const struct window *win, int rank)
{
    return win->counters ? (int)window_target(win->counters, rank)->unit : 0;
}

/* The window's rank for a member of a group, or MPI_UNDEFINED. */
static inline int window_member(const struct window *win, const struct group *group, int index)
{
    return group_rank_of(win->group, group_world_rank(group, index));
}

/* One of our own control words. Acquire: it is followed by what its updaters had completed. */
static inline uint64_t window_word(const struct window *win, size_t word)
{
    return atomic_load_explicit(&win->set.control->words[word], memory_order_acquire);
}

/* Sends news to the link's target, into the mail word that it has for that rank. */
static inline void window_send_mail(struct link *link, int about, enum mail_field field)
{
    link_add(link, window_of(link->set)->first_mail_word + (size_t)about,
             UINT64_C(1) << MAIL_FIELD_BITS * field);
}

/* Takes one piece of such news, if there is one. */
bool window_take_mail(struct window *win, int about, enum mail_field field);

/* Acquire and release, so a thread that finds a target open also sees what the lock's last holder wrote. */
static inline enum rma_access target_access(const struct rma_target *target)
{
    return atomic_load_explicit(&target->access, memory_order_acquire);
}

static inline void target_set_access(struct rma_target *target, enum rma_access access)
{
    const uint64_t limit = atomic_load_explicit(&target->short_limit, memory_order_relaxed);
    const bool plain =
        access == ACCESS_LOCKED && limit && target->gate &&
        !atomic_load_explicit(&window_of(target->link.set)->loads_expected, memory_order_relaxed);
    atomic_store_explicit(&target->access, (uint8_t)access, memory_order_release);
    atomic_store_explicit(&target->flush_is_fence, plain, memory_order_release);
    atomic_store_explicit(&target->open_limit, access >= ACCESS_LOCKED ? limit : 0, memory_order_release);
}

/* After window_review_short_paths. For an operation to call, since its epoch cannot close meanwhile. */
static inline void target_resume_short_paths(struct rma_target *target)
{
    const enum rma_access access = target_access(target);
    if (UNLIKELY(access >= ACCESS_LOCKED && !target->open_limit && target->short_limit))
        target_set_access(target, access);
}
