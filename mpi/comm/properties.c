/* The local calls on a communicator: ranks and groups, names, hints, attributes and error handlers. */
#include "mpi/comm/properties.h"

#include "mpi/core/error_code.h"

MPI_Comm comm_parent = MPI_COMM_NULL;

static int check_inter(MPI_Comm handle, struct comm **comm)
{
    TRY(comm_check(handle, comm));
    return (*comm)->inter ? MPI_SUCCESS : error_set(MPI_ERR_COMM, "an intracommunicator has no remote group");
}
#define REQUIRE_INTERCOMM(handle) REQUIRE_OBJECT(struct comm, check_inter, handle)

API_BODY(Comm_compare, ON_COMM(comm1), (MPI_Comm comm1, MPI_Comm comm2, int *result), (comm1, comm2, result))
{
    struct comm *a = REQUIRE_COMM(comm1);
    struct comm *b = REQUIRE_COMM(comm2);
    REQUIRE(result);
    const int local = group_compare(a->group, b->group), remote = group_compare(a->peers, b->peers);
    const int worse = local > remote ? local : remote;
    *result = a == b ? MPI_IDENT : worse == MPI_IDENT ? MPI_CONGRUENT : worse;
    return MPI_SUCCESS;
}

API_QUERY(Comm_rank, ON_COMM(handle), (MPI_Comm handle, int *rank), REQUIRE_COMM(handle), rank, it->rank)
API_QUERY(Comm_size, ON_COMM(handle), (MPI_Comm handle, int *size), REQUIRE_COMM(handle), size, it->size)
API_QUERY(Comm_test_inter, ON_COMM(handle), (MPI_Comm handle, int *flag), REQUIRE_COMM(handle), flag,
          it->inter)
API_QUERY(Comm_group, ON_COMM(handle), (MPI_Comm handle, MPI_Group *result), REQUIRE_COMM(handle), result,
          group_new_handle(it->group))
API_QUERY(Comm_remote_size, ON_COMM(handle), (MPI_Comm handle, int *size), REQUIRE_INTERCOMM(handle), size,
          it->peer_count)
API_QUERY(Comm_remote_group, ON_COMM(handle), (MPI_Comm handle, MPI_Group *result), REQUIRE_INTERCOMM(handle),
          result, group_new_handle(it->peers))
API(Comm_get_parent, ON_SELF, (MPI_Comm * parent), ANSWER(parent, comm_parent))

/* Oriel needs none of these promises, and only reports them back. */
static const char *const assertions[] = {"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                         "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                         "mpi_assert_strict_persistent_collective_ordering"};
enum { ASSERTIONS = COUNT_OF(assertions) };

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
    struct comm *comm = REQUIRE_COMM(handle);
    const struct info *hints = REQUIRE_HINTS(info);
    comm_set_hints(comm, hints);
    return MPI_SUCCESS;
}

API_BODY(Comm_get_info, ON_COMM(handle), (MPI_Comm handle, MPI_Info *info_used), (handle, info_used))
{
    struct comm *comm = REQUIRE_COMM(handle);
    REQUIRE(info_used);
    comm_set_hints(comm, NULL);
    *info_used = info_new_handle(info_dup(comm->hints));
    return MPI_SUCCESS;
}

/* Every communicator answers for these, since libraries ask the one that they were given. */
static bool predefined_attribute(const void *comm UNUSED, int keyval, const void **value)
{
    static const int tag_ub = COMM_TAG_UB, anyone = MPI_ANY_SOURCE, no_one = MPI_PROC_NULL, no = 0, yes = 1;
    *value = keyval == MPI_TAG_UB            ? &tag_ub
             : keyval == MPI_IO              ? &anyone
             : keyval == MPI_HOST            ? &no_one
             : keyval == MPI_WTIME_IS_GLOBAL ? (runtime_job.host_count == 1 ? &yes : &no)
             : keyval == MPI_APPNUM          ? &runtime_job.appnum
             : keyval == MPI_LASTUSEDCODE    ? &error_last_class
             : keyval == MPI_UNIVERSE_SIZE   ? &runtime_job.universe_size
                                             : NULL;
    return *value;
}

static const struct annotated comms = ANNOTATED(COMM, struct comm, predefined_attribute);

ATTRIBUTE_CALLS(comms, ON_COMM(object), MPI_Comm, MPI_Comm, Comm_create_keyval, Comm_free_keyval,
                Comm_set_attr, Comm_get_attr, Comm_delete_attr)
ATTRIBUTE_CALLS(comms, ON_COMM(object), MPI_Comm, MPI_Comm, Keyval_create, Keyval_free, Attr_put, Attr_get,
                Attr_delete)
API(Comm_set_name, ON_COMM(comm), (MPI_Comm comm, const char *name), object_set_name(&comms, comm, name))
API(Comm_get_name, ON_COMM(comm), (MPI_Comm comm, char *name, int *length),
    object_get_name(&comms, comm, name, length))

ERRHANDLER_CALLS(HANDLE_COMM, MPI_Comm, Comm_create_errhandler, Comm_set_errhandler, Comm_get_errhandler)
ERRHANDLER_CALLS(HANDLE_COMM, MPI_Comm, Errhandler_create, Errhandler_set, Errhandler_get)
API(Comm_call_errhandler, ON_COMM(comm), (MPI_Comm comm, int code), errhandler_call(HANDLE_COMM, comm, code))
