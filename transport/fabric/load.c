/* Loads libfabric, and undoes what it and its dependencies do to the process while they start. */
#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/settings.h"
#include "transport/fabric/internal.h"

struct fabric_library fabric_library;

static struct {
    struct sigaction actions[NSIG];
    cpu_set_t affinity[8];
    char **environment;
} saved;

/* libfabric takes its parameters from the environment alone. What the user has set there stands. */
static const char *const defaults[][2] = {
    /* Debian's build links two libraries whose constructors catch signals. */
    {"IPATH_NO_BACKTRACE", "1"},
    {"HFI_NO_BACKTRACE", "1"},
    /* A cache would hook the allocator, and keep registrations beyond their transfer. */
    {"FI_MR_CACHE_MONITOR", "disabled"},
    {"FI_MR_CACHE_MAX_COUNT", "0"},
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

static void set_parameters(void)
{
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        setenv(defaults[i][0], defaults[i][1], 0);
    char ranks[16];
    snprintf(ranks, sizeof ranks, "%d", runtime_job.size + 1); /* a rank is at both ends of its own link */
    setenv("FI_UNIVERSE_SIZE", ranks, 0);
    /* A thread of the provider would apply atomics outside the progress lock. */
    unsetenv("FI_OFI_RXM_DATA_AUTO_PROGRESS");
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        const char *value = getenv(aliases[i][0]);
        if (value)
            setenv(aliases[i][1], value, 0);
    }
    if (runtime_job.host_count == 1) {
        setenv("FI_TCP_IFACE", "lo", 1);
        setenv("FI_NET_IFACE", "lo", 1);
    }
}

const char *fabric_load(void)
{
    save_process();
    set_parameters();
    fabric_library.api = FI_VERSION(1, 17);
    /* Never closed: its dependencies leave exit handlers behind. */
    void *library = dlopen(setting_text(SETTING_LIBFABRIC), RTLD_NOW | RTLD_LOCAL);
#define FIND(name) (fabric_library.name = (__typeof__(fabric_library.name))dlsym(library, "fi_" #name))
    if (library && FIND(getinfo) && FIND(freeinfo) && FIND(dupinfo) && FIND(fabric) && FIND(strerror) &&
        FIND(version))
        return fabric_library.version() < fabric_library.api ? "it is older than version 1.17" : NULL;
    return dlerror();
}
