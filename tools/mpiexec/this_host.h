/* What the parts of a daemon share: its host's ranks, the plan, and the link to mpiexec. */
#ifndef MPIEXEC_THIS_HOST_H
#define MPIEXEC_THIS_HOST_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"
#include "tools/mpiexec/process.h"

struct this_host {
    struct event_base *base;
    struct link link;
    bool remote;  /* started over ssh or srun, not forked by mpiexec */
    bool in_step; /* over srun: it hears what is sent to any host, and knows which it is before the plan */
    struct plan plan;
    int host;
    int *ranks, rank_count; /* this host's, ascending */
    struct launcher_processors processors;
};

extern struct this_host this_host;

/* Has mpiexec end the job. Frees the cause. */
void this_host_fail(int rank, int status, char *cause);

#endif
