/* Chooses each rank's processors, among those that the daemon was given. */
#include "tools/mpiexec/binding.h"

#include "tools/mpiexec/this_host.h"

#include <hwloc/glibc-sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hwloc_topology_t topology;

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

static void report(int index, hwloc_const_cpuset_t set)
{
    char list[1024];
    hwloc_bitmap_list_snprintf(list, sizeof list, set);
    int rank = this_host.ranks[index];
    char *line =
        text_format("mpiexec: rank %d on %s is %s%s\n", rank, this_host.plan.hosts.items[this_host.host],
                    *list ? "bound to processors " : "not bound", list);
    link_send(&this_host.link, (struct message){MESSAGE_OUTPUT, rank, STDERR_FILENO, line, strlen(line)});
    free(line);
}

bool binding_choose(int index, const struct strings *environment, struct launcher_processors *processors)
{
    const struct plan *plan = &this_host.plan;
    hwloc_cpuset_t set = hwloc_bitmap_alloc();
    bool fits = (long)this_host.rank_count * (plan->width ? plan->width : 1) <= count(HWLOC_OBJ_PU);
    if (plan->bind_to > LEVEL_NONE ||
        (plan->bind_to == LEVEL_DEFAULT && fits && (plan->map_by || plan->width)))
        deal_out(set, index);
    else if (plan->bind_to == LEVEL_DEFAULT && fits)
        share_out(set, index, strings_lookup(environment, "OMP_NUM_THREADS"));
    if (plan->report_bindings)
        report(index, set);
    hwloc_cpuset_to_glibc_sched_affinity(topology, set, processors->mask, sizeof *processors);
    bool bound = !hwloc_bitmap_iszero(set);
    hwloc_bitmap_free(set);
    return bound;
}
