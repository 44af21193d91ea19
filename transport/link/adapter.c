/* Hands operations to the fabric's reads, writes and atomics, and keeps one origin's updates in order. */
#include "transport/link/handover.h"
#include "transport/link/kinds.h"
#include "transport/progress.h"

/* How an update travels. Each of the first two keeps its own order, and nothing orders one against another.
 * Behind a local completion only the kinds of operation are told apart. */
enum lane { LANE_MESSAGES = 1, LANE_ORDERED_ATOMICS = 2, LANE_UNORDERED = 4 };
enum { LANE_PUTS = 8, LANE_GETS = 16, LANE_UPDATES = 32 };

/* FABRIC_OPS for an action that no adapter has. */
static enum fabric_op fabric_op_of(enum link_action action)
{
#define OP(name) [LINK_##name] = 1 + FABRIC_##name
    static const uint8_t ops[LINK_ACTIONS] = {OP(SUM),  OP(MIN),  OP(MAX),     OP(PROD),
                                              OP(BAND), OP(BOR),  OP(BXOR),    OP(LAND),
                                              OP(LOR),  OP(LXOR), OP(REPLACE), OP(COMPARE_SWAP)};
    return action == LINK_NO_OP ? FABRIC_READ : ops[action] ? (enum fabric_op)(ops[action] - 1) : FABRIC_OPS;
}

static enum fabric_type bits_of(const struct link_type *type)
{
    return (enum fabric_type)(FABRIC_UINT8 + 2 * __builtin_ctz(type->size));
}

/* What only moves an element passes its bits: cxi reads a float by adding zero, which turns -0.0 into 0.0. */
static enum fabric_type type_for(const struct link_work *work)
{
    const struct link_type *type = &link_types[work->type];
    const bool moves =
        work->action == LINK_REPLACE || work->action == LINK_NO_OP || work->action == LINK_COMPARE_SWAP;
    return moves ? bits_of(type) : (enum fabric_type)type->number;
}

/* How many elements one atomic call takes for this piece: 0 if the provider lacks its operation. */
static size_t most_elements(const struct link_piece *piece)
{
    const enum fabric_op op = fabric_op_of(piece->work.action);
    const enum fabric_type type = type_for(&piece->work);
    return op == FABRIC_OPS || type == FABRIC_TYPES ? 0 : fabric_atomic_most(op, type, piece->fetches);
}

/* Do the piece's elements go by the fabric's atomics, where they are aligned? */
static bool suits_atomics(const struct link *link, const struct link_piece *piece,
                          const struct link_region *region)
{
    const struct link_set *set = link->set;
    const struct link_type *type = &link_types[piece->work.type];
    if (!region->registered || !gate_suits_atomic(type->size, 0))
        return false;
    if (fabric_traits.cpu_atomics)
        return !link->local && !piece->notifies && type->number != FABRIC_TYPES && most_elements(piece) &&
               piece_is_contiguous(piece) && (piece->whole || piece->run.length >= ADAPTER_BLOCK_BYTES);
    return fabric_atomic_most(FABRIC_COMPARE_SWAP, bits_of(type), true) &&
           (set->granularity ? set->granularity <= type->size
                             : type->number <= FABRIC_UINT64 && set->handover.stage != HANDOVER_DONE);
}

/* An adapter takes one element at a time, so a long update begins the hand-over and waits for its end. */
static bool awaits_handover(struct link_set *set, const struct link_piece *piece)
{
    const size_t elements = (piece->position + run_bytes(&piece->run)) / link_types[piece->work.type].size;
    if (elements > ADAPTER_ELEMENTS_MOST && !set->granularity && !fabric_traits.cpu_atomics)
        handover_begin(set);
    return set->handover.stage != HANDOVER_NOT_BEGUN;
}

static void land_atomic(struct fabric_group *group)
{
    struct link_flight *flight = CONTAINER_OF(group, struct link_flight, group);
    struct link_set *set = flight->link->set;
    flight_land(flight, &flight->operand);
    link_client_release(&set->handover.unquiet);
}

/* Every atomic on data leaves here, so that a hand-over can wait for it. */
static bool launch_atomic(struct link_flight *flight, const struct fabric_atomic *atomic, uint64_t address,
                          const struct link_region *region)
{
    flight->group.finished = land_atomic;
    flight->transfer = true;
    if (!fabric_atomic(flight->link->peer, atomic, address, &region->key, &flight->group))
        return false;
    flight_launch(flight);
    flight->link->set->handover.unquiet.pending++;
    return true;
}

static size_t send_atomic(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    const struct link_type *type = &link_types[piece->work.type];
    const size_t most = piece_is_contiguous(piece) ? most_elements(piece) : 1;
    const size_t count = MIN(piece->run.length / type->size, most);
    struct fabric_atomic atomic = {fabric_op_of(piece->work.action),
                                   type_for(&piece->work),
                                   count,
                                   piece->work.operand,
                                   piece->work.compare,
                                   piece->work.result};
    uint64_t operand;
    if (piece->sends && !atomic.operand) {
        piece_read(piece, &operand, type->size);
        atomic.operand = &operand;
    }
    struct link_flight *flight = piece->fetches ? flight_prepare(link, LINK_LOCALLY, piece->client)
                                                : flight_prepare(link, LINK_DELIVERED, NULL);
    if (piece->fetches && !atomic.result) {
        atomic.result = &flight->operand;
        flight->position = piece->position;
        flight->bytes = type->size;
    }
    return launch_atomic(flight, &atomic, piece->run.address, region) ? count * type->size : 0;
}

/* What the piece makes of its first element. */
static uint64_t updated(const struct link_piece *piece, uint64_t element)
{
    const size_t size = link_types[piece->work.type].size;
    uint64_t operand, unused;
    if (piece->sends)
        piece_read(piece, &operand, size);
    link_apply(&(struct link_work){piece->work.action, piece->work.type, (char *)&operand,
                                   piece->work.compare, (char *)&unused},
               &(struct link_run){(uintptr_t)&element, 0, size, 1});
    return element;
}

/* For an operation that the adapter lacks, on a type that it updates: nothing else would exclude its atomics.
 * It takes nothing, so the piece is offered again and the origin's next update waits in the queue. */
static size_t begin_swap(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    struct link_updates *updates = &link->updates;
    const uint64_t wanted = updated(piece, updates->expected = updates->seen);
    const struct fabric_atomic swap = {
        FABRIC_COMPARE_SWAP, bits_of(&link_types[piece->work.type]), 1, &wanted, &updates->expected,
        &updates->seen};
    updates->swapping =
        launch_atomic(flight_prepare(link, LINK_LOCALLY, &updates->swap), &swap, piece->run.address, region);
    return 0;
}

/* True if the element is done. A swap that failed was an atomic read, which is enough for an update that
 * would change nothing. Otherwise it has left no trace, so the next attempt may take any mechanism. */
static bool end_swap(struct link_updates *updates, const struct link_piece *piece)
{
    updates->swapping = false;
    if (updates->seen != updates->expected && updated(piece, updates->seen) != updates->seen)
        return false;
    if (piece->fetches)
        piece_write(piece, &updates->seen, link_types[piece->work.type].size);
    updates->seen = 0;
    return true;
}

/* Atomics that the target's processor applies pass no gate, so then only its own lock keeps them out. */
static size_t leave_to_processor(struct link *link, const struct link_piece *piece,
                                 const struct link_region *region)
{
    const bool ours = link->rank == link->set->rank || (region->mapped && !fabric_traits.cpu_atomics);
    return ours ? mapped_carry(link, piece, region) : message_carry(link, piece);
}

static void widen(struct update_range *range, const struct update_range *more)
{
    if (!more->lanes)
        return;
    range->low = range->lanes && range->low < more->low ? range->low : more->low;
    range->high = range->lanes && range->high > more->high ? range->high : more->high;
    range->serial = more->serial;
    range->lanes |= more->lanes;
}

static struct update_range range_of(const struct link_run *run, unsigned lane)
{
    const uint64_t first = run->address, last = first + (run->count - 1) * (uint64_t)run->stride;
    return (struct update_range){first < last ? first : last, (first < last ? last : first) + run->length, 0,
                                 lane};
}

/* Where a piece could overtake one of those earlier ones at some location, they end first. */
static bool may_follow(struct link *link, struct update_range *earlier, const struct update_range *next)
{
    const bool in_order = earlier->lanes == next->lanes && next->lanes != LANE_UNORDERED;
    const bool conflicts =
        earlier->lanes && !in_order && next->low < earlier->high && earlier->low < next->high;
    if (conflicts && !link_has_completed(link, LINK_REMOTELY, earlier->serial))
        return false;
    if (conflicts || !link->busy)
        earlier->lanes = 0;
    return true;
}

static size_t update(struct link *link, const struct link_piece *given, const struct link_region *region)
{
    struct link_piece piece = *given;
    const size_t size = link_types[piece.work.type].size;
    if (link->updates.swapping && end_swap(&link->updates, &piece))
        return size;
    if (piece.position == 0) {
        widen(&link->updates.earlier, &link->updates.current);
        link->updates.current.lanes = 0;
    }
    const bool suits = suits_atomics(link, &piece, region), atomics = suits && piece.run.address % size == 0;
    if (atomics && awaits_handover(link->set, &piece))
        return 0;
    /* The next block may be aligned although this one is not. */
    if (atomics || (suits && (uint64_t)piece.run.stride % size))
        piece.run.count = 1;
    const bool native = atomics && most_elements(&piece);
    const bool ordered = fabric_traits.atomics_in_order || (fabric_traits.updates_in_order && !piece.fetches);
    struct update_range range = range_of(&piece.run, !atomics            ? LANE_MESSAGES
                                                     : native && ordered ? LANE_ORDERED_ATOMICS
                                                                         : LANE_UNORDERED);
    if (link->set->ordered && !may_follow(link, &link->updates.earlier, &range))
        return 0;
    const size_t taken = native    ? send_atomic(link, &piece, region)
                         : atomics ? begin_swap(link, &piece, region)
                                   : leave_to_processor(link, &piece, region);
    range.serial = link->serial;
    if (taken)
        widen(&link->updates.current, &range);
    return taken;
}

static size_t route(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    if (link_is_update(piece->work.action))
        return update(link, piece, region);
    if (link->local)
        return neighbour_carry(link, piece, region);
    if (rdma_can_carry(piece, region) && (piece->whole || piece->run.length >= ADAPTER_BLOCK_BYTES))
        return rdma_carry(link, piece, region);
    return message_carry(link, piece);
}

/* A piece waits for the locally complete ones of another kind that it may overlap; see link_carry. */
size_t adapter_carry(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    struct link_updates *updates = &link->updates;
    if (updates->was_flushed) {
        widen(&updates->flushed, &updates->written);
        updates->written.lanes = updates->was_flushed = false;
    }
    const unsigned lane = link_is_update(piece->work.action) ? LANE_UPDATES
                          : piece->sends                     ? LANE_PUTS
                                                             : LANE_GETS;
    struct update_range range = range_of(&piece->run, lane);
    if (!may_follow(link, &updates->flushed, &range))
        return 0;
    const size_t taken = route(link, piece, region);
    range.serial = link->serial;
    if (taken && piece->sends)
        widen(&updates->written, &range);
    return taken;
}

bool adapter_send_control(struct link_flight *flight)
{
    const struct link *link = flight->home;
    const struct link_region *control = &link->card.control;
    if (control->registered && !(fabric_traits.cpu_atomics && link->local)) {
        const struct fabric_atomic atomic = {fabric_op_of(flight->action),
                                             FABRIC_UINT64,
                                             1,
                                             &flight->operand,
                                             &flight->expected,
                                             flight->result};
        return fabric_atomic(link->peer, &atomic, link_word_address(link, flight->word), &control->key,
                             &flight->group);
    }
    if (link->rank != link->set->rank)
        return message_send_control(flight);
    const uint64_t old = control_update(&link->set->control->words[flight->word], flight->action,
                                        flight->operand, flight->expected);
    flight->bytes = flight->result ? sizeof old : 0;
    flight_land(flight, &old);
    progress_wake();
    return true;
}
