/* The PMIx client: joins the job, finds which ranks share a host, and exchanges values. */
#include "runtime/connection.h"
#include "runtime/launcher.h"
#include "runtime/runtime.h"
#include "runtime/settings.h"

#include <pmix.h>
#include <stdio_ext.h>

static const char slurm_job_prefix[] = "slurm.pmix.", arrived_key[] = "oriel.arrived";
static const char joined_variable[] = "ORIEL_JOINED";

static pmix_proc_t self;
static bool exchanged; /* since we connected */
static struct launcher_processors processors;
static char host_name[HOST_NAME_MAX + 1];

/* What a job of one rank has published: it has no server to keep it. */
static struct published {
    struct published *next;
    char *key;
    size_t size;
    char value[];
} * entries;

static void check(pmix_status_t status, const char *call)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        runtime_fatal("%s failed: %s", call, PMIx_Error_string(status));
}

static pmix_info_t flag(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    PMIX_LOAD_KEY(info.key, key);
    return info;
}

/* NULL if there is no such value. Unless it is optional, PMIx waits seconds for a missing one. */
static pmix_value_t *get(pmix_rank_t rank, const char *key, bool optional)
{
    pmix_proc_t proc = self;
    proc.rank = rank;
    pmix_info_t info = flag(PMIX_OPTIONAL);
    pmix_value_t *value = NULL;
    return PMIx_Get(&proc, key, optional ? &info : NULL, optional, &value) == PMIX_SUCCESS ? value : NULL;
}

static void release(pmix_value_t *value)
{
    if (value)
        PMIX_VALUE_RELEASE(value);
}

static int get_number(pmix_rank_t rank, const char *key, int fallback)
{
    pmix_value_t *value = get(rank, key, true);
    int number = fallback;
    if (value && value->type == PMIX_UINT32)
        number = (int)value->data.uint32;
    else if (value && value->type == PMIX_INT)
        number = value->data.integer;
    release(value);
    return number;
}

/* A rank behind a wrapper script gets no signal when its launcher is killed, so it ends itself. */
static void on_event(size_t id UNUSED, pmix_status_t status, const pmix_proc_t *source UNUSED,
                     pmix_info_t info[] UNUSED, size_t info_count UNUSED, pmix_info_t results[] UNUSED,
                     size_t result_count UNUSED, pmix_event_notification_cbfunc_fn_t done, void *context)
{
    if (connected() && status != LAUNCHER_EVENT_INQUIRY)
        _exit(1);
    if (connected())
        runtime_job.watched = runtime_job.on_inquiry != NULL;
    if (connected() && runtime_job.watched)
        (void)pthread_create(&(pthread_t){0}, NULL, runtime_job.on_inquiry, NULL);
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

static void connect_to_launcher(void)
{
    const struct runtime_thread_defaults before = runtime_begin_threads();
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    runtime_end_threads(&before);
    if (status == PMIX_ERROR)
        runtime_fatal("PMIx cannot start; if it lacks a thread or a file, raise 'ulimit -v', '-u' or '-n'");
    if (status != PMIX_SUCCESS)
        runtime_fatal("cannot reach the launcher that PMIX_NAMESPACE names (%s); to run without one, unset "
                      "the PMIX_* variables",
                      PMIx_Error_string(status));
    runtime_connection.ours = !strncmp(self.nspace, LAUNCHER_JOB_PREFIX, sizeof LAUNCHER_JOB_PREFIX - 1);
    runtime_connection.pid = getpid();
    exchanged = false;
    pmix_status_t events[] = {PMIX_ERR_LOST_CONNECTION, LAUNCHER_EVENT_INQUIRY};
    PMIx_Register_event_handler(events, 1U + runtime_connection.ours, NULL, 0, on_event, NULL, NULL);

    runtime_job.rank = (int)self.rank;
    runtime_job.spawned = runtime_connection.ours && strchr(self.nspace, LAUNCHER_SPAWNED_MARK);
    runtime_job.size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, 0);
    if (runtime_job.size <= runtime_job.rank)
        runtime_fatal("the launcher gave no job size");
    runtime_job.appnum = get_number(self.rank, PMIX_APPNUM, 0);
    const int universe = get_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, 0);
    runtime_job.universe_size = MAX(universe, runtime_job.size);
}

/* Output goes to the launcher's pipe, where full buffering would lose it in a crash, even before MPI_Init. */
__attribute__((constructor)) static void buffer_output_by_lines(void)
{
    int error = errno;
    if (getenv("PMIX_RANK") && __fbufsize(stdout) != 1 && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0) {
        fflush(stdout);
        setlinebuf(stdout);
    }
    errno = error;
}

/* A program that a rank runs inherits the launcher's variables, but is a job of its own. So the rank leaves
 * the name of its job, and its own process id, in the environment. */
static bool is_launched(void)
{
    const char *job = getenv("PMIX_NAMESPACE"), *joined = getenv(joined_variable);
    if (!job)
        return false;
    char mark[PMIX_MAX_NSLEN + 32];
    const int name_length = snprintf(mark, sizeof mark, "%.*s ", PMIX_MAX_NSLEN, job);
    (void)snprintf(mark + name_length, sizeof mark - (size_t)name_length, "%d", (int)getpid());
    if (joined && !strncmp(joined, mark, (size_t)name_length))
        return !strcmp(joined, mark);
    setenv(joined_variable, mark, 1);
    return true;
}

/* Under these launchers each process would otherwise take itself for a whole job. */
static void refuse_launcher_without_pmix(void)
{
    static const struct {
        const char *size, *remedy;
    } launchers[] = {
        {"SLURM_STEP_NUM_TASKS", "use 'srun --mpi=pmix', or Oriel's mpiexec"},
        {"PMI_SIZE", "use Oriel's mpiexec"},
        {"OMPI_COMM_WORLD_SIZE", "use Oriel's mpiexec"},
        {"MV2_COMM_WORLD_SIZE", "use Oriel's mpiexec"},
    };
    if (getenv("ORIEL_SIZE") || getenv(joined_variable)) /* a rank runs us, and the variables are its own */
        return;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *size = getenv(launchers[i].size);
        if (size && strtol(size, NULL, 10) > 1)
            runtime_fatal("started as one of several processes (%s=%s) by a launcher without PMIx: %s",
                          launchers[i].size, size, launchers[i].remedy);
    }
    if (getenv("PMI_PORT") && getenv("PMI_ID"))
        runtime_fatal("started by a launcher without PMIx (PMI_PORT is set): use Oriel's mpiexec");
}

/* Fills in each rank's host, numbered in order of lowest rank, and returns the number of hosts. */
static int find_hosts(int *host_of)
{
    int size = runtime_job.size, count = 0;
    if (size == 1 || get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, 0) == size)
        return 1;
    char **names = runtime_alloc((size_t)size, sizeof *names);
    for (int rank = 0, host = 0; rank < size; rank++) {
        pmix_value_t *name = get((pmix_rank_t)rank, PMIX_HOSTNAME, false);
        if (!name || name->type != PMIX_STRING)
            runtime_fatal("the launcher does not say which host has rank %d", rank);
        /* Starting from the last rank's host finds block and cyclic placements at once. */
        int tried = 0;
        for (; tried < count && strcmp(names[host], name->data.string) != 0; tried++)
            host = (host + 1) % count;
        if (tried == count) {
            host = count++;
            names[host] = name->data.string;
            name->data.string = NULL;
        }
        host_of[rank] = host;
        release(name);
    }
    for (int host = 0; host < count; host++)
        free(names[host]);
    free(names);
    return count;
}

/* Cuts the hosts into nodes, and returns the number of ranks on this host. */
static int find_nodes(void)
{
    struct runtime_job *job = &runtime_job;
    int limit = (int)setting_number(SETTING_NODE_SIZE, INT_MAX);
    int *node_of = runtime_alloc((size_t)job->size, sizeof *node_of);
    job->host_count = find_hosts(node_of);
    int own_host = node_of[job->rank];

    struct {
        int ranks, node;
    } *hosts = runtime_alloc((size_t)job->host_count, sizeof *hosts);
    for (int rank = 0; rank < job->size; rank++) {
        int host = node_of[rank], place = hosts[host].ranks++;
        if (limit ? place % limit == 0 : place == 0)
            hosts[host].node = job->node_count++;
        node_of[rank] = hosts[host].node;
    }
    int host_size = hosts[own_host].ranks;
    free(hosts);

    int *peers = runtime_alloc((size_t)host_size, sizeof *peers);
    for (int rank = 0; rank < job->size; rank++) {
        if (rank == job->rank)
            job->node_rank = job->node_size;
        if (node_of[rank] == node_of[job->rank])
            peers[job->node_size++] = rank;
    }
    job->node_of = node_of;
    job->node_peers = peers;
    return host_size;
}

/* Finds the job's processors on this host, and returns how many it may keep busy. Another launcher does not
 * tell us, but its daemon is our parent, and Slurm says how much of a shared host is ours. */
static long find_processors(void)
{
    sched_getaffinity(0, sizeof processors, processors.mask);
    if (!connected())
        return 1;
    pmix_value_t *given = get(PMIX_RANK_WILDCARD, LAUNCHER_KEY_PROCESSORS, true);
    struct launcher_processors parent;
    if (given && given->type == PMIX_BYTE_OBJECT && given->data.bo.size == sizeof processors)
        memcpy(&processors, given->data.bo.bytes, sizeof processors);
    else if (!sched_getaffinity(getppid(), sizeof parent, parent.mask))
        CPU_OR_S(sizeof processors, processors.mask, processors.mask, parent.mask);
    release(given);
    const char *text = under_our_mpiexec() ? NULL : getenv("SLURM_CPUS_ON_NODE");
    long count = CPU_COUNT_S(sizeof processors, processors.mask),
         allotted = text ? strtol(text, NULL, 10) : 0;
    return allotted > 0 && allotted < count ? allotted : count;
}

void runtime_start(void)
{
    free(runtime_job.node_of);
    free((void *)runtime_job.node_peers);
    gethostname(host_name, sizeof host_name - 1);
    runtime_job = (struct runtime_job){.host = host_name};
    if (is_launched()) {
        connect_to_launcher();
    } else {
        refuse_launcher_without_pmix();
        runtime_job.size = runtime_job.universe_size = 1;
    }
    runtime_job.peer_count = runtime_job.size;
    runtime_job.spare_processors = (int)find_processors() - find_nodes();
    runtime_job.oversubscribed = runtime_job.spare_processors < 0;
    /* Slurm fails a fence that a host joins PMIxTimeout after another, and ignores PMIX_TIMEOUT. */
    runtime_job.exchange_times_out =
        runtime_job.host_count > 1 && !strncmp(self.nspace, slurm_job_prefix, sizeof slurm_job_prefix - 1);
}

void runtime_finish(void)
{
    while (entries) {
        struct published *entry = entries;
        entries = entry->next;
        free(entry->key);
        free(entry);
    }
    if (connected()) {
        runtime_connection.pid = 0;
        PMIx_Finalize(NULL, 0);
    }
}

/* One at a time, since PMIx's server lets its host queue a client's answers without a lock. */
bool runtime_ask(const char *question, size_t size, char *answer, size_t capacity)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (!under_our_mpiexec()) {
        (void)snprintf(answer, capacity, "this needs Oriel's mpiexec, and the program was started %s",
                       connected() ? "by another launcher" : "without a launcher; use 'mpiexec -n 1'");
        return false;
    }
    pmix_pdata_t found = {.key = LAUNCHER_KEY_QUESTION};
    const pmix_info_t info = {.key = LAUNCHER_KEY_QUESTION,
                              .value = {PMIX_BYTE_OBJECT, .data.bo = {(char *)question, size}}};
    pthread_mutex_lock(&mutex);
    check(PMIx_Lookup(&found, 1, &info, 1), "a question to mpiexec");
    pthread_mutex_unlock(&mutex);
    const bool granted = *found.value.data.string == '+';
    (void)snprintf(answer, capacity, "%s", found.value.data.string + 1);
    free(found.value.data.string);
    return granted;
}

uint64_t runtime_host_id(void)
{
    pmix_value_t *name = under_our_mpiexec() ? get(PMIX_RANK_WILDCARD, LAUNCHER_KEY_HOST, true)
                         : connected()       ? get(self.rank, PMIX_HOSTNAME, true)
                                             : NULL;
    const uint64_t id = runtime_hash("%" PRIx64 " %u %s", runtime_machine_id(), getuid(),
                                     name && name->type == PMIX_STRING ? name->data.string : host_name);
    release(name);
    return id;
}

void runtime_unbind_thread(void)
{
    sched_setaffinity(0, sizeof processors, processors.mask);
}

void runtime_publish(const char *key, const void *value, size_t size)
{
    if (runtime_job.size > 1) {
        pmix_value_t bytes = {.type = PMIX_BYTE_OBJECT, .data.bo = {.bytes = (char *)value, .size = size}};
        check(PMIx_Put(PMIX_GLOBAL, key, &bytes), "PMIx_Put");
        return;
    }
    struct published *entry = runtime_alloc(1, sizeof *entry + size);
    *entry = (struct published){.next = entries, .key = runtime_alloc(strlen(key) + 1, 1), .size = size};
    memcpy(entry->key, key, strlen(key) + 1);
    if (size)
        memcpy(entry->value, value, size);
    entries = entry;
}

/* A get waits for that rank's first commit. It times out too, but unlike a fence it can be repeated. Time
 * limits are whole seconds, so a quicker failure has another cause, which is left for the fence to meet. */
static void await_arrival(int rank)
{
    enum { QUICK_NS = 500000000 };
    pmix_value_t *value;
    uint64_t asked;
    do {
        asked = runtime_now();
        value = get((pmix_rank_t)rank, arrived_key, false);
    } while (!value && runtime_now() - asked > QUICK_NS);
    release(value);
}

/* A rank commits after its children, so rank 0 commits last. The fence's clock starts once a whole host is in
 * it, and so one rank can hold it back for the rest. */
static void await_all_ranks(void)
{
    const struct runtime_tree tree = runtime_tree(runtime_job.rank, runtime_job.size);
    for (int i = 0; i < tree.children; i++)
        await_arrival(tree.first_child + i);
    runtime_publish(arrived_key, "", 1);
    check(PMIx_Commit(), "PMIx_Commit");
    if (runtime_job.rank > 0 && runtime_job.node_rank == 0)
        await_arrival(0);
}

void runtime_exchange(void)
{
    if (runtime_job.size == 1)
        return;
    if (!exchanged && under_our_mpiexec())
        PMIx_Lookup(&(pmix_pdata_t){.key = LAUNCHER_KEY_ALL_JOINED}, 1, NULL, 0);
    if (!exchanged && runtime_job.exchange_times_out)
        await_all_ranks();
    exchanged = true;
    pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    pmix_status_t status = PMIx_Commit();
    if (status == PMIX_SUCCESS)
        status = PMIx_Fence(NULL, 0, &collect, 1);
    if (status != PMIX_SUCCESS)
        runtime_await_verdict();
    check(status, "the exchange with the other ranks");
}

static size_t copy_value(const char *key, void *to, size_t capacity, const void *from, size_t size)
{
    if (size > capacity)
        runtime_fatal("the value of %s has %zu bytes, but at most %zu were expected", key, size, capacity);
    if (size)
        memcpy(to, from, size);
    return size;
}

size_t runtime_lookup(int peer, const char *key, void *value, size_t capacity)
{
    for (const struct published *entry = entries; entry; entry = entry->next)
        if (!strcmp(entry->key, key))
            return copy_value(key, value, capacity, entry->value, entry->size);
    pmix_value_t *found = runtime_job.size > 1 ? get((pmix_rank_t)peer, key, false) : NULL;
    if (!found || found->type != PMIX_BYTE_OBJECT)
        runtime_fatal("rank %d has published no %s", peer, key);
    size_t size = copy_value(key, value, capacity, found->data.bo.bytes, found->data.bo.size);
    release(found);
    return size;
}
