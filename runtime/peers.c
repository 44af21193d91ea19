/* Names this job and its nodes, and grows the tables that have an entry for each peer. */
#include "runtime/peers.h"
#include "runtime/settings.h"

static const char job_key[] = "oriel.job", host_key[] = "oriel.host";

static struct table {
    struct table *next;
    void **entries;
    size_t entry_size;
} * tables;
static struct peer_identity self, *guests; /* by peer, less the job's size */
static uint64_t *node_names;

void peer_table_open(void *table, size_t entry_size)
{
    struct table *record = runtime_alloc(1, sizeof *record);
    *record = (struct table){tables, table, entry_size};
    tables = record;
    *record->entries = runtime_alloc((size_t)runtime_job.peer_count, entry_size);
}

void peer_table_close(void *table)
{
    struct table **link = &tables;
    while ((*link)->entries != table)
        link = &(*link)->next;
    struct table *record = *link;
    *link = record->next;
    free(*record->entries);
    *record->entries = NULL;
    free(record);
}

/* Only what no rank could find out later is published, and by as few as can. */
void peers_start(void)
{
    if (runtime_job.rank == 0)
        runtime_publish(job_key, &(uint64_t){runtime_random()}, sizeof(uint64_t));
    if (runtime_job.node_rank == 0 && runtime_job.host_count > 1)
        runtime_publish(host_key, &(uint64_t){runtime_host_id()}, sizeof(uint64_t));
}

void peers_finish(void)
{
    free(guests);
    free(node_names);
    guests = NULL;
    node_names = NULL;
}

/* A node that ORIEL_NODE_SIZE has cut out belongs to its job alone. */
const struct peer_identity *peer_self(void)
{
    struct runtime_job *job = &runtime_job;
    if (job->name)
        return &self;
    runtime_lookup(0, job_key, &job->name, sizeof job->name);
    job->name = job->name >> 2 | UINT64_C(1) << 62; /* far from 0 and from overflow, for comm_context_new */
    self = (struct peer_identity){job->name, runtime_host_id(), .rank = job->rank, .job_size = job->size};
    (void)snprintf(self.host_name, sizeof self.host_name, "%s", job->host);
    node_names = runtime_alloc((size_t)job->node_count, sizeof *node_names);
    const bool cut = setting_number(SETTING_NODE_SIZE, INT_MAX);
    for (int rank = 0, node = 0; node < job->node_count; rank++) {
        if (job->node_of[rank] != node)
            continue;
        if (cut || job->host_count == 1)
            node_names[node] = cut ? job->name + (uint64_t)node : self.host;
        else
            runtime_lookup(rank, host_key, &node_names[node], sizeof *node_names);
        node++;
    }
    self.node = node_names[job->node_of[job->rank]];
    return &self;
}

static int add_job(const struct peer_identity *member)
{
    const int first = runtime_job.peer_count;
    if (member->job_size > (1 << PEER_BITS) - first)
        runtime_fatal("a process can meet at most %d others", 1 << PEER_BITS);
    const size_t added = (size_t)member->job_size, count = (size_t)first + added;
    for (const struct table *table = tables; table; table = table->next) {
        char *entries = *table->entries = runtime_realloc(*table->entries, count, table->entry_size);
        memset(entries + (size_t)first * table->entry_size, 0, added * table->entry_size);
    }
    guests = runtime_realloc(guests, count - (size_t)runtime_job.size, sizeof *guests);
    runtime_job.node_of = runtime_realloc(runtime_job.node_of, count, sizeof(int));
    for (int rank = 0; rank < member->job_size; rank++) {
        guests[first + rank - runtime_job.size] = (struct peer_identity){member->job, .rank = rank};
        runtime_job.node_of[first + rank] = -1;
    }
    runtime_job.peer_count = (int)count;
    return first;
}

static int node_named(uint64_t name)
{
    for (int node = 0; node < runtime_job.node_count; node++)
        if (node_names[node] == name)
            return node;
    node_names = runtime_realloc(node_names, (size_t)runtime_job.node_count + 1, sizeof *node_names);
    node_names[runtime_job.node_count] = name;
    return runtime_job.node_count++;
}

int peer_admit(const struct peer_identity *identity)
{
    if (identity->job == peer_self()->job)
        return identity->rank;
    int last = runtime_job.peer_count - 1; /* of each job in turn, the latest first */
    while (peer_is_guest(last) && peer_guest(last)->job != identity->job)
        last -= peer_guest(last)->rank + 1;
    const int peer =
        identity->rank + (peer_is_guest(last) ? last - peer_guest(last)->rank : add_job(identity));
    guests[peer - runtime_job.size] = *identity;
    runtime_job.node_of[peer] = node_named(identity->node);
    return peer;
}

const struct peer_identity *peer_guest(int peer)
{
    return &guests[peer - runtime_job.size];
}

bool peer_precedes(int a, int b)
{
    const uint64_t job_a = peer_is_guest(a) ? peer_guest(a)->job : runtime_job.name,
                   job_b = peer_is_guest(b) ? peer_guest(b)->job : runtime_job.name;
    return job_a == job_b ? a < b : job_a < job_b;
}
