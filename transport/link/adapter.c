/* Hands operations to the fabric's reads, writes and atomics, and keeps one origin's updates in order. */
#include "transport/link/adapter.h"

#include "runtime/tuning.h"
#include "transport/link/mapped.h"
#include "transport/link/message.h"
#include "transport/link/neighbour.h"
#include "transport/link/rdma.h"
#include "transport/link/wire.h"
#include "transport/progress.h"

/* How an update travels. Each of the first two keeps its own order, and nothing orders one against another.
 */
enum lane { LANE_MESSAGES = 1, LANE_ORDERED_ATOMICS = 2, LANE_UNORDERED = 4 };

/* FABRIC_OPS for an action that no adapter has. */
static enum fabric_op fabric_op_of(enum link_action action)
{
    static const uint8_t ops[LINK_ACTIONS] = {[LINK_SUM] = 1 + FABRIC_SUM,
                                              [LINK_MIN] = 1 + FABRIC_MIN,
                                              [LINK_MAX] = 1 + FABRIC_MAX,
                                              [LINK_PROD] = 1 + FABRIC_PROD,
                                              [LINK_BAND] = 1 + FABRIC_BAND,
                                              [LINK_BOR] = 1 + FABRIC_BOR,
                                              [LINK_BXOR] = 1 + FABRIC_BXOR,
                                              [LINK_LAND] = 1 + FABRIC_LAND,
                                              [LINK_LOR] = 1 + FABRIC_LOR,
                                              [LINK_LXOR] = 1 + FABRIC_LXOR,
                                              [LINK_REPLACE] = 1 + FABRIC_REPLACE,
                                              [LINK_NO_OP] = 1 + FABRIC_READ,
                                              [LINK_COMPARE_SWAP] = 1 + FABRIC_COMPARE_SWAP};
    return ops[action] ? (enum fabric_op)(ops[action] - 1) : FABRIC_OPS;
}

static enum fabric_type bits_of(const struct link_type *type)
{
    return (enum fabric_type)(FABRIC_UINT8 + 2 * __builtin_ctz(type->size));
}

/* How many elements one atomic call takes for this piece: 0 if the provider lacks its operation. */
static size_t most_elements(const struct link_piece *piece)
{
    const enum fabric_op op = fabric_op_of(piece->work.action);
    return op == FABRIC_OPS ? 0 : fabric_atomic_most(op, link_types[piece->work.type].number, piece->fetches);
}

/* Only the piece's first block is judged. */
static bool takes_atomics(const struct link *link, const struct link_piece *piece,
                          const struct link_region *region)
{
    const struct link_type *type = &link_types[piece->work.type];
    if (!region->registered || type->number == FABRIC_TYPES || piece->run.address % type->size)
        return false;
    if (!fabric_traits.cpu_atomics)
        return fabric_atomic_most(FABRIC_COMPARE_SWAP, bits_of(type), true);
    return !link->local && most_elements(piece) && piece_is_contiguous(piece) &&
           (piece->whole || piece->run.length >= ADAPTER_BLOCK_BYTES);
}

static size_t send_atomic(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    const struct link_type *type = &link_types[piece->work.type];
    const size_t most = piece_is_contiguous(piece) ? most_elements(piece) : 1;
    const size_t count = piece->run.length / type->size < most ? piece->run.length / type->size : most;
    struct fabric_atomic atomic = {fabric_op_of(piece->work.action),
                                   type->number,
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
                                                : flight_prepare(link, LINK_REMOTELY, NULL);
    if (piece->fetches && !atomic.result) {
        atomic.result = &flight->operand;
        flight->position = piece->position;
        flight->bytes = type->size;
    }
    if (!fabric_atomic(link->peer, &atomic, piece->run.address, &region->key, &flight->group))
        return 0;
    flight_launch(flight);
    return count * type->size;
}

/* For an operation that the adapter lacks, on a type that it updates: nothing else would exclude its atomics.
 * The element is taken only when a swap has succeeded, so the origin's next update waits in the queue. */
static size_t swap_until_applied(struct link *link, const struct link_piece *piece,
                                 const struct link_region *region)
{
    struct link_updates *updates = &link->updates;
    const struct link_type *type = &link_types[piece->work.type];
    if (updates->swapping && updates->seen == updates->expected) {
        if (piece->fetches)
            piece_write(piece, &updates->seen, type->size);
        updates->swapping = false;
        updates->seen = 0;
        return type->size;
    }
    uint64_t operand, wanted = updates->expected = updates->seen, unused;
    if (piece->sends)
        piece_read(piece, &operand, type->size);
    link_apply(&(struct link_work){piece->work.action, piece->work.type, (char *)&operand,
                                   piece->work.compare, (char *)&unused},
               &(struct link_run){(uintptr_t)&wanted, 0, type->size, 1});
    struct link_flight *flight = flight_prepare(link, LINK_LOCALLY, &updates->swap);
    updates->swapping = fabric_atomic(link->peer,
                                      &(struct fabric_atomic){FABRIC_COMPARE_SWAP, bits_of(type), 1, &wanted,
                                                              &updates->expected, &updates->seen},
                                      piece->run.address, &region->key, &flight->group);
    if (updates->swapping)
        flight_launch(flight);
    return 0;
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

/* Where an update could overtake one of an earlier operation at some location, that one ends first. */
static bool may_follow(struct link *link, const struct update_range *next)
{
    struct update_range *earlier = &link->updates.earlier;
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
    if (piece.position == 0) {
        widen(&link->updates.earlier, &link->updates.current);
        link->updates.current.lanes = 0;
    }
    const bool atomics = takes_atomics(link, &piece, region);
    /* The adapter's own atomics may suit the next block and not this one. */
    if (atomics || (!fabric_traits.cpu_atomics &&
                    (piece.run.address | (uint64_t)piece.run.stride) % link_types[piece.work.type].size))
        piece.run.count = 1;
    if (!atomics && link->rank == link->set->rank)
        return mapped_carry(link, &piece, region);
    const bool native = atomics && most_elements(&piece);
    const bool ordered = fabric_traits.atomics_in_order || (fabric_traits.updates_in_order && !piece.fetches);
    const uint64_t first = piece.run.address,
                   last = first + (piece.run.count - 1) * (uint64_t)piece.run.stride;
    struct update_range range = {first < last ? first : last,
                                 (first < last ? last : first) + piece.run.length, 0,
                                 !atomics            ? LANE_MESSAGES
                                 : native && ordered ? LANE_ORDERED_ATOMICS
                                                     : LANE_UNORDERED};
    if (link->set->ordered && !may_follow(link, &range))
        return 0;
    const size_t taken = native    ? send_atomic(link, &piece, region)
                         : atomics ? swap_until_applied(link, &piece, region)
                                   : message_carry(link, &piece);
    range.serial = link->serial;
    if (taken)
        widen(&link->updates.current, &range);
    return taken;
}

size_t adapter_carry(struct link *link, const struct link_piece *piece, const struct link_region *region)
{
    if (link_is_update(piece->work.action))
        return update(link, piece, region);
    if (link->local)
        return neighbour_carry(link, piece, region);
    if (rdma_can_carry(piece, region) && (piece->whole || piece->run.length >= ADAPTER_BLOCK_BYTES))
        return rdma_carry(link, piece, region);
    return message_carry(link, piece);
}

bool adapter_send_control(struct link_flight *flight)
{
    struct link *link = flight->link;
    const struct link_region *control = &link->card.control;
    if (control->registered && !(fabric_traits.cpu_atomics && link->local)) {
        const struct fabric_atomic atomic = {fabric_op_of(flight->action),
                                             FABRIC_UINT64,
                                             1,
                                             &flight->operand,
                                             &flight->expected,
                                             flight->result};
        const uint64_t address =
            control->span.start + offsetof(struct link_control, words) + flight->word * sizeof(uint64_t);
        return fabric_atomic(link->peer, &atomic, address, &control->key, &flight->group);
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
