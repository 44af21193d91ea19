/* Sessions and their two process sets. */

#include "mpi/init/library.h"
#include "mpi/p2p/p2p.h"

struct session {
    struct error_owner owner;
    int thread_level;
};

enum { PSET_WORLD, PSET_SELF, PSETS };
static const char *const pset_names[PSETS] = {"mpi://WORLD", "mpi://SELF"};

static int read_thread_level(MPI_Info info, int *level)
{
    static const int levels[] = {MPI_THREAD_MULTIPLE, MPI_THREAD_SERIALIZED, MPI_THREAD_FUNNELED,
                                 MPI_THREAD_SINGLE};
    const struct info *hints = REQUIRE_HINTS(info);
    const char *wanted = info_get(hints, "thread_level");
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        *level = levels[i];
        if (!wanted || info_is(hints, "thread_level", thread_level_name(*level)))
            return MPI_SUCCESS;
    }
    return error_set(MPI_ERR_INFO_VALUE, "\"%s\" is not a thread level", wanted);
}

static int open_session(MPI_Info info, const struct error_owner *owner, MPI_Session *handle)
{
    int level;
    TRY(read_thread_level(info, &level));
    REQUIRE(handle);
    library_enter(USER_SESSION, level);
    p2p_open(true);
    if (info_environment.count == 0)
        environment_describe(0, NULL, level);
    struct session *session = runtime_alloc(1, sizeof *session);
    session->thread_level = level;
    *handle = handle_create(HANDLE_SESSION, session);
    error_owner_start(&session->owner, HANDLE_SESSION, *handle, owner);
    return MPI_SUCCESS;
}

/* The new session's handler also takes the errors of its making. */
API_BODY(Session_init, ON_SELF, (MPI_Info info, MPI_Errhandler errhandler, MPI_Session *handle),
         (info, errhandler, handle))
{
    struct error_owner owner = {.kind = HANDLE_SESSION, .handle = MPI_SESSION_NULL};
    if (errhandler != MPI_ERRHANDLER_NULL)
        TRY(error_owner_set(&owner, errhandler));
    const int code = open_session(info, &owner, handle);
    if (code)
        error_redirect(&owner);
    error_owner_finish(&owner);
    return code;
}

API_BODY(Session_finalize, ON_SESSION(handle ? *handle : NULL), (MPI_Session * handle), (handle))
{
    REQUIRE(handle);
    struct session *session = REQUIRE_HANDLE(*handle, HANDLE_SESSION);
    p2p_close(*handle);
    handle_destroy(*handle);
    error_owner_finish(&session->owner);
    free(session);
    *handle = MPI_SESSION_NULL;
    library_leave();
    return MPI_SUCCESS;
}

API_BODY(Session_get_info, ON_SESSION(handle), (MPI_Session handle, MPI_Info *info_used), (handle, info_used))
{
    struct session *session = REQUIRE_HANDLE(handle, HANDLE_SESSION);
    REQUIRE(info_used);
    struct info *info = info_new();
    info_set(info, "thread_level", thread_level_name(session->thread_level));
    info_set(info, "mpi_memory_alloc_kinds", INFO_MEMORY_KINDS);
    *info_used = info_new_handle(info);
    return MPI_SUCCESS;
}

static int check_query(MPI_Session handle, MPI_Info info, const int *result)
{
    (void)REQUIRE_HANDLE(handle, HANDLE_SESSION);
    (void)REQUIRE_HINTS(info);
    REQUIRE(result);
    return MPI_SUCCESS;
}

API_BODY(Session_get_num_psets, ON_SESSION(handle), (MPI_Session handle, MPI_Info info, int *count),
         (handle, info, count))
{
    TRY(check_query(handle, info, count));
    *count = PSETS;
    return MPI_SUCCESS;
}

API_BODY(Session_get_nth_pset, ON_SESSION(handle),
         (MPI_Session handle, MPI_Info info, int n, int *length, char *name), (handle, info, n, length, name))
{
    TRY(check_query(handle, info, length));
    if (n < 0 || n >= PSETS)
        return error_set(MPI_ERR_ARG, "there is no process set number %d among %d", n, PSETS);
    return text_copy_out(pset_names[n], length, name);
}

static int find_pset(MPI_Session handle, const char *name, int *first, int *size)
{
    (void)REQUIRE_HANDLE(handle, HANDLE_SESSION);
    REQUIRE(name);
    const bool self = strcasecmp(name, pset_names[PSET_SELF]) == 0;
    if (!self && strcasecmp(name, pset_names[PSET_WORLD]) != 0)
        return error_set(MPI_ERR_ARG, "no process set is named \"%s\"", name);
    *first = self ? runtime_job.rank : 0;
    *size = self ? 1 : runtime_job.size;
    return MPI_SUCCESS;
}

API_BODY(Session_get_pset_info, ON_SESSION(handle), (MPI_Session handle, const char *name, MPI_Info *info),
         (handle, name, info))
{
    int first, size;
    TRY(find_pset(handle, name, &first, &size));
    REQUIRE(info);
    struct info *description = info_new();
    info_set_number(description, "mpi_size", size);
    *info = info_new_handle(description);
    return MPI_SUCCESS;
}

API_BODY(Group_from_session_pset, ON_SESSION(handle),
         (MPI_Session handle, const char *name, MPI_Group *newgroup), (handle, name, newgroup))
{
    int first, size;
    TRY(find_pset(handle, name, &first, &size));
    REQUIRE(newgroup);
    struct group *group = group_new_strided(size, first, 1);
    group->session = handle;
    *newgroup = group_new_handle(group);
    group_release(group);
    return MPI_SUCCESS;
}

ERRHANDLER_CALLS(HANDLE_SESSION, MPI_Session, Session_create_errhandler, Session_set_errhandler,
                 Session_get_errhandler)
API(Session_call_errhandler, ON_SESSION(session), (MPI_Session session, int code),
    errhandler_call(HANDLE_SESSION, session, code))
