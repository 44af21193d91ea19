/* The accumulates. For one element of mapped memory on one node, they are their checks and one CPU atomic. */
#include "mpi/rma/apply.h"

static inline __attribute__((always_inline)) bool update_quickly(struct rma_work work, MPI_Datatype datatype,
                                                                 int rank, MPI_Aint displacement, MPI_Win win)
{
    struct rma_shortcut found;
    if (UNLIKELY(!rma_shortcut(&found, win, rank, displacement, 1, datatype) || !found.win->short_atomics ||
                 found.bytes - 1 >= sizeof(uint64_t) || (uintptr_t)found.target & (found.bytes - 1)))
        return false;
    work.basic = datatype_named(datatype);
    const bool valid = work.action == ACTION_COMPARE_SWAP ? work.basic->comparable && work.compare
                                                          : work.basic->operations >> work.action & 1;
    return LIKELY(valid && (work.operand || work.action == ACTION_NO_OP)) &&
           apply_through_gate(found.win, found.peer, &work, found.target, found.bytes);
}

static inline __attribute__((always_inline)) bool reduce_quickly(const void *origin, void *result,
                                                                 MPI_Datatype datatype, int rank,
                                                                 MPI_Aint displacement, MPI_Op op,
                                                                 MPI_Win win)
{
    const uintptr_t action = (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
    return LIKELY(action < ACTION_REDUCTIONS) &&
           update_quickly((struct rma_work){(enum rma_action)action, NULL, origin, NULL, result}, datatype,
                          rank, displacement, win);
}

/* Several elements need none of the long path either: the gate is all the exclusion that a loop has. */
static __attribute__((noinline)) bool reduce_run_quickly(const void *origin, void *result, MPI_Count count,
                                                         MPI_Datatype datatype, int rank,
                                                         MPI_Aint displacement, MPI_Op op, MPI_Win win)
{
    const uintptr_t action = (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
    struct rma_shortcut found;
    if (action >= ACTION_NO_OP || !origin ||
        !rma_shortcut(&found, win, rank, displacement, count, datatype) || !found.win->short_atomics ||
        found.bytes - 1 >= APPLY_HELD_BYTES)
        return false;
    const struct rma_work work = {(enum rma_action)action, datatype_named(datatype), origin, NULL, result};
    if (!(work.basic->operations >> action & 1))
        return false;
    atomic_store_explicit(&found.peer->needs_fence, true, memory_order_relaxed);
    apply_run(found.win, found.peer, &work,
              &(struct datatype_run){(MPI_Aint)found.target, 0, found.bytes, 1});
    return true;
}

#define REDUCE_QUICKLY(result)                                                          \
    (LIKELY(target_count == 1)                                                          \
         ? reduce_quickly(origin, result, target_datatype, rank, displacement, op, win) \
         : reduce_run_quickly(origin, result, target_count, target_datatype, rank, displacement, op, win))

#define ORIGIN(count_t) const void *origin, count_t count, MPI_Datatype datatype
#define RESULT(count_t) void *result, count_t result_count, MPI_Datatype result_datatype
#define TARGET(count_t)                                                                             \
    int rank, MPI_Aint displacement, count_t target_count, MPI_Datatype target_datatype, MPI_Op op, \
        MPI_Win win
#define TARGET_ARGUMENTS rank, displacement, target_count, target_datatype, op, win
#define ORIGIN_SIDE (&(struct rma_side){origin, count, datatype})
#define RESULT_SIDE (&(struct rma_side){result, result_count, result_datatype})

static inline int accumulate(const struct rma_side *origin, const struct rma_side *result, TARGET(MPI_Count),
                             MPI_Request **request)
{
    return rma_operate(&(struct rma_call){0, op, origin, result, NULL, rank, displacement, target_count,
                                          target_datatype, win, request});
}

#define ACCUMULATE(count_t) ORIGIN(count_t), TARGET(count_t)
API_SHORT_COUNTED(Accumulate, ON_WIN(win), ACCUMULATE, (origin, count, datatype, TARGET_ARGUMENTS),
                  SUCCEED_IF(count == target_count && datatype == target_datatype && op != MPI_NO_OP &&
                             REDUCE_QUICKLY(NULL)),
                  accumulate(ORIGIN_SIDE, NULL, TARGET_ARGUMENTS, NULL))

#define GET_ACCUMULATE(count_t) ORIGIN(count_t), RESULT(count_t), TARGET(count_t)
API_SHORT_COUNTED(Get_accumulate, ON_WIN(win), GET_ACCUMULATE,
                  (origin, count, datatype, result, result_count, result_datatype, TARGET_ARGUMENTS),
                  SUCCEED_IF(result != NULL && result_count == target_count &&
                             result_datatype == target_datatype &&
                             (op == MPI_NO_OP || (count == target_count && datatype == target_datatype)) &&
                             REDUCE_QUICKLY(result)),
                  accumulate(ORIGIN_SIDE, RESULT_SIDE, TARGET_ARGUMENTS, NULL))

#define RACCUMULATE(count_t, unused) ACCUMULATE(count_t), MPI_Request *request
API_COUNTED(Raccumulate, ON_WIN(win), RACCUMULATE, accumulate(ORIGIN_SIDE, NULL, TARGET_ARGUMENTS, &request))

#define RGET_ACCUMULATE(count_t, unused) GET_ACCUMULATE(count_t), MPI_Request *request
API_COUNTED(Rget_accumulate, ON_WIN(win), RGET_ACCUMULATE,
            accumulate(ORIGIN_SIDE, RESULT_SIDE, TARGET_ARGUMENTS, &request))

#define ELEMENT MPI_Datatype datatype, int rank, MPI_Aint displacement

static int fetch_element(enum rma_action action, MPI_Op op, const void *origin, const void *compare,
                         void *result, ELEMENT, MPI_Win win)
{
    const struct datatype *type;
    TRY(datatype_check(datatype, 1, &type));
    if (!type->predefined)
        return error_set(MPI_ERR_TYPE, "the datatype is not a predefined one");
    return rma_operate(&(struct rma_call){action, op, &(struct rma_side){origin, 1, datatype},
                                          &(struct rma_side){result, 1, datatype}, compare, rank,
                                          displacement, 1, datatype, win, NULL});
}

API_SHORT(Fetch_and_op, ON_WIN(win), (const void *origin, void *result, ELEMENT, MPI_Op op, MPI_Win win),
          (origin, result, datatype, rank, displacement, op, win),
          SUCCEED_IF(result &&reduce_quickly(origin, result, datatype, rank, displacement, op, win)),
          fetch_element(0, op, origin, NULL, result, datatype, rank, displacement, win))

API_SHORT(Compare_and_swap, ON_WIN(win),
          (const void *origin, const void *compare, void *result, ELEMENT, MPI_Win win),
          (origin, compare, result, datatype, rank, displacement, win),
          SUCCEED_IF(result &&update_quickly((struct rma_work){ACTION_COMPARE_SWAP, NULL, origin, compare,
                                                               result},
                                             datatype, rank, displacement, win)),
          fetch_element(ACTION_COMPARE_SWAP, MPI_OP_NULL, origin, compare, result, datatype, rank,
                        displacement, win))
