/* The life of the communicator object, and its contexts. */
#include "mpi/core/comm.h"

#include <stdlib.h>

#include "mpi/core/info.h"
#include "runtime/runtime.h"

int comm_check_intra(MPI_Comm handle, struct comm **comm)
{
    TRY(comm_check(handle, comm));
    if (comm_is_inter(*comm))
        return error_set(MPI_ERR_COMM, "the call does not take an intercommunicator");
    return MPI_SUCCESS;
}

/* Each rank draws from its own residue class, so no two draw the same. With a million ranks, each has 2^41.
 */
uint64_t comm_context_new(void)
{
    static uint64_t drawn = CONTEXT_GROUPS / CONTEXT_STEP;
    return (++drawn * (uint64_t)runtime_job.size + (uint64_t)runtime_job.rank) * CONTEXT_STEP;
}

static struct comm *allocate(struct group *group, struct group *peers)
{
    struct comm *comm = runtime_alloc(1, sizeof *comm);
    comm->rank = group->rank;
    comm->size = group->size;
    comm->peer_count = peers->size;
    comm->group = group_retain(group);
    comm->peers = group_retain(peers);
    comm->references = 1;
    return comm;
}

struct comm *comm_new(uint64_t context, struct group *group, struct group *remote)
{
    struct comm *comm = allocate(group, remote ? remote : group);
    if (remote)
        comm->local = allocate(group, group);
    comm_set_context(comm, context);
    return comm;
}

void comm_set_context(struct comm *comm, uint64_t context)
{
    comm->context = context;
    if (comm->local)
        comm->local->context = context + CHANNELS;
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

static void destroy(struct comm *comm)
{
    if (comm->coll.destroy)
        comm->coll.destroy(comm, comm->coll.state);
    if (comm->p2p.destroy)
        comm->p2p.destroy(comm, comm->p2p.state);
    if (comm->topology && --comm->topology->references == 0)
        free(comm->topology);
    error_owner_finish(&comm->owner);
    info_free(comm->hints);
    group_release(comm->peers);
    group_release(comm->group);
    free(comm);
}

void comm_destroy(struct comm *comm)
{
    struct comm *local = comm->local;
    destroy(comm);
    if (local && --local->references == 0)
        destroy(local);
}
