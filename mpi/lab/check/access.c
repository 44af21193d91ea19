/* The origin's side of an operation: tells each owner of memory what it touches, and later that it has ended.
 */

#include "mpi/lab/check/check.h"

enum { MOST_BUFFERS = 1 << 16, MOST_FLAGS = 8, HASH_BYTES = 4096, STACK_REACH = 8 << 20 };

/* An origin buffer in use. */
struct held_buffer {
    struct rma_buffer buffer;
    const struct site *site;
    uint64_t hash;
};

/* The operations aimed at one rank that complete locally together, which ends their use of buffers and their
 * fetches. A request's operation has a group of its own. */
struct group_of_accesses {
    uint64_t ticket, number;
    int rank;
    bool fetches;
    size_t buffer_count, flag_count;
    struct held_buffer *buffers;
    struct span flags[MOST_FLAGS]; /* where it fetched atomically; any more stand for the whole window */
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

/* An access that writes some bytes twice would only be reported again, as racing with itself. */
static bool refuse_overlap(const struct rma_op *op, const struct rma_buffer *buffer, const struct site *site)
{
    if (buffer->type->dense)
        return false;
    struct datatype_cursor cursor;
    struct datatype_run run;
    void *blocks = NULL;
    struct span *block = NULL; /* that the set has refused */
    for (cursor_start(&cursor, buffer->type, buffer->count); cursor_next(&cursor, SIZE_MAX, &run);) {
        for (size_t i = 0; i < run.count && !block; i++, run.offset += run.stride) {
            *(block = runtime_alloc(1, sizeof *block)) =
                (struct span){(uintptr_t)run.offset + INTPTR_MAX, run.length};
            block = span_insert(&blocks, block) ? NULL : block;
        }
    }
    tdestroy(blocks, free);
    if (!block)
        return false;
    free(block);
    REPORT("error", "overlapping datatype", site, NULL,
           " on %s" AT " writes some bytes of its %s buffer twice\n"
           "  fix: a datatype that is written to must not overlap itself",
           report_window(op->win), SITE(site), buffer == &op->target ? "target" : "local");
    return true;
}

static void tell_runs(int peer, const struct rma_buffer *buffer, uint64_t address, size_t bytes,
                      struct access *access, const tick *start)
{
    const struct site *site = site_here();
    struct datatype_cursor cursor;
    cursor_start(&cursor, buffer->type, buffer->count);
    for (; bytes && cursor_next(&cursor, bytes, &access->run);
         bytes -= access->run.length * access->run.count) {
        access->run.offset = (MPI_Aint)((uint64_t)access->run.offset + address);
        if (peer != runtime_job.rank)
            check_send(peer, AM_CHECK_ACCESS, access, sizeof *access, start);
        else
            history_add(site, access, start);
    }
}

void access_buffer(const struct rma_buffer *buffer, size_t bytes, struct access access, const tick *start)
{
    const uintptr_t address = (uintptr_t)buffer->address;
    if (access.group)
        access.buffer =
            address - (uintptr_t)__builtin_frame_address(0) < STACK_REACH ? BUFFER_ON_STACK : BUFFER;
    access.slot = (uint32_t)strand_self()->slot;
    tell_runs(runtime_job.rank, buffer, address, bytes, &access, start);
}

void access_end_own(const void *group)
{
    if (!check_is_on)
        return;
    loads_flush();
    const struct strand *strand = strand_self();
    history_end(runtime_job.rank,
                &(struct access_end){(uintptr_t)group, strand->slot, strand->clock[strand->slot], 0});
}

static struct span target_bytes(const struct rma_op *op)
{
    MPI_Aint low, high;
    datatype_span(op->target.type, op->target.count, &low, &high);
    return (struct span){op->address + (uint64_t)low, (size_t)(high - low)};
}

/* Past a limit, buffers are no longer compared: an epoch may never end. */
static void hold_buffer(struct group_of_accesses *group, const struct rma_buffer *buffer,
                        struct access access, size_t bytes, const tick *start)
{
    access_buffer(buffer, bytes, access, start);
    const size_t count = group->buffer_count;
    if (count == MOST_BUFFERS)
        return;
    if ((count & (count - 1)) == 0)
        group->buffers = runtime_realloc(group->buffers, count ? 2 * count : 1, sizeof *group->buffers);
    group->buffers[group->buffer_count++] = (struct held_buffer){*buffer, site_here(), hash_of(buffer)};
    datatype_retain(buffer->type);
}

static void release_buffer(const struct window *win, const struct held_buffer *held)
{
    if (hash_of(&held->buffer) != held->hash)
        REPORT("error", "origin buffer changed before local completion", held->site, NULL,
               " (a data race): %zu bytes at %p, for %s" AT " reads them" AT
               " completes it, and finds them changed\n"
               "  fix: complete it first (MPI_Win_flush_local, MPI_Wait, or the end of the epoch), or use "
               "another buffer",
               held->buffer.count * held->buffer.type->size, held->buffer.address, report_window(win),
               SITE(held->site), SITE(site_here()));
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
    const tick *start = clock_export(ROOM_FOR_CLOCK);
    const bool atomic = link_is_update(op->action);
    if ((atomic && op->origin.type) ||
        op->notifies) /* it may tell another rank that we hold some other lock */
        mails_sent++, peer->mails_before++;
    peer->has_read |= op->result.type != NULL;
    peer->has_operated = true;

    struct group_of_accesses *group = group_for(peer, ticket);
    if (!peer->writes_number && op->origin.type)
        peer->writes_number = ++numbers;
    if (atomic && op->result.type) {
        peer->has_fetched_atomically = true;
        if (group->flag_count++ < MOST_FLAGS)
            group->flags[group->flag_count - 1] = target_bytes(op);
    }
    group->fetches |= !op->origin.type;

    const enum access_epoch epoch = win->fenced ? IN_FENCE : win->started ? IN_PSCW : IN_LOCK;
    struct access access = {.window = name_at(win, win->rank),
                            .group = group->number,
                            .epoch = (uint8_t)(ticket ? IN_REQUEST : epoch)};
    if (op->origin.type)
        hold_buffer(group, &op->origin, access, op->bytes, start);
    if (op->compare)
        hold_buffer(group, &(struct rma_buffer){(void *)op->compare, 1, op->origin.type}, access, op->bytes,
                    start);
    access.writes = true;
    if (op->result.type && !refuse_overlap(op, &op->result, site))
        access_buffer(&op->result, op->bytes, access, start);
    /* That the old value is here does not promise that a fetching update has been made. */
    const size_t slot = strand_self()->slot;
    access = (struct access){.window = link_name(&op->to->link),
                             .group = op->origin.type ? peer->writes_number : access.group,
                             .releases = op->origin.type ? start[slot] : 0,
                             .site = site_tell(site, op->to->link.peer),
                             .slot = (uint32_t)slot,
                             .basic = atomic ? (uint16_t)(uintptr_t)op->target.type->basic->handle : 0,
                             .epoch = (uint8_t)epoch,
                             .fence_parity = check->fences % 2,
                             .writes = op->origin.type != NULL};
    if (!access.writes || !refuse_overlap(op, &op->target, site))
        tell_runs(op->to->link.peer, &op->target, op->address, op->bytes, &access, start);
    if (op->notifies) {
        const struct span bytes = op->bytes ? target_bytes(op) : (struct span){0};
        access.run = (struct datatype_run){(MPI_Aint)bytes.start, 0, bytes.size, 1};
        access.group = check->generation << 32 | (uint32_t)op->counter;
        check_send(op->to->link.peer, AM_CHECK_NOTICE, &access, sizeof access, start);
    }
    end_telling();
    /* The clock must be there before anyone can see what may be a flag, which on a stream follows it. */
    if (!op->to->link.stream && (op->notifies || (access.writes && (atomic || op->bytes <= sizeof(long)))))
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
    *any_flag = (struct group_of_accesses){.rank = rank, .flag_count = SIZE_MAX, .next = ending_groups};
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

void access_after_completion(struct window *win, int rank, uint64_t ticket)
{
    (void)rank, (void)ticket;
    for (struct group_of_accesses *group; (group = ending_groups); free(group)) {
        ending_groups = group->next;
        const int peer = world_rank_of(win, group->rank);
        if (group->flag_count > MOST_FLAGS)
            flag_acquire(peer, (struct span){0}, name_at(win, group->rank), NULL);
        for (size_t i = 0; group->flag_count <= MOST_FLAGS && i < group->flag_count; i++)
            flag_acquire(peer, group->flags[i], 0, NULL);
        free(group->buffers);
    }
    check_settle();
}
