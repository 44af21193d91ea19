/* The calls that make and query groups. */
#include "mpi/core/group.h"

/* Frees the list. */
static MPI_Group publish(const struct group *origin, int size, int *world_ranks)
{
    struct group *group = group_derive(origin, size, world_ranks);
    MPI_Group handle = group_new_handle(group);
    group_release(group);
    free(world_ranks);
    return handle;
}

static int check_rank(const struct group *group, int64_t rank)
{
    if (rank < 0 || rank >= group->size)
        return error_set(MPI_ERR_RANK, "rank %lld is not in a group of %d", (long long)rank, group->size);
    return MPI_SUCCESS;
}

/* Some ranks of a group, each named once. */
struct selection {
    const struct group *group;
    int count, *world_ranks;
    bool *chosen;
};

static int choose(struct selection *selection, int64_t rank)
{
    TRY(check_rank(selection->group, rank));
    if (selection->chosen[rank])
        return error_set(MPI_ERR_RANK, "rank %d is named twice", (int)rank);
    selection->chosen[rank] = true;
    selection->world_ranks[selection->count++] = group_world_rank(selection->group, (int)rank);
    return MPI_SUCCESS;
}

static int choose_range(struct selection *selection, const int range[3])
{
    const int64_t first = range[0], last = range[1], stride = range[2];
    if (stride == 0 || (last != first && (last < first) != (stride < 0)))
        return error_set(MPI_ERR_ARG, "a stride of %d does not lead from %d to %d", range[2], range[0],
                         range[1]);
    for (int64_t step = 0; step <= (last - first) / stride; step++)
        TRY(choose(selection, first + step * stride));
    return MPI_SUCCESS;
}

enum choice { INCLUDE, EXCLUDE };

/* The list holds ranks if width is 1, and ranges if it is 3. */
static int select_ranks(MPI_Group handle, int n, const int *list, size_t width, enum choice choice,
                        MPI_Group *newgroup)
{
    struct group *group = REQUIRE_GROUP(handle);
    REQUIRE_LIST(list, n);
    REQUIRE(newgroup);
    const size_t size = (size_t)group->size;
    struct selection selection = {group, 0, runtime_alloc(size, sizeof(int)),
                                  runtime_alloc(size, sizeof(bool))};
    int code = MPI_SUCCESS;
    for (size_t i = 0; i < (size_t)n && !code; i++)
        code = width == 1 ? choose(&selection, list[i]) : choose_range(&selection, &list[i * width]);
    if (choice == EXCLUDE) {
        selection.count = 0;
        for (int rank = 0; rank < group->size; rank++)
            if (!selection.chosen[rank])
                selection.world_ranks[selection.count++] = group_world_rank(group, rank);
    }
    free(selection.chosen);
    if (code)
        free(selection.world_ranks);
    else
        *newgroup = publish(group, selection.count, selection.world_ranks);
    return code;
}

/* Appends the members of a that are in b, or those that are not. Returns the list's new length. */
static int append_members(int *list, int count, const struct group *a, const struct group *b, bool in_b)
{
    for (int rank = 0; rank < a->size; rank++) {
        const int world_rank = group_world_rank(a, rank);
        if ((group_rank_of(b, world_rank) != MPI_UNDEFINED) == in_b)
            list[count++] = world_rank;
    }
    return count;
}

enum combination { UNION, INTERSECTION, DIFFERENCE };

static int combine(MPI_Group group1, MPI_Group group2, enum combination how, MPI_Group *newgroup)
{
    struct group *a = REQUIRE_GROUP(group1);
    struct group *b = REQUIRE_GROUP(group2);
    REQUIRE(newgroup);
    int *list = runtime_alloc((size_t)a->size + (size_t)b->size, sizeof *list);
    const int count = how == UNION ? append_members(list, append_members(list, 0, a, a, true), b, a, false)
                                   : append_members(list, 0, a, b, how == INTERSECTION);
    *newgroup = publish(a->size ? a : b, count, list);
    return MPI_SUCCESS;
}

API_BODY(Group_translate_ranks, ON_SELF,
         (MPI_Group group1, int n, const int ranks1[], MPI_Group group2, int ranks2[]),
         (group1, n, ranks1, group2, ranks2))
{
    struct group *from = REQUIRE_GROUP(group1);
    struct group *to = REQUIRE_GROUP(group2);
    REQUIRE_LIST(ranks1, n);
    REQUIRE_LIST(ranks2, n);
    for (int i = 0; i < n; i++)
        if (ranks1[i] != MPI_PROC_NULL)
            TRY(check_rank(from, ranks1[i]));
    for (int i = 0; i < n; i++)
        ranks2[i] =
            ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : group_rank_of(to, group_world_rank(from, ranks1[i]));
    return MPI_SUCCESS;
}

API_BODY(Group_compare, ON_SELF, (MPI_Group group1, MPI_Group group2, int *result), (group1, group2, result))
{
    struct group *a = REQUIRE_GROUP(group1);
    struct group *b = REQUIRE_GROUP(group2);
    return ANSWER(result, group_compare(a, b));
}

API_BODY(Group_free, ON_SELF, (MPI_Group * handle), (handle))
{
    REQUIRE(handle);
    struct group *group = REQUIRE_GROUP(*handle);
    if (*handle != MPI_GROUP_EMPTY) {
        handle_destroy(*handle);
        group_release(group);
    }
    *handle = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

API(Group_incl, ON_SELF, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup),
    select_ranks(group, n, ranks, 1, INCLUDE, newgroup))
API(Group_excl, ON_SELF, (MPI_Group group, int n, const int ranks[], MPI_Group *newgroup),
    select_ranks(group, n, ranks, 1, EXCLUDE, newgroup))
API(Group_range_incl, ON_SELF, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup),
    select_ranks(group, n, (const int *)ranges, 3, INCLUDE, newgroup))
API(Group_range_excl, ON_SELF, (MPI_Group group, int n, int ranges[][3], MPI_Group *newgroup),
    select_ranks(group, n, (const int *)ranges, 3, EXCLUDE, newgroup))
API(Group_union, ON_SELF, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup),
    combine(group1, group2, UNION, newgroup))
API(Group_intersection, ON_SELF, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup),
    combine(group1, group2, INTERSECTION, newgroup))
API(Group_difference, ON_SELF, (MPI_Group group1, MPI_Group group2, MPI_Group *newgroup),
    combine(group1, group2, DIFFERENCE, newgroup))
API_QUERY(Group_rank, ON_SELF, (MPI_Group handle, int *result), REQUIRE_GROUP(handle), result, it->rank)
API_QUERY(Group_size, ON_SELF, (MPI_Group handle, int *result), REQUIRE_GROUP(handle), result, it->size)
