/* Loads libfabric, and undoes what it and its dependencies do to the process while they start. */
#include <dlfcn.h>

#include "transport/fabric/adapter.h"
#include "transport/fabric/internal.h"

struct fabric_library fabric_library;

static struct {
    struct sigaction actions[NSIG];
    cpu_set_t affinity[8];
    char **environment;
} saved;

/* libfabric takes its parameters from the environment alone. What the user has set for these stands. */
static const char *const defaults[][2] = {
    /* Debian's build links two libraries whose constructors catch signals. */
    {"IPATH_NO_BACKTRACE", "1"},
    {"HFI_NO_BACKTRACE", "1"},
    /* rxm allocates 16 KiB for each entry of these queues. */
    {"FI_OFI_RXM_RX_SIZE", "128"},
    {"FI_OFI_RXM_MSG_RX_SIZE", "128"},
    /* A new connection waits this many microseconds for its target to notice it. */
    {"FI_OFI_RXM_CM_PROGRESS_INTERVAL", "1000"},
};

/* On 1.17 net serves a user who knows only of tcp. */
static const char *const aliases[][2] = {
    {"FI_TCP_IFACE", "FI_NET_IFACE"},
    {"FI_TCP_PORT_LOW_RANGE", "FI_NET_PORT_LOW_RANGE"},
    {"FI_TCP_PORT_HIGH_RANGE", "FI_NET_PORT_HIGH_RANGE"},
};

static void save_process(void)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &saved.actions[number]);
    sched_getaffinity(0, sizeof saved.affinity, saved.affinity);
    size_t count = 0;
    while (environ && environ[count])
        count++;
    saved.environment = runtime_alloc(count + 1, sizeof(char *));
    for (size_t i = 0; i < count; i++)
        saved.environment[i] = environ[i];
}

void fabric_restore_process(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != saved.actions[number].sa_handler)
            sigaction(number, &saved.actions[number], NULL);
    }
    sched_setaffinity(0, sizeof saved.affinity, saved.affinity);
    static char **installed; /* by an earlier session */
    environ = saved.environment;
    free((void *)installed);
    installed = environ;
}

/* A cache would hook the allocator, and keep registrations beyond their transfer. But cxi takes no
 * descriptors, and without its cache pins the buffer of every operation. libfabric reads these two before a
 * provider is chosen, and cxi refuses a monitor without a cache, so they are set together or not at all. */
static void turn_cache_off(void)
{
    struct adapter adapter;
    if (getenv("FI_MR_CACHE_MONITOR") || getenv("FI_MR_CACHE_MAX_COUNT") ||
        (adapters_find(&adapter) > 0 && strcmp(adapter.provider, "cxi") == 0))
        return;
    setenv("FI_MR_CACHE_MONITOR", "disabled", 1);
    setenv("FI_MR_CACHE_MAX_COUNT", "0", 1);
}

/* opx, psm2 and psm3 tell jobs apart by a UUID. Ours is an FNV-1a hash of the job's name, and the user. */
static void set_job_uuid(void)
{
    const char *name = getenv("PMIX_NAMESPACE");
    const uint64_t hash = name ? runtime_hash("%s", name) : (uint64_t)getpid();
    char plain[33], dashed[37];
    snprintf(plain, sizeof plain, "%016" PRIx64 "%016" PRIx64, hash, (uint64_t)getuid());
    snprintf(dashed, sizeof dashed, "%.8s-%.4s-%.4s-%.4s-%.12s", plain, plain + 8, plain + 12, plain + 16,
             plain + 20);
    setenv("FI_OPX_UUID", plain, 0);
    setenv("FI_PSM2_UUID", dashed, 0);
    setenv("FI_PSM3_UUID", dashed, 0);
}

static void set_parameters(bool several_hosts)
{
    turn_cache_off();
    set_job_uuid();
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        setenv(defaults[i][0], defaults[i][1], 0);
    char ranks[16];
    snprintf(ranks, sizeof ranks, "%d",
             runtime_job.peer_count + 1); /* a rank is at both ends of its own link */
    setenv("FI_UNIVERSE_SIZE", ranks, 0);
    /* A thread of the provider would apply atomics outside the progress lock. */
    unsetenv("FI_OFI_RXM_DATA_AUTO_PROGRESS");
    /* Within a host efa would hand atomics to shm, which gets sums wrong and takes less than efa says. */
    setenv("FI_EFA_ENABLE_SHM_TRANSFER", "0", 1);
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        const char *value = getenv(aliases[i][0]);
        if (value)
            setenv(aliases[i][1], value, 0);
    }
    if (!several_hosts) {
        setenv("FI_TCP_IFACE", "lo", 1);
        setenv("FI_NET_IFACE", "lo", 1);
    }
}

/* The version tells libfabric how large the structures are that we allocate, so it may not exceed that of our
 * headers. But none grew from 1.15 to 1.18, and below 1.18 efa does without the RDMA of its older devices. */
static uint32_t newest_api(void)
{
    return MIN(fabric_library.version(),
               MAX(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), (uint32_t)FI_VERSION(1, 18)));
}

const char *fabric_load(bool several_hosts)
{
    save_process();
    set_parameters(several_hosts);
    /* Never closed: its dependencies leave exit handlers behind. */
    void *library = dlopen(setting_text(SETTING_LIBFABRIC), RTLD_NOW | RTLD_LOCAL);
    /* dlsym finds each function's newest version, whose fi_info may be longer than our headers'. That is safe
     * because it grows only at its end, and only the library allocates and copies it. */
#define FIND(name) (fabric_library.name = (__typeof__(fabric_library.name))dlsym(library, "fi_" #name))
    if (!(library && FIND(getinfo) && FIND(freeinfo) && FIND(dupinfo) && FIND(fabric) && FIND(strerror) &&
          FIND(version)))
        return dlerror();
    fabric_library.api = newest_api();
    return fabric_library.api < FI_VERSION(1, 15) ? "it is older than version 1.15" : NULL;
}
