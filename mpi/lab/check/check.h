/* The race checker.
 *
 * Vector clocks say what happens before what. An RMA access lasts from its issue to its completion, so it has
 * a clock for its start and, later, a tick for its end. It is ordered before another if that one's start
 * knows its end. The owner of the memory keeps the accesses and compares them. An access's end reaches the
 * owner before any rank can know of it, so a newcomer is never ordered before what is kept, whichever really
 * came first.
 *
 *     clock.c    the clocks, and the mail that carries them   history.c  what is kept at each byte
 *     message.c  order through messages and collectives       access.c   operations and their completion
 *     epoch.c    order through fences and PSCW; assertions    loads.c    the program's loads and stores
 *     lock.c     order through locks                          report.c   source lines, reports, leaks
 *     flag.c     order through flags and notifications        stretch.c  the map of memory
 *     strand.c   order between a rank's threads
 */
#pragma once

#include "mpi/lab/tool.h"

#define CHECK_MESSAGES(X)        \
    X(MAIL, clock_on_mail)       \
    X(SITE, site_on_name)        \
    X(ACCESS, history_on_access) \
    X(END, history_on_end)       \
    X(LOCK, lock_on_change)      \
    X(NOTICE, flag_on_notice)    \
    X(FLAG, flag_on_question)

#define CHECK_KIND(kind, handler) AM_CHECK_##kind,
enum { AM_CHECK_BEFORE_FIRST = AM_LAB_FIRST - 1, CHECK_MESSAGES(CHECK_KIND) };
#define CHECK_HANDLER(kind, handler) am_handler handler;
CHECK_MESSAGES(CHECK_HANDLER)

extern bool check_is_on;
/* Adds to a set of tsearch, which keeps the key. True if it was not there. */
bool check_remember(void **set, void *key, int (*compare)(const void *, const void *));

/* ---- clock.c. A clock is clock_width ticks, one for each strand of each rank; NULL is all zeros. */

typedef uint64_t tick;
extern size_t clock_width;
#define CLOCK_BYTES (clock_width * sizeof(tick))

void clock_start(void);
void clock_join(tick **into, const tick *from); /* makes the clock if it is NULL */
/* Room that lasts until the function returns. */
#define ROOM_FOR_CLOCK ((tick *)__builtin_alloca(CLOCK_BYTES))
#define EMPTY_CLOCK ((tick *)memset(ROOM_FOR_CLOCK, 0, CLOCK_BYTES))
/* Fills in what this strand knows now, also through the locks that it holds, and gives it back. */
tick *clock_read(tick *now);
/* The same after loads_settle, to be made known to others: what the strand does from here on is later. */
tick *clock_export(tick *now);
/* Takes in a clock from elsewhere, and waits for the ends that it may speak of. */
void clock_acquire(const tick *from);

/* Sends a message of the checker and a clock, or none. It waits for room, so within a node it is ahead of any
 * message that anyone sends later. check_settle makes the same true between nodes. */
void check_send(int peer, unsigned kind, const void *head, size_t size, const tick *clock);
void check_settle(void);

/* A strand has seen other ranks' writes to some bytes, or one call's access. For it they end at that tick. */
struct sighting {
    struct span bytes;
    size_t slot;
    tick at;
    int rank;
    const struct site *call;
    tick *known; /* gets what those writes release */
};

/* Clocks that are sent to one address are joined there, and their flags too, until they are taken. */
enum mail_kind {
    MAIL_MESSAGE,
    MAIL_MATCHED,
    MAIL_COLLECTIVE,
    MAIL_BARRIER,
    MAIL_PARTITION,
    MAIL_NOTICE,
    MAIL_POST,
    MAIL_COMPLETE,
    MAIL_ANSWER
};
struct mail_address {
    int32_t kind, sender; /* sender is a world rank, or -1 for all */
    uint64_t first, second;
};
struct mail {
    struct mail_address address;
    tick *clock;
    uint64_t flags;
    struct sighting notified;
};
/* How many clocks this process has sent to others' programs. */
extern uint64_t mails_sent;
void mail_send(int peer, struct mail_address address, const tick *clock, uint64_t flags);
struct mail *mail_find(struct mail_address address);
struct mail *mail_at(struct mail_address address); /* makes it if it is not there */
struct mail *mail_await(struct mail_address address);
void mail_drop(struct mail *mail);
/* Awaits, acquires and drops it. Gives its flags. */
uint64_t mail_acquire(struct mail_address address);
/* A barrier that joins the flags of a window's ranks, or of the job's, and their clocks if it orders. The
 * number is new each time. */
uint64_t mail_barrier(struct window *win, uint64_t number, uint64_t flags, bool orders);

/* ---- strand.c */

/* A line of execution. Threads that the checker cannot tell apart are one strand, in the order in which they
 * ran. */
struct strand {
    size_t slot; /* its own place in a clock */
    tick *clock;
};
extern THREAD_LOCAL size_t strand_index;
/* Sets clock_width. */
void strands_start(void);
struct strand *strand_self(void);
/* Orders this strand after those that have passed through the clock before. */
void strand_pass_through(tick **clock);

/* ---- message.c: the hooks of those names, and the tool's two. */

void message_transfer(struct p2p_transfer *it, bool ends);
void message_collective(uint64_t context, uint32_t tag, bool ends, bool seen);
void buffer_used(const void *buffer, size_t count, const struct datatype *type, unsigned use);
uint64_t message_leaving(const struct p2p_transfer *send);
void message_matched(const struct p2p_transfer *receive);
void message_probed(int peer, uint64_t note);
void collective_uses(uint64_t context, uint32_t tag, const struct block *block, unsigned use);
void partition_ready(int peer, MPI_Request send, uint64_t round, size_t partition);
bool partition_arrived(int peer, MPI_Request send, uint64_t round, size_t partition, bool last);

/* ---- ../facts.c: the hooks of those names. */

void collective_opened(const struct comm *comm);
void collective_given(int root, const struct op *op);
void data_given(int index, const struct datatype *type, size_t bytes);
const char *call_failed(void);
void facts_matched(const struct p2p_transfer *receive);

/* ---- report.c */

/* A call, load or store in some rank's program. */
struct site {
    const void *caller;
    const char *what;
    int rank;
    uint32_t number;
    const char *where; /* file:line */
    bool excused;      /* its send need not wait for the receive */
    uint8_t *told;     /* by world rank: it has the text */
};
struct site *site_at(const void *caller, const char *what);
static inline struct site *site_here(void)
{
    return site_at(lab_caller(), api_call.name);
}
/* Gives the number by which the peer knows it from now on. Never waits. */
uint32_t site_tell(const struct site *site, int peer);
const struct site *site_of(int peer, uint32_t number);

void report_start(void);
/* The job prints each kind once for each pair of source lines. Never waits. */
void report(const char *severity, const char *kind, const struct site *first, const struct site *second,
            const char *format, ...) __attribute__((format(printf, 5, 6)));
/* A line that names a site, in the form that mpiexec takes apart, and its arguments. */
#define AT "\n  rank %d: %s at %s"
#define SITE(site) (site)->rank, (site)->what, (site)->where
void report_leaks(void);
/* Valid until the next call. */
const char *report_window(const struct window *win);

/* ---- history.c */

/* The last three are not RMA: a pending message's buffer, a load or store, and an atomic of the processor. */
enum access_epoch { IN_FENCE, IN_PSCW, IN_LOCK, IN_REQUEST, IN_MESSAGE, IN_PROGRAM, IN_ATOMIC };
/* A call's local buffer. On the stack, another strand may get the same bytes with nothing that orders it. */
enum access_buffer { NO_BUFFER, BUFFER, BUFFER_ON_STACK };

/* An access to blocks of one length. It has no padding, so equal ones have equal bytes. */
struct access {
    uint64_t length;
    uint64_t window; /* its name at the owner; 0 for a load or store of its own */
    uint64_t group;  /* the origin's number for the accesses that end together; 0 if it has ended */
    tick releases;   /* whoever sees this write knows its start, and its own strand up to here; or 0 */
    uint32_t site, slot;
    uint16_t basic; /* the predefined datatype's handle, if it is atomic */
    uint8_t phase;  /* where its elements begin */
    uint8_t epoch, fence_parity, buffer;
    bool writes, frees;
};

/* The owner of the memory is sent the blocks' addresses there, as many as there are, and then the clock of
 * the start. */
enum { BLOCKS_MOST = 64 };
struct access_list {
    struct access access;
    uint64_t blocks[BLOCKS_MOST];
};
#define ONE_BLOCK offsetof(struct access_list, blocks[1])

struct access_end {
    uint64_t group, slot;
    tick at; /* or 0, and then it ends at the next MPI_Win_wait of: */
    uint64_t window;
};

void history_expose(struct window *win, uintptr_t start, size_t size);
void history_withdraw(struct window *win, uintptr_t start, size_t size);
/* True if it races. */
bool history_add(const struct site *site, const struct access *access, const uint64_t *blocks, size_t count,
                 const tick *start);
void history_end(int origin, const struct access_end *end);
void history_end_exposure(struct window *win);
void history_see(struct sighting sighting);
bool history_watches(uintptr_t start, size_t size);
bool history_is_exposed(uintptr_t address);

/* ---- A window, as the checker sees it. */

struct check_peer {
    struct group_of_accesses *open; /* access.c: ours, aimed at it */
    uint64_t writes_number;         /* of our puts and accumulates, which end only with remote completion */
    tick *completed;                /* what the threads knew that have completed them */
    bool has_fetched_atomically;
    enum rma_lock lock; /* lock.c: as the program asked; set once the target knows */
    bool asking, unchecked, has_read, has_operated;
    const struct site *locked_at;
    tick *under_lock; /* what earlier holders knew */
    uint64_t mails_before;
    struct check_peer *next_held;
};

struct use {
    int holders;
    tick *ends; /* only the holders' own ticks */
    const struct site *site;
};

/* Each array is by whether the lock was exclusive, and then by whether it had MPI_MODE_NOCHECK. */
struct lock_record {
    tick *released[2], *announced[2];
    struct use locks[2][2], exposure;
};

struct check_window {
    struct site *made_at, *opened_at;
    uint64_t fences, generation;
    struct group *exposed_to;
    struct ending *ending_at_wait;
    const struct site *stored_at; /* since the last synchronisation */
    const struct site *no_put_in_fence[2], *no_put_in_post;
    bool all_unchecked;
    struct lock_record lock;
    tick *opened_with[2]; /* what we knew at the last post or fence, by its parity: RMA to us comes after */
    tick *all_writes;     /* what any write has released */
    struct neighbour *neighbours; /* loads.c */
    struct check_peer peers[];
};

/* ---- access.c */

/* Adds to the history a local buffer, of which so many bytes are used. */
void access_buffer(const struct rma_buffer *buffer, size_t bytes, struct access access, const tick *start);
/* Hands over the accesses that wait in lists: all, or without waiting those aimed at this rank. */
void access_hand_over(bool all);
/* Ends the buffers whose group is that address. */
void access_end_own(const void *group);
void access_operation(const struct rma_op *op, uint64_t ticket);
/* Before and after the real completion. With a ticket, of that one operation alone. */
void access_before_completion(struct window *win, int rank, uint64_t ticket, const struct rma_sync *sync);
void access_after_completion(struct window *win, int rank, uint64_t ticket);

/* ---- lock.c */

void lock_enter(struct window *win, int rank, enum rma_lock lock, bool unchecked);
void lock_leave(struct window *win, int rank);
/* Adds what earlier holders of the locks that we hold knew. */
void lock_add_held(tick *clock);
/* At a post, and with NULL for it at the wait. */
void lock_note_exposure(const struct window *win, const struct site *post, const tick *now);
void lock_forget(struct lock_record *record);

/* ---- flag.c */

/* After a fetch or a poll of those bytes at that peer. With a window's name, of any byte of that window. */
void flag_acquire(int peer, struct span bytes, uint64_t window, const tick *clock);
/* MPI_Win_sync, after which loads that the checker does not see may find any flag. */
void flag_sync(struct window *win);
/* The hook counter_read. */
void flag_count(struct window *win, int index, uint64_t total);

/* ---- loads.c */

/* The program was built by mpicc --check. */
extern bool loads_are_seen;
/* Loads and stores outside this range cost two comparisons. */
void loads_watch(uintptr_t start, size_t size);
void loads_watch_neighbours(struct window *win);
void loads_forget_neighbours(struct window *win);
/* Passes on what this rank does to other ranks' parts of a shared window. */
void loads_tell_owners(uintptr_t start, uintptr_t end, const struct site *site, struct access access,
                       const tick *now);
/* Before a clock or the history changes. It waits only for room at such an owner. */
void loads_flush(void);
/* The same, and acquires what the thread's last volatile load may have seen since its hook. That may wait. */
void loads_settle(void);
/* After a synchronisation call, which is a memory fence. */
void loads_fence(void);
