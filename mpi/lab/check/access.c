/* The origin's side of an operation: tells each owner of memory what it touches, and later that it has ended.
 */

#include "mpi/lab/check/check.h"

enum {
    LISTS = 32,
    POLL_EVERY = 16,
    MOST_BUFFERS = 1 << 16,
    MOST_FLAGS = 8,
    HASH_BYTES = 4096,
    STACK_REACH = 8 << 20
};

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

/* Operations with nothing between them share a start, so their blocks can wait in lists and be compared in
 * bulk. */
static struct list {
    const struct site *site;
    int owner;
    size_t count;
    struct access_list sent;
} lists[LISTS];
static uint32_t lists_in_use;
static size_t next_list; /* each buffer of a call has its own, and so has its target */
static tick *shared_start;
static bool sharing;

static uint64_t numbers;
static bool telling; /* or while a thread waits for room, another's end or access would overtake its own */

static uint64_t hash_of(const struct rma_buffer *buffer)
{
    uint64_t words[HASH_BYTES / sizeof(uint64_t) + 1], hash = 0;
    if (buffer->count == 1 && datatype_plain_size(buffer->type->handle) == sizeof hash)
        return *(uint64_t *)memcpy(words, buffer->address, sizeof hash);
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
    report("error", "overlapping datatype", site, NULL,
           " on %s" AT " writes some bytes of its %s buffer twice\n"
           "  fix: a datatype that is written to must not overlap itself",
           report_window(op->win), SITE(site), buffer == &op->target ? "target" : "local");
    return true;
}

static void hand_over(struct list *list, const tick *start)
{
    const size_t count = list->count;
    if (list->owner == runtime_job.rank)
        history_add(list->site, &list->sent.access, list->sent.blocks, count, start);
    else if (count)
        check_send(list->owner, AM_CHECK_ACCESS, &list->sent,
                   sizeof(struct access) + count * sizeof(uint64_t), start);
    list->count = 0;
}

void access_hand_over(bool all)
{
    for (uint32_t left = lists_in_use; left; left &= left - 1) {
        struct list *list = &lists[__builtin_ctz(left)];
        if (list->count && (all || (list->owner == runtime_job.rank && !list->sent.access.buffer)))
            hand_over(list, shared_start);
    }
    lists_in_use = all ? 0 : lists_in_use;
    sharing &= !all;
}

/* Another rank's memory is never written before its owner has been told, since the write may be a flag. */
static ALWAYS_INLINED void tell_blocks(const struct site *site, int owner, const struct rma_buffer *buffer,
                                       uint64_t address, size_t bytes, struct access access,
                                       const tick *start)
{
    const bool waits = start == shared_start && (owner == runtime_job.rank || !access.writes);
    const size_t index = next_list++ % LISTS;
    struct list own, *list = waits ? &lists[index] : &own;
    own.count = 0;
    const struct datatype *type = buffer->type;
    const size_t element = access.basic && type->basic->dense ? type->basic->size : 1;
    struct datatype_cursor cursor;
    struct datatype_run run = {type->true_lb, 0, bytes, 1};
    if (!type->dense)
        cursor_start(&cursor, type, buffer->count);
    while (bytes && (type->dense || cursor_next(&cursor, bytes, &run))) {
        for (; run.count--; run.offset += run.stride, bytes -= run.length) {
            const uint64_t block = address + (uint64_t)run.offset;
            access.length = run.length;
            access.phase = (uint8_t)(block & (element - 1));
            if (list->count && (list->count == BLOCKS_MOST || list->site != site || list->owner != owner ||
                                memcmp(&list->sent.access, &access, sizeof access) != 0))
                hand_over(list, start);
            if (!list->count)
                list->site = site, list->owner = owner, list->sent.access = access;
            list->sent.blocks[list->count++] = block;
        }
    }
    lists_in_use |= (uint32_t)waits << index;
    if (own.count)
        hand_over(&own, start);
}

static ALWAYS_INLINED void tell_buffer(const struct site *site, const struct rma_buffer *buffer, size_t bytes,
                                       struct access access, const tick *start)
{
    const uintptr_t address = (uintptr_t)buffer->address;
    if (access.group)
        access.buffer =
            address - (uintptr_t)__builtin_frame_address(0) < STACK_REACH ? BUFFER_ON_STACK : BUFFER;
    tell_blocks(site, runtime_job.rank, buffer, address, bytes, access, start);
}

void access_buffer(const struct rma_buffer *buffer, size_t bytes, struct access access, const tick *start)
{
    access.slot = (uint32_t)strand_self()->slot;
    tell_buffer(site_here(), buffer, bytes, access, start);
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
static ALWAYS_INLINED void hold_buffer(struct group_of_accesses *group, const struct site *site,
                                       const struct rma_buffer *buffer, struct access access, size_t bytes,
                                       const tick *start)
{
    tell_buffer(site, buffer, bytes, access, start);
    const size_t count = group->buffer_count;
    if (count == MOST_BUFFERS)
        return;
    if ((count & (count - 1)) == 0)
        group->buffers = runtime_realloc(group->buffers, count ? 2 * count : 1, sizeof *group->buffers);
    group->buffers[group->buffer_count++] = (struct held_buffer){*buffer, site, hash_of(buffer)};
    datatype_retain(buffer->type);
}

static void release_buffer(const struct window *win, const struct held_buffer *held)
{
    if (hash_of(&held->buffer) != held->hash)
        report("error", "origin buffer changed before local completion", held->site, NULL,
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

/* Other threads, and loads and stores, may come between any two operations. */
static const tick *start_of(const struct rma_op *op, tick *room)
{
    if (progress_threaded || loads_are_seen || op->notifies)
        return clock_export(room);
    shared_start = shared_start ? shared_start : runtime_alloc(clock_width, sizeof(tick));
    if (!sharing)
        clock_export(shared_start);
    sharing = true;
    return shared_start;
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
    if (op->to->base) /* it arrives while we work */
        __builtin_prefetch(op->to->base + (op->address - op->to->link.card.memory.span.start));
    static unsigned operations;
    if (++operations % POLL_EVERY == 0) /* for those who have a question */
        progress_poll();
    lab_enter(&telling);
    const tick *start = start_of(op, ROOM_FOR_CLOCK);
    next_list = 4 * (site->number * 3 + (size_t)rank);
    const size_t slot = strand_self()->slot;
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
                            .slot = (uint32_t)slot,
                            .epoch = (uint8_t)(ticket ? IN_REQUEST : epoch)};
    if (op->origin.type)
        hold_buffer(group, site, &op->origin, access, op->bytes, start);
    if (op->compare)
        hold_buffer(group, site, &(struct rma_buffer){(void *)op->compare, 1, op->origin.type}, access,
                    op->bytes, start);
    access.writes = true;
    if (op->result.type && !refuse_overlap(op, &op->result, site))
        tell_buffer(site, &op->result, op->bytes, access, start);
    /* That the old value is here does not promise that a fetching update has been made. */
    access = (struct access){.window = link_name(&op->to->link),
                             .group = op->origin.type ? peer->writes_number : access.group,
                             .releases = op->origin.type ? start[slot] : 0,
                             .site = site_tell(site, op->to->link.peer),
                             .slot = (uint32_t)slot,
                             .basic = atomic ? (uint16_t)(uintptr_t)op->target.type->basic->handle : 0,
                             .epoch = (uint8_t)epoch,
                             .fence_parity = win->fenced && check->fences % 2,
                             .writes = op->origin.type != NULL};
    if (!access.writes || !refuse_overlap(op, &op->target, site))
        tell_blocks(site, op->to->link.peer, &op->target, op->address, op->bytes, access, start);
    if (op->notifies) {
        const struct span bytes = op->bytes ? target_bytes(op) : (struct span){0};
        access.length = bytes.size;
        access.group = check->generation << 32 | (uint32_t)op->counter;
        check_send(op->to->link.peer, AM_CHECK_NOTICE, &(struct access_list){access, {bytes.start}},
                   ONE_BLOCK, start);
    }
    lab_leave(&telling);
    /* The clock must be there before anyone can see what may be a flag, as it is in a ring or a stream. */
    if (!op->to->link.stream && !transport_is_local(op->to->link.peer) &&
        (op->notifies || (access.writes && (atomic || op->bytes <= sizeof(long)))))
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
    lab_enter(&telling);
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
    lab_leave(&telling);
}

void access_after_completion(struct window *win, int rank UNUSED, uint64_t ticket UNUSED)
{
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
