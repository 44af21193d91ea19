/* The constructors that are collective over a parent, and the end of a communicator.
 *
 * Every member draws a fresh context, and all take the same one of these. That cannot fail or clash, whatever
 * other threads and communicators do meanwhile. */
#include "mpi/comm/construct.h"

#include "mpi/p2p/p2p.h"

void comm_agreed(int code)
{
    if (code)
        runtime_fatal("%s: the members of the communicator are in different collective calls", api_call.name);
}

MPI_Comm comm_publish(struct comm *comm, const struct error_owner *parent, const struct info *hints)
{
    if (!comm)
        return MPI_COMM_NULL;
    if (hints)
        comm_set_hints(comm, hints);
    struct comm *origin = parent ? handle_lookup(parent->handle, HANDLE_COMM) : NULL;
    origin = origin && !origin->lifeline.state ? origin->origin : origin;
    if (origin && (group_has_guests(comm->group) || group_has_guests(comm->peers)))
        comm->origin = comm_retain(origin);
    return comm_new_handle(comm, parent);
}

static struct comm *new_twin(struct comm *comm, uint64_t context)
{
    return comm_new(context, comm->group, comm->inter ? comm->peers : NULL);
}

struct comm *comm_duplicate(struct comm *comm)
{
    uint64_t context = comm_context_new();
    comm_agreed(coll_allreduce(comm, &context, 1, MPI_UINT64_T, MPI_MAX));
    return new_twin(comm, context);
}

/* Publishes a duplicate with its parent's topology and attributes. */
static int inherit(struct comm *comm, struct comm *twin, const struct info *hints, MPI_Comm *newcomm)
{
    twin->topology = comm->topology;
    if (twin->topology)
        twin->topology->references++;
    *newcomm = comm_publish(twin, &comm->owner, hints);
    const int code = attribute_copy_all(&comm->attributes, comm->owner.handle, &twin->attributes);
    if (code) {
        attribute_delete_all(&twin->attributes, *newcomm);
        comm_drop_handle(twin);
    }
    return code;
}

static int duplicate(MPI_Comm handle, MPI_Info info, MPI_Comm *newcomm)
{
    struct comm *comm = REQUIRE_COMM(handle);
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(newcomm);
    return inherit(comm, comm_duplicate(comm), hints, newcomm);
}

struct duplication {
    struct request request;
    struct comm *twin;
    uint64_t context;
};

static void duplication_done(void *argument, int error)
{
    struct duplication *duplication = argument;
    comm_agreed(error);
    duplication->twin->context = duplication->context;
    comm_release(duplication->twin);
    request_complete(&duplication->request);
}

static int start_duplicate(MPI_Comm handle, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request)
{
    static const struct request_kind kind = {.destroy = request_free_record};
    struct comm *comm = REQUIRE_COMM(handle);
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(newcomm);
    REQUIRE(request);

    struct duplication *duplication = runtime_alloc(1, sizeof *duplication);
    request_init(&duplication->request, &kind, ON_COMM(handle));
    duplication->context = comm_context_new();
    struct comm *twin = new_twin(comm, duplication->context);
    duplication->twin = comm_retain(twin);
    coll_iallreduce(comm, &duplication->context, 1, MPI_UINT64_T, MPI_MAX, duplication_done, duplication);

    /* The other members go on, whatever a callback says here. */
    const int code = inherit(comm, twin, hints, newcomm);
    *request = code ? MPI_REQUEST_NULL : request_publish(&duplication->request);
    if (code)
        request_abandon(&duplication->request);
    return code;
}

API_CONSTRUCTOR(Comm_dup, ON_COMM(comm), (MPI_Comm comm, MPI_Comm *newcomm),
                duplicate(comm, MPI_INFO_NULL, newcomm))
API_CONSTRUCTOR(Comm_dup_with_info, ON_COMM(comm), (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm),
                duplicate(comm, info, newcomm))
API_CONSTRUCTOR(Comm_idup, ON_COMM(comm), (MPI_Comm comm, MPI_Comm *newcomm, MPI_Request *request),
                start_duplicate(comm, MPI_INFO_NULL, newcomm, request))
API_CONSTRUCTOR(Comm_idup_with_info, ON_COMM(comm),
                (MPI_Comm comm, MPI_Info info, MPI_Comm *newcomm, MPI_Request *request),
                start_duplicate(comm, info, newcomm, request))

struct bid {
    int color, key;
    uint64_t context;
};

static int by_key(const void *a, const void *b, void *all)
{
    const struct bid *bids = all;
    const int i = *(const int *)a, j = *(const int *)b;
    return bids[i].key != bids[j].key ? (bids[i].key < bids[j].key ? -1 : 1) : i - j;
}

/* The members that bid that color. Raises the context to the highest of theirs. */
static struct group *group_of_color(const struct group *group, struct bid *bids, int color, uint64_t *context)
{
    int *members = runtime_alloc((size_t)group->size, sizeof *members), count = 0;
    for (int rank = 0; rank < group->size; rank++)
        if (bids[rank].color == color) {
            members[count++] = rank;
            *context = MAX(*context, bids[rank].context);
        }
    qsort_r(members, (size_t)count, sizeof *members, by_key, bids);
    for (int i = 0; i < count; i++)
        members[i] = group_world_rank(group, members[i]);
    struct group *result = group_derive(group, count, members);
    free(members);
    return result;
}

struct comm *comm_split(struct comm *comm, int color, int key)
{
    const bool inter = comm->inter;
    const struct bid mine = {color, key, comm_context_new()};
    struct bid *bids =
        runtime_alloc((size_t)comm->size + (size_t)(inter ? comm->peer_count : 0), sizeof *bids);
    comm_agreed(coll_allgather_bytes(comm, &mine, bids, sizeof mine));

    struct comm *part = NULL;
    if (color != MPI_UNDEFINED) {
        const int offset = comm_group_offset(comm);
        uint64_t context = 0;
        struct group *group = group_of_color(comm->group, bids + offset, color, &context);
        struct group *remote =
            inter ? group_of_color(comm->peers, bids + (offset ? 0 : comm->size), color, &context) : NULL;
        if (!remote || remote->size > 0)
            part = comm_new(context, group, remote);
        group_release(remote);
        group_release(group);
    }
    free(bids);
    return part;
}

NEWCOMM_BODY(Comm_split, ON_COMM(handle), (MPI_Comm handle, int color, int key, MPI_Comm *newcomm),
             (handle, color, key, newcomm))
{
    struct comm *comm = REQUIRE_COMM(handle);
    REQUIRE(newcomm);
    /* A rank with a bad color takes part, so that the others do not wait for ever. */
    *newcomm = comm_publish(comm_split(comm, color < 0 ? MPI_UNDEFINED : color, key), &comm->owner, NULL);
    if (color < 0 && color != MPI_UNDEFINED)
        return error_set(MPI_ERR_ARG, "the color %d is negative, and not MPI_UNDEFINED", color);
    return MPI_SUCCESS;
}

int comm_check_subgroup(const struct comm *comm, MPI_Group handle, struct group **group)
{
    *group = REQUIRE_GROUP(handle);
    const int outsiders = (*group)->size - group_count_common(*group, comm->group);
    if (outsiders > 0)
        return error_set(MPI_ERR_GROUP, "%d of the group's members are not in the communicator", outsiders);
    return MPI_SUCCESS;
}

NEWCOMM_BODY(Comm_create, ON_COMM(handle), (MPI_Comm handle, MPI_Group members, MPI_Comm *newcomm),
             (handle, members, newcomm))
{
    struct comm *comm = REQUIRE_COMM(handle);
    struct group *group = REQUIRE_OBJECT(struct group, comm_check_subgroup, comm, members);
    REQUIRE(newcomm);
    /* The members of an intracommunicator may give different groups, which are then disjoint. */
    int color = MPI_UNDEFINED;
    if (group->rank != MPI_UNDEFINED)
        color = comm->inter ? 0 : group_rank_of(comm->group, group_world_rank(group, 0));
    struct comm *part = comm_split(comm, color, group->rank);
    if (part && group_compare(part->group, group) != MPI_IDENT) {
        comm_release(part);
        return error_set(MPI_ERR_GROUP, "the group's members did not all give that group");
    }
    *newcomm = comm_publish(part, &comm->owner, NULL);
    return MPI_SUCCESS;
}

NEWCOMM_BODY(Intercomm_merge, ON_COMM(handle), (MPI_Comm handle, int high, MPI_Comm *newcomm),
             (handle, high, newcomm))
{
    struct comm *comm = REQUIRE_COMM(handle);
    if (!comm->inter)
        return error_set(MPI_ERR_COMM, "the call does not take an intracommunicator");
    REQUIRE(newcomm);

    /* Whether each side asked to be high, and the context. */
    enum { HIGH = 0, LOW = 2, CONTEXT = 4 };
    const int side = comm_group_offset(comm) != 0;
    uint64_t votes[CONTEXT + 1] = {[CONTEXT] = comm_context_new()};
    votes[(high ? HIGH : LOW) + side] = 1;
    comm_agreed(coll_allreduce(comm, votes, CONTEXT + 1, MPI_UINT64_T, MPI_MAX));
    if ((votes[HIGH] && votes[LOW]) || (votes[HIGH + 1] && votes[LOW + 1]))
        return error_set(MPI_ERR_NOT_SAME, "the members of one group gave different values of high");

    const bool second = votes[HIGH] == votes[HIGH + 1] ? side : high;
    int *members = runtime_alloc((size_t)comm->size + (size_t)comm->peer_count, sizeof *members);
    group_list(comm->group, members + (second ? comm->peer_count : 0));
    group_list(comm->peers, members + (second ? 0 : comm->size));
    struct group *group = group_derive(comm->group, comm->size + comm->peer_count, members);
    *newcomm = comm_publish(comm_new(votes[CONTEXT], group, NULL), &comm->owner, NULL);
    group_release(group);
    free(members);
    return MPI_SUCCESS;
}

/* A rank that dies takes its job with it. So none may leave a barrier with other jobs until all of its own
 * have done their part, or those would wait for ever. This one runs on the channel for some members. */
static int await_own_job(const struct comm *comm)
{
    if (!group_has_guests(comm->group) && !group_has_guests(comm->peers))
        return MPI_SUCCESS;
    int *members = runtime_alloc((size_t)comm->size, sizeof *members), count = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (!peer_is_guest(members[count] = group_world_rank(comm->group, rank)))
            count++;
    struct group *group = group_new(count, members);
    struct comm *own = comm_new(comm->context + CHANNEL_CONSTRUCT - CHANNEL_COLL, group, NULL);
    const int code = coll_barrier(own);
    comm_release(own);
    group_release(group);
    free(members);
    return code;
}

static int destroy(MPI_Comm *handle, bool together)
{
    REQUIRE(handle);
    struct comm *comm = REQUIRE_COMM(*handle);
    if (*handle == MPI_COMM_WORLD || *handle == MPI_COMM_SELF)
        return error_set(MPI_ERR_COMM, "a predefined communicator cannot be freed");
    TRY(attribute_delete_all(&comm->attributes, *handle));
    if (together) {
        TRY(coll_barrier(comm));
        p2p_disconnect(comm);
        TRY(coll_barrier(comm)); /* no member leaves while it may still be asked for something */
        TRY(await_own_job(comm));
    }
    p2p_detach_buffer(*handle);
    comm_drop_handle(comm);
    if (*handle == comm_parent)
        comm_parent = MPI_COMM_NULL;
    *handle = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

API(Comm_free, ON_COMM(comm ? *comm : NULL), (MPI_Comm * comm), destroy(comm, false))
API(Comm_disconnect, ON_COMM(comm ? *comm : NULL), (MPI_Comm * comm), destroy(comm, true))
