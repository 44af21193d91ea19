/* Tells the user why this host's adapter is left unused, and what to do. */
#include "transport/fabric/offer.h"

static bool library_has(const char *provider)
{
    struct fi_info *all = NULL;
    fabric_library.getinfo(fabric_library.api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
    const struct fi_info *info = all;
    while (info && strcmp(info->fabric_attr->prov_name, provider) != 0)
        info = info->next;
    bool found = info;
    fabric_library.freeinfo(all);
    return found;
}

/* These serve Omni-Path and Intel's RDMA adapters, but have never run under Oriel. */
static bool is_untested(const char *provider)
{
    return strcmp(provider, "opx") == 0 || strcmp(provider, "psm2") == 0 || strcmp(provider, "psm3") == 0;
}

void unused_adapter_warn(const struct fi_info *entries)
{
    struct adapter adapter;
    if (adapters_find(&adapter) == 0)
        return;
    const char *wanted = setting_text(SETTING_IFACE), *provider = adapter.provider, *untested = "";
    struct offer offer;
    bool usable = false;
    for (const struct fi_info *entry = entries; entry && !usable; entry = entry->next) {
        usable = offer_of_entry(entry, &offer) && !offer.software;
        if (!usable && !*untested && is_untested(offer.provider))
            untested = fabric_provider_name(entry);
    }
    char why[256];
    if (usable && wanted)
        snprintf(why, sizeof why, "-iface %s leaves it out. Drop that, or give -iface %s", wanted,
                 offer.device);
    else if (adapter.down)
        snprintf(why, sizeof why, "no port of it is active. Check its cable, and any subnet manager");
    else if (!library_has(provider))
        snprintf(why, sizeof why,
                 "libfabric has no provider %s, or that cannot open it. Check its files in /dev, or name "
                 "another libfabric in ORIEL_LIBFABRIC",
                 provider);
    else if (strcmp(provider, "verbs") == 0)
        snprintf(why, sizeof why, "verbs finds no IP address on it. Give it one, on InfiniBand by IPoIB");
    else
        snprintf(why, sizeof why, "provider %s cannot serve. Run oriel-info to see what it lacks", provider);
    runtime_warn("the job runs over TCP and not on %s: %s%s%s. FI_PROVIDER=tcp,net silences this",
                 adapter.name, why, *untested ? ". Or try the untested FI_PROVIDER=" : "", untested);
}
