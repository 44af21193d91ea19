/* This host's RDMA adapters, as sysfs shows them, whether or not libfabric can drive them. */
#pragma once

#include "runtime/topology.h"
#include "transport/machine.h"

enum { ADAPTER_NAME_MOST = 32 };

struct adapter {
    char name[ADAPTER_NAME_MOST];
    const char *provider; /* the one that drives it: cxi, efa or verbs */
    bool down;
};

/* False if FI_PROVIDER rules out this provider, or the one beneath it. */
bool adapter_provider_allowed(const char *provider);
/* Counts the adapters that FI_PROVIDER allows. If there is any, best gets one that is up, with cxi first. */
size_t adapters_find(struct adapter *best);
/* True if word is the adapter's name, with or without its port, or that of a network interface on it.
 * interface is the one whose address is to be used, and NULL for a provider without IP addresses. */
bool adapter_answers_to(const char *name, const char *interface, const char *word);
/* False if there is no such adapter. */
bool adapter_locate(const char *name, struct topology_device *device);
