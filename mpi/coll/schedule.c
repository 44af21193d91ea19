/* Runs a collective's steps, at once or from the poller, and owns what they need until the end. */
#include "mpi/coll/schedule.h"

#include "mpi/datatype/cursor.h"

enum step_kind {
    STEP_SEND,
    STEP_RECEIVE,
    STEP_WAIT,
    STEP_COPY,
    STEP_REDUCE,
    STEP_PACK,
    STEP_UNPACK,
    STEP_USE
};

struct step {
    enum step_kind kind;
    int peer;
    struct block to, from;
    size_t position;
};

/* A datatype's reference, or else heap memory that follows this header. */
struct holding {
    _Alignas(max_align_t) struct holding *next;
    const struct datatype *type;
};

/* A recorded schedule that is running waits for one transfer, or is ready, or is being advanced. So a poll
 * costs nothing for those that wait, however many they are. */
static STAILQ_HEAD(, schedule) ready = STAILQ_HEAD_INITIALIZER(ready);
static size_t running_count;

static void hold(struct schedule *s, struct holding *holding, const struct datatype *type)
{
    *holding = (struct holding){s->holdings, type};
    s->holdings = holding;
}

void *schedule_scratch(struct schedule *s, size_t size)
{
    if (LIKELY(size < SCHEDULE_ARENA - s->arena_used)) {
        void *memory = s->arena + s->arena_used;
        s->arena_used += (size | (_Alignof(max_align_t) - 1)) + 1;
        return memory;
    }
    struct holding *holding = runtime_realloc(NULL, 1, sizeof *holding + size);
    hold(s, holding, NULL);
    return holding + 1;
}

void schedule_hold_type(struct schedule *s, const struct datatype *type)
{
    datatype_retain(type);
    hold(s, schedule_scratch(s, sizeof(struct holding)), type);
}

void schedule_widen(struct schedule *s, size_t transfers)
{
    if (transfers <= s->window)
        return;
    while (s->window < transfers)
        s->window *= 2;
    s->slots = schedule_scratch(s, s->window * sizeof *s->slots);
}

INLINE void release(struct schedule *s)
{
    for (struct holding *holding = s->holdings, *next; holding; holding = next) {
        next = holding->next;
        if (holding->type)
            datatype_release(holding->type);
        else
            free(holding);
    }
    if (s->op && !s->op->predefined)
        op_release(s->op);
    comm_release(s->comm);
}

/* May run on a helper thread, so it leaves the next steps to the poller. */
static int make_ready(struct request *transfer)
{
    STAILQ_INSERT_TAIL(&ready, ((struct schedule_slot *)transfer)->waiter, link);
    return MPI_SUCCESS;
}

/* An abandoned request calls its kind's destroy on completion, which serves here as a signal. */
static void wait_for(struct schedule *s, struct schedule_slot *slot)
{
    static const struct request_kind signalling = {.destroy = make_ready};
    slot->waiter = s;
    slot->transfer.request.kind = &signalling;
    slot->transfer.request.abandoned = true;
}

/* Retires transfers until at most that many are in flight. False if the schedule must wait. */
INLINE bool settle(struct schedule *s, size_t most, bool blocking)
{
    for (; s->started - s->finished > most; s->finished++) {
        struct schedule_slot *slot = &s->slots[s->finished & (s->window - 1)];
        if (blocking) {
            request_wait(&slot->transfer.request);
        } else if (request_is_pending(&slot->transfer.request)) {
            wait_for(s, slot);
            return false;
        }
        /* The steps go on after an error, so that no other rank is left waiting. */
        if (UNLIKELY(slot->transfer.request.error))
            s->error = MPI_ERR_TRUNCATE;
        else if (UNLIKELY(slot->transfer.size < slot->least))
            s->error = MPI_ERR_COUNT;
    }
    return true;
}

INLINE bool step_transfer(struct schedule *s, const struct step *step, bool blocking)
{
    const uint64_t context = s->comm->context + CHANNEL_COLL;
    const struct block from = step->from, to = step->to;
    if (step->kind == STEP_SEND && from.type->dense &&
        p2p_try_send(block_start(from), block_size(from), step->peer, context, s->tag))
        return true;
    if (UNLIKELY(s->started - s->finished == s->window) && !settle(s, s->window - 1, blocking))
        return false;
    struct schedule_slot *slot = &s->slots[s->started++ & (s->window - 1)];
    if (step->kind == STEP_SEND) {
        slot->least = 0;
        p2p_isend_to(&slot->transfer, from.at, from.count, from.type, step->peer, context, s->tag);
    } else {
        slot->least = s->exact ? block_size(to) : 0;
        p2p_irecv_from(&slot->transfer, to.at, to.count, to.type, step->peer, context, s->tag);
    }
    return true;
}

INLINE void step_copy(struct schedule *s, struct block to, struct block from)
{
    if (UNLIKELY(block_size(from) > block_size(to)))
        s->error = MPI_ERR_TRUNCATE;
    else if (to.type->dense && from.type->dense)
        node_copy(block_start(to), block_start(from), block_size(from));
    else
        datatype_copy(to.at, to.count, to.type, from.at, from.count, from.type);
}

static void step_convert(const struct step *step)
{
    const struct block typed = step->kind == STEP_PACK ? step->from : step->to;
    struct datatype_cursor cursor;
    cursor_start_at(&cursor, typed.type, typed.count, step->position);
    if (step->kind == STEP_PACK)
        cursor_pack(&cursor, typed.at, step->to.at, step->to.count);
    else
        cursor_unpack(&cursor, typed.at, step->from.at, step->from.count);
}

/* False if the schedule must wait. In a blocking call, inlining leaves only the one case. */
INLINE bool step_run(struct schedule *s, const struct step *step, bool blocking)
{
    switch (step->kind) {
    case STEP_SEND:
    case STEP_RECEIVE:
        return step_transfer(s, step, blocking);
    case STEP_WAIT:
        return settle(s, 0, blocking);
    case STEP_COPY:
        step_copy(s, step->to, step->from);
        break;
    case STEP_REDUCE:
        op_apply(s->op, step->to.at, step->from.at, step->to.count, step->to.type);
        break;
    case STEP_PACK:
    case STEP_UNPACK:
        step_convert(step);
        break;
    case STEP_USE:
        HOOK(collective_uses, s->comm->context + CHANNEL_COLL, s->tag, &step->to,
             (unsigned)step->position | (s->op && !s->op->predefined ? USE_CALLS_BACK : 0));
    }
    return true;
}

static OUT_OF_LINE struct step *step_new(struct schedule *s)
{
    if (s->step_count == s->step_capacity) {
        s->step_capacity = s->step_capacity ? 2 * s->step_capacity : 8;
        s->steps = runtime_realloc(s->steps, s->step_capacity, sizeof *s->steps);
    }
    return &s->steps[s->step_count++];
}

INLINE void step_add(struct schedule *s, struct step step)
{
    if (LIKELY(s->form == FORM_BLOCKING))
        step_run(s, &step, true);
    else
        *step_new(s) = step;
}

void schedule_declare(struct schedule *s, unsigned use, struct layout blocks, int count, int in_place)
{
    for (int i = 0; use && i < count; i++)
        step_add(s, (struct step){STEP_USE, .to = layout_block(&blocks, i),
                                  .position = i == in_place ? USE_READS : use});
}

void schedule_send(struct schedule *s, struct block from, const struct group *team, int rank)
{
    if (block_size(from))
        step_add(s, (struct step){STEP_SEND, group_world_rank(team, rank), .from = from});
}

void schedule_receive(struct schedule *s, struct block to, const struct group *team, int rank)
{
    if (block_size(to))
        step_add(s, (struct step){STEP_RECEIVE, group_world_rank(team, rank), .to = to});
}

void schedule_wait(struct schedule *s)
{
    step_add(s, (struct step){.kind = STEP_WAIT});
}

void schedule_signal(struct schedule *s, const struct group *team, int to, int from)
{
    const struct block nothing = block_of_bytes(s->arena, 0);
    step_add(s, (struct step){STEP_SEND, group_world_rank(team, to), .from = nothing});
    step_add(s, (struct step){STEP_RECEIVE, group_world_rank(team, from), .to = nothing});
}

void schedule_copy(struct schedule *s, struct block to, struct block from)
{
    if (block_size(from))
        step_add(s, (struct step){STEP_COPY, .to = to, .from = from});
}

void schedule_reduce(struct schedule *s, struct block inout, struct block in)
{
    if (inout.count)
        step_add(s, (struct step){STEP_REDUCE, .to = inout, .from = in});
}

void schedule_pack(struct schedule *s, struct block bytes, struct block from, size_t position)
{
    step_add(s, (struct step){STEP_PACK, .to = bytes, .from = from, .position = position});
}

void schedule_unpack(struct schedule *s, struct block to, struct block bytes, size_t position)
{
    step_add(s, (struct step){STEP_UNPACK, .to = to, .from = bytes, .position = position});
}

static int describe(int error)
{
    if (LIKELY(!error))
        return MPI_SUCCESS;
    return error_set(error,
                     "the ranks' counts and datatypes disagree: this rank was sent %s than it expected",
                     error == MPI_ERR_TRUNCATE ? "more" : "less");
}

int schedule_close_fully(struct schedule *s, int outcome)
{
    settle(s, 0, true);
    HOOK(collective_ended, s->comm->context + CHANNEL_COLL, s->tag, true);
    release(s);
    return outcome ? outcome : describe(s->error);
}

static int destroy(struct request *request)
{
    struct schedule *s = (struct schedule *)request;
    release(s);
    free(s->steps);
    return request_free_record(request);
}

/* Runs steps until one must wait. True at the end, when the schedule may be gone. */
static bool advance(struct schedule *s)
{
    for (; s->next_step < s->step_count; s->next_step++)
        if (!step_run(s, &s->steps[s->next_step], false))
            return false;
    if (!settle(s, 0, false))
        return false;
    if (s->callback) {
        HOOK(collective_ended, s->comm->context + CHANNEL_COLL, s->tag, false);
        s->callback(s->argument, describe(s->error));
        destroy(&s->request);
    } else {
        s->request.error = s->error;
        request_complete(&s->request);
    }
    return true;
}

static bool poll_ready(void);
static struct progress_poller poller = {.poll = poll_ready};

/* A user's operation runs without the lock, and another thread may poll meanwhile: it does not find this
 * schedule, which has left the queue. */
static bool poll_ready(void)
{
    const bool any = !STAILQ_EMPTY(&ready);
    while (!STAILQ_EMPTY(&ready)) {
        struct schedule *s = STAILQ_FIRST(&ready);
        STAILQ_REMOVE_HEAD(&ready, link);
        if (advance(s) && --running_count == 0)
            progress_remove_poller(&poller);
    }
    return any;
}

static int start(struct request *request)
{
    struct schedule *s = (struct schedule *)request;
    s->next_step = 0;
    s->error = MPI_SUCCESS;
    HOOK(collective_begun, s->comm->context + CHANNEL_COLL, s->tag);
    if (!advance(s) && running_count++ == 0)
        progress_add_poller(&poller);
    return MPI_SUCCESS;
}

static int report(struct request *request, MPI_Status *status)
{
    const struct schedule *s = (struct schedule *)request;
    HOOK(collective_ended, s->comm->context + CHANNEL_COLL, s->tag, true);
    status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    if (request->error)
        error_redirect(&s->comm->owner);
    return describe(request->error);
}

static void visit_oldest(const struct request *request, void (*visit)(const struct request *part))
{
    const struct schedule *s = (const struct schedule *)request;
    visit(s->started == s->finished ? NULL : &s->slots[s->finished & (s->window - 1)].transfer.request);
}

struct schedule *schedule_new(struct comm *comm, enum schedule_form form)
{
    struct schedule *s = runtime_realloc(NULL, 1, sizeof *s);
    schedule_open(s, comm, form);
    s->steps = NULL;
    s->step_count = s->step_capacity = 0;
    s->callback = NULL;
    return s;
}

void schedule_launch(struct schedule *s, schedule_callback *callback, void *argument)
{
    static const struct request_kind kind = {.parts = visit_oldest};
    request_init(&s->request, &kind, ON_SELF);
    s->callback = callback;
    s->argument = argument;
    start(&s->request);
}

int schedule_create(MPI_Comm comm, enum schedule_form form, MPI_Info info, const MPI_Request *request,
                    struct schedule **s)
{
    struct comm *object = REQUIRE_COMM(comm);
    (void)REQUIRE_HINTS(info);
    REQUIRE(request);
    *s = schedule_new(object, form);
    return MPI_SUCCESS;
}

int schedule_publish(struct schedule *s, int outcome, MPI_Request *request)
{
    static const struct request_kind kinds[FORMS] = {
        [FORM_NONBLOCKING] = {.destroy = destroy, .report = report, .parts = visit_oldest},
        [FORM_PERSISTENT] = {.destroy = destroy, .report = report, .start = start, .parts = visit_oldest},
    };
    if (outcome) {
        s->comm->coll_sequence--; /* a refused call has not happened: this rank may make it again */
        destroy(&s->request);
        return outcome;
    }
    request_init(&s->request, &kinds[s->form], ON_COMM(s->comm->owner.handle));
    *request = request_publish(&s->request);
    return s->form == FORM_NONBLOCKING ? start(&s->request) : MPI_SUCCESS;
}
