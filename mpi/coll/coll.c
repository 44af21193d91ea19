/* The collectives of coll.h: the same algorithms as the program's, over all of a communicator's ranks. */
#include "mpi/coll/coll.h"

#include "mpi/coll/arguments.h"

static const struct group *open_blocking(struct schedule *s, struct comm *comm)
{
    schedule_open(s, comm, FORM_BLOCKING);
    return team_of_all(comm);
}

int coll_barrier(struct comm *comm)
{
    struct schedule s;
    barrier_steps(&s, open_blocking(&s, comm));
    return schedule_close(&s, MPI_SUCCESS);
}

int coll_bcast_bytes(struct comm *comm, void *buffer, size_t size, int root)
{
    struct schedule s;
    bcast_steps(&s, open_blocking(&s, comm), block_of_bytes(buffer, size), root);
    return schedule_close(&s, MPI_SUCCESS);
}

int coll_allgather_bytes(struct comm *comm, const void *mine, void *all, size_t size_each)
{
    struct schedule s;
    const struct block own = block_of_bytes(mine, size_each);
    const struct layout places = layout_regular(block_of_bytes(all, size_each));
    allgather_steps(&s, open_blocking(&s, comm), mine == MPI_IN_PLACE ? NULL : &own, &places);
    return schedule_close(&s, MPI_SUCCESS);
}

static int alltoall(struct comm *comm, const struct side *send, const struct side *receive)
{
    struct schedule s;
    struct layout out, in;
    const struct group *team = open_blocking(&s, comm);
    int code = layout_check(&s, send, team->size, &out);
    if (!code && !(code = layout_check(&s, receive, team->size, &in)))
        alltoall_steps(&s, team, &out, &in);
    return schedule_close(&s, code);
}

int coll_alltoall_bytes(struct comm *comm, const void *out, void *in, size_t size_each)
{
    const MPI_Count size = (MPI_Count)size_each;
    return alltoall(comm, REGULAR(out, size, MPI_BYTE), REGULAR(in, size, MPI_BYTE));
}

int coll_alltoallv_bytes(struct comm *comm, const void *out, const MPI_Count *out_sizes, void *in,
                         const MPI_Count *in_sizes)
{
    return alltoall(comm, PACKED(out, out_sizes, MPI_BYTE), PACKED(in, in_sizes, MPI_BYTE));
}

static int allreduce(struct schedule *s, void *values, size_t count, MPI_Datatype datatype, MPI_Op op)
{
    const struct block block = {values, count, datatype_named(datatype)};
    TRY(op_check(op, block.type, &s->op));
    allreduce_steps(s, team_of_all(s->comm), block, block);
    return MPI_SUCCESS;
}

int coll_allreduce(struct comm *comm, void *values, size_t count, MPI_Datatype datatype, MPI_Op op)
{
    struct schedule s;
    schedule_open(&s, comm, FORM_BLOCKING);
    return schedule_close(&s, allreduce(&s, values, count, datatype, op));
}

const void *coll_iallreduce(struct comm *comm, void *values, size_t count, MPI_Datatype datatype, MPI_Op op,
                            coll_callback *done, void *argument)
{
    struct schedule *s = schedule_new(comm, FORM_NONBLOCKING);
    if (allreduce(s, values, count, datatype, op))
        runtime_fatal("an internal reduction has an operation that does not suit its datatype");
    schedule_launch(s, done, argument);
    return &s->request;
}
