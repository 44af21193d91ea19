/* Starts a host's ranks, each with its directory, environment and processors, and reports how they end. */
#include "tools/mpiexec/ranks.h"

#include "tools/heap/place.h"
#include "tools/mpiexec/binding.h"
#include "tools/mpiexec/carrier.h"
#include "tools/mpiexec/server.h"
#include "tools/mpiexec/streams.h"
#include "tools/mpiexec/this_host.h"

#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t *pids; /* parallel to this_host.ranks; 0 once reaped */
static int started, running;
static struct strings common_environment;

/* mpiexec's variables go over a login's, except those that describe one host or an outer job. A step has them
 * from srun already, so what differs there is what Slurm set for this host: its network, GPUs and the like.
 */
static struct strings job_environment(void)
{
    static const char *const of_one_host[] = {"HOSTNAME=",
                                              "HOST=",
                                              "DISPLAY=",
                                              "XAUTHORITY=",
                                              "SSH_",
                                              "XDG_RUNTIME_DIR=",
                                              "XDG_SESSION_",
                                              "KRB5CCNAME=",
                                              "SLURMD_NODENAME=",
                                              "SLURM_NODEID=",
                                              "SLURM_LOCALID=",
                                              "SLURM_PROCID=",
                                              "SLURM_TOPOLOGY_",
                                              "SLURM_CPUS_ON_NODE=",
                                              "SLINGSHOT_",
                                              NULL};
    /* A step would have these count daemons, where programs expect the allocation's. */
    static const char *const of_allocation[] = {
        "SLURM_NTASKS",        "SLURM_NPROCS=",        "SLURM_TASKS_PER_NODE=",
        "SLURM_NNODES=",       "SLURM_JOB_NUM_NODES=", "SLURM_NODELIST=",
        "SLURM_JOB_NODELIST=", "SLURM_DISTRIBUTION=",  NULL};
    static const char *const of_outer_job[] = {"PMIX_", "PMI_", NULL};
    struct strings environment = {0};
    for (char **item = environ; this_host.remote && *item; item++)
        if (!text_starts_with_any(*item, of_outer_job) &&
            !(this_host.in_step && text_starts_with_any(*item, of_allocation)))
            strings_add(&environment, *item);
    for (int i = 0; i < this_host.plan.environment.count; i++) {
        const char *item = this_host.plan.environment.items[i];
        if (text_starts_with_any(item, of_outer_job) &&
            (!text_starts(item, "PMIX_MCA_") || text_starts(item, "PMIX_MCA_gds=")))
            continue;
        if (!this_host.remote)
            strings_add(&environment, item);
        else if (!text_starts_with_any(item, of_one_host) &&
                 !(this_host.in_step && strings_lookup(&environment, item)))
            strings_assign(&environment, item);
    }
    /* Python holds back what it writes to a pipe, and a crash loses that. A terminal in the pipe's place
     * would change what other programs write. */
    const char *unbuffered = strings_lookup(&environment, "PYTHONUNBUFFERED");
    if (!unbuffered || !*unbuffered)
        strings_assign(&environment, "PYTHONUNBUFFERED=1");
    for (int i = 0; i < this_host.plan.exports.count; i++)
        strings_assign(&environment, this_host.plan.exports.items[i]);
    return environment;
}

static void assign(struct strings *environment, char *assignment)
{
    strings_assign(environment, assignment);
    free(assignment);
}

/* The names by which scripts written for other MPIs learn their rank. */
static void assign_rank_variables(struct strings *environment, int index)
{
    const struct {
        int value;
        const char *names[5];
    } variables[] = {
        {this_host.ranks[index], {"ORIEL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"}},
        {this_host.plan.size, {"ORIEL_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}},
        {index,
         {"ORIEL_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_NODE_RANK",
          "MV2_COMM_WORLD_LOCAL_RANK"}},
        {this_host.rank_count,
         {"ORIEL_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"}},
        {this_host.plan.universe_size, {"OMPI_UNIVERSE_SIZE"}},
    };
    for (size_t i = 0; i < LENGTH(variables); i++)
        for (size_t j = 0; j < LENGTH(variables[i].names) && variables[i].names[j]; j++)
            assign(environment, text_format("%s=%d", variables[i].names[j], variables[i].value));
}

/* Each host takes the library of its own installation. It comes first, and passes on to an allocator that the
 * user has preloaded. NULL, or a complaint. */
static char *preload_heap(struct strings *environment)
{
    const char *wanted = strings_lookup(environment, HEAP_VARIABLE);
    if (!wanted || !*wanted || text_number(wanted, 1) == 0)
        return NULL;
    if (text_number(wanted, 1) < 0)
        return text_format(HEAP_VARIABLE " is '%s', but must be 0 or 1", wanted);
    char *own = carrier_own_path(), *complaint = NULL;
    char *library = text_format("%s/" BIN_TO_PKGLIB "/liboriel_heap.so", dirname(own));
    const char *others = strings_lookup(environment, "LD_PRELOAD");
    if (strpbrk(library, " :") || access(library, R_OK))
        complaint = text_format("--shared-heap cannot preload '%s': %s", library,
                                strpbrk(library, " :") ? "LD_PRELOAD takes no path with a space or a colon"
                                                       : strerror(errno));
    else
        assign(environment,
               text_format("LD_PRELOAD=%s%s%s", library, others ? ":" : "", others ? others : ""));
    free(library);
    free(own);
    return complaint;
}

/* Looks in PATH for a bare name, then in the rank's directory, then in the one mpiexec started in. */
static char *find_program(const char *name, const char *search_path)
{
    if (*name == '/')
        return text_format("%s", name);
    struct strings directories = {0};
    char *list = text_format("%s", search_path ? search_path : "/usr/bin:/bin");
    for (char *rest = list, *item; !strchr(name, '/') && (item = strsep(&rest, ":"));)
        strings_add(&directories, *item ? item : ".");
    free(list);
    strings_add(&directories, ".");
    strings_add(&directories, this_host.plan.directory);

    char *found =
        NULL; /* a file that cannot be executed is kept for its error, unless a better one follows */
    for (int i = 0; i < directories.count && (!found || access(found, X_OK)); i++) {
        char *path = text_format("%s/%s", directories.items[i], name);
        struct stat status;
        bool usable = !stat(path, &status) && (!S_ISDIR(status.st_mode) || strchr(name, '/'));
        free(usable ? found : path);
        if (usable)
            found = path;
    }
    strings_free(&directories);
    return found;
}

static bool execute(int index, const struct program *program, const struct strings *environment)
{
    int rank = this_host.ranks[index];
    const char *name = program->arguments.items[0];
    struct launcher_processors processors;
    struct child child = {.arguments = program->arguments.items, .environment = environment->items};
    if (binding_choose(index, environment, &processors))
        child.processors = &processors;
    char *path = find_program(name, strings_lookup(environment, "PATH"));
    child.path = path;

    errno = ENOENT;
    pid_t pid = path && streams_open(rank, child.descriptors) ? process_start(&child) : -1;
    int error = errno;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (child.descriptors[fd] > STDERR_FILENO)
            close(child.descriptors[fd]);
    free(path);
    if (pid < 0) {
        this_host_fail(rank, error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN,
                       text_format("cannot run '%s': %s", name, strerror(error)));
        return false;
    }
    pids[started++] = pid;
    running++;
    return true;
}

bool ranks_start_next(void)
{
    int index = started;
    int rank = this_host.ranks[index];
    const struct program *program = &this_host.plan.programs[this_host.plan.ranks[rank].program];
    /* mpiexec's own directory may be one that this user can be in, but not walk to. */
    static bool moved;
    moved |= this_host.remote || strchr(this_host.plan.name, LAUNCHER_SPAWNED_MARK) ||
             strcmp(program->directory, this_host.plan.directory) != 0;
    if (moved && chdir(program->directory)) {
        this_host_fail(
            rank, EXIT_FAILURE,
            text_format("cannot enter the directory '%s': %s", program->directory, strerror(errno)));
        return false;
    }
    struct strings environment = {0};
    for (int i = 0; i < common_environment.count; i++)
        strings_add(&environment, common_environment.items[i]);
    assign(&environment, text_format("PWD=%s", program->directory));
    for (int i = 0; i < program->environment.count; i++)
        strings_assign(&environment, program->environment.items[i]);
    assign_rank_variables(&environment, index);

    char *complaint = preload_heap(&environment);
    const char *error = complaint ? NULL : server_admit(rank, &environment);
    if (error)
        complaint = text_format("PMIx cannot register it: %s", error);
    if (complaint)
        this_host_fail(rank, EXIT_FAILURE, complaint);
    bool success = !complaint && execute(index, program, &environment);
    strings_free(&environment);
    return success && started < this_host.rank_count;
}

bool ranks_prepare(void)
{
    /* Taken first, because the steps below set variables that are meant for this process alone. */
    common_environment = job_environment();
    const char *began = strings_lookup(&this_host.plan.exports, TRACE_VARIABLE);
    if (began)
        assign(&common_environment, text_format(TRACE_VARIABLE "=%s:%s", began, streams_open_trace()));
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    process_allow_descriptors(3 * this_host.rank_count + 2 * this_host.plan.size);
    pids = allocate((size_t)this_host.rank_count, sizeof *pids);
    binding_prepare();
    if (!process_allow_threads()) {
        this_host_fail(this_host.ranks[0], EXIT_FAILURE,
                       text_format("cannot start a thread; raise 'ulimit -v' or 'ulimit -u'"));
        return false;
    }
    const char *error = server_start();
    if (error)
        this_host_fail(
            this_host.ranks[0], EXIT_FAILURE,
            text_format("cannot start a PMIx server, which needs the loopback interface: %s", error));
    return !error;
}

void ranks_signal(int signal)
{
    for (int index = 0; index < started; index++)
        if (pids[index])
            kill(pids[index], signal);
}

pid_t ranks_process(int rank)
{
    for (int index = 0; index < started; index++)
        if (this_host.ranks[index] == rank)
            return pids[index];
    return 0;
}

bool ranks_reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        for (int index = 0; index < started; index++)
            if (pids[index] == pid) {
                pids[index] = 0;
                running--;
                link_send(&this_host.link, (struct message){.type = MESSAGE_EXITED,
                                                            .rank = this_host.ranks[index],
                                                            .value = status});
            }
    return pid == 0;
}

int ranks_running(void)
{
    return running;
}

void ranks_kill(void)
{
    ranks_signal(SIGKILL);
    for (int index = 0; index < started; index++)
        if (pids[index])
            waitpid(pids[index], NULL, 0);
    started = running = 0;
    process_sweep();
}
