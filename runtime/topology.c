/* Answers questions about the hardware through hwloc. Loading takes milliseconds, so start-up never asks. */
#include "runtime/topology.h"

#include "runtime/runtime.h"

#include <hwloc.h>
#include <pthread.h>
#include <strings.h>

#define SCHEME "hwloc://"

static const struct level {
    hwloc_obj_type_t type;
    const char *name;
} known[] = {
    {HWLOC_OBJ_MACHINE, SCHEME "Machine"},
    {HWLOC_OBJ_PACKAGE, SCHEME "Package"},
    {HWLOC_OBJ_NUMANODE, SCHEME "NUMANode"},
    {HWLOC_OBJ_DIE, SCHEME "Die"},
    {HWLOC_OBJ_L3CACHE, SCHEME "L3Cache"},
    {HWLOC_OBJ_L2CACHE, SCHEME "L2Cache"},
    {HWLOC_OBJ_L1CACHE, SCHEME "L1Cache"},
    {HWLOC_OBJ_CORE, SCHEME "Core"},
    {HWLOC_OBJ_PU, SCHEME "PU"},
};

static hwloc_topology_t topology;
static struct level levels[sizeof known / sizeof *known];
static int level_count;

static void load(void)
{
    if (hwloc_topology_init(&topology) ||
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) ||
        hwloc_topology_load(topology))
        runtime_fatal("hwloc cannot read this host's topology");
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (hwloc_get_nbobjs_by_type(topology, known[i].type) > 0)
            levels[level_count++] = known[i];
}

int topology_level_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return level_count;
}

const char *topology_level_name(int level)
{
    return level >= 0 && level < topology_level_count() ? levels[level].name : NULL;
}

int topology_level_find(const char *name)
{
    hwloc_obj_type_t type;
    if (!strncasecmp(name, SCHEME, sizeof SCHEME - 1))
        name += sizeof SCHEME - 1;
    if (!strcasecmp(name, "hwthread"))
        name = "PU";
    if (hwloc_type_sscanf(name, &type, NULL, 0))
        return -1;
    for (int level = 0; level < topology_level_count(); level++)
        if (levels[level].type == type)
            return level;
    return -1;
}

int topology_instance(int level)
{
    if (!topology_level_name(level))
        return -1;
    int instance = -1;
    hwloc_cpuset_t bound = hwloc_bitmap_alloc();
    /* The thread's binding, since the process's would include the unbound helper thread. */
    if (bound && !hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD)) {
        hwloc_obj_t object = NULL;
        while (instance < 0 && (object = hwloc_get_next_obj_by_type(topology, levels[level].type, object)))
            if (hwloc_bitmap_isincluded(bound, object->cpuset))
                instance = (int)object->logical_index;
    }
    hwloc_bitmap_free(bound);
    return instance;
}
