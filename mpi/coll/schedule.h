/* A collective is a builder: a function that checks its arguments and then names this rank's steps in order.
 * In a blocking call each step runs as it is named. Otherwise the steps are recorded, and a poller runs them.
 * So a builder never looks at the data, and cannot fail after its first step. */
#pragma once

#include "mpi/coll/block.h"
#include "mpi/datatype/op.h"
#include "mpi/p2p/p2p.h"

#define INLINE static ALWAYS_INLINED

enum schedule_form { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORMS = 4 };

enum {
    SCHEDULE_WINDOW = 16, /* transfers in flight; a power of two */
    SCHEDULE_ARENA = 1024,
};

typedef void schedule_callback(void *argument, int error);

struct schedule_slot {
    struct p2p_transfer transfer;
    size_t least; /* a shorter message is an error */
    struct schedule *waiter;
};

struct schedule {
    struct request request;
    struct comm *comm;
    const struct op *op; /* of schedule_reduce */
    enum schedule_form form;
    uint32_t tag;
    int error;
    bool exact; /* a message that is shorter than its receive is an error too */

    struct schedule_slot *slots; /* a ring, retired in order */
    size_t window, started, finished;
    struct holding *holdings;
    size_t arena_used;

    /* Not in a blocking call. */
    struct step *steps;
    size_t step_count, step_capacity, next_step;
    STAILQ_ENTRY(schedule) link;
    schedule_callback *callback;
    void *argument;

    struct schedule_slot own_slots[SCHEDULE_WINDOW];
    _Alignas(max_align_t) char arena[SCHEDULE_ARENA];
};

/* A blocking call: open, build, and close with the builder's outcome. */
static inline void schedule_open(struct schedule *s, struct comm *comm, enum schedule_form form)
{
    s->comm = comm_retain(comm);
    s->op = NULL;
    s->form = form;
    /* Blocking collectives never overlap, so they share a tag. A persistent one keeps its tag while the
     * sequence wraps, so each form has tags of its own. */
    s->tag = form == FORM_BLOCKING ? 0 : comm->coll_sequence++ * FORMS + form;
    s->error = MPI_SUCCESS;
    s->exact = false;
    s->slots = s->own_slots;
    s->window = SCHEDULE_WINDOW;
    s->started = s->finished = s->arena_used = 0;
    s->holdings = NULL;
    HOOK(collective_opened, comm);
    if (form == FORM_BLOCKING)
        HOOK(collective_begun, comm->context + CHANNEL_COLL, s->tag);
}

int schedule_close_fully(struct schedule *s, int outcome);
static inline int schedule_close(struct schedule *s, int outcome)
{
    if (outcome || s->error || s->started || s->holdings || s->op || hooks)
        return schedule_close_fully(s, outcome);
    comm_release(s->comm);
    return MPI_SUCCESS;
}

/* The other forms: create, build, and then either publish with the builder's outcome or launch. */
int schedule_create(MPI_Comm comm, enum schedule_form form, MPI_Info info, const MPI_Request *request,
                    struct schedule **s);
int schedule_publish(struct schedule *s, int outcome, MPI_Request *request);
struct schedule *schedule_new(struct comm *comm, enum schedule_form form);
void schedule_launch(struct schedule *s, schedule_callback *callback, void *argument);

/* What these two give or hold lasts as long as the schedule. */
void *schedule_scratch(struct schedule *s, size_t size);
void schedule_hold_type(struct schedule *s, const struct datatype *type);
/* Before the first step: lets that many transfers be in flight at once. */
void schedule_widen(struct schedule *s, size_t transfers);

/* Before the first transfer: tells the hooks how the program's blocks are used, if at all. The one that stays
 * in place, or -1, is only read. */
void schedule_declare(struct schedule *s, unsigned use, struct layout blocks, int count, int in_place);
#define DECLARE_ALL(...) (UNLIKELY(hooks) ? schedule_declare(s, __VA_ARGS__) : (void)0)
#define DECLARE(use, block) DECLARE_ALL(use, layout_repeated(block), 1, -1)

/* Transfers start in order, and an empty one is left out. When the window is full the next waits for the
 * oldest, so all ranks must start theirs in an order that cannot form a cycle. Ranks are the team's. */
void schedule_send(struct schedule *s, struct block from, const struct group *team, int rank);
void schedule_receive(struct schedule *s, struct block to, const struct group *team, int rank);
/* Waits for all transfers so far. No other step does, and one is implied at the end. */
void schedule_wait(struct schedule *s);
/* An empty message to one rank and from another. */
void schedule_signal(struct schedule *s, const struct group *team, int to, int from);

/* In a blocking call with nothing in flight: a send, a receive and a wait, for a few bytes and in far fewer
 * instructions. The messages are the same, so each rank may choose this alone. */
static inline void schedule_exchange_now(struct schedule *s, const struct group *team, const void *out,
                                         int to, void *in, int from, size_t size)
{
    const uint64_t context = s->comm->context + CHANNEL_COLL;
    struct p2p_transfer *send = &s->own_slots[0].transfer, *receive = &s->own_slots[1].transfer;
    const bool sent = p2p_try_send(out, size, group_world_rank(team, to), context, s->tag);
    if (UNLIKELY(!sent))
        p2p_isend_to(send, out, size, NULL, group_world_rank(team, to), context, s->tag);
    p2p_irecv_from(receive, in, size, NULL, group_world_rank(team, from), context, s->tag);
    request_wait(&receive->request);
    if (UNLIKELY(receive->request.error))
        s->error = MPI_ERR_TRUNCATE;
    if (UNLIKELY(!sent))
        request_wait(&send->request);
}

void schedule_copy(struct schedule *s, struct block to, struct block from);
/* inout = in op inout */
void schedule_reduce(struct schedule *s, struct block inout, struct block in);
/* Between bytes and the part of a block that begins at that position of its packed form. */
void schedule_pack(struct schedule *s, struct block bytes, struct block from, size_t position);
void schedule_unpack(struct schedule *s, struct block to, struct block bytes, size_t position);

static inline struct block schedule_bytes(struct schedule *s, size_t size)
{
    return block_of_bytes(schedule_scratch(s, size), size);
}
