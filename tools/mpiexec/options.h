/* What the command line asks for. */
#ifndef MPIEXEC_OPTIONS_H
#define MPIEXEC_OPTIONS_H

#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/plan.h"

struct request {
    struct plan plan; /* complete once the ranks are placed */
    struct launch launch;
    /* One for each of the plan's programs. */
    struct demand {
        int ranks; /* 0 if unstated */
        struct host_list hosts;
    } * demands;
    struct host_list hosts; /* for the programs that name none */
    int per_host;           /* replaces every host's slots, unless it is 0 */
    bool by_host;           /* deal the ranks round the hosts one at a time */
    bool within_slots;
    bool dry_run;
};

/* options.c. A mistake is fatal. */
void options_parse(struct request *request, char **words);
/* placement.c: gives each rank its host. */
void placement_make(struct request *request);

#endif
