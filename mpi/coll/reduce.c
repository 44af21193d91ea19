/* MPI_Reduce, MPI_Allreduce, the reduce-scatters and the scans. */
#include "mpi/coll/arguments.h"
#include "mpi/coll/fold.h"

static inline int operation_check(struct schedule *s, MPI_Op handle, const struct datatype *type)
{
    const struct op *op;
    TRY(op_check(handle, type, &op));
    schedule_hold_op(s, op);
    return MPI_SUCCESS;
}

/* For a rank that both gives and gets. */
static inline int operands_check(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                                 MPI_Datatype datatype, MPI_Op op, struct block *input, struct block *result)
{
    TRY(block_check(s, recvbuf, count, datatype, result));
    *input = *result;
    if (!is_in_place(s, sendbuf)) {
        input->at = (void *)sendbuf;
        TRY(buffer_check(sendbuf, *input));
        TRY(alias_check(*input, *result));
    }
    return operation_check(s, op, result->type);
}

/* One segment of a ring's reduction, into this rank's result. If that overlaps the input, it overlaps only
 * what this segment and the earlier ones have used up. */
static void ring_into(struct fold *fold, const struct group *ring, const struct layout *blocks,
                      struct block result, bool in_place, size_t skip)
{
    fold_ring(fold, ring, blocks, in_place ? NULL : &result, skip);
    if (in_place)
        schedule_copy(fold->s, block_part(result, skip, fold->segment), fold->value);
}

static void reduce_large(struct schedule *s, struct block input, struct block result, int root)
{
    const struct group *team = s->comm->group, *ring = team_for_ring(s, team);
    const struct layout parts = layout_split(s, input, ring->size),
                        places = layout_split(s, result, ring->size);
    struct fold fold;
    fold_open(&fold, s, parts.list[0]);
    root = group_rank_of(ring, group_world_rank(team, root));
    for (size_t skip = 0; skip < parts.list[0].count; skip += fold.segment) {
        if (ring->rank != root) {
            fold_ring(&fold, ring, &parts, NULL, skip);
            fold_send(&fold, ring, root);
            continue;
        }
        ring_into(&fold, ring, &parts, places.list[root], input.at == result.at, skip);
        for (int i = 0; i < ring->size; i++)
            if (i != root)
                schedule_receive(s, block_part(places.list[i], skip, fold.segment), ring, i);
        schedule_wait(s);
    }
}

static int reduce(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                  MPI_Datatype datatype, MPI_Op op, int root)
{
    const struct comm *comm = s->comm;
    const bool inter = comm_is_inter(comm);
    struct role role;
    struct block input, result;
    TRY(root_check(comm, root, &role));
    if (!role.root && !role.member)
        return MPI_SUCCESS;
    if (role.root && role.member) {
        TRY(operands_check(s, sendbuf, recvbuf, count, datatype, op, &input, &result));
    } else {
        TRY(block_check(s, role.root ? recvbuf : sendbuf, count, datatype, &input));
        TRY(operation_check(s, op, input.type));
        result = input;
    }

    struct fold fold;
    if (!fold_open(&fold, s, input))
        return MPI_SUCCESS;
    if (!inter && fold_wants_ring(s, comm->group, block_size(input))) {
        reduce_large(s, input, result, root);
        return MPI_SUCCESS;
    }
    for (size_t skip = 0; skip < input.count; skip += fold.segment) {
        fold_begin(&fold, input, role.root ? &result : NULL, skip);
        if (role.member)
            fold_to_one(&fold, comm->group, inter ? 0 : root);
        if (!role.member)
            fold_receive(&fold, comm->peers, 0);
        else if (inter && comm->rank == 0)
            fold_send(&fold, comm->peers, root);
        fold_store(&fold);
    }
    return MPI_SUCCESS;
}

static void allreduce_large(struct schedule *s, const struct group *team, struct block input,
                            struct block result)
{
    const struct group *ring = team_for_ring(s, team);
    const struct layout parts = layout_split(s, input, ring->size),
                        places = layout_split(s, result, ring->size);
    struct fold fold;
    fold_open(&fold, s, parts.list[0]);
    for (size_t skip = 0; skip < parts.list[0].count; skip += fold.segment)
        ring_into(&fold, ring, &parts, places.list[ring->rank], input.at == result.at, skip);
    allgather_ring(s, ring, &places, MPI_PROC_NULL);
}

/* The local group of an intercommunicator reduces for the other. */
static inline bool is_across(const struct schedule *s, const struct group *team)
{
    return comm_is_inter(s->comm) && team == s->comm->group;
}

static inline void fold_for_all(struct fold *fold, const struct group *team)
{
    if (is_across(fold->s, team))
        fold_across(fold);
    else
        fold_to_all(fold, team);
}

void allreduce_steps(struct schedule *s, const struct group *team, struct block input, struct block result)
{
    struct fold fold;
    if (!fold_open(&fold, s, input))
        return;
    if (fold_wants_ring(s, team, block_size(input)) && !is_across(s, team)) {
        allreduce_large(s, team, input, result);
        return;
    }
    for (size_t skip = 0; skip < input.count; skip += fold.segment) {
        fold_begin(&fold, input, &result, skip);
        fold_for_all(&fold, team);
        fold_store(&fold);
    }
}

static int allreduce(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                     MPI_Datatype datatype, MPI_Op op)
{
    struct block input, result;
    TRY(operands_check(s, sendbuf, recvbuf, count, datatype, op, &input, &result));
    allreduce_steps(s, s->comm->group, input, result);
    return MPI_SUCCESS;
}

/* Every rank reduces all of the data, and keeps what lies from element `first` on. */
static void reduce_and_keep(struct schedule *s, struct block whole, size_t first, struct block result)
{
    struct fold fold;
    if (!fold_open(&fold, s, whole))
        return;
    for (size_t skip = 0; skip < whole.count; skip += fold.segment) {
        fold_begin(&fold, whole, NULL, skip);
        fold_for_all(&fold, s->comm->group);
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

    /* The other way moves all of the data in each round, so a ring pays early. */
    if (fold_wants_ring(s, team, 4 * block_size(whole)) && !is_across(s, team)) {
        struct fold fold;
        fold_open(&fold, s, longest);
        for (size_t skip = 0; skip < longest.count; skip += fold.segment)
            ring_into(&fold, team, &blocks, result, in_place, skip);
    } else if (!in_place || team->size > 1) {
        reduce_and_keep(s, whole, first, result);
    }
    return MPI_SUCCESS;
}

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
    if (comm_is_inter(s->comm))
        return error_set(MPI_ERR_COMM, "a scan is not defined on an intercommunicator");
    if (exclusive && team->rank == 0 && sendbuf != MPI_IN_PLACE && sendbuf != recvbuf) {
        recvbuf = (void *)sendbuf; /* this rank gets no result, and need not pass a buffer for one */
        sendbuf = MPI_IN_PLACE;
    }
    struct block input, result;
    struct fold fold;
    TRY(operands_check(s, sendbuf, recvbuf, count, datatype, op, &input, &result));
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

#define OPERANDS(count_t, displacement_t) \
    const void *sendbuf, void *recvbuf, count_t count, MPI_Datatype datatype, MPI_Op op
#define REDUCE_PARAMETERS(count_t, displacement_t) OPERANDS(count_t, displacement_t), int root
#define REDUCE_SCATTER_PARAMETERS(count_t, displacement_t) \
    const void *sendbuf, void *recvbuf, const count_t counts[], MPI_Datatype datatype, MPI_Op op
COLLECTIVE(Reduce, Ireduce, REDUCE_PARAMETERS, reduce(s, sendbuf, recvbuf, count, datatype, op, root))
COLLECTIVE(Allreduce, Iallreduce, OPERANDS, allreduce(s, sendbuf, recvbuf, count, datatype, op))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, OPERANDS,
           reduce_scatter(s, REGULAR(sendbuf, count, datatype), recvbuf, op))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, REDUCE_SCATTER_PARAMETERS,
           reduce_scatter(s, PACKED(sendbuf, counts, datatype), recvbuf, op))
COLLECTIVE(Scan, Iscan, OPERANDS, scan(s, false, sendbuf, recvbuf, count, datatype, op))
COLLECTIVE(Exscan, Iexscan, OPERANDS, scan(s, true, sendbuf, recvbuf, count, datatype, op))
