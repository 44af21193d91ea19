/* MPI_Reduce. */
#include "mpi/coll/arguments.h"
#include "mpi/coll/fold.h"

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
        fold_ring_into(&fold, ring, &parts, places.list[root], input.at == result.at, skip);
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
    const bool inter = comm->inter;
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
    DECLARE(role.member ? USE_READS : 0, input);
    DECLARE(role.root ? USE_WRITES : 0, result);

    struct fold fold;
    if (!fold_open(&fold, s, input))
        return MPI_SUCCESS;
    if (fold_wants_ring(s, comm->group, block_size(input))) {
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

#define REDUCE_PARAMETERS(count_t, displacement_t) OPERANDS(count_t, displacement_t), int root
COLLECTIVE(Reduce, Ireduce, REDUCE_PARAMETERS, reduce(s, sendbuf, recvbuf, count, datatype, op, root))
