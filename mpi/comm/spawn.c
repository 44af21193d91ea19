/* The calls that mpiexec serves: new jobs, and the names of services. runtime/launcher.h has the requests.
 *
 * The children open a port in MPI_Init, and mpiexec answers the parents' request with its name. So a child
 * that cannot start, or is no MPI program, is an error of the call, and leaves nobody waiting. */
#include "mpi/comm/jobs.h"

#include "mpi/comm/construct.h"
#include "runtime/launcher.h"
#include "transport/port.h"

struct question {
    FILE *stream;
    char *fields;
    size_t size;
};

static void add_fields(struct question *question, const char *const *fields)
{
    if (!question->stream)
        question->stream = open_memstream(&question->fields, &question->size);
    for (; *fields; fields++)
        if (!question->stream || !fwrite(*fields, strlen(*fields) + 1, 1, question->stream))
            runtime_fatal("out of memory");
}
#define ADD_FIELDS(question, ...) add_fields(question, (const char *[]){__VA_ARGS__, NULL})

/* The helpers serve meanwhile. A refusal gives that class. */
static int ask(struct question *question, int class, char answer[MPI_MAX_PORT_NAME])
{
    (void)fclose(question->stream);
    const bool granted =
        WITHOUT_LOCK(runtime_ask(question->fields, question->size, answer, MPI_MAX_PORT_NAME));
    free(question->fields);
    return granted ? MPI_SUCCESS : error_set(class, "%s", answer);
}

static int ask_briefly(const char *verb, const char *first, const char *second, int class,
                       char answer[MPI_MAX_PORT_NAME])
{
    struct question question = {0};
    ADD_FIELDS(&question, verb, first, second);
    return ask(&question, class, answer);
}

/* The arguments of both calls that only the root gives. */
struct programs {
    int count;
    const char *const *commands;
    char **const *arguments;
    const int *sizes;
    const MPI_Info *infos;
};

static int check_programs(const struct programs *programs, int *total)
{
    const struct info *hints;
    int64_t sum = 0;
    if (programs->count < 1 || !programs->commands || !programs->sizes || !programs->infos)
        return error_set(MPI_ERR_ARG, "the count is %d, or an array is a null pointer", programs->count);
    for (int i = 0; i < programs->count; i++) {
        const char *command = programs->commands[i];
        REQUIRE(command);
        TRY(info_check(programs->infos[i], &hints));
        sum += programs->sizes[i];
        if (programs->sizes[i] < 1 || sum > INT_MAX)
            return error_set(MPI_ERR_ARG, "maxprocs is %d for '%s'", programs->sizes[i], command);
    }
    *total = (int)sum;
    return MPI_SUCCESS;
}

static int start_children(const struct programs *programs, int *total, int *socket)
{
    TRY(check_programs(programs, total));
    char text[PATH_MAX];
    if (!getcwd(text, sizeof text))
        return error_set(MPI_ERR_SPAWN, "cannot find the current directory: %s", strerror(errno));
    struct question question = {0};
    ADD_FIELDS(&question, LAUNCHER_SPAWN, text);
    for (int i = 0; i < programs->count; i++) {
        const struct info *hints;
        (void)sprintf(text, "%d", programs->sizes[i]);
        ADD_FIELDS(&question, LAUNCHER_PROGRAM, text, LAUNCHER_WORD, programs->commands[i]);
        for (char **word = programs->arguments ? programs->arguments[i] : NULL; word && *word; word++)
            ADD_FIELDS(&question, LAUNCHER_WORD, *word);
        info_check(programs->infos[i], &hints);
        for (int j = 0; hints && j < hints->count; j++)
            if (*hints->entries[j].key != ' ')
                ADD_FIELDS(&question, hints->entries[j].key, hints->entries[j].value);
    }
    TRY(ask(&question, MPI_ERR_SPAWN, text));
    const char *failure = port_connect(text, 0, socket);
    if (failure) { /* they wait for us, and must not for ever */
        runtime_await_verdict();
        runtime_fatal("%s: cannot connect to the processes that it started: %s", api_call.name, failure);
    }
    return MPI_SUCCESS;
}

static int spawn(const struct programs *programs, int root, MPI_Comm handle, MPI_Comm *newcomm, int *errcodes)
{
    struct comm *comm, *inter = NULL;
    TRY(comm_check_rooted(handle, root, &comm));
    REQUIRE(newcomm);
    int socket = -1, total = 0;
    const int error = comm->rank == root ? start_children(programs, &total, &socket) : MPI_SUCCESS;
    const int code = comm_bridge(comm, root, error, socket, &inter);
    if (socket >= 0)
        close(socket);
    for (int i = 0; errcodes != MPI_ERRCODES_IGNORE && i < (inter ? inter->peer_count : total); i++)
        errcodes[i] = code;
    *newcomm = comm_publish(inter, &comm->owner, NULL);
    return code;
}

/* Returns the socket, or -1 if the parents have met an earlier program of this job. */
static int await_parents(void)
{
    char address[MPI_MAX_PORT_NAME], port[MPI_MAX_PORT_NAME];
    int socket = -1;
    if (ask_briefly(LAUNCHER_FIND_PARENTS, "", "", MPI_ERR_SPAWN, address))
        return -1;
    const char *failure = port_open(*address ? address : NULL, 0, port);
    if (!failure && ask_briefly(LAUNCHER_CALL_PARENTS, port, "", MPI_ERR_SPAWN, address))
        failure = address;
    if (failure || (failure = port_accept(port, &socket)))
        runtime_fatal("cannot open a port for the parents: %s", failure);
    port_close(port);
    return socket;
}

void spawn_meet_parents(void)
{
    comm_parent = MPI_COMM_NULL;
    if (!runtime_job.spawned)
        return;
    struct group *group = group_new_strided(runtime_job.size, 0, 1);
    struct comm *world = comm_new(CONTEXT_WORLD, group, NULL), *inter = NULL;
    const int socket = world->rank == 0 ? await_parents() : -1;
    const int code = comm_bridge(world, 0, socket < 0 ? MPI_ERR_SPAWN : MPI_SUCCESS, socket, &inter);
    if (code && code != MPI_ERR_SPAWN)
        runtime_fatal("cannot meet the parents: %s", error_cause());
    if (socket >= 0)
        close(socket);
    if (inter)
        name_set(inter->name, "MPI_COMM_PARENT");
    comm_parent = comm_publish(inter, NULL, NULL);
    comm_release(world);
    group_release(group);
}

static int ask_about_name(const char *verb, const char *service_name, MPI_Info info, const char *port_name,
                          int class, char *answer)
{
    char text[MPI_MAX_PORT_NAME];
    (void)REQUIRE_HINTS(info);
    REQUIRE(service_name);
    REQUIRE(port_name);
    REQUIRE(answer);
    if (strlen(port_name) >= MPI_MAX_PORT_NAME)
        return error_set(MPI_ERR_PORT, "a port's name has fewer than %d characters", MPI_MAX_PORT_NAME);
    TRY(ask_briefly(verb, service_name, port_name, class, text));
    memcpy(answer, text, strlen(text) + 1);
    return MPI_SUCCESS;
}

API_CONSTRUCTOR(Comm_spawn, ON_COMM(comm),
                (const char *command, char *argv[], int maxprocs, MPI_Info info, int root, MPI_Comm comm,
                 MPI_Comm *newcomm, int errcodes[]),
                spawn(&(struct programs){1, &command, &argv, &maxprocs, &info}, root, comm, newcomm,
                      errcodes))
API_CONSTRUCTOR(Comm_spawn_multiple, ON_COMM(comm),
                (int count, char *commands[], char **argvs[], const int maxprocs[], const MPI_Info infos[],
                 int root, MPI_Comm comm, MPI_Comm *newcomm, int errcodes[]),
                spawn(&(struct programs){count, (const char *const *)commands, argvs, maxprocs, infos}, root,
                      comm, newcomm, errcodes))
API(Publish_name, ON_SELF, (const char *service_name, MPI_Info info, const char *port_name),
    ask_about_name(LAUNCHER_PUBLISH, service_name, info, port_name, MPI_ERR_SERVICE,
                   (char[MPI_MAX_PORT_NAME]){0}))
API(Unpublish_name, ON_SELF, (const char *service_name, MPI_Info info, const char *port_name),
    ask_about_name(LAUNCHER_UNPUBLISH, service_name, info, port_name, MPI_ERR_SERVICE,
                   (char[MPI_MAX_PORT_NAME]){0}))
API(Lookup_name, ON_SELF, (const char *service_name, MPI_Info info, char *port_name),
    ask_about_name(LAUNCHER_LOOK_UP, service_name, info, "", MPI_ERR_NAME, port_name))
