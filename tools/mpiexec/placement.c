/* Gives each rank a host. Slots are filled in order, and when they run out the list starts again. */
#include "tools/mpiexec/request.h"

#include "tools/mpiexec/binding.h"
#include "tools/mpiexec/reader.h"

#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* A machine, however many times and ways it is named. */
struct host {
    const char *name;
    bool local;
    long slots, limit; /* over all its mentions in the job's own list; 0 and UNSTATED if it has none */
    int ranks;
    int number;                /* in the plan, once it has a rank */
    const struct pool *listed; /* the last pool that named it, and where */
    int share;
    bool counted; /* among the hosts that a rank file names by number */
    long room;    /* its slots, if it is one of the job's hosts; ranks that are spawned go there */
};

/* The slots of one list of hosts, and how far they have been handed out. */
struct pool {
    struct share {
        struct host *host;
        long slots;
    } * shares;
    int count;
    long slots;
    struct share **open; /* those that take a turn in this round; the first `kept` do in the next too */
    int open_count, kept, at;
    long taken, round;
};

static struct request *request;
static struct host **universe; /* the hosts that have room */
static int universe_count;

/* Returns only if it is another MPI's setting that stands in the job's way. */
static void overrule(enum subject subject, const char *complaint)
{
    if (!reader_overrule(subject, complaint))
        die(EXIT_USAGE, "%s", complaint);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static struct host *host_named(const char *name)
{
    static void *tree;
    static char own[HOST_NAME_MAX + 1];
    static struct host local = {.name = own, .local = true, .limit = UNSTATED};
    if (!*own)
        gethostname(own, sizeof own - 1);
    struct host key = {.name = name, .limit = UNSTATED}, **found = tfind(&key, &tree, compare_names);
    if (!found) {
        key.local = hosts_is_local(name);
        found = checked(tsearch(memcpy(allocate(1, sizeof key), &key, sizeof key), &tree, compare_names));
    }
    return (*found)->local ? &local : *found;
}

static void add_room(struct host *host, long slots)
{
    if (slots && !host->room) {
        universe = grow(universe, universe_count, sizeof(struct host *));
        universe[universe_count++] = host;
    }
    host->room += slots;
}

static void note_limits(const struct host_list *list)
{
    for (const struct host_entry *entry = list->entries; entry < list->entries + list->count; entry++) {
        struct host *host = host_named(entry->name);
        host->slots += entry->slots == UNSTATED ? 1 : entry->slots;
        if (entry->max_slots != UNSTATED)
            host->limit = (host->limit == UNSTATED ? 0 : host->limit) + entry->max_slots;
    }
}

static struct pool *make_pool(const struct host_list *list)
{
    struct pool *pool = allocate(1, sizeof *pool);
    pool->shares = allocate((size_t)list->count, sizeof *pool->shares);
    pool->open = allocate((size_t)list->count, sizeof(struct share *));
    for (const struct host_entry *entry = list->entries; entry < list->entries + list->count; entry++) {
        struct host *host = host_named(entry->name);
        if (host->limit != UNSTATED && request->per_host > host->limit &&
            reader_overrule(SUBJECT_SPREAD,
                            text_format("it exceeds the max_slots of %s; raise them", host->name))) {
            request->per_host = 0;
            return make_pool(list);
        }
        long slots = entry->slots;
        if (slots == UNSTATED) /* -host picks from the host file or the allocation, with its slots */
            slots = list != &request->hosts && host->slots && host->listed != pool ? host->slots : 1;
        if (request->not_here && host->local)
            slots = 0;
        else if (request->one_per_mention)
            slots = 1;
        if (host->listed != pool || (!request->per_host && !request->map_stride)) {
            host->listed = pool;
            host->share = pool->count++;
        }
        struct share *share = &pool->shares[host->share];
        pool->slots -= share->slots;
        *share = (struct share){host, request->per_host && slots ? request->per_host : share->slots + slots};
        pool->slots += share->slots;
    }
    if (pool->slots || !request->not_here || request->rank_file.count)
        return pool;
    overrule(SUBJECT_LOCAL_HOST,
             "the hosts have no slots, once this one is left out; name another with -host");
    request->not_here = false;
    return make_pool(list);
}

static struct host *take_slot(struct pool *pool)
{
    long stride = request->map_stride ? request->map_stride : STRIDE_ALL;
    for (bool afresh = false;; pool->at++, pool->taken = 0) {
        if (pool->at == pool->open_count) {
            pool->open_count = pool->kept;
            pool->at = pool->kept = 0;
            pool->round++;
        }
        if (!pool->open_count) {
            if (afresh)
                return NULL;
            afresh = true;
            for (pool->round = 0; pool->open_count < pool->count; pool->open_count++)
                pool->open[pool->open_count] = &pool->shares[pool->open_count];
        }
        struct share *share = pool->open[pool->at];
        if (pool->round * stride + pool->taken >= share->slots || share->host->ranks == share->host->limit)
            continue;
        if (pool->taken++ < stride)
            return share->host;
        pool->open[pool->kept++] = share;
    }
}

static int compare_ranks(const void *a, const void *b)
{
    return ((const struct host_entry *)a)->rank - ((const struct host_entry *)b)->rank;
}

/* Of a program that follows `placed` ranks. */
static long ranks_of(const struct demand *demand, long placed, long slots)
{
    if (demand->ranks || (request->plan.program_count > 1 && !demand->hosts.count))
        return demand->ranks ? demand->ranks : 1;
    if (!request->rank_file.count)
        return slots;
    return request->rank_file.count > placed ? request->rank_file.count - placed : 1;
}

/* Puts the lines in the order of the ranks, and names the hosts +nN. Returns NULL, or a complaint. */
static char *resolve_rank_file(const struct host_list *common)
{
    struct strings names = {.items = allocate((size_t)common->count, sizeof(char *))};
    for (int i = 0; i < common->count; i++) {
        struct host *host = host_named(common->entries[i].name);
        if (!host->counted)
            names.items[names.count++] = common->entries[i].name;
        host->counted = true;
    }
    long size = 0;
    for (int program = 0; program < request->plan.program_count; program++)
        size += ranks_of(&request->demands[program], size, 0);
    const struct host_list *file = &request->rank_file;
    qsort(file->entries, (size_t)file->count, sizeof *file->entries, compare_ranks);
    for (int rank = 0; rank < size; rank++) {
        struct host_entry *entry = &file->entries[rank];
        if (rank == file->count || entry->rank != rank)
            return text_format("the rank file has no line for rank %d; give each rank one", rank);
        if (rank + 1 < file->count && entry[1].rank == rank)
            return text_format("the rank file has two lines for rank %d; give each rank one", rank);
        if (*entry->name != '+')
            continue;
        long number = text_number(entry->name + strlen("+n"), names.count - 1);
        if (number < 0)
            return text_format("the rank file names host %s, but the job's last is +n%d; give more hosts",
                               entry->name, names.count - 1);
        entry->name = names.items[number];
    }
    return NULL;
}

static struct host *take_host(struct pool *pool)
{
    struct plan *plan = &request->plan;
    if (request->rank_file.count) {
        const struct host_entry *entry = &request->rank_file.entries[plan->size];
        if (plan->places_by_rank)
            strings_add(&plan->places, entry->place ? entry->place : "");
        return host_named(entry->name);
    }
    struct host *host;
    while (!(host = take_slot(pool))) {
        overrule(SUBJECT_HOSTS,
                 text_format("there is no room for rank %d: every host is at its max_slots; raise them",
                             plan->size));
        for (int i = 0; i < pool->count; i++)
            pool->shares[i].host->limit = UNSTATED;
    }
    return host;
}

/* Keeps the number of ranks on each host, and has the hosts take turns at the rank stride. */
static void renumber(struct placement *ranks, int count)
{
    int *turns = allocate((size_t)request->plan.hosts.count, sizeof *turns);
    long *keys = allocate((size_t)count, sizeof *keys);
    for (int i = 0; i < count; i++)
        keys[i] = (long)(turns[ranks[i].host]++ / request->rank_stride) * RANKS_MAX + ranks[i].host;
    qsort(keys, (size_t)count, sizeof *keys, compare_longs);
    for (int i = 0; i < count; i++)
        ranks[i].host = (int)(keys[i] % RANKS_MAX);
    free(keys);
    free(turns);
}

static void show_hosts(const struct pool *pool)
{
    for (const struct share *share = pool->shares; share < pool->shares + pool->count; share++)
        fprintf(stderr, "mpiexec: host %s has slots=%ld\n", share->host->name, share->slots);
}

static void place(struct pool *pool, int program, long ranks)
{
    struct plan *plan = &request->plan;
    if (ranks > RANKS_MAX - plan->size)
        die(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);
    if (!pool->slots && !request->rank_file.count)
        die(EXIT_USAGE, "the hosts have no slots");
    for (long i = 0; i < ranks; i++) {
        struct host *host = take_host(pool);
        add_room(host, request->rank_file.count || !host->room);
        if (!host->ranks++) {
            host->number = plan->hosts.count;
            strings_add(&plan->hosts, host->name);
        }
        if (host->local)
            request->launch.local_host = host->number;
        plan->ranks = grow(plan->ranks, plan->size, sizeof *plan->ranks);
        plan->ranks[plan->size++] = (struct placement){host->number, program};
    }
    if (request->rank_stride && !request->rank_file.count)
        renumber(plan->ranks + plan->size - ranks, (int)ranks);
}

void placement_make(struct request *job_request)
{
    request = job_request;
    struct plan *plan = &request->plan;
    request->launch.local_host = -1;
    note_limits(&request->hosts);

    /* Programs that name no hosts share the job's, or else the first program's, or else this one. */
    const struct host_list *common = request->hosts.count ? &request->hosts : &request->demands[0].hosts;
    struct host_entry here = {.name = "localhost", .slots = 1, .max_slots = UNSTATED};
    if (!common->count) {
        here.slots = binding_slots(plan);
        here.slots = plan->width < here.slots ? here.slots / (plan->width ? plan->width : 1) : 1;
    }
    const struct host_list *hosts = common->count ? common : &(struct host_list){&here, 1};
    const char *complaint = request->rank_file.count ? resolve_rank_file(hosts) : NULL;
    if (complaint) {
        overrule(SUBJECT_SPREAD, complaint);
        request->rank_file.count = plan->places_by_rank = 0;
    }
    struct pool *shared = make_pool(hosts);
    long slots = request->rank_file.count ? request->rank_file.count : shared->slots;
    if (request->show_hosts)
        show_hosts(shared);
    for (int i = 0; i < shared->count && !request->rank_file.count; i++)
        add_room(shared->shares[i].host, shared->shares[i].slots);
    for (int program = 0; program < plan->program_count; program++) {
        const struct demand *demand = &request->demands[program];
        struct pool *pool =
            demand->hosts.count && &demand->hosts != common ? make_pool(&demand->hosts) : shared;
        if (request->show_hosts && pool != shared)
            show_hosts(pool);
        slots += pool == shared || request->hosts.count ? 0 : pool->slots;
        place(pool, program, ranks_of(demand, plan->size, pool->slots));
    }

    if (request->within_slots && plan->size > slots)
        overrule(
            SUBJECT_OVERSUBSCRIPTION,
            text_format("%d ranks do not fit in %ld slots, and oversubscribing is forbidden; give more slots",
                        plan->size, slots));
    if (plan->input_rank >= plan->size)
        die(EXIT_USAGE, "--stdin names rank %d, but the last is %d", plan->input_rank, plan->size - 1);
    if (plan->input_rank == UNSTATED)
        plan->input_rank = plan->size;
    if (!plan->universe_size)
        plan->universe_size = slots > plan->size && slots <= INT_MAX ? (int)slots : plan->size;
}

/* The first with a free slot, or else the one that is least overfull. */
static struct host *roomiest_host(void)
{
    struct host *best = NULL;
    for (int i = 0; i < universe_count && !(best && best->ranks < best->room); i++) {
        struct host *host = universe[i];
        if (host->ranks != host->limit && (!best || host->ranks * best->room < best->ranks * host->room))
            best = host;
    }
    return best;
}

char *placement_add(struct plan *plan, struct launch *launch, const struct host_list *hosts, long ranks)
{
    request->not_here = request->one_per_mention = false; /* these were about the first job */
    request->per_host = 0;
    struct pool *pool = hosts->count ? make_pool(hosts) : NULL;
    for (; ranks > 0; ranks--) {
        struct host *host = pool ? take_slot(pool) : roomiest_host();
        if (!host)
            return text_format("there is no room for rank %d: every host is at its max_slots", plan->size);
        if (request->within_slots && host->room && host->ranks >= host->room)
            return text_format("there is no free slot for rank %d, and oversubscribing is forbidden",
                               plan->size);
        if (host->number >= plan->hosts.count || strcmp(plan->hosts.items[host->number], host->name) != 0) {
            host->number = plan->hosts.count;
            strings_add(&plan->hosts, host->name);
        }
        if (host->local)
            launch->local_host = host->number;
        host->ranks++;
        plan->ranks = grow(plan->ranks, plan->size, sizeof *plan->ranks);
        plan->ranks[plan->size++] = (struct placement){host->number, plan->program_count - 1};
    }
    return NULL;
}

void placement_remove(const struct plan *plan)
{
    for (int rank = 0; rank < plan->size; rank++)
        host_named(plan->hosts.items[plan->ranks[rank].host])->ranks--;
}
