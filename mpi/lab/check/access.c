/* The origin's side of an operation: tells each owner of memory what it touches, and later that it has ended.
 */
#include <stdlib.h>

#include "mpi/lab/check/check.h"
#include "runtime/runtime.h"

enum { MOST_BUFFERS = 1 << 16, MOST_FLAGS = 8, HASH_BYTES = 4096 };

/* An origin or result buffer in use. */
struct held_buffer {
    struct rma_buffer buffer;
    const struct site *site;
    uint64_t hash; /* of an origin buffer */
    bool is_origin;
};

/* The operations aimed at one rank that complete locally together, which ends their use of buffers and their
 * fetches. A request's operation has a group of its own. */
struct group_of_accesses {
    uint64_t ticket, number;
    int rank;
    bool fetches;
    size_t buffer_count, flag_count;
    struct held_buffer *buffers;
    uint64_t flags[MOST_FLAGS]; /* where it fetched atomically */
    struct group_of_accesses *next;
};

static uint64_t numbers;
static bool telling;

/* One thread at a time, or while it waits for room another's end or access would overtake its own. */
static void begin_telling(void)
{
    PROGRESS_UNTIL(!telling);
    telling = true;
}

static void end_telling(void)
{
    telling = false;
    if (progress_threaded)
        progress_wake();
}

static uint64_t hash_of(const struct rma_buffer *buffer)
{
    uint64_t words[HASH_BYTES / sizeof(uint64_t) + 1], hash = 0;
    struct datatype_cursor cursor;
    cursor_start(&cursor, buffer->type, buffer->count);
    for (size_t bytes; (bytes = cursor_pack(&cursor, buffer->address, words, HASH_BYTES));) {
        memset((char *)words + bytes, 0, sizeof *words);
        for (size_t i = 0; i * sizeof *words < bytes; i++)
            hash = ((hash << 7 | hash >> 57) ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return hash;
}

static int compare_spans(const void *left, const void *right)
{
    const intptr_t a = (intptr_t)((const struct span *)left)->start,
                   b = (intptr_t)((const struct span *)right)->start;
    return (a > b) - (a < b);
}

/* Most layouts ascend, and are cleared by one pass over their runs. The rest have their blocks sorted. */
static bool overlaps_itself(const struct rma_buffer *buffer)
{
    struct datatype_cursor cursor;
    struct datatype_run run;
    size_t blocks = 0;
    bool ascends = true;
    MPI_Aint end = INTPTR_MIN;
    for (cursor_start(&cursor, buffer->type, buffer->count); cursor_next(&cursor, SIZE_MAX, &run);
         blocks += run.count) {
        ascends &= run.offset >= end && (run.count == 1 || run.stride >= (MPI_Aint)run.length);
        end = run.offset + (MPI_Aint)(run.count - 1) * run.stride + (MPI_Aint)run.length;
    }
    if (ascends)
        return false;
    struct span *spans = runtime_alloc(blocks, sizeof *spans), *next = spans;
    for (cursor_start(&cursor, buffer->type, buffer->count); cursor_next(&cursor, SIZE_MAX, &run);)
        for (size_t i = 0; i < run.count; i++)
            *next++ = (struct span){(uintptr_t)(run.offset + (MPI_Aint)i * run.stride), run.length};
    qsort(spans, blocks, sizeof *spans, compare_spans);
    bool overlaps = false;
    for (size_t i = 1; i < blocks; i++)
        overlaps |= spans[i].start - spans[i - 1].start < spans[i - 1].size;
    free(spans);
    return overlaps;
}

/* Such an access would only be reported again, as racing with itself. */
static bool refuse_overlap(const struct rma_op *op, const struct rma_buffer *buffer, const struct site *site)
{
    static const char kind[] = "overlapping datatype";
    if (buffer->type->dense || !overlaps_itself(buffer))
        return false;
    if (report_is_new(kind, site, NULL))
        report_error(kind, site, NULL,
                     " on %s\n  rank %d: %s at %s writes some bytes of its %s buffer twice\n"
                     "  fix: a datatype that is written to must not overlap itself",
                     report_window(op->win), site->rank, site->what, site->where,
                     buffer == &op->target ? "target" : "local");
    return true;
}

static void tell_owner(const struct rma_op *op, const struct rma_buffer *buffer, struct access access,
                       const struct site *site, const tick *start)
{
    const bool at_target = buffer == &op->target;
    if (access.writes && refuse_overlap(op, buffer, site))
        return;
    struct datatype_cursor cursor;
    cursor_start(&cursor, buffer->type, buffer->count);
    for (size_t left = op->bytes; left && cursor_next(&cursor, left, &access.run);
         left -= access.run.length * access.run.count) {
        access.run.offset =
            (MPI_Aint)((uint64_t)access.run.offset + (at_target ? op->address : (uintptr_t)buffer->address));
        if (at_target && op->to->link.peer != runtime_job.rank)
            check_send(op->to->link.peer, AM_CHECK_ACCESS, &access, sizeof access, start);
        else
            history_add(site, &access, start);
    }
}

/* Past a limit, buffers are no longer compared or forgotten: an epoch may never end. */
static void hold_buffer(struct group_of_accesses *group, const struct rma_buffer *buffer,
                        const struct site *site, bool is_origin)
{
    const size_t count = group->buffer_count;
    if (count == MOST_BUFFERS)
        return;
    if ((count & (count - 1)) == 0)
        group->buffers = runtime_realloc(group->buffers, count ? 2 * count : 1, sizeof *group->buffers);
    group->buffers[group->buffer_count++] =
        (struct held_buffer){*buffer, site, is_origin ? hash_of(buffer) : 0, is_origin};
    datatype_retain(buffer->type);
}

static void release_buffer(const struct window *win, const struct held_buffer *held)
{
    static const char kind[] = "origin buffer changed before local completion";
    const struct site *site = held->site;
    if (held->is_origin && hash_of(&held->buffer) != held->hash && report_is_new(kind, site, NULL)) {
        const struct site *here = site_here();
        report_error(kind, site, NULL,
                     " (a data race): %zu bytes at %p, for %s\n  rank %d: %s at %s reads them\n"
                     "  rank %d: %s at %s completes it, and finds them changed\n"
                     "  fix: complete it first (MPI_Win_flush_local, MPI_Wait, or the end of the epoch), or "
                     "use another buffer",
                     held->buffer.count * held->buffer.type->size, held->buffer.address, report_window(win),
                     site->rank, site->what, site->where, here->rank, here->what, here->where);
    }
    MPI_Aint low, high;
    datatype_span(held->buffer.type, held->buffer.count, &low, &high);
    history_prune((uintptr_t)held->buffer.address + (uintptr_t)low, (size_t)(high - low));
    datatype_release(held->buffer.type);
}

static struct group_of_accesses *group_for(struct check_peer *peer, uint64_t ticket)
{
    struct group_of_accesses *group = peer->open;
    while (group && (ticket || group->ticket))
        group = ticket ? NULL : group->next;
    if (!group) {
        group = runtime_alloc(1, sizeof *group);
        *group = (struct group_of_accesses){.ticket = ticket, .number = ++numbers, .next = peer->open};
        peer->open = group;
    }
    return group;
}

void access_operation(const struct rma_op *op, uint64_t ticket)
{
    struct window *win = op->win;
    struct check_window *check = win->lab->check;
    const int rank = op->to->link.rank;
    struct check_peer *peer = &check->peers[rank];
    struct site *site = site_here();
    if (win->lock_all && !peer->lock)
        lock_enter(win, rank, LOCKED_SHARED, check->all_unchecked);
    begin_telling();
    tick start[CLOCK_MOST];
    clock_export(start);
    const bool atomic = link_is_update(op->action);
    if (atomic && op->origin.type) /* it may tell another rank that we hold some other lock */
        mails_sent++, peer->mails_before++;
    peer->has_read |= op->result.type != NULL;

    struct group_of_accesses *group = group_for(peer, ticket);
    if (!peer->writes_number && !op->result.type)
        peer->writes_number = ++numbers;
    if (op->origin.type)
        hold_buffer(group, &op->origin, site, true);
    if (op->origin.type && op->compare)
        hold_buffer(group, &(struct rma_buffer){(void *)op->compare, 1, op->origin.type}, site, true);
    if (op->result.type)
        hold_buffer(group, &op->result, site, false);
    if (atomic && op->result.type) {
        peer->has_fetched_atomically = true;
        const bool single = op->bytes == op->target.type->basic->size && group->flag_count < MOST_FLAGS;
        group->flag_count = single ? group->flag_count + 1 : 1;
        group->flags[group->flag_count - 1] = single ? op->address + (uint64_t)op->target.type->true_lb : 0;
    }
    group->fetches |= op->result.type != NULL;

    const enum access_epoch epoch = win->fenced ? IN_FENCE : win->started ? IN_PSCW : IN_LOCK;
    struct access access = {.window = name_at(win, win->rank),
                            .group = group->number,
                            .slot = (uint32_t)strand_self()->slot,
                            .epoch = (uint8_t)(ticket ? IN_REQUEST : epoch),
                            .is_buffer = true};
    if (op->origin.type)
        tell_owner(op, &op->origin, access, site, start);
    if (op->compare)
        tell_owner(op, &(struct rma_buffer){(void *)op->compare, 1, op->origin.type}, access, site, start);
    access.writes = true;
    if (op->result.type)
        tell_owner(op, &op->result, access, site, start);
    /* Once the old value is here, a fetching update has been made. */
    access = (struct access){.window = link_name(&op->to->link),
                             .group = op->result.type ? access.group : peer->writes_number,
                             .site = site_tell(site, op->to->link.peer),
                             .slot = access.slot,
                             .basic = atomic ? (uint16_t)(uintptr_t)op->target.type->basic->handle : 0,
                             .epoch = (uint8_t)epoch,
                             .fence_parity = check->fences % 2,
                             .writes = op->origin.type != NULL};
    tell_owner(op, &op->target, access, site, start);
    end_telling();
    /* The clock must be there before anyone can read the update, which on a stream follows it. */
    if (atomic && access.writes && !op->to->link.stream)
        check_settle();
}

static void tell_end(struct window *win, int rank, uint64_t number, bool at_wait)
{
    const struct strand *strand = strand_self();
    const struct access_end end = {number, strand->slot, at_wait ? 0 : strand->clock[strand->slot],
                                   name_at(win, rank)};
    if (rank == win->rank)
        history_end(runtime_job.rank, &end);
    else
        check_send(world_rank_of(win, rank), AM_CHECK_END, &end, sizeof end, NULL);
}

static THREAD_LOCAL struct group_of_accesses *ending_groups;

/* Another thread's call may have ended this thread's operations, and may not have acquired their flags yet.
 */
static void share_completion(struct check_peer *peer, int rank)
{
    strand_pass_through(&peer->completed);
    if (!peer->has_fetched_atomically)
        return;
    struct group_of_accesses *any_flag = runtime_alloc(1, sizeof *any_flag);
    *any_flag = (struct group_of_accesses){.rank = rank, .flag_count = 1, .next = ending_groups};
    ending_groups = any_flag;
}

void access_before_completion(struct window *win, int rank, uint64_t ticket, const struct rma_sync *sync)
{
    struct check_peer *peer = &win->lab->check->peers[rank];
    begin_telling();
    loads_flush();
    struct group_of_accesses *const earlier = ending_groups;
    for (struct group_of_accesses **place = &peer->open, *group; (group = *place);) {
        if (ticket && group->ticket != ticket) {
            place = &group->next;
            continue;
        }
        *place = group->next;
        group->next = ending_groups;
        group->rank = rank;
        ending_groups = group;
        tell_end(win, win->rank, group->number, false);
        for (size_t i = 0; i < group->buffer_count; i++)
            release_buffer(win, &group->buffers[i]);
    }
    const uint64_t writes = sync && sync_completes(sync, rank, true) ? peer->writes_number : 0;
    if (writes)
        peer->writes_number = 0;
    for (const struct group_of_accesses *group = ending_groups; group != earlier; group = group->next)
        if (group->fetches)
            tell_end(win, rank, group->number, false);
    if (writes)
        tell_end(win, rank, writes, sync->kind == SYNC_COMPLETE);
    if (progress_threaded)
        share_completion(peer, rank);
    end_telling();
}

void access_after_completion(struct window *win)
{
    for (struct group_of_accesses *group; (group = ending_groups); free(group)) {
        ending_groups = group->next;
        for (size_t i = 0; i < group->flag_count; i++)
            flag_acquire(win, group->rank, group->flags[i]);
        free(group->buffers);
    }
    check_settle();
}
