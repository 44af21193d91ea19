/* One put, get or accumulate, from the program's arguments to a checked operation. */
#pragma once

#include "mpi/rma/transfer.h"

/* A call's arguments as the program gave them. A side that the call does not have is NULL. */
struct rma_side {
    const void *address;
    MPI_Count count;
    MPI_Datatype datatype;
};

struct rma_call {
    enum link_action action; /* 0 for an accumulate, whose op has yet to be checked */
    MPI_Op op;
    const struct rma_side *origin, *result; /* a get's buffer is its result */
    const void *compare;
    int rank;
    MPI_Aint displacement;
    MPI_Count target_count;
    MPI_Datatype target_datatype;
    MPI_Win win;
    MPI_Request **request; /* set for the request forms */
    bool one_element;      /* of a predefined type, as the call demands */
};

/* The long path of every operation, after api_enter. An error goes to the window's handler. */
int rma_operate(const struct rma_call *call);
/* The same, but it then adds 1 to that counter of the target's, and only returns an error. */
int rma_operate_and_notify(const struct rma_call *call, int counter);

static inline int rma_check_counter(int index, int count, int rank)
{
    if (LIKELY((unsigned)index < (unsigned)count))
        return MPI_SUCCESS;
    return error_set(MPIX_ERR_RMA_NOTIFICATION, "index %d, but rank %d has %d counters", index, rank, count);
}

/* Where an operation's bytes are in this process. */
struct rma_place {
    struct rma_target *target;
    char *address;
    size_t bytes; /* 0 also for a predefined type that is not dense: the caller must refuse it */
};

/* The short path of every operation: finds `count` of a predefined type in a target's mapped memory, if every
 * check passes. Otherwise the call takes the long path, which says what is wrong. */
static ALWAYS_INLINED bool rma_find_mapped(struct rma_place *place, MPI_Win handle, int rank,
                                           MPI_Aint displacement, MPI_Count count, MPI_Datatype datatype)
{
    struct window *win;
    struct rma_target *target = window_look_up(handle, rank, &win);
    if (UNLIKELY(!target))
        return false;
    /* One comparison covers the epoch, the mapping, a negative displacement and overflow. */
    if (UNLIKELY((uint64_t)displacement >= atomic_load_explicit(&target->open_limit, memory_order_acquire))) {
        if ((uint64_t)displacement >= atomic_load_explicit(&target->short_limit, memory_order_relaxed) ||
            !atomic_load_explicit(&win->fenced, memory_order_acquire))
            return false;
        atomic_store_explicit(&win->used, true, memory_order_relaxed);
    }
    const size_t index = (uintptr_t)datatype - DATATYPE_FIRST;
    if (UNLIKELY(index >= DATATYPE_PREDEFINED))
        return false;
    if (UNLIKELY(count < 0 || count > INT32_MAX))
        return false;
    const size_t bytes = (size_t)count * datatype_dense_size[index];
    char *address = target->base + (uint64_t)displacement * target->unit;
    *place = (struct rma_place){target, address, bytes};
    return LIKELY((uintptr_t)address + bytes <= target->end);
}

/* The same in a dynamic window, among the regions that its link has mapped. Never gives 0 bytes. */
static ALWAYS_INLINED bool rma_find_attached(struct rma_place *place, MPI_Win handle, int rank,
                                             MPI_Aint address, MPI_Count count, MPI_Datatype datatype)
{
    struct window *win;
    struct rma_target *target = window_look_up(handle, rank, &win);
    const size_t index = (uintptr_t)datatype - DATATYPE_FIRST;
    if (!target || !target->link.maps_regions || hooks || counters.mapped_users ||
        index >= DATATYPE_PREDEFINED || count < 0 || count > INT32_MAX)
        return false;
    if (target_access(target) < ACCESS_LOCKED && !win->fenced)
        return false;
    const size_t bytes = (size_t)count * datatype_dense_size[index];
    *place = (struct rma_place){target, link_mapping(&target->link, (uint64_t)address, bytes, false), bytes};
    if (!place->address || !bytes)
        return false;
    if (!atomic_load_explicit(&win->used, memory_order_relaxed))
        atomic_store_explicit(&win->used, true, memory_order_relaxed);
    return true;
}

/* The short path to memory that is not mapped: hands `count` of a predefined type straight to the link, if
 * every check passes. The caller has checked the buffers, and that the type takes the action. */
static ALWAYS_INLINED bool rma_try_link(struct link_work work, MPI_Win handle, int rank,
                                        MPI_Aint displacement, MPI_Count count, MPI_Datatype datatype)
{
    struct window *win;
    struct rma_target *target = window_look_up(handle, rank, &win);
    if (!target || !target->link.set || link_may_map(&target->link) || hooks || counters_are_on() ||
        (target_access(target) < ACCESS_LOCKED && !win->fenced) || count < 0 || count > INT32_MAX)
        return false;
    const size_t bytes = (size_t)count * datatype_plain_size(datatype);
    const struct span *memory = &target->link.card.memory.span;
    uint64_t address = (uint64_t)displacement;
    if (!win->set.dynamic) {
        if (__builtin_mul_overflow(address, target->unit, &address) || address > memory->size ||
            bytes > memory->size - address)
            return false;
        address += memory->start;
    }
    const struct link_piece piece = {
        work, {address, 0, bytes, 1}, .sends = work.operand, .fetches = work.result, .whole = true};
    if (!bytes || !rma_issue_block(target, &piece, datatype))
        return false;
    if (!atomic_load_explicit(&win->used, memory_order_relaxed))
        atomic_store_explicit(&win->used, true, memory_order_relaxed);
    return true;
}
