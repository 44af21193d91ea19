/* The life of the communicator object, and its contexts. */
#include "mpi/core/comm.h"

int comm_check_intra(MPI_Comm handle, struct comm **comm)
{
    TRY(comm_check(handle, comm));
    if ((*comm)->inter)
        return error_set(MPI_ERR_COMM, "the call does not take an intercommunicator");
    return MPI_SUCCESS;
}

/* Each rank draws from its own residue class, so no two draw the same. With a million ranks, each has 2^42.
 * One that may meet other jobs goes on from its job's random name, far from where they draw. */
uint64_t comm_context_new(void)
{
    static uint64_t drawn = CONTEXT_GROUPS / CHANNELS;
    return (runtime_job.name / CHANNELS + ++drawn * (uint64_t)runtime_job.size + (uint64_t)runtime_job.rank) *
           CHANNELS;
}

struct comm *comm_new(uint64_t context, struct group *group, struct group *remote)
{
    struct comm *comm = runtime_alloc(1, sizeof *comm);
    comm->context = context;
    comm->rank = group->rank;
    comm->size = group->size;
    comm->group = group_retain(group);
    comm->peers = group_retain(remote ? remote : group);
    comm->peer_count = comm->peers->size;
    comm->inter = remote != NULL;
    comm->references = 1;
    return comm;
}

MPI_Comm comm_new_handle(struct comm *comm, const struct error_owner *parent)
{
    error_owner_start(&comm->owner, HANDLE_COMM, handle_create(HANDLE_COMM, comm), parent);
    return comm->owner.handle;
}

void comm_drop_handle(struct comm *comm)
{
    attribute_discard_all(&comm->attributes);
    handle_destroy(comm->owner.handle);
    comm_release(comm);
}

void comm_destroy(struct comm *comm)
{
    if (comm->coll.destroy)
        comm->coll.destroy(comm, comm->coll.state);
    if (comm->lifeline.destroy)
        comm->lifeline.destroy(comm, comm->lifeline.state);
    if (comm->origin)
        comm_release(comm->origin);
    if (comm->topology && --comm->topology->references == 0)
        free(comm->topology);
    error_owner_finish(&comm->owner);
    info_free(comm->hints);
    group_release(comm->peers);
    group_release(comm->group);
    free(comm);
}
