/* The constructors that no one communicator spans: from a group, and between two groups. They talk point to
 * point, on channels that no message of the program's can match. */
#include "mpi/comm/jobs.h"

#include "mpi/comm/construct.h"
#include "mpi/p2p/p2p.h"

struct channel {
    uint64_t context;
    uint32_t tag;
};

/* A binomial tree over a group. A member's place is its distance from the root; its parent's place lacks its
 * lowest set bit, and its children's have one lower bit more. */
struct tree {
    const struct group *group;
    int root;
    struct channel channel;
};

static int tree_place(const struct tree *tree)
{
    return (tree->group->rank - tree->root + tree->group->size) % tree->group->size;
}

enum way { SEND_TO, RECEIVE_FROM };

static void tree_pass(const struct tree *tree, enum way way, int place, void *data, size_t size)
{
    const int peer = group_world_rank(tree->group, (place + tree->root) % tree->group->size);
    struct p2p_transfer transfer;
    if (way == SEND_TO)
        p2p_isend_to(&transfer, data, size, NULL, peer, tree->channel.context, tree->channel.tag);
    else
        p2p_irecv_from(&transfer, data, size, NULL, peer, tree->channel.context, tree->channel.tag);
    comm_agreed(p2p_wait(&transfer));
}

/* Returns at the root once every member has come, so that a root cannot run ahead and flood the others. */
static void tree_gather(const struct tree *tree)
{
    const int place = tree_place(tree);
    for (int bit = 1; !(place & bit) && place + bit < tree->group->size; bit *= 2)
        tree_pass(tree, RECEIVE_FROM, place + bit, NULL, 0);
    if (place)
        tree_pass(tree, SEND_TO, place & (place - 1), NULL, 0);
}

static void tree_spread(const struct tree *tree, void *data, size_t size)
{
    const int place = tree_place(tree);
    if (place)
        tree_pass(tree, RECEIVE_FROM, place & (place - 1), data, size);
    for (int bit = place ? (place & -place) / 2 : 1 << 30; bit > 0; bit /= 2)
        if (bit < tree->group->size - place)
            tree_pass(tree, SEND_TO, place + bit, data, size);
}

static struct comm *new_from_group(struct group *group, struct channel channel)
{
    if (group->rank == MPI_UNDEFINED)
        return NULL;
    const struct tree tree = {group, 0, channel};
    uint64_t context = comm_context_new();
    tree_gather(&tree);
    tree_spread(&tree, &context, sizeof context);
    return comm_new(context, group, NULL);
}

static int check_tag(int tag)
{
    return tag < 0 ? error_set(MPI_ERR_TAG, "the tag %d is negative", tag) : MPI_SUCCESS;
}

NEWCOMM_BODY(Comm_create_group, ON_COMM(handle),
             (MPI_Comm handle, MPI_Group members, int tag, MPI_Comm *newcomm),
             (handle, members, tag, newcomm))
{
    struct comm *comm = REQUIRE_INTRACOMM(handle);
    struct group *group = REQUIRE_OBJECT(struct group, comm_check_subgroup, comm, members);
    TRY(check_tag(tag));
    REQUIRE(newcomm);
    const struct channel channel = {comm->context + CHANNEL_CONSTRUCT, (uint32_t)tag};
    *newcomm = comm_publish(new_from_group(group, channel), &comm->owner, NULL);
    return MPI_SUCCESS;
}

/* What the leaders tell each other, and then their groups. */
struct greeting {
    uint64_t build; /* of the library, since jobs that differ in it cannot talk */
    uint64_t context;
    int size, error;
    int64_t several_jobs;
};

/* All members get the leader's words, since any of them may be the first to end the job. */
static int share_error(const struct tree *tree, int error)
{
    char cause[MPI_MAX_ERROR_STRING] = "";
    (void)snprintf(cause, sizeof cause, "%s", error_cause());
    tree_spread(tree, cause, sizeof cause);
    return error_set(error, "%s", cause);
}

/* Gives the other group's peers. */
static int find_members(struct group *group, const struct tree *tree, const struct bridge *bridge,
                        const struct greeting *theirs, int *members)
{
    if (theirs->several_jobs) {
        struct comm *local = new_from_group(group, tree->channel);
        const int code = meet(local, tree->root, bridge, theirs->size, members);
        comm_release(local);
        return code;
    }
    const size_t size = (size_t)theirs->size * sizeof *members;
    int *own = members + theirs->size;
    group_list(group, own);
    if (group->rank == tree->root)
        bridge_exchange(bridge, own, (size_t)group->size * sizeof *own, members, size);
    tree_spread(tree, members, size);
    return MPI_SUCCESS;
}

/* The leader gives the way to the other leader, or the error that it has met. */
static int new_between(struct group *group, const struct tree *tree, int error, const struct bridge *bridge,
                       struct comm **comm)
{
    struct greeting theirs = {.error = error};
    tree_gather(tree);
    if (group->rank == tree->root && !error) {
        if (bridge->peer == MPI_PROC_NULL)
            peer_self(); /* so that the context is one that no job has */
        const struct greeting ours = {runtime_hash("%s %zu", PACKAGE_VERSION, sizeof(void *)),
                                      comm_context_new(), group->size,
                                      .several_jobs = bridge->peer == MPI_PROC_NULL ||
                                                      peer_is_guest(bridge->peer) || group_has_guests(group)};
        bridge_exchange(bridge, &ours, sizeof ours, &theirs, sizeof theirs);
        theirs.several_jobs |= ours.several_jobs;
        theirs.context = MAX(theirs.context, ours.context);
        if (ours.build != theirs.build)
            theirs.error = error_set(MPI_ERR_PORT, "the other job runs another version of Oriel");
    }
    tree_spread(tree, &theirs, sizeof theirs);
    if (theirs.error)
        return share_error(tree, theirs.error);

    int *members = runtime_alloc((size_t)theirs.size + (size_t)group->size, sizeof *members);
    int code = find_members(group, tree, bridge, &theirs, members);
    struct group *remote = group_derive(group, theirs.size, members);
    const int common = group_count_common(group, remote);
    if (common)
        code = error_set(MPI_ERR_COMM, "the two groups have %d members in common", common);
    *comm = code ? NULL : comm_new(theirs.context, group, remote);
    group_release(remote);
    free(members);
    return code;
}

/* No tag of the program's is that large. */
static int new_beside(struct comm *comm, int leader, int error, const struct bridge *bridge,
                      struct comm **inter)
{
    const struct tree tree = {comm->group, leader, {comm->context + CHANNEL_CONSTRUCT, UINT32_MAX}};
    return new_between(comm->group, &tree, error, bridge, inter);
}

int comm_bridge(struct comm *comm, int leader, int error, int socket, struct comm **inter)
{
    return new_beside(comm, leader, error, &(struct bridge){MPI_PROC_NULL, .socket = socket}, inter);
}

int comm_check_rooted(MPI_Comm handle, int root, struct comm **comm)
{
    TRY(comm_check_intra(handle, comm));
    if (root < 0 || root >= (*comm)->size)
        return error_set(MPI_ERR_ROOT, "the root %d is not in a group of %d", root, (*comm)->size);
    return MPI_SUCCESS;
}

static int check_leader(const struct group *group, int leader, const char *which)
{
    if (leader < 0 || leader >= group->size)
        return error_set(MPI_ERR_RANK, "the %s leader %d is not in a group of %d", which, leader,
                         group->size);
    return MPI_SUCCESS;
}

static int find_bridge(MPI_Comm handle, int leader, int tag, struct bridge *bridge)
{
    struct comm *comm = REQUIRE_COMM(handle);
    TRY(check_leader(comm->peers, leader, "remote"));
    TRY(check_tag(tag));
    *bridge =
        (struct bridge){comm_world_rank(comm, leader), -1, comm->context + CHANNEL_BRIDGE, (uint32_t)tag};
    return MPI_SUCCESS;
}

NEWCOMM_BODY(Intercomm_create, ON_COMM(handle),
             (MPI_Comm handle, int leader, MPI_Comm peer_comm, int remote_leader, int tag, MPI_Comm *newcomm),
             (handle, leader, peer_comm, remote_leader, tag, newcomm))
{
    struct comm *inter = NULL;
    struct comm *comm = REQUIRE_INTRACOMM(handle);
    TRY(check_leader(comm->group, leader, "local"));
    REQUIRE(newcomm);
    struct bridge bridge = {0};
    const int error = comm->rank == leader ? find_bridge(peer_comm, remote_leader, tag, &bridge) : 0;
    const int code = new_beside(comm, leader, error, &bridge, &inter);
    *newcomm = comm_publish(inter, &comm->owner, NULL);
    return code;
}

/* The arguments of the two constructors with no parent. local_leader is NULL for an intracommunicator. */
struct from_groups {
    MPI_Group local, remote;
    const int *local_leader;
    int remote_leader;
    const char *stringtag;
    MPI_Info info;
};

static int find_remote_leader(const struct from_groups *call, int *peer)
{
    struct group *remote = REQUIRE_GROUP(call->remote);
    TRY(check_leader(remote, call->remote_leader, "remote"));
    *peer = group_world_rank(remote, call->remote_leader);
    return MPI_SUCCESS;
}

static int build_from_groups(const struct from_groups *call, const struct error_owner *owner,
                             MPI_Comm *newcomm)
{
    const char *stringtag = call->stringtag;
    struct group *group = REQUIRE_GROUP(call->local);
    const struct info *hints = REQUIRE_HINTS(call->info);
    REQUIRE(stringtag);
    REQUIRE(newcomm);
    if (strlen(stringtag) > MPI_MAX_STRINGTAG_LEN)
        return error_set(MPI_ERR_ARG, "the tag has %zu characters; the limit is %d", strlen(stringtag),
                         MPI_MAX_STRINGTAG_LEN);
    *newcomm = MPI_COMM_NULL;
    if (group->rank == MPI_UNDEFINED || call->remote == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    if (!handle_lookup(group->session, HANDLE_SESSION) && world_state != WORLD_RUNNING)
        return error_set(MPI_ERR_GROUP, "the group has outlived its session, or MPI_Finalize");

    /* The string only tells apart calls that threads make at the same time with the same peers. */
    const struct channel channel = {CONTEXT_GROUPS + CHANNEL_CONSTRUCT,
                                    (uint32_t)runtime_hash("%s", stringtag)};
    struct comm *comm = NULL;
    if (call->local_leader) {
        const struct tree tree = {group, *call->local_leader, channel};
        TRY(check_leader(group, tree.root, "local"));
        struct bridge bridge = {.context = CONTEXT_GROUPS + CHANNEL_BRIDGE, .tag = channel.tag};
        const int error = group->rank == tree.root ? find_remote_leader(call, &bridge.peer) : MPI_SUCCESS;
        TRY(new_between(group, &tree, error, &bridge, &comm));
    } else {
        comm = new_from_group(group, channel);
    }
    *newcomm = comm_publish(comm, owner, hints);
    return MPI_SUCCESS;
}

/* The new communicator's handler also takes the errors of its making. */
static int create_from_groups(const struct from_groups *call, MPI_Errhandler errhandler, MPI_Comm *newcomm)
{
    struct error_owner owner = {.kind = HANDLE_COMM, .handle = MPI_COMM_NULL};
    if (errhandler != MPI_ERRHANDLER_NULL)
        TRY(error_owner_set(&owner, errhandler));
    const int code = build_from_groups(call, &owner, newcomm);
    if (code && owner.handler)
        error_redirect(&owner);
    error_owner_finish(&owner);
    return code;
}

API_CONSTRUCTOR(Comm_create_from_group, ON_SELF,
                (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler errhandler,
                 MPI_Comm *newcomm),
                create_from_groups(&(struct from_groups){.local = group, .stringtag = tag, .info = info},
                                   errhandler, newcomm))
API_CONSTRUCTOR(Intercomm_create_from_groups, ON_SELF,
                (MPI_Group local, int leader, MPI_Group remote, int remote_leader, const char *tag,
                 MPI_Info info, MPI_Errhandler errhandler, MPI_Comm *newcomm),
                create_from_groups(&(struct from_groups){local, remote, &leader, remote_leader, tag, info},
                                   errhandler, newcomm))
