/* Answers questions about the hardware through hwloc. Loading takes milliseconds, so start-up asks only
 * on a host with several adapters. */
#include "runtime/topology.h"

#include "runtime/runtime.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>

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
static struct level levels[COUNT_OF(known)];
static int level_count;

static hwloc_topology_t load_machine(enum hwloc_type_filter_e pci_devices)
{
    hwloc_topology_t machine;
    if (hwloc_topology_init(&machine) ||
        hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) ||
        hwloc_topology_set_type_filter(machine, HWLOC_OBJ_PCI_DEVICE, pci_devices) ||
        hwloc_topology_load(machine))
        runtime_fatal("hwloc cannot read this host's topology");
    return machine;
}

static void load(void)
{
    topology = load_machine(HWLOC_TYPE_FILTER_KEEP_NONE);
    for (size_t i = 0; i < COUNT_OF(known); i++)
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

/* The depth of the smallest part of the machine that holds both: 0 is the whole, or unknown. */
static int nearness(hwloc_topology_t machine, const struct topology_device *device,
                    const struct launcher_processors *binding)
{
    hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(machine, device->pci_address), part = NULL;
    hwloc_cpuset_t bound = hwloc_bitmap_alloc();
    if (card && bound) {
        hwloc_cpuset_from_glibc_sched_affinity(machine, bound, binding->mask, sizeof binding->mask);
        part = hwloc_get_non_io_ancestor_obj(machine, card);
        while (part && !hwloc_bitmap_isincluded(bound, part->cpuset))
            part = part->parent;
    }
    hwloc_bitmap_free(bound);
    return part ? part->depth : 0;
}

size_t topology_deal(const struct topology_device *devices, size_t device_count,
                     const struct launcher_processors *bindings, size_t process_count)
{
    hwloc_topology_t machine = load_machine(HWLOC_TYPE_FILTER_KEEP_ALL);
    size_t *users = runtime_alloc(device_count, sizeof *users), best = 0;
    for (size_t process = 0; process < process_count; process++) {
        int nearest = -1;
        for (size_t device = 0; device < device_count; device++) {
            int near = nearness(machine, &devices[device], &bindings[process]);
            if (near > nearest || (near == nearest && users[device] < users[best])) {
                nearest = near;
                best = device;
            }
        }
        users[best]++;
    }
    free(users);
    hwloc_topology_destroy(machine);
    return best;
}
