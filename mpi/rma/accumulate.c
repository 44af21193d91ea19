/* The accumulates. For one element of mapped memory, they are their checks and one CPU atomic. */
#include "mpi/rma/operation.h"

/* A predefined operation's action is its handle's distance from MPI_OP_NULL. Any other gives one that no type
 * takes. */
static ALWAYS_INLINED enum link_action action_of(MPI_Op op)
{
    const uintptr_t action = (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
    return LIKELY(action < LINK_REDUCTIONS) ? (enum link_action)action : 0;
}

/* For a predefined type, which it gives to the work. */
static ALWAYS_INLINED bool is_valid(struct link_work *work, MPI_Datatype datatype)
{
    const struct datatype *basic = datatype_named(datatype);
    work->type = (uint8_t)((uintptr_t)datatype - DATATYPE_FIRST);
    const bool valid = work->action == LINK_COMPARE_SWAP ? basic->comparable && work->compare
                                                         : basic->operations >> work->action & 1;
    return LIKELY(valid) && (LIKELY(work->operand) || work->action == LINK_NO_OP);
}

/* Is the update valid, and may we apply it ourselves at a place that was found? */
static ALWAYS_INLINED bool may_apply(const struct rma_place *place, struct link_work *work,
                                     MPI_Datatype datatype)
{
    return LIKELY(place->bytes && place->target->gate) && is_valid(work, datatype);
}

static ALWAYS_INLINED bool try_atomic(const struct rma_place *place, struct link_work work)
{
    return LIKELY(gate_suits_atomic(place->bytes, (uintptr_t)place->address)) &&
           gate_try_atomic(place->target->gate, work, place->address, place->bytes);
}

static ALWAYS_INLINED bool update_element(struct link_work work, MPI_Datatype datatype, int rank,
                                          MPI_Aint displacement, MPI_Win win)
{
    struct rma_place place;
    return LIKELY(rma_find_mapped(&place, win, rank, displacement, 1, datatype)) &&
           may_apply(&place, &work, datatype) && try_atomic(&place, work);
}

/* Dynamic windows and runs need no long path either: the gate is all the exclusion that a loop has. */
static bool update_run(struct link_work *work, MPI_Count count, MPI_Datatype datatype, int rank,
                       MPI_Aint displacement, MPI_Win win)
{
    struct rma_place place;
    if (!rma_find_attached(&place, win, rank, displacement, count, datatype) &&
        !rma_find_mapped(&place, win, rank, displacement, count, datatype)) {
        work->operand = work->action == LINK_NO_OP ? NULL : work->operand;
        return datatype_plain_size(datatype) && is_valid(work, datatype) &&
               rma_try_link(*work, win, rank, displacement, count, datatype);
    }
    if (!may_apply(&place, work, datatype) || place.bytes > GATE_HELD_BYTES)
        return false;
    if (count == 1 && try_atomic(&place, *work))
        return true;
    gate_update(place.target->gate, &place.target->link.set->neighbours, work,
                &(struct link_run){(uintptr_t)place.address, 0, place.bytes, 1});
    link_note_store();
    return true;
}

#define ORIGIN(count_t) const void *origin, count_t count, MPI_Datatype datatype
#define RESULT(count_t) void *result, count_t result_count, MPI_Datatype result_datatype
#define TARGET(count_t)                                                                             \
    int rank, MPI_Aint displacement, count_t target_count, MPI_Datatype target_datatype, MPI_Op op, \
        MPI_Win win
#define ORIGIN_ARGUMENTS origin, count, datatype
#define RESULT_ARGUMENTS result, result_count, result_datatype
#define TARGET_ARGUMENTS rank, displacement, target_count, target_datatype, op, win

static int operate(const struct rma_side *origin, const struct rma_side *result, TARGET(MPI_Count),
                   MPI_Request **request)
{
    return rma_operate(&(struct rma_call){0, op, origin, result, NULL, rank, displacement, target_count,
                                          target_datatype, win, request, false});
}

static OUT_OF_LINE int accumulate_slowly(ORIGIN(MPI_Count), TARGET(MPI_Count))
{
    if (count == target_count && datatype == target_datatype && op != MPI_NO_OP &&
        update_run(&(struct link_work){(uint8_t)action_of(op), .operand = origin}, count, datatype, rank,
                   displacement, win))
        return MPI_SUCCESS;
    return operate(&(struct rma_side){ORIGIN_ARGUMENTS}, NULL, TARGET_ARGUMENTS, NULL);
}

/* The body of MPI_Accumulate. */
static ALWAYS_INLINED int accumulate(const char *name, ORIGIN(MPI_Count), TARGET(MPI_Count))
{
    if (LIKELY(count == 1 && target_count == 1 && datatype == target_datatype && op != MPI_NO_OP) &&
        update_element((struct link_work){(uint8_t)action_of(op), .operand = origin}, datatype, rank,
                       displacement, win))
        return MPI_SUCCESS;
    api_enter(name);
    return accumulate_slowly(ORIGIN_ARGUMENTS, TARGET_ARGUMENTS);
}

/* The body of MPI_Get_accumulate. */
static ALWAYS_INLINED int get_accumulate(const char *name, ORIGIN(MPI_Count), RESULT(MPI_Count),
                                         TARGET(MPI_Count))
{
    struct link_work work = {(uint8_t)action_of(op), .operand = origin, .result = result};
    const bool plain = result && result_count == target_count && result_datatype == target_datatype &&
                       (op == MPI_NO_OP || (count == target_count && datatype == target_datatype));
    if (plain && target_count == 1 && update_element(work, target_datatype, rank, displacement, win))
        return MPI_SUCCESS;
    api_enter(name);
    if (plain && update_run(&work, target_count, target_datatype, rank, displacement, win))
        return MPI_SUCCESS;
    return operate(&(struct rma_side){ORIGIN_ARGUMENTS}, &(struct rma_side){RESULT_ARGUMENTS},
                   TARGET_ARGUMENTS, NULL);
}

static ALWAYS_INLINED int with_request(const char *name, const struct rma_side *result, ORIGIN(MPI_Count),
                                       TARGET(MPI_Count), MPI_Request *request)
{
    api_enter(name);
    return operate(&(struct rma_side){ORIGIN_ARGUMENTS}, result, TARGET_ARGUMENTS, &request);
}

#define ACCUMULATE(count_t) ORIGIN(count_t), TARGET(count_t)
#define GET_ACCUMULATE(count_t) ORIGIN(count_t), RESULT(count_t), TARGET(count_t)
#define RACCUMULATE(count_t) ACCUMULATE(count_t), MPI_Request *request
#define RGET_ACCUMULATE(count_t) GET_ACCUMULATE(count_t), MPI_Request *request
API_NAMED_COUNTED(Accumulate, ACCUMULATE, accumulate, ORIGIN_ARGUMENTS, TARGET_ARGUMENTS)
API_NAMED_COUNTED(Get_accumulate, GET_ACCUMULATE, get_accumulate, ORIGIN_ARGUMENTS, RESULT_ARGUMENTS,
                  TARGET_ARGUMENTS)
API_NAMED_COUNTED(Raccumulate, RACCUMULATE, with_request, NULL, ORIGIN_ARGUMENTS, TARGET_ARGUMENTS, request)
API_NAMED_COUNTED(Rget_accumulate, RGET_ACCUMULATE, with_request, &(struct rma_side){RESULT_ARGUMENTS},
                  ORIGIN_ARGUMENTS, TARGET_ARGUMENTS, request)

#define ELEMENT MPI_Datatype datatype, int rank, MPI_Aint displacement

static int fetch_element(enum link_action action, MPI_Op op, const void *origin, const void *compare,
                         void *result, ELEMENT, MPI_Win win)
{
    struct link_work work = {(uint8_t)(action ? action : action_of(op)), 0, origin, compare, result};
    if (result && update_run(&work, 1, datatype, rank, displacement, win))
        return MPI_SUCCESS;
    return rma_operate(&(struct rma_call){action, op, &(struct rma_side){origin, 1, datatype},
                                          &(struct rma_side){result, 1, datatype}, compare, rank,
                                          displacement, 1, datatype, win, NULL, true});
}

static OUT_OF_LINE int fetch_and_op_slowly(const void *origin, void *result, ELEMENT, MPI_Op op, MPI_Win win)
{
    return fetch_element(0, op, origin, NULL, result, datatype, rank, displacement, win);
}

API_PUBLIC int PMPI_Fetch_and_op(const void *origin, void *result, ELEMENT, MPI_Op op, MPI_Win win)
{
    const struct link_work work = {(uint8_t)action_of(op), .operand = origin, .result = result};
    if (LIKELY(result) && update_element(work, datatype, rank, displacement, win))
        return MPI_SUCCESS;
    api_enter("MPI_Fetch_and_op");
    return fetch_and_op_slowly(origin, result, datatype, rank, displacement, op, win);
}
API_ALIAS(MPI_Fetch_and_op)

static OUT_OF_LINE int compare_and_swap_slowly(const void *origin, const void *compare, void *result, ELEMENT,
                                               MPI_Win win)
{
    return fetch_element(LINK_COMPARE_SWAP, MPI_OP_NULL, origin, compare, result, datatype, rank,
                         displacement, win);
}

API_PUBLIC int PMPI_Compare_and_swap(const void *origin, const void *compare, void *result, ELEMENT,
                                     MPI_Win win)
{
    const struct link_work work = {LINK_COMPARE_SWAP, .operand = origin, .compare = compare,
                                   .result = result};
    if (LIKELY(result) && update_element(work, datatype, rank, displacement, win))
        return MPI_SUCCESS;
    api_enter("MPI_Compare_and_swap");
    return compare_and_swap_slowly(origin, compare, result, datatype, rank, displacement, win);
}
API_ALIAS(MPI_Compare_and_swap)
