/* This host's processors, and each rank's share of them. */
#ifndef MPIEXEC_BINDING_H
#define MPIEXEC_BINDING_H

#include "runtime/launcher.h"
#include "tools/mpiexec/plan.h"

#include <hwloc.h>

/* The part of this host that we may use, loaded on first use. */
hwloc_topology_t binding_topology(void);
int binding_count(int level);
/* How many cores, or hardware threads, a job with this plan has here. */
int binding_slots(const struct plan *plan);
/* In a daemon: keeps it and its ranks to the job's processors and memory, and notes them in this_host. */
void binding_prepare(void);
/* The processors of the host's index-th rank. False if it stays unbound. */
bool binding_choose(int index, const struct strings *environment, struct launcher_processors *processors);

#endif
