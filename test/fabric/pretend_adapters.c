/* Stands in for libfabric (ORIEL_LIBFABRIC), and adds adapters to what the real one finds.
 *
 * PRETEND holds words PROVIDER/DEVICE/INTERFACE. Each is tcp;ofi_rxm on that interface under other names, and
 * but for verbs without its IP address. With no interface, the provider is in the library and finds nothing.
 * A rank prints the provider and device that it opens, and the variable that PRETEND_SHOW names. */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(function) *)dlsym(library, #function))

static void *library;
static struct pretence {
    char provider[32], device[32], interface[32];
} pretences[16];
static size_t count;
static struct fi_info *last_copy; /* Oriel opens a copy of the entry that it has chosen */

__attribute__((constructor)) static void start(void)
{
    library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    const char *words = getenv("PRETEND");
    for (; words && *(words += strspn(words, " ")) && count < 16; words += strcspn(words, " ")) {
        struct pretence *next = &pretences[count++];
        if (sscanf(words, "%31[^/]/%31[^/]/%31[^ ]", next->provider, next->device, next->interface) < 2)
            abort();
    }
}

uint32_t fi_version(void)
{
    return REAL(fi_version)();
}

const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror)(errnum);
}

void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    struct fi_info *copy = REAL(fi_dupinfo)(info);
    if (info)
        last_copy = copy;
    return copy;
}

static void rename_entry(struct fi_info *entry, const char *provider, const char *device)
{
    free(entry->fabric_attr->prov_name);
    entry->fabric_attr->prov_name = strdup(provider);
    free(entry->domain_attr->name);
    entry->domain_attr->name = strdup(device);
}

static bool is_beneath(const struct fi_info *entry, const struct pretence *pretence)
{
    return strcmp(entry->fabric_attr->prov_name, "tcp;ofi_rxm") == 0 &&
           entry->addr_format == FI_SOCKADDR_IN && strcmp(entry->domain_attr->name, pretence->interface) == 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    const int result = REAL(fi_getinfo)(version, node, service, flags, hints, info);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct fi_info *beneath = *info;
        while (beneath && !(flags & FI_PROV_ATTR_ONLY) && !is_beneath(beneath, &pretences[i]))
            beneath = beneath->next;
        if (!beneath)
            continue;
        struct fi_info *entry = REAL(fi_dupinfo)(beneath);
        rename_entry(entry, pretences[i].provider, pretences[i].device);
        if (!strstr(pretences[i].provider, "verbs"))
            entry->addr_format = FI_FORMAT_UNSPEC;
        entry->next = *info;
        *info = entry;
    }
    /* What the real library says of providers that find no device depends on its version and its build. */
    for (struct fi_info *entry = flags & FI_PROV_ATTR_ONLY && count == 0 ? *info : NULL; entry;
         entry = entry->next)
        rename_entry(entry, "other", "");
    return result;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    struct fi_info *chosen = last_copy;
    if (chosen->fabric_attr != attr)
        abort();
    const char *shown = getenv("PRETEND_SHOW"), *value = shown ? getenv(shown) : NULL;
    printf("%s:%s/%s%s%s\n", getenv("PMIX_RANK"), attr->prov_name, chosen->domain_attr->name,
           shown ? "=" : "", value ? value : "");
    for (size_t i = 0; i < count; i++)
        if (strcmp(attr->prov_name, pretences[i].provider) == 0 &&
            strcmp(chosen->domain_attr->name, pretences[i].device) == 0) {
            rename_entry(chosen, "tcp;ofi_rxm", pretences[i].interface);
            chosen->addr_format = FI_SOCKADDR_IN;
        }
    return REAL(fi_fabric)(attr, fabric, context);
}
