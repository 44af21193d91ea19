/* The calls that are the same for every kind of link. */
#include "transport/link/link.h"

#include "transport/link/kinds.h"

void link_start(link_loops *loops, link_callee *callee, link_finder *finder)
{
    link_apply = loops;
    handler_start(callee);
    handover_start(finder);
}

/* The blocks that lie in the region with the first, or else the elements of the first that do. */
static struct link_run part_within(const struct link_piece *piece, const struct span *span)
{
    struct link_run run = piece->run;
    const size_t before = run.address - span->start, room = span->size - before;
    if (room < run.length)
        return piece_prefix(piece, room);
    const size_t more = run.stride > 0   ? (room - run.length) / (size_t)run.stride
                        : run.stride < 0 ? before / -(size_t)run.stride
                                         : run.count;
    run.count = more < run.count ? more + 1 : run.count;
    return run;
}

static OUT_OF_LINE size_t refuse(struct link *link)
{
    link->bulk.stage = BULK_NONE;
    link->updates.swapping = false;
    flight_note_fault(link);
    return LINK_FAULT;
}

static OUT_OF_LINE size_t carry_part(struct link *link, struct link_piece part, struct link_region region)
{
    part.run = part_within(&part, &region.span);
    part.run.address += region.shift;
    region.span.start += region.shift;
    return part.run.length ? link->carry(link, &part, &region) : refuse(link);
}

static OUT_OF_LINE size_t carry_dynamic(struct link *link, const struct link_piece *piece)
{
    const struct link_region *region;
    const enum dynamic_search search = dynamic_locate(link, piece->run.address, &link->question, &region);
    if (UNLIKELY(search != DYNAMIC_FOUND))
        return search == DYNAMIC_ASKING ? 0 : refuse(link);
    if (piece->run.count == 1 && span_holds(&region->span, piece->run.address, piece->run.length) &&
        !region->shift)
        return link->carry(link, piece, region);
    return carry_part(link, *piece, *region);
}

size_t link_carry(struct link *link, const struct link_piece *piece)
{
    INVARIANT(progress_depth && !link->paused && run_bytes(&piece->run));
    if (link->bulk.helper.pending || link->updates.swap.pending) /* they still use the piece's buffers */
        return 0;
    return link->set->dynamic ? carry_dynamic(link, piece) : link->carry(link, piece, &link->card.memory);
}

static void launch_control(struct link_flight *flight, const struct link *home, size_t word,
                           enum link_action action, uint64_t operand)
{
    atomic_thread_fence(memory_order_seq_cst); /* mapped puts come first, although no CPU atomic follows */
    flight->home = home;
    flight->word = word;
    flight->action = action;
    flight->operand = operand;
    flight_launch(flight);
    queue_control(flight);
}

void link_send_atomic(struct link *link, size_t word, enum link_action action, uint64_t operand,
                      uint64_t expected, uint64_t *old, struct link_client *client)
{
    INVARIANT(progress_depth && (client || !old));
    struct link_flight *flight = flight_prepare(link, LINK_WHOLLY, client);
    flight->result = (char *)old;
    flight->expected = expected;
    launch_control(flight, link, word, action, operand);
}

bool link_is_in_order(const struct link *link)
{
    return link_is_open(link) && !link->transfers && STAILQ_EMPTY(&link->unsent);
}

struct signal {
    struct link_task task;
    struct link *home;
    size_t word;
    uint64_t amount;
};

/* The target's handler can add behind the messages only where processors are the control words' mechanism.
 * Otherwise a notification waits beside the queue, so that a series of them overlaps. */
static bool try_signal(struct link *link, const struct signal *signal)
{
    if ((link->stream || link->control || fabric_traits.cpu_atomics) && !link->transfers) {
        if (message_lacks_credit(link) || !message_signal(link, signal->home, signal->word, signal->amount))
            return false;
        am_push(link->peer);
    } else if (signal->home != link) {
        const struct link_flight *oldest = TAILQ_FIRST(&link->flights[LINK_REMOTELY]);
        if (oldest && link->serial - oldest->serial >= LINK_QUEUE_MOST)
            return false;
        launch_control(flight_prepare(link, LINK_REMOTELY, NULL), signal->home, signal->word, LINK_SUM,
                       signal->amount);
    } else if (!link->stream && link_has_completed(link, LINK_REMOTELY, link->serial)) {
        link_add(link, signal->word, signal->amount);
    } else {
        return false;
    }
    return true;
}

static bool signal_step(struct link_task *task, struct link *link)
{
    if (!try_signal(link, (struct signal *)task))
        return false;
    free(task);
    return true;
}

void link_signal_at(struct link *link, struct link *home, size_t word, uint64_t amount)
{
    if (link->control && link_is_idle(link)) {
        link_add(home, word, amount);
        return;
    }
    const struct signal signal = {{.step = signal_step}, home, word, amount};
    LOCK_THIS_BLOCK();
    PROGRESS_UNTIL(home == link || !link_queue_is_full(link));
    if (!link_is_open(link) || !try_signal(link, &signal))
        link_enqueue(link, memcpy(runtime_alloc(1, sizeof signal), &signal, sizeof signal));
}

static void begin(struct link *link, enum link_level level)
{
    if (link_is_open(link))
        message_confirm(link, level, link->serial);
    else
        link->confirm_when_drained |= level != LINK_LOCALLY;
}

void link_begin_completion(struct link *link)
{
    if (link_is_idle(link))
        return;
    LOCK_THIS_BLOCK();
    begin(link, LINK_REMOTELY);
}

static inline void retire_if_idle(struct link *link)
{
    if (link_is_open(link) && !link->faulted && link->messages.confirmed >= link->messages.written &&
        flights_have_landed(link, LINK_REMOTELY, UINT64_MAX))
        atomic_store_explicit(&link->busy, false, memory_order_release);
}

/* What other threads issue after the queue has drained is not waited for, so they cannot keep us here. */
static ALWAYS_INLINED void await(struct link *link, enum link_level level)
{
    /* A local completion on mapped memory is a remote one, although an adapter's link sends its updates. */
    if (level == LINK_LOCALLY && !link->control && link_may_map(link))
        level = LINK_REMOTELY;
    if (UNLIKELY(!link_is_open(link))) {
        begin(link, level);
        const uint64_t tasks = link->tasks_queued;
        PROGRESS_UNTIL(link->tasks_done >= tasks);
    }
    const uint64_t serial = link->serial;
    PROGRESS_UNTIL(link_has_completed(link, level, level == LINK_WHOLLY ? link->serial : serial));
    link->messages.flushed = link->messages.written;
    link->updates.was_flushed = true;
    retire_if_idle(link);
    if (link->stream && level == LINK_LOCALLY && link->busy)
        stream_push_now_and_then(link);
}

void link_complete_busy(struct link *link, enum link_level level)
{
    LOCK_THIS_BLOCK();
    await(link, level);
}

static void complete_listed(struct link_set *set, enum link_level level)
{
    struct link *const first = set->listed;
    set->walkers++;
    for (struct link *link = first; link && (link = link->next_listed);) /* await begins with the first */
        begin(link, level);
    for (struct link *link = first; link; link = link->next_listed)
        await(link, level);
    if (--set->walkers)
        return;
    struct link *kept = NULL;
    for (struct link *link = set->listed, *next; link; link = next) {
        next = link->next_listed;
        link->listed = link->busy;
        if (link->listed) {
            link->next_listed = kept;
            kept = link;
        }
    }
    atomic_store_explicit(&set->listed, kept, memory_order_release); /* as in retire_if_idle */
}

void link_complete_all(struct link_set *set, enum link_level level)
{
    if (level != LINK_WHOLLY && !atomic_load_explicit(&set->listed, memory_order_acquire))
        return;
    LOCK_THIS_BLOCK();
    if (level != LINK_WHOLLY)
        complete_listed(set, level);
    for (struct link *link = set->opened; level == LINK_WHOLLY && link; link = link->next_opened)
        begin(link, level);
    for (struct link *link = set->opened; level == LINK_WHOLLY && link; link = link->next_opened)
        link_complete_busy(link, level);
}

bool link_test_all(struct link_set *set)
{
    bool complete = true;
    for (struct link *link = set->listed; link; link = link->next_listed)
        complete &= link_is_open(link) && link_has_completed(link, LINK_REMOTELY, link->serial);
    if (complete)
        complete_listed(set, LINK_REMOTELY);
    return complete;
}

int link_take_fault(struct link_set *set, int rank)
{
    int found = -1;
    LOCK_THIS_BLOCK();
    for (struct link *link = set->listed; link; link = link->next_listed) {
        if (link->faulted && (rank < 0 || link->rank == rank)) {
            found = link->rank;
            link->faulted = false;
            set->faults--;
        }
    }
    return found;
}
