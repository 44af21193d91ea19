/* The group object. Evenly spaced ranks, as in the world and most splits, take no memory of their own. */
#include "mpi/core/group.h"

static struct group empty = {.references = 1, .rank = MPI_UNDEFINED, .stride = 1};

__attribute__((constructor)) static void define_empty(void)
{
    handle_define(MPI_GROUP_EMPTY, HANDLE_GROUP, &empty);
}

int group_rank_of(const struct group *group, int world_rank)
{
    if (!group->world) {
        const int distance = world_rank - group->first, rank = distance / group->stride;
        return distance % group->stride == 0 && rank >= 0 && rank < group->size ? rank : MPI_UNDEFINED;
    }
    for (int low = 0, high = group->size; low < high;) {
        const int middle = low + (high - low) / 2, rank = group->ascending[middle];
        if (group->world[rank] == world_rank)
            return rank;
        if (group->world[rank] < world_rank)
            low = middle + 1;
        else
            high = middle;
    }
    return MPI_UNDEFINED;
}

struct group *group_new_strided(int size, int first, int stride)
{
    struct group *group = runtime_alloc(1, sizeof *group);
    *group = (struct group){.references = 1, .size = size, .first = first, .stride = stride};
    group->rank = group_rank_of(group, runtime_job.rank);
    return group;
}

static int by_world_rank(const void *a, const void *b, void *world_ranks)
{
    const int *world = world_ranks;
    return world[*(const int *)a] - world[*(const int *)b];
}

struct group *group_new(int size, const int *world_ranks)
{
    const int stride = size > 1 ? world_ranks[1] - world_ranks[0] : 1;
    struct group *group = group_new_strided(size, size > 0 ? world_ranks[0] : 0, stride);
    int even = 1;
    while (even < size && world_ranks[even] - world_ranks[even - 1] == stride)
        even++;
    if (even >= size)
        return group;

    group->world = runtime_alloc(2 * (size_t)size, sizeof(int));
    group->ascending = group->world + size;
    memcpy(group->world, world_ranks, (size_t)size * sizeof(int));
    for (int rank = 0; rank < size; rank++)
        group->ascending[rank] = rank;
    qsort_r(group->ascending, (size_t)size, sizeof(int), by_world_rank, group->world);
    group->rank = group_rank_of(group, runtime_job.rank);
    return group;
}

struct group *group_derive(const struct group *origin, int size, const int *world_ranks)
{
    struct group *group = group_new(size, world_ranks);
    group->session = origin->session;
    return group;
}

void group_release(struct group *group)
{
    if (group && --group->references == 0) {
        free(group->world);
        free(group);
    }
}

MPI_Group group_new_handle(struct group *group)
{
    return group->size ? handle_create(HANDLE_GROUP, group_retain(group)) : MPI_GROUP_EMPTY;
}

bool group_has_guests(const struct group *group)
{
    if (runtime_job.peer_count == runtime_job.size || !group->size)
        return false;
    const int last = group->size - 1, highest = group->world        ? group->ascending[last]
                                                : group->stride > 0 ? last
                                                                    : 0;
    return peer_is_guest(group_world_rank(group, highest));
}

int group_count_common(const struct group *a, const struct group *b)
{
    int count = 0;
    for (int rank = 0; rank < a->size; rank++)
        count += group_rank_of(b, group_world_rank(a, rank)) != MPI_UNDEFINED;
    return count;
}

int group_compare(const struct group *a, const struct group *b)
{
    if (a->size != b->size)
        return MPI_UNEQUAL;
    for (int rank = 0; a != b && rank < a->size; rank++)
        if (group_world_rank(a, rank) != group_world_rank(b, rank))
            return group_count_common(a, b) == a->size ? MPI_SIMILAR : MPI_UNEQUAL;
    return MPI_IDENT;
}

void group_list(const struct group *group, int *world_ranks)
{
    for (int i = 0; i < group->size; i++)
        world_ranks[i] = group_world_rank(group, i);
}
