/* MPI_Scan and MPI_Exscan. */
#include "mpi/coll/arguments.h"
#include "mpi/coll/fold.h"

/* After each round the value covers twice as many ranks, up to this one. An exclusive scan collects the
 * earlier ranks' part apart. */
static void scan_doubling(struct fold *fold, const struct group *team, const struct block *exclusive)
{
    for (int distance = 1; distance < team->size; distance *= 2) {
        if (distance < team->size - team->rank)
            schedule_send(fold->s, fold->value, team, team->rank + distance);
        if (distance > team->rank)
            continue;
        const struct block earlier = fold_prepend(fold, team, team->rank - distance);
        if (exclusive)
            (distance == 1 ? schedule_copy : schedule_reduce)(fold->s, *exclusive, earlier);
    }
    schedule_wait(fold->s);
}

/* Each rank moves the data once, and many segments keep the whole chain busy. */
static void scan_chain(struct fold *fold, const struct group *team, const struct block *exclusive)
{
    if (team->rank > 0) {
        const struct block earlier = fold_prepend(fold, team, team->rank - 1);
        if (exclusive)
            schedule_copy(fold->s, *exclusive, earlier);
    }
    if (team->rank < team->size - 1)
        fold_send(fold, team, team->rank + 1);
}

static int scan(struct schedule *s, bool exclusive, const void *sendbuf, void *recvbuf, MPI_Count count,
                MPI_Datatype datatype, MPI_Op op)
{
    const struct group *team = s->comm->group;
    if (s->comm->inter)
        return error_set(MPI_ERR_COMM, "a scan is not defined on an intercommunicator");
    if (exclusive && team->rank == 0 && sendbuf != MPI_IN_PLACE && sendbuf != recvbuf) {
        recvbuf = (void *)sendbuf; /* this rank gets no result, and need not pass a buffer for one */
        sendbuf = MPI_IN_PLACE;
    }
    struct block input, result;
    struct fold fold;
    TRY(operands_check(s, sendbuf, recvbuf, count, datatype, op, &input, &result));
    DECLARE(USE_READS, input);
    DECLARE(exclusive && team->rank == 0 ? 0 : USE_WRITES, result);
    if (!fold_open(&fold, s, input))
        return MPI_SUCCESS;
    const bool chain = block_size(input) >= (size_t)team->size * SEGMENT_SIZE / 2;
    for (size_t skip = 0; skip < input.count; skip += fold.segment) {
        const struct block place = block_part(result, skip, fold.segment);
        fold_begin(&fold, input, exclusive ? NULL : &result, skip);
        (chain ? scan_chain : scan_doubling)(&fold, team, exclusive ? &place : NULL);
        fold_store(&fold);
    }
    return MPI_SUCCESS;
}

COLLECTIVE(Scan, Iscan, OPERANDS, scan(s, false, sendbuf, recvbuf, count, datatype, op))
COLLECTIVE(Exscan, Iexscan, OPERANDS, scan(s, true, sendbuf, recvbuf, count, datatype, op))
