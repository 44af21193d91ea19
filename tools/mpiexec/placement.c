/* Gives each rank a host. Slots are filled in order, and when they run out the list starts again. */
#include "tools/mpiexec/options.h"

#include "tools/mpiexec/binding.h"

#include <limits.h>
#include <search.h>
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
};

/* The slots of one list of hosts, and how far they have been handed out. */
struct pool {
    struct share {
        struct host *host;
        long slots;
    } * shares;
    int count, at;
    long slots, widest;
    long taken, round;
};

static struct request *request;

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
    if (found)
        return *found;
    if (hosts_is_local(name))
        return &local;
    struct host *host = memcpy(allocate(1, sizeof key), &key, sizeof key);
    if (!tsearch(host, &tree, compare_names))
        die(EXIT_FAILURE, "out of memory");
    return host;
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
    for (const struct host_entry *entry = list->entries; entry < list->entries + list->count; entry++) {
        struct host *host = host_named(entry->name);
        long slots = entry->slots;
        if (slots == UNSTATED) /* -host picks from the host file or the allocation, with its slots */
            slots = list != &request->hosts && host->slots && host->listed != pool ? host->slots : 1;
        if (host->listed != pool || (!request->per_host && !request->by_host)) {
            host->listed = pool;
            host->share = pool->count++;
        }
        struct share *share = &pool->shares[host->share];
        pool->slots -= share->slots;
        *share = (struct share){host, request->per_host && slots ? request->per_host : share->slots + slots};
        pool->slots += share->slots;
        pool->widest = share->slots > pool->widest ? share->slots : pool->widest;
    }
    return pool;
}

static struct host *take_slot(struct pool *pool)
{
    for (long passed = 0; pool->slots && passed <= 2L * pool->count; passed++) {
        const struct share *share = &pool->shares[pool->at];
        long turn = request->by_host ? pool->round < share->slots : share->slots;
        if (pool->taken < turn && share->host->ranks != share->host->limit) {
            pool->taken++;
            return share->host;
        }
        pool->taken = 0;
        pool->at = (pool->at + 1) % pool->count;
        if (!pool->at) /* after a round that found nothing, the next starts afresh */
            pool->round = passed + 1 >= pool->count ? 0 : (pool->round + 1) % pool->widest;
    }
    return NULL;
}

static void place(struct pool *pool, int program, long ranks)
{
    struct plan *plan = &request->plan;
    if (ranks > RANKS_MAX - plan->size)
        die(EXIT_USAGE, "a job can have at most %d ranks", RANKS_MAX);
    if (!pool->slots)
        die(EXIT_USAGE, "the hosts have no slots");
    while (ranks--) {
        struct host *host = take_slot(pool);
        if (!host)
            die(EXIT_USAGE, "there is no room for rank %d: every host is at its max_slots", plan->size);
        if (!host->ranks++) {
            host->number = plan->hosts.count;
            strings_add(&plan->hosts, host->name);
        }
        if (host->local)
            request->launch.local_host = host->number;
        plan->ranks = grow(plan->ranks, plan->size, sizeof *plan->ranks);
        plan->ranks[plan->size++] = (struct placement){host->number, program};
    }
}

void placement_make(struct request *job_request)
{
    request = job_request;
    struct plan *plan = &request->plan;
    request->launch.local_host = -1;
    note_limits(&request->hosts);

    /* Programs that name no hosts share the job's, or else the first program's, or else this one. */
    const struct host_list *common = request->hosts.count ? &request->hosts : &request->demands[0].hosts;
    struct host_entry here = {"localhost", 1, UNSTATED};
    if (!common->count && (!request->demands[0].ranks || request->within_slots)) {
        here.slots = binding_count(plan->bind_to == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE);
        here.slots = plan->width < here.slots ? here.slots / (plan->width ? plan->width : 1) : 1;
    }
    struct pool *shared = make_pool(common->count ? common : &(struct host_list){&here, 1});
    long slots = shared->slots;
    for (int program = 0; program < plan->program_count; program++) {
        const struct demand *demand = &request->demands[program];
        struct pool *pool =
            demand->hosts.count && &demand->hosts != common ? make_pool(&demand->hosts) : shared;
        slots += pool == shared || request->hosts.count ? 0 : pool->slots;
        bool fills = plan->program_count == 1 || demand->hosts.count;
        place(pool, program, demand->ranks ? demand->ranks : fills ? pool->slots : 1);
    }

    if (request->within_slots && plan->size > slots)
        die(EXIT_USAGE, "%d ranks do not fit in %ld slots, and oversubscribing is forbidden", plan->size,
            slots);
    if (plan->input_rank >= plan->size)
        die(EXIT_USAGE, "--stdin names rank %d, but the last is %d", plan->input_rank, plan->size - 1);
    if (plan->input_rank == UNSTATED)
        plan->input_rank = plan->size;
    if (!plan->universe_size)
        plan->universe_size = slots > plan->size && slots <= INT_MAX ? (int)slots : plan->size;
}
