/* Communicators that follow the hardware, and the query of where a rank is bound. */
#include "mpi/comm/construct.h"
#include "runtime/topology.h"

static const char RESOURCE_KEY[] = "mpi_hw_resource_type", SHARED_MEMORY[] = "mpi_shared_memory";

/* A level is runtime/topology's, or one of these. */
enum { LEVEL_NONE = -1, LEVEL_NODE = -2, LEVEL_JOB = -3, LEVEL_ALONE = -4 };

/* One resource of the job. A level's number is the same on all ranks of a node. */
struct place {
    int level, instance;
    uint64_t holder; /* the name of its node, or of its job */
};

static struct place place_at(int level)
{
    const int instance = level >= 0 ? topology_instance(level) : level == LEVEL_ALONE ? runtime_job.rank : 0;
    return (struct place){instance < 0 ? LEVEL_NONE : level, instance,
                          level <= LEVEL_JOB ? peer_self()->job : peer_self()->node};
}

/* Collective. The color of those that are in the same place, and their number. */
static int color_of(struct comm *comm, struct place mine, int *count)
{
    const int size = comm->size + (comm->inter ? comm->peer_count : 0);
    struct place *all = runtime_alloc((size_t)size, sizeof *all);
    comm_agreed(coll_allgather_bytes(comm, &mine, all, sizeof mine));
    int color = MPI_UNDEFINED;
    *count = 0;
    for (int i = 0; i < size && mine.level != LEVEL_NONE; i++)
        if (all[i].level == mine.level && all[i].holder == mine.holder && all[i].instance == mine.instance) {
            color = i;
            ++*count;
        }
    free(all);
    return color;
}

/* The level that the caller asked for by name. */
static int guided_level(int type, const struct info *hints)
{
    if (type == MPI_COMM_TYPE_SHARED)
        return LEVEL_NODE;
    if (type != MPI_COMM_TYPE_HW_GUIDED && type != MPI_COMM_TYPE_RESOURCE_GUIDED)
        return LEVEL_NONE;
    if (info_is(hints, RESOURCE_KEY, SHARED_MEMORY))
        return LEVEL_NODE;
    if (info_get(hints, RESOURCE_KEY))
        return topology_level_find(info_get(hints, RESOURCE_KEY));
    if (type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_is(hints, "mpi_pset_name", "mpi://WORLD"))
        return LEVEL_JOB;
    if (type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_is(hints, "mpi_pset_name", "mpi://SELF"))
        return LEVEL_ALONE;
    return LEVEL_NONE;
}

/* Collective. The largest resource that holds the caller and not all of the others. */
static int unguided_level(struct comm *comm, bool wanted)
{
    const int size = comm->size + (comm->inter ? comm->peer_count : 0);
    int count, found = LEVEL_NONE;
    /* Past this test all are on one node, and so have the same levels. */
    color_of(comm, place_at(LEVEL_NODE), &count);
    if (count < size)
        return wanted ? LEVEL_NODE : LEVEL_NONE;
    for (int level = 0; level < topology_level_count(); level++)
        if (color_of(comm, place_at(level), &count) != MPI_UNDEFINED && count < size && found == LEVEL_NONE)
            found = level;
    return wanted ? found : LEVEL_NONE;
}

NEWCOMM_BODY(Comm_split_type, ON_COMM(handle),
             (MPI_Comm handle, int type, int key, MPI_Info info, MPI_Comm *newcomm),
             (handle, type, key, info, newcomm))
{
    struct comm *comm = REQUIRE_COMM(handle);
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(newcomm);
    if (type != MPI_UNDEFINED && (type < MPI_COMM_TYPE_SHARED || type > MPI_COMM_TYPE_RESOURCE_GUIDED))
        return error_set(MPI_ERR_ARG, "%d is not a type of split", type);

    /* A rank that gives MPI_UNDEFINED has to learn which steps the others take. */
    const bool unguided = type == MPI_COMM_TYPE_HW_UNGUIDED;
    int any_unguided = unguided, count;
    comm_agreed(coll_allreduce(comm, &any_unguided, 1, MPI_INT, MPI_MAX));
    const int level = any_unguided ? unguided_level(comm, unguided) : guided_level(type, hints);
    struct comm *part = comm_split(comm, color_of(comm, place_at(level), &count), key);
    *newcomm = comm_publish(part, &comm->owner, hints);

    if (part && type != MPI_COMM_TYPE_SHARED && level >= LEVEL_NODE) {
        const char *name = level == LEVEL_NODE ? SHARED_MEMORY : topology_level_name(level);
        comm_set_hints(part, NULL);
        info_set(part->hints, RESOURCE_KEY, name);
        if (unguided && hints)
            info_set(handle_lookup(info, HANDLE_INFO), RESOURCE_KEY, name);
    }
    return MPI_SUCCESS;
}

API_BODY(Get_hw_resource_info, ON_SELF, (MPI_Info * hw_info), (hw_info))
{
    REQUIRE(hw_info);
    struct info *info = info_new();
    for (int level = 0; level < topology_level_count(); level++)
        info_set(info, topology_level_name(level), topology_instance(level) >= 0 ? "true" : "false");
    *hw_info = info_new_handle(info);
    return MPI_SUCCESS;
}
