/* MPI_Reduce_scatter and MPI_Reduce_scatter_block. */
#include "mpi/coll/arguments.h"
#include "mpi/coll/fold.h"

/* Every rank reduces all of the data, and keeps what lies from element `first` on. */
static void reduce_and_keep(struct schedule *s, struct block whole, size_t first, struct block result)
{
    struct fold fold;
    if (!fold_open(&fold, s, whole))
        return;
    for (size_t skip = 0; skip < whole.count; skip += fold.segment) {
        fold_begin(&fold, whole, NULL, skip);
        fold_to_all(&fold, s->comm->group);
        const size_t from = skip > first ? skip : first;
        const struct block place = block_part(result, from - first, fold.segment);
        schedule_copy(s, place, block_part(fold.value, from - skip, place.count));
    }
}

/* The receiving side's counts describe the input, whose blocks lie end to end. */
static int reduce_scatter(struct schedule *s, const struct side *side, void *recvbuf, MPI_Op op)
{
    const struct group *team = s->comm->group;
    const bool in_place = is_in_place(s, side->buffer);
    struct side source = *side;
    struct layout blocks;
    if (in_place)
        source.buffer = recvbuf;
    TRY(layout_check(s, &source, team->size, &blocks));

    struct block whole = layout_block(&blocks, 0), longest = whole;
    size_t first = 0;
    for (int i = 1; i < team->size; i++) {
        const struct block block = layout_block(&blocks, i);
        first = i == team->rank ? whole.count : first;
        whole.count += block.count;
        longest = block.count > longest.count ? block : longest;
    }
    const struct block result = {recvbuf, layout_block(&blocks, team->rank).count, whole.type};
    TRY(datatype_check(side->datatype, (MPI_Count)whole.count, &whole.type));
    TRY(buffer_check(recvbuf, result));
    if (!in_place)
        TRY(alias_check(whole, result));
    TRY(operation_check(s, op, whole.type));
    DECLARE(USE_READS, whole);
    DECLARE(USE_WRITES, result);

    /* The other way moves all of the data in each round, so a ring pays early. */
    if (fold_wants_ring(s, team, 4 * block_size(whole))) {
        struct fold fold;
        fold_open(&fold, s, longest);
        for (size_t skip = 0; skip < longest.count; skip += fold.segment)
            fold_ring_into(&fold, team, &blocks, result, in_place, skip);
    } else if (!in_place || team->size > 1) {
        reduce_and_keep(s, whole, first, result);
    }
    return MPI_SUCCESS;
}

#define REDUCE_SCATTER_PARAMETERS(count_t, ...) \
    const void *sendbuf, void *recvbuf, const count_t counts[], MPI_Datatype datatype, MPI_Op op
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS,
           reduce_scatter(s, REGULAR(sendbuf, count, datatype), recvbuf, op))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER_PARAMETERS,
           reduce_scatter(s, PACKED(sendbuf, counts, datatype), recvbuf, op))
