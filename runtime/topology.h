/* Where this process is bound among its host's hardware. The topology is loaded on first use, once. */
#pragma once

#include <stddef.h>

#include "runtime/launcher.h"

/* The kinds of resource that this host has, from the whole machine (level 0) to a hardware thread. */
int topology_level_count(void);
/* The level's name as MPI spells it, such as "hwloc://Package". It lasts as long as the process. */
const char *topology_level_name(int level);
/* The level of that name, in any letter case and with or without "hwloc://", or -1. */
int topology_level_find(const char *name);
/* The number on this host of the one resource of that level that the caller is bound within, or -1. */
int topology_instance(int level);

struct topology_device {
    char pci_address[16]; /* such as 0000:3b:00.0 */
};
/* Deals devices out to processes with these bindings, in order: each gets the least used of those nearest to
 * it. Returns the device of the last process. It scans the PCI buses, which takes tens of milliseconds. */
size_t topology_deal(const struct topology_device *devices, size_t device_count,
                     const struct launcher_processors *bindings, size_t process_count);
