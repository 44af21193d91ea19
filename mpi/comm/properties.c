/* The local calls on a communicator: ranks and groups, names, hints, attributes and error handlers. */
#include "mpi/comm/properties.h"

#include "mpi/core/error_code.h"

MPI_Comm comm_parent = MPI_COMM_NULL;

enum side { LOCAL, REMOTE };

static int check_side(MPI_Comm handle, enum side side, struct group **group)
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    if (side == REMOTE && !comm_is_inter(comm))
        return error_set(MPI_ERR_COMM, "an intracommunicator has no remote group");
    *group = side == REMOTE ? comm->peers : comm->group;
    return MPI_SUCCESS;
}

API_BODY(Comm_rank, ON_COMM(handle), (MPI_Comm handle, int *rank), (handle, rank))
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return ANSWER(rank, comm->rank);
}

static int get_size(MPI_Comm handle, enum side side, int *size)
{
    struct group *group;
    TRY(check_side(handle, side, &group));
    return ANSWER(size, group->size);
}

static int get_group(MPI_Comm handle, enum side side, MPI_Group *result)
{
    struct group *group;
    TRY(check_side(handle, side, &group));
    return ANSWER(result, group_new_handle(group));
}

API_BODY(Comm_test_inter, ON_COMM(handle), (MPI_Comm handle, int *flag), (handle, flag))
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return ANSWER(flag, comm_is_inter(comm));
}

API_BODY(Comm_compare, ON_COMM(comm1), (MPI_Comm comm1, MPI_Comm comm2, int *result), (comm1, comm2, result))
{
    struct comm *a, *b;
    TRY(comm_check(comm1, &a));
    TRY(comm_check(comm2, &b));
    REQUIRE(result);
    const int local = group_compare(a->group, b->group), remote = group_compare(a->peers, b->peers);
    const int worse = local > remote ? local : remote;
    *result = a == b ? MPI_IDENT : worse == MPI_IDENT ? MPI_CONGRUENT : worse;
    return MPI_SUCCESS;
}

API(Comm_size, ON_COMM(comm), (MPI_Comm comm, int *size), get_size(comm, LOCAL, size))
API(Comm_remote_size, ON_COMM(comm), (MPI_Comm comm, int *size), get_size(comm, REMOTE, size))
API(Comm_group, ON_COMM(comm), (MPI_Comm comm, MPI_Group *group), get_group(comm, LOCAL, group))
API(Comm_remote_group, ON_COMM(comm), (MPI_Comm comm, MPI_Group *group), get_group(comm, REMOTE, group))
API(Comm_get_parent, ON_SELF, (MPI_Comm * parent), ANSWER(parent, comm_parent))

API_BODY(Comm_set_name, ON_COMM(handle), (MPI_Comm handle, const char *name), (handle, name))
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return name_set(comm->name, name);
}

API_BODY(Comm_get_name, ON_COMM(handle), (MPI_Comm handle, char *name, int *length), (handle, name, length))
{
    static const char null_name[MPI_MAX_OBJECT_NAME] = "MPI_COMM_NULL";
    if (handle == MPI_COMM_NULL)
        return name_get(null_name, name, length);
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return name_get(comm->name, name, length);
}

/* Oriel needs none of these promises, and only reports them back. */
static const char *const assertions[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                         "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                         "mpi_assert_strict_persistent_collective_ordering"};
enum { ASSERTIONS = sizeof assertions / sizeof *assertions };

void comm_set_hints(struct comm *comm, const struct info *hints)
{
    if (!comm->hints) {
        comm->hints = info_new();
        for (int i = 0; i < ASSERTIONS; i++)
            info_set(comm->hints, assertions[i], "false");
        info_set(comm->hints, "mpi_memory_alloc_kinds", INFO_MEMORY_KINDS);
    }
    for (int i = 0; i < ASSERTIONS; i++) {
        const bool holds = info_get_bool(hints, assertions[i], info_is(comm->hints, assertions[i], "true"));
        info_set(comm->hints, assertions[i], holds ? "true" : "false");
    }
    const char *kinds = info_get(hints, "mpi_assert_memory_alloc_kinds");
    if (kinds)
        info_set(comm->hints, "mpi_assert_memory_alloc_kinds", kinds);
}

API_BODY(Comm_set_info, ON_COMM(handle), (MPI_Comm handle, MPI_Info info), (handle, info))
{
    struct comm *comm;
    const struct info *hints;
    TRY(comm_check(handle, &comm));
    TRY(info_check(info, &hints));
    comm_set_hints(comm, hints);
    return MPI_SUCCESS;
}

API_BODY(Comm_get_info, ON_COMM(handle), (MPI_Comm handle, MPI_Info *info_used), (handle, info_used))
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    REQUIRE(info_used);
    comm_set_hints(comm, NULL);
    *info_used = info_new_handle(info_dup(comm->hints));
    return MPI_SUCCESS;
}

/* Every communicator answers for these, since libraries ask the one that they were given. */
static const int *predefined_attribute(int keyval)
{
    static const int tag_ub = COMM_TAG_UB, anyone = MPI_ANY_SOURCE, no_one = MPI_PROC_NULL, no = 0, yes = 1;
    switch (keyval) {
    case MPI_TAG_UB:
        return &tag_ub;
    case MPI_IO:
        return &anyone;
    case MPI_HOST:
        return &no_one;
    case MPI_WTIME_IS_GLOBAL:
        return runtime_job.host_count == 1 ? &yes : &no;
    case MPI_APPNUM:
        return &runtime_job.appnum;
    case MPI_LASTUSEDCODE:
        return &error_last_class;
    case MPI_UNIVERSE_SIZE:
        return &runtime_job.universe_size;
    default:
        return NULL;
    }
}

static int get_attribute(MPI_Comm handle, int keyval, void *value, int *flag)
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    const int *predefined = predefined_attribute(keyval);
    if (!predefined)
        return attribute_get(&comm->attributes, HANDLE_COMM, keyval, value, flag);
    REQUIRE(value);
    REQUIRE(flag);
    memcpy(value, &predefined, sizeof predefined);
    *flag = 1;
    return MPI_SUCCESS;
}

static int set_attribute(MPI_Comm handle, int keyval, void *value)
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return attribute_set(&comm->attributes, HANDLE_COMM, handle, keyval, value);
}

static int delete_attribute(MPI_Comm handle, int keyval)
{
    struct comm *comm;
    TRY(comm_check(handle, &comm));
    return attribute_delete(&comm->attributes, HANDLE_COMM, handle, keyval);
}

#define ATTRIBUTE_CALLS(Create, Free, Set, Get, Delete)                                                      \
    API(Create, ON_SELF, (MPI_Copy_function * copy, MPI_Delete_function * delete, int *keyval, void *state), \
        keyval_create(HANDLE_COMM, (keyval_function *)copy, (keyval_function *)delete, keyval, state))       \
    API(Free, ON_SELF, (int *keyval), keyval_free(HANDLE_COMM, keyval))                                      \
    API(Set, ON_COMM(comm), (MPI_Comm comm, int keyval, void *value), set_attribute(comm, keyval, value))    \
    API(Get, ON_COMM(comm), (MPI_Comm comm, int keyval, void *value, int *flag),                             \
        get_attribute(comm, keyval, value, flag))                                                            \
    API(Delete, ON_COMM(comm), (MPI_Comm comm, int keyval), delete_attribute(comm, keyval))

ATTRIBUTE_CALLS(Comm_create_keyval, Comm_free_keyval, Comm_set_attr, Comm_get_attr, Comm_delete_attr)
ATTRIBUTE_CALLS(Keyval_create, Keyval_free, Attr_put, Attr_get, Attr_delete)

#define ERRHANDLER_CALLS(Create, Set, Get)                                                       \
    API(Create, ON_SELF, (MPI_Comm_errhandler_function * function, MPI_Errhandler * errhandler), \
        errhandler_create(HANDLE_COMM, (errhandler_function *)function, errhandler))             \
    API(Set, ON_COMM(comm), (MPI_Comm comm, MPI_Errhandler errhandler),                          \
        errhandler_set(HANDLE_COMM, comm, errhandler))                                           \
    API(Get, ON_COMM(comm), (MPI_Comm comm, MPI_Errhandler * errhandler),                        \
        errhandler_get(HANDLE_COMM, comm, errhandler))

ERRHANDLER_CALLS(Comm_create_errhandler, Comm_set_errhandler, Comm_get_errhandler)
ERRHANDLER_CALLS(Errhandler_create, Errhandler_set, Errhandler_get)
API(Comm_call_errhandler, ON_COMM(comm), (MPI_Comm comm, int code), errhandler_call(HANDLE_COMM, comm, code))
