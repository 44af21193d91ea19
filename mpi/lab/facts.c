/* Tells mpiexec what this rank waits for and holds, and under the checker the terms of its calls. mpiexec
 * finds the deadlocks and mismatches; tools/mpiexec/facts.h lists the facts. In a normal run it must ask
 * first. */
#include "mpi/lab/check/check.h"

#include "mpi/datatype/object.h"
#include "mpi/datatype/op.h"
#include "mpi/p2p/match.h"
#include "mpi/rma/grant.h"
#include "runtime/launcher.h"

#define FACT(...) ((void)atomic_fetch_add(&unsent, fprintf(facts(), __VA_ARGS__)), (void)fputc(0, facts()))
#define U64 "%" PRIu64 " "
#define MIX(x) ((x)*UINT64_C(0x9e3779b97f4a7c15) ^ (x)*UINT64_C(0xbf58476d1ce4e5b9) >> 29)
#define NOTING (check_is_on && runtime_job.watched)

enum { LONG_WAIT_NS = 100000000, UNSENT_MOST = 1 << 16, RECEIPTS = 4093 };

/* Facts gather here, under the progress lock, until a wait sends them. */
static FILE *stream;
static _Atomic long unsent;
static char *gathered;
static size_t gathered_size;
/* The latest notes of our messages that were matched. Two that share a place can only shorten a wait. */
static uint64_t receipts[RECEIPTS];
static THREAD_LOCAL bool excused; /* by mpiexec, from the wait for a receipt */

static FILE *facts(void)
{
    if (!stream &&
        (!(stream = open_memstream(&gathered, &gathered_size)) || fputs(LAUNCHER_FACTS, stream) < 0))
        runtime_fatal("out of memory");
    return stream;
}

static void note_need(const struct request *request)
{
    const struct p2p_transfer *it = (const struct p2p_transfer *)request;
    const int role = request ? request->role : REQUEST_OTHER;
    if (role)
        FACT("transfer %d %d %d " U64 "%d %u %s", role, request_is_pending(request), it->peer,
             it->envelope.context, role != REQUEST_SENDS && it->any_tag ? -1 : (int)it->envelope.tag,
             role == REQUEST_SENDS ? it->serial : role == REQUEST_PROBES || it->channel,
             check_is_on && role != REQUEST_PROBES && it->site ? it->site->where : "");
    else if (request && request->kind->parts && request_is_pending(request))
        request->kind->parts(request, note_need);
    else
        FACT("other");
}

static void note_message(void *kept)
{
    const struct p2p_message *it = kept;
    FACT("message %d " U64 "%u %u", it->peer, it->offer.envelope.context, it->offer.envelope.tag, it->serial);
}

static void note_object(const struct comm *comm, const struct window *win)
{
    if (comm)
        FACT("comm " U64 "%u %s", comm->context, comm->coll_sequence, comm->name);
    if (win)
        FACT("window " U64 U64 "%d %s", win->context, win->meetings, win == epoch_window,
             check_is_on && win->lab->check ? report_window(win) : win->name);
    const struct group *group = comm ? comm->peers : win ? win->group : NULL;
    if (group)
        FACT("group %d %d %d", group->size, group->first, group->stride);
    for (int i = 0; group && group->world && i < group->size; i++)
        FACT("member %d %d", i, group->world[i]);
    for (const struct link *link = win ? win->set.opened : NULL; link; link = link->next_opened) {
        const struct rma_target *it = (const struct rma_target *)link;
        FACT("target %d %d %d %d " U64 U64 U64 "%d", link->peer, grant_lock_of(win, it),
             target_access(it) == ACCESS_LOCKED, grant_is_under_way(it), it->posts, it->starts, it->completes,
             win->posted && it->completes_due == win->completes_due);
    }
}

/* Sends the facts. The last two arguments are a long wait's. */
static void tell(bool with_state, uint64_t noticed_at, const struct request *subject)
{
    FACT("thread %d %d %zu %d " U64 "%d %s", getpid(), progress_threaded,
         noticed_at ? (uintptr_t)lab_caller() : 0, gettid(), noticed_at, runtime_job.peer_count,
         noticed_at ? api_call.name : "");
    if (noticed_at && subject)
        note_need(subject);
    for (int peer = 0; with_state && peer < runtime_job.size; peer++)
        if (p2p_links[peer].sent || p2p_links[peer].received)
            FACT("counts %d %u %u", peer, p2p_links[peer].sent, p2p_links[peer].received);
    if (with_state)
        match_each_message(note_message);
    for (int slot = 0; with_state && slot <= (int)handle_mask; slot++)
        note_object(handle_lookup(handle_from_int(slot), HANDLE_COMM),
                    handle_lookup(handle_from_int(slot), HANDLE_WIN));
    (void)fclose(stream);
    stream = NULL;
    unsent = 0;
    char *question = gathered, answer[2];
    const size_t size = gathered_size;
    const unsigned depth = progress_leave();
    runtime_job.watched = runtime_ask(question, size, answer, sizeof answer);
    progress_return(depth);
    free(question);
    excused |= !runtime_job.watched || *answer;
}

static void look_on(struct progress_waiter *waiter, const void *subject)
{
    static THREAD_LOCAL uint64_t next_look;
    const uint64_t now = runtime_now();
    waiter->noticed_at = waiter->noticed_at ? waiter->noticed_at : now;
    const bool is_long = now - waiter->noticed_at > LONG_WAIT_NS;
    if (!(now >= next_look ? is_long || (check_is_on && stream)
                           : next_look != UINT64_MAX && unsent > UNSENT_MOST))
        return;
    next_look = UINT64_MAX;
    progress_lock();
    tell(is_long, is_long ? waiter->noticed_at : 0, subject);
    progress_unlock();
    next_look = now + LONG_WAIT_NS + 4 * (runtime_now() - now); /* so it takes a small part of the time */
}

/* A rank that computes may hold what others wait for. */
static void *on_inquiry(void *unused)
{
    LOCK_THIS_BLOCK();
    if (transport_has_started())
        tell(true, 0, NULL);
    return unused;
}

/* A run of scalars adds a difference to the hash, so it does not matter where a datatype cuts its runs. */
void data_given(int index, const struct datatype *type, size_t bytes)
{
    uint64_t hash = type ? 1 : 0;
    for (size_t at = 0, run, runs = 0; NOTING && at < bytes && hash; at += run) {
        run = bytes - at;
        const struct datatype *it = datatype_scalars_at(type, at, &run);
        const uint64_t kind = datatype_plain_size(it->handle) ? (uintptr_t)it->handle : it->element;
        hash = it->handle == MPI_PACKED ? 0 : hash + kind * (MIX(at + run) - MIX(at));
        if (runs++ < LAUNCHER_RUNS_NAMED)
            FACT("run %zu %s", run / it->size, datatype_object(it)->name);
    }
    if (NOTING)
        FACT("signature %d " U64 "%zu", index, hash, bytes);
}

static void on_receipt(int peer UNUSED, const void *message, size_t size UNUSED)
{
    const uint64_t note = *(const uint64_t *)message;
    receipts[note % RECEIPTS] = MAX(note, receipts[note % RECEIPTS]);
}

void facts_matched(const struct p2p_transfer *it)
{
    if (!check_is_on || !it->site || it->source >= runtime_job.size)
        return;
    FACT("match %d " U64 "%d %s %s", it->source, it->note, it->peer < 0, it->site->what, it->site->where);
    data_given(-1,
               it->request.error ? NULL
               : it->type        ? it->type
                                 : handle_lookup(it->declared, HANDLE_DATATYPE),
               it->size);
    am_send(it->source, AM_RECEIPT, &it->note, sizeof it->note, NULL, 0);
    am_push(it->source);
}

/* A standard send waits for its receive, as MPI allows, though the checker takes no order from that. Any
 * other call that ends a send might have returned for another request, or for none. */
static void transfer(struct p2p_transfer *it, bool ends)
{
    if (!ends)
        it->site = NOTING && it->envelope.context % CHANNELS == CHANNEL_P2P && it->peer < runtime_job.size
                       ? site_here()
                       : NULL;
    if (it->request.role != REQUEST_SENDS || !it->site)
        return;
    if (!ends) {
        FACT("send " U64 "%s %s", it->note, it->site->what, it->site->where);
        data_given(-1, handle_lookup(it->declared, HANDLE_DATATYPE), it->size);
    }
    const char *call = api_call.name;
    if (!ends || it->cancelled ||
        !(strstr(call, "_Send") || !strcmp(call, "MPI_Wait") || !strcmp(call, "MPI_Waitall")))
        return;
    am_wake(it->peer);
    excused = !runtime_job.watched;
    PROGRESS_AWAIT(it, receipts[it->note % RECEIPTS] >= it->note || (it->site->excused |= excused));
}

static void note_collective(uint64_t context, const struct group *group, const struct group *peers,
                            bool judged)
{
    if (NOTING)
        FACT("collective " U64 "%d %d %d %d %d %s %s", context,
             MIN(group_world_rank(group, 0), group_world_rank(peers, 0)), group->rank, group->size,
             peers == group ? 0 : peers->size, judged && !group_has_guests(group) && !group_has_guests(peers),
             api_call.name, site_here()->where);
}

void collective_opened(const struct comm *comm)
{
    note_collective(comm->context, comm->group, comm->peers, comm->owner.handle);
}

void collective_given(int root, const struct op *op)
{
    if (NOTING)
        FACT("given %d %s", root, !op ? "" : op->predefined ? op->name : "a user's operation");
}

/* The cause may be a mismatch, so mpiexec hears the other ranks before it answers. */
const char *call_failed(void)
{
    if (!check_is_on)
        return NULL;
    FACT("failed");
    tell(false, 0, NULL);
    return site_here()->where;
}

static void before_sync(struct rma_sync *sync)
{
    if (sync->kind == SYNC_FENCE || sync->kind == SYNC_FREE)
        note_collective(sync->win->context, sync->win->group, sync->win->group, true);
}

static void operation(const struct rma_op *op, uint64_t ticket UNUSED)
{
    const struct datatype *type = op->origin.type ? op->origin.type : op->result.type;
    if (NOTING && type && type != op->target.type) {
        FACT("operation %s %s", api_call.name, site_here()->where);
        data_given(-1, type, op->bytes);
        data_given(-1, op->target.type, op->bytes);
    }
}

static bool start(void)
{
    am_register(AM_RECEIPT, on_receipt);
    progress_onlooker = look_on;
    runtime_job.on_inquiry = on_inquiry;
    runtime_job.watched = setting_number(SETTING_CHECK, 1);
    return runtime_job.watched;
}

static void conclude(void)
{
    FACT("end");
    tell(false, 0, NULL);
}

const struct lab_tool facts_tool = {.start = start,
                                    .conclude = conclude,
                                    .operation = operation,
                                    .transfer = transfer,
                                    .before_sync = before_sync};
