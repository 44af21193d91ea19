/* The world model: MPI_Init to MPI_Finalize, with MPI_COMM_WORLD and MPI_COMM_SELF between them. */

#include "mpi/coll/coll.h"
#include "mpi/init/library.h"
#include "mpi/p2p/p2p.h"

static int thread_level = MPI_THREAD_SINGLE;
static pthread_t main_thread;

static void define_comm(MPI_Comm handle, const char *name, uint64_t context, int size, int first)
{
    struct group *group = group_new_strided(size, first, 1);
    struct comm *comm = comm_new(context, group, NULL);
    group_release(group);
    name_set(comm->name, name);
    error_owner_start(&comm->owner, HANDLE_COMM, handle, NULL);
    handle_define(handle, HANDLE_COMM, comm);
}

static int init(const int *argc, char **const *argv, int required, int *provided)
{
    if (world_state != WORLD_UNSTARTED)
        return error_set(MPI_ERR_OTHER, "%s has been called already",
                         world_state == WORLD_RUNNING ? "MPI_Init" : "MPI_Finalize");
    if (!thread_level_name(required))
        return error_set(MPI_ERR_ARG, "%d is not a thread level", required);

    library_enter(USER_WORLD, required);
    p2p_open(false);
    thread_level = required;
    if (provided)
        *provided = required;
    main_thread = pthread_self();
    define_comm(MPI_COMM_WORLD, "MPI_COMM_WORLD", CONTEXT_WORLD, runtime_job.size, 0);
    define_comm(MPI_COMM_SELF, "MPI_COMM_SELF", CONTEXT_SELF, 1, runtime_job.rank);
    environment_describe(argc ? *argc : 0, argc && argv ? *argv : NULL, required);
    world_state = WORLD_RUNNING;
    return MPI_SUCCESS;
}

API_BODY(Finalize, ON_SELF, (void), ())
{
    if (world_state != WORLD_RUNNING)
        return error_set(MPI_ERR_OTHER, world_state == WORLD_UNSTARTED ? "MPI_Init has not been called"
                                                                       : "it has been called already");
    struct comm *world = REQUIRE_COMM(MPI_COMM_WORLD);
    struct comm *self = REQUIRE_COMM(MPI_COMM_SELF);
    /* Libraries clean up in these callbacks, with all of MPI at hand. */
    TRY(attribute_delete_all(&self->attributes, MPI_COMM_SELF));
    TRY(attribute_delete_all(&world->attributes, MPI_COMM_WORLD));
    p2p_close(NULL);
    TRY(coll_barrier(world));

    comm_drop_handle(self);
    comm_drop_handle(world);
    library_leave();
    world_state = WORLD_FINISHED;
    return MPI_SUCCESS;
}

API(Init, ON_SELF, (int *argc, char ***argv), init(argc, argv, MPI_THREAD_SINGLE, NULL))
API(Init_thread, ON_SELF, (int *argc, char ***argv, int required, int *provided),
    init(argc, argv, required, provided))
API(Query_thread, ON_SELF, (int *provided), ANSWER(provided, thread_level))
API(Is_thread_main, ON_SELF, (int *flag),
    ANSWER(flag, world_state != WORLD_UNSTARTED && pthread_equal(main_thread, pthread_self())))

/* These take no lock: programs call them from any thread, and from signal handlers. */
API_AS(int, Initialized, (int *flag))
{
    return api_result(ON_SELF, "MPI_Initialized", ANSWER(flag, world_state != WORLD_UNSTARTED));
}

API_AS(int, Finalized, (int *flag))
{
    return api_result(ON_SELF, "MPI_Finalized", ANSWER(flag, world_state == WORLD_FINISHED));
}

API_AS(int, Abort, (MPI_Comm comm UNUSED, int errorcode))
{
    runtime_abort(errorcode, "MPI_Abort was called with the code %d", errorcode);
}
