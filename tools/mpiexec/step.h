/* The one Slurm step that holds a job's daemons. Slingshot lets only the tasks of one step talk. */
#ifndef MPIEXEC_STEP_H
#define MPIEXEC_STEP_H

#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"

#include <sys/types.h>

struct step_handlers {
    void (*received)(int host, const char *data, size_t size);
    void (*lost)(int host, const char *cause); /* perhaps again, and also after a daemon's proper end */
    void (*ended)(void);                       /* srun has gone */
};

bool step_holds(const struct plan *plan, const struct launch *launch, int host);
/* Returns the link on which every daemon of the step hears what is sent. */
struct link *step_start(struct event_base *base, const struct plan *plan, const struct launch *launch,
                        const struct step_handlers *handlers);
/* Takes note if that child was srun. */
void step_reaped(pid_t pid, int wait_status);
/* Lets the tasks go, and kills srun if it has not ended after that time. */
void step_finish(int milliseconds);

#endif
