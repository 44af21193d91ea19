/* Reads what sysfs says of this host's RDMA adapters. */
#include "transport/fabric/adapter.h"

#include <dirent.h>

enum { CLASS_CXI, CLASS_INFINIBAND, CLASSES };
static const char *const classes[CLASSES] = {"cxi", "infiniband"};

/* Under sysfs's class directory, and valid until the next call. rdma-core obeys the same variable. */
__attribute__((format(printf, 1, 2))) static const char *path_of(const char *format, ...)
{
    static char path[PATH_MAX];
    const char *root = getenv("SYSFS_PATH");
    size_t used = (size_t)snprintf(path, sizeof path, "%.1024s/class/", root ? root : "/sys");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + used, sizeof path - used, format, arguments);
    va_end(arguments);
    return path;
}

/* The number that the file begins with, or -1. */
static long number_in(const char *path)
{
    char text[32];
    FILE *file = fopen(path, "re");
    long number = file && fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : -1;
    if (file)
        fclose(file);
    return number;
}

/* The last part of a link's target, or "". Valid until the next call. */
static const char *target_of(const char *path)
{
    static char target[PATH_MAX];
    return realpath(path, target) ? strrchr(target, '/') + 1 : "";
}

bool adapter_provider_allowed(const char *provider)
{
    const char *names = getenv("FI_PROVIDER");
    return !names || !*names ||
           (memmem(names, strlen(names), provider, strcspn(provider, ";")) != NULL) != (*names == '^');
}

static struct adapter describe(size_t kind, const char *name)
{
    enum { PORT_ACTIVE = 4 };
    struct adapter adapter = {.provider = "cxi"};
    snprintf(adapter.name, sizeof adapter.name, "%.*s", ADAPTER_NAME_MOST - 1, name);
    if (kind == CLASS_INFINIBAND) {
        bool efa = strcmp(target_of(path_of("infiniband/%s/device/driver", name)), "efa") == 0;
        adapter.provider = efa ? "efa" : "verbs";
        adapter.down = number_in(path_of("infiniband/%s/ports/1/state", name)) != PORT_ACTIVE &&
                       number_in(path_of("infiniband/%s/ports/2/state", name)) != PORT_ACTIVE;
    }
    return adapter;
}

size_t adapters_find(struct adapter *best)
{
    size_t count = 0;
    for (size_t kind = 0; kind < CLASSES; kind++) {
        DIR *directory = opendir(path_of("%s", classes[kind]));
        for (const struct dirent *entry; directory && (entry = readdir(directory));) {
            if (entry->d_name[0] == '.')
                continue;
            struct adapter adapter = describe(kind, entry->d_name);
            if (adapter_provider_allowed(adapter.provider) && (count++ == 0 || best->down))
                *best = adapter;
        }
        if (directory)
            closedir(directory);
    }
    return count;
}

bool adapter_answers_to(const char *name, const char *interface, const char *word)
{
    char with_port[2 * ADAPTER_NAME_MOST];
    long port = interface ? number_in(path_of("net/%s/dev_port", interface)) : 0; /* counts from 0 */
    snprintf(with_port, sizeof with_port, "%s:%ld", name, port > 0 ? port + 1 : 1);
    if (strcmp(word, name) == 0 || strcmp(word, with_port) == 0)
        return true;
    if (interface)
        return strcmp(word, interface) == 0;
    return access(path_of("cxi/%s/device/net/%s", name, word), F_OK) == 0;
}

/* Not from the entry's bus_attr, which verbs leaves empty in all but the latest versions. */
bool adapter_locate(const char *name, struct topology_device *device)
{
    for (size_t kind = 0; kind < CLASSES; kind++)
        if (access(path_of("%s/%s", classes[kind], name), F_OK) == 0) {
            snprintf(device->pci_address, sizeof device->pci_address, "%s",
                     target_of(path_of("%s/%s/device", classes[kind], name)));
            return true;
        }
    return false;
}
