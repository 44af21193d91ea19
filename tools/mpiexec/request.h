/* What the command line and the environment ask for. */
#ifndef MPIEXEC_REQUEST_H
#define MPIEXEC_REQUEST_H

#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/plan.h"

/* A stride is how many ranks in a row a host takes before it is the next one's turn. */
enum { STRIDE_ALL = RANKS_MAX };

struct request {
    struct plan plan; /* complete once the ranks are placed */
    struct launch launch;
    /* One for each of the plan's programs. */
    struct demand {
        int ranks; /* 0 if unstated */
        struct host_list hosts;
        bool bare;             /* of mpiexec's variables, it gets only those that it or the job lists */
        const char *inherited; /* their patterns, or NULL */
    } * demands;
    bool bare; /* this and the next are as in a demand, for every program */
    const char *inherited;
    const char *withheld;       /* the patterns of variables that no rank gets, or NULL */
    struct host_list hosts;     /* for the programs that name none */
    struct host_list rank_file; /* in place of all other hosts, if it has entries */
    int per_host;               /* replaces every host's slots, unless it is 0 */
    int map_stride;             /* 0 fills each mention of a host in turn */
    int rank_stride;            /* 0 numbers the ranks as they were placed */
    bool map_spans, rank_spans; /* the stride is the number of a host's objects of that level */
    bool one_per_mention, not_here, within_slots;
    bool ordered; /* each rank takes the next processor of the cpu_set */
    const char *batch_system, *launcher;
    struct strings ssh_arguments;
    bool dry_run, show_hosts, quiet;
};

/* placement.c: gives each rank its host. */
void placement_make(struct request *request);
/* For a spawned job's last program: places its ranks on those hosts, or on the first job's if there are none.
 * Returns NULL, or a complaint. */
char *placement_add(struct plan *plan, struct launch *launch, const struct host_list *hosts, long ranks);
void placement_remove(const struct plan *plan);

#endif
