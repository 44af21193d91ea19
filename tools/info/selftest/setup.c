/* Says what the job runs on. This part alone looks behind MPI. */
#include "tools/info/selftest/parts.h"

#include "transport/fabric/fabric.h"

#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

struct equipment {
    char adapter[64];
    rlim_t lockable;
};

static const char *who_applies_atomics(void)
{
    return fabric_traits.software      ? "the target's CPU, in Oriel's messages"
           : fabric_traits.cpu_atomics ? "the target's CPU, in the provider"
                                       : "the adapter, where it has the operation";
}

static void print_versions(void)
{
    struct utsname system;
    uname(&system);
    printf("Self-test of Oriel " PACKAGE_VERSION "\n  %s\n  %s %s %s\n", PMIx_Get_version(), system.sysname,
           system.release, system.machine);
    if (fabric_traits.open)
        printf("  libfabric %s, provider %s\n  atomics between nodes are applied by %s\n", fabric_version(),
               fabric_traits.provider, who_applies_atomics());
    else
        puts("  libfabric is not loaded: one node needs only shared memory, and the CPUs' atomics");
}

static void print_node(int node, const struct equipment *all)
{
    const int first = layout_rank_at(node, 0), size = layout_node_size(node);
    printf("  %s: %d rank%s from %d", layout.hosts[first], size, size > 1 ? "s" : "", first);
    for (int local = 0; local < size; local++) {
        const char *adapter = all[layout_rank_at(node, local)].adapter;
        int earlier = 0;
        while (strcmp(all[layout_rank_at(node, earlier)].adapter, adapter) != 0)
            earlier++;
        if (earlier == local && *adapter)
            printf("%s %s", local ? "" : ", adapter", adapter);
    }
    if (all[first].lockable == RLIM_INFINITY)
        puts(", ulimit -l unlimited");
    else
        printf(", ulimit -l %llu\n", (unsigned long long)all[first].lockable / 1024);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

static void print_settings(void)
{
    static const char *const wanted[] = {"ORIEL_", "FI_", "SLINGSHOT_", NULL};
    static const char *const places[] = {"ORIEL_RANK=", "ORIEL_SIZE=", "ORIEL_LOCAL_", NULL};
    int count = 0;
    puts("\nSettings of rank 0");
    for (char **item = environ; *item; item++) {
        if (!starts_with_any(*item, wanted) || starts_with_any(*item, places))
            continue;
        /* The report is meant to be published, and Slurm hands cxi a credential this way. */
        const size_t name = strcspn(*item, "=");
        const bool secret = memmem(*item, name, "TOKEN", 5) || memmem(*item, name, "_KEY", 4);
        printf("  %.*s%s\n", (int)name, *item, secret ? " is set" : *item + name);
        count++;
    }
    if (!count)
        puts("  no ORIEL_* or FI_* variable is set");
}

void setup_print(void)
{
    if (layout.rank == 0) {
        print_versions();
        fflush(stdout);
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    struct equipment own = {.lockable = limit.rlim_cur};
    if (fabric_traits.open)
        snprintf(own.adapter, sizeof own.adapter, "%s", fabric_traits.device);
    struct equipment *all = layout.rank ? NULL : allocate((size_t)layout.size, sizeof own);
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (!all)
        return;
    puts("\nNodes");
    for (int node = 0; node < layout.nodes; node++)
        print_node(node, all);
    print_settings();
    fflush(stdout);
    free(all);
}
