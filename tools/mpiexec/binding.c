/* Chooses each rank's processors, among those that the daemon was given. */
#include "tools/mpiexec/binding.h"

#include "tools/mpiexec/places.h"
#include "tools/mpiexec/this_host.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hwloc_topology_t topology;
static long *order; /* with --rank-by, for each rank of the host: a sort key times RANKS_MAX, plus its turn */

hwloc_topology_t binding_topology(void)
{
    if (topology)
        return topology;
    /* hwloc's plugins find only I/O devices, and take longer to load than the rest of a job's start. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (hwloc_topology_init(&topology))
        die(EXIT_FAILURE, "hwloc cannot start");
    unsetenv("HWLOC_PLUGINS_PATH");
    /* Its x86 component would migrate to every processor in turn, to learn what Linux has told it. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology))
        die(EXIT_FAILURE, "hwloc cannot read this host's topology");
    hwloc_cpuset_t given = hwloc_bitmap_alloc();
    if (!hwloc_get_cpubind(topology, given, HWLOC_CPUBIND_THREAD))
        hwloc_topology_restrict(topology, given, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
    hwloc_bitmap_free(given);
    return topology;
}

static int count(hwloc_obj_type_t type)
{
    return hwloc_get_nbobjs_by_type(binding_topology(), type);
}

/* A level that this host lacks stands for the nearest that it has. */
static hwloc_obj_type_t type_of(int level)
{
    static const hwloc_obj_type_t types[LEVEL_COUNT] = {
        [LEVEL_DEFAULT] = HWLOC_OBJ_CORE,    [LEVEL_HWTHREAD] = HWLOC_OBJ_PU,
        [LEVEL_CORE] = HWLOC_OBJ_CORE,       [LEVEL_L1CACHE] = HWLOC_OBJ_L1CACHE,
        [LEVEL_L2CACHE] = HWLOC_OBJ_L2CACHE, [LEVEL_L3CACHE] = HWLOC_OBJ_L3CACHE,
        [LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,   [LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE};
    if (count(types[level]) > 0)
        return types[level];
    if (level >= LEVEL_L3CACHE)
        return HWLOC_OBJ_MACHINE;
    return count(HWLOC_OBJ_CORE) > 0 ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
}

int binding_count(int level)
{
    return count(type_of(level));
}

/* Adds `width` objects from the first-th of those that touch `domain`, starting again when they run out. */
static void add_objects(hwloc_cpuset_t set, hwloc_const_cpuset_t domain, hwloc_obj_type_t type, long first,
                        int width)
{
    hwloc_obj_t *objects = allocate((size_t)count(type), sizeof(hwloc_obj_t));
    int found = 0;
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_type(topology, type, object));)
        if (hwloc_bitmap_intersects(object->cpuset, domain))
            objects[found++] = object;
    for (int i = 0; i < width && i < found; i++)
        hwloc_bitmap_or(set, set, objects[(first + i) % found]->cpuset);
    free(objects);
}

/* Each rank gets an equal share of the cores, so that its threads have room and no core idles. */
static void share_out(hwloc_cpuset_t set, int index, const char *threads)
{
    int ranks = this_host.rank_count;
    /* More threads than the share holds are better off anywhere. */
    if (threads && strtol(threads, NULL, 10) > count(HWLOC_OBJ_PU) / ranks)
        return;
    hwloc_obj_type_t type = count(HWLOC_OBJ_CORE) >= ranks ? HWLOC_OBJ_CORE : HWLOC_OBJ_PU;
    add_objects(set, hwloc_topology_get_topology_cpuset(topology), type, (long)index * count(type) / ranks,
                count(type) / ranks);
}

/* Ranks are dealt round the map-by objects, and take the bind-to objects of each in turn. */
static void deal_out(hwloc_cpuset_t set, int index)
{
    const struct plan *plan = &this_host.plan;
    int map_by = plan->map_by, bind_to = plan->bind_to;
    if (bind_to == LEVEL_DEFAULT)
        bind_to = plan->width && map_by != LEVEL_HWTHREAD ? LEVEL_CORE : map_by;
    hwloc_obj_type_t domains = map_by > bind_to || !plan->width ? type_of(map_by) : HWLOC_OBJ_MACHINE;
    if (map_by == LEVEL_DEFAULT)
        domains = HWLOC_OBJ_MACHINE;
    int width = plan->width ? plan->width : 1, domain_count = count(domains) > 0 ? count(domains) : 1;
    int domain = index % domain_count, turn = index / domain_count;
    if (plan->domain_ranks) {
        domain = index / plan->domain_ranks % domain_count;
        turn = index % plan->domain_ranks;
    }
    add_objects(set, hwloc_get_obj_by_type(topology, domains, (unsigned)domain)->cpuset, type_of(bind_to),
                (long)turn * width, width);
}

/* Adds the processors of a place. False if some are missing here. */
static bool add_place(hwloc_cpuset_t set, const char *place, const struct plan *plan)
{
    hwloc_obj_type_t unit = type_of(plan->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE);
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    hwloc_cpuset_t named = hwloc_bitmap_alloc();
    struct place_range range = {0};
    bool whole = true;
    while (places_next(&place, &range)) {
        hwloc_obj_t within = range.package < 0 ? hwloc_get_root_obj(topology)
                                               : hwloc_get_obj_by_type(topology, type_of(LEVEL_PACKAGE),
                                                                       (unsigned)range.package);
        int number = 0, found = 0;
        for (hwloc_obj_t object = NULL;
             within && (object = hwloc_get_next_obj_inside_cpuset_by_type(
                            topology, within->cpuset, range.physical ? HWLOC_OBJ_PU : unit, object));
             number++) {
            int at = range.physical ? (int)object->os_index : number;
            if (at >= range.first && at <= range.last) {
                hwloc_bitmap_or(named, named, object->cpuset);
                found++;
            }
        }
        whole &= range.last == PLACES_ALL ? found > 0 : found > range.last - range.first;
    }
    if (range.excluded)
        hwloc_bitmap_andnot(named, all, named);
    hwloc_bitmap_or(set, set, named);
    whole = range.excluded ? !hwloc_bitmap_iszero(named) : whole;
    hwloc_bitmap_free(named);
    return whole;
}

int binding_slots(const struct plan *plan)
{
    hwloc_obj_type_t unit =
        type_of(plan->hwthreads || plan->bind_to == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE);
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    int slots = 0;
    if (plan->cpu_set)
        add_place(set, plan->cpu_set, plan);
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_covering_cpuset_by_type(topology, set, unit, object));)
        slots++;
    hwloc_bitmap_free(set);
    return slots ? slots : count(unit);
}

/* Frees the text. */
static void say(int index, char *text)
{
    int rank = this_host.ranks[index];
    char *line =
        text_format("mpiexec: rank %d on %s %s\n", rank, this_host.plan.hosts.items[this_host.host], text);
    link_send(&this_host.link, (struct message){MESSAGE_OUTPUT, rank, STDERR_FILENO, line, strlen(line)});
    free(line);
    free(text);
}

static const char *list_of(hwloc_const_cpuset_t set)
{
    static char list[1024];
    hwloc_bitmap_list_snprintf(list, sizeof list, set);
    return list;
}

static void say_missing(int index, const char *place)
{
    bool physical = strpbrk(place, "pP");
    say(index, text_format("cannot have all of the %s %s: name some of the %d that the job has there, which "
                           "are processors %s",
                           physical ? "processors" : "cores", place + (*place == 'p'),
                           binding_count(physical || this_host.plan.hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE),
                           list_of(hwloc_topology_get_topology_cpuset(topology))));
}

/* NULL unless the rank has a place of its own. */
static const char *place_of(int index)
{
    const struct plan *plan = &this_host.plan;
    if (!plan->places.count || plan->bind_to == LEVEL_NONE)
        return NULL;
    const char *place =
        plan->places.items[(plan->places_by_rank ? this_host.ranks[index] : index) % plan->places.count];
    return *place ? place : NULL;
}

/* The processors of the turn-th rank that is mapped to this host. */
static void map(hwloc_cpuset_t set, int turn, const char *threads)
{
    const struct plan *plan = &this_host.plan;
    bool fits = (long)this_host.rank_count * (plan->width ? plan->width : 1) <= count(HWLOC_OBJ_PU);
    if (plan->bind_to > LEVEL_NONE ||
        (plan->bind_to == LEVEL_DEFAULT && fits && (plan->map_by || plan->width)))
        deal_out(set, turn);
    else if (plan->bind_to == LEVEL_DEFAULT && fits)
        share_out(set, turn, threads);
}

/* Sorts what was mapped by the object that it starts in: all of one first, or one of each in a round. */
static void order_ranks(void)
{
    bool in_rounds = this_host.plan.rank_by > LEVEL_CORE;
    hwloc_obj_type_t type = in_rounds ? type_of(this_host.plan.rank_by) : HWLOC_OBJ_PU;
    int *rounds = allocate((size_t)count(type), sizeof *rounds);
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    order = allocate((size_t)this_host.rank_count, sizeof *order);
    for (int turn = 0; turn < this_host.rank_count; turn++) {
        hwloc_bitmap_zero(set);
        map(set, turn, NULL);
        hwloc_obj_t object = hwloc_get_next_obj_covering_cpuset_by_type(topology, set, type, NULL);
        long at = object ? (long)object->logical_index : 0, round = in_rounds ? rounds[at]++ : 0;
        order[turn] = (round * count(type) + at) * RANKS_MAX + turn;
    }
    qsort(order, (size_t)this_host.rank_count, sizeof *order, compare_longs);
    hwloc_bitmap_free(set);
    free(rounds);
}

/* The ranks inherit it. */
static void bind_memory(const struct plan *plan)
{
    hwloc_nodeset_t nodes = hwloc_bitmap_alloc();
    if (hwloc_bitmap_list_sscanf(nodes, plan->memory_nodes) ||
        hwloc_set_membind(topology, nodes, plan->interleaved ? HWLOC_MEMBIND_INTERLEAVE : HWLOC_MEMBIND_BIND,
                          HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT))
        say(0, text_format("cannot have its memory on NUMA nodes %s: %s; numactl -H lists them",
                           plan->memory_nodes, strerror(errno)));
    hwloc_bitmap_free(nodes);
}

void binding_prepare(void)
{
    const struct plan *plan = &this_host.plan;
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    binding_topology();
    if (*plan->memory_nodes)
        bind_memory(plan);
    if (*plan->cpu_set && !add_place(set, plan->cpu_set, plan))
        say_missing(0, plan->cpu_set);
    if (!hwloc_bitmap_iszero(set)) {
        hwloc_set_cpubind(topology, set, HWLOC_CPUBIND_THREAD);
        hwloc_topology_restrict(topology, set, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS);
    }
    if (plan->rank_by)
        order_ranks();
    /* Ranks stop spinning when they outnumber the job's processors, which places may narrow. */
    hwloc_bitmap_zero(set);
    int placed = 0;
    while (placed < this_host.rank_count && place_of(placed) && add_place(set, place_of(placed), plan))
        placed++;
    if (placed == this_host.rank_count)
        hwloc_cpuset_to_glibc_sched_affinity(topology, set, this_host.processors.mask,
                                             sizeof this_host.processors);
    else
        sched_getaffinity(0, sizeof this_host.processors, this_host.processors.mask);
    hwloc_bitmap_free(set);
}

bool binding_choose(int index, const struct strings *environment, struct launcher_processors *processors)
{
    const struct plan *plan = &this_host.plan;
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    if (!place_of(index))
        map(set, order ? (int)(order[index] % RANKS_MAX) : index,
            strings_lookup(environment, "OMP_NUM_THREADS"));
    else if (!add_place(set, place_of(index), plan))
        say_missing(index, place_of(index));
    if (*plan->cpu_set && hwloc_bitmap_iszero(set))
        hwloc_bitmap_copy(set, hwloc_topology_get_topology_cpuset(topology));
    bool bound = !hwloc_bitmap_iszero(set);
    if (plan->report_bindings)
        say(index, text_format("is %s%s", bound ? "bound to processors " : "not bound", list_of(set)));
    hwloc_cpuset_to_glibc_sched_affinity(topology, set, processors->mask, sizeof *processors);
    hwloc_bitmap_free(set);
    return bound;
}
