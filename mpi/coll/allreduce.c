/* MPI_Allreduce. */
#include "mpi/coll/arguments.h"
#include "mpi/coll/fold.h"
#include "mpi/datatype/reduce.h"

static void allreduce_large(struct schedule *s, const struct group *team, struct block input,
                            struct block result)
{
    const struct group *ring = team_for_ring(s, team);
    const struct layout parts = layout_split(s, input, ring->size),
                        places = layout_split(s, result, ring->size);
    struct fold fold;
    fold_open(&fold, s, parts.list[0]);
    for (size_t skip = 0; skip < parts.list[0].count; skip += fold.segment)
        fold_ring_into(&fold, ring, &parts, places.list[ring->rank], input.at == result.at, skip);
    allgather_ring(s, ring, &places, MPI_PROC_NULL);
}

void allreduce_steps(struct schedule *s, const struct group *team, struct block input, struct block result)
{
    struct fold fold;
    if (!fold_open(&fold, s, input))
        return;
    if (fold_wants_ring(s, team, block_size(input))) {
        allreduce_large(s, team, input, result);
        return;
    }
    for (size_t skip = 0; skip < input.count; skip += fold.segment) {
        fold_begin(&fold, input, &result, skip);
        fold_to_all(&fold, team);
        fold_store(&fold);
    }
}

_Static_assert((int)SHORT_ALLREDUCE <= SCHEDULE_ARENA, "a partner's values fit the arena");

/* The type, if this is a valid blocking allreduce of a few plain values among a power of two of ranks. */
INLINE const struct datatype *short_type(const struct schedule *s, const void *sendbuf, const void *recvbuf,
                                         MPI_Count count, MPI_Datatype datatype, MPI_Op op)
{
    const size_t type = (uintptr_t)datatype - DATATYPE_FIRST, bit = (uintptr_t)op - (uintptr_t)MPI_OP_NULL;
    if (s->form != FORM_BLOCKING || hooks || type >= DATATYPE_PREDEFINED ||
        (uint64_t)count > SHORT_ALLREDUCE || (size_t)count * datatype_dense_size[type] - 1 >= SHORT_ALLREDUCE)
        return NULL;
    if (bit >= 32 || !(datatype_of_predefined(type)->operations >> bit & 1) || op == MPI_REPLACE ||
        op == MPI_NO_OP)
        return NULL;
    if (in_first_page(recvbuf) || (in_first_page(sendbuf) && sendbuf != MPI_IN_PLACE) || sendbuf == recvbuf)
        return NULL;
    return (s->comm->size & (s->comm->size - 1)) == 0 && team_is_flat(s->comm) ? datatype_of_predefined(type)
                                                                               : NULL;
}

/* The messages and the bits of fold_to_all, without its generality. */
INLINE void allreduce_short(struct schedule *s, const void *value, void *result, size_t count,
                            const struct datatype *type, MPI_Op op)
{
    const struct group *team = s->comm->group;
    const size_t size = count * type->size;
    for (int bit = 1; bit < team->size; bit *= 2) {
        const int partner = team->rank ^ bit;
        const bool later = partner < team->rank; /* the operation overwrites the later rank's value */
        void *theirs = later || value == result ? s->arena : result;
        schedule_exchange_now(s, team, value, partner, theirs, partner, size);
        if (later && value != result)
            memcpy(result, value, size);
        reduce_kernel_for(op, type)(later ? result : theirs, later ? theirs : value, count);
        if (!later && theirs != result)
            memcpy(result, theirs, size);
        value = result;
    }
    if (value != result)
        memcpy(result, value, size);
}

static int allreduce_any(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                         MPI_Datatype datatype, MPI_Op op)
{
    struct block input, result;
    TRY(operands_check(s, sendbuf, recvbuf, count, datatype, op, &input, &result));
    DECLARE(USE_READS, input);
    DECLARE(USE_WRITES, result);
    allreduce_steps(s, s->comm->group, input, result);
    return MPI_SUCCESS;
}

INLINE int allreduce(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                     MPI_Datatype datatype, MPI_Op op)
{
    const struct datatype *type = short_type(s, sendbuf, recvbuf, count, datatype, op);
    if (!type)
        return allreduce_any(s, sendbuf, recvbuf, count, datatype, op);
    allreduce_short(s, sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf, recvbuf, (size_t)count, type, op);
    return MPI_SUCCESS;
}

COLLECTIVE(Allreduce, Iallreduce, OPERANDS, allreduce(s, sendbuf, recvbuf, count, datatype, op))
