/* The one Slurm step that holds a job's daemons. Slingshot lets only the tasks of one step talk. */
#ifndef MPIEXEC_STEP_H
#define MPIEXEC_STEP_H

#include "tools/mpiexec/carrier.h"
#include "tools/mpiexec/link.h"
#include "tools/mpiexec/plan.h"

#include <sys/types.h>

struct step_handlers {
    void (*received)(void *owner, int host, const char *data, size_t size);
    void (*lost)(void *owner, int host, const char *cause); /* perhaps again, and also after a daemon's end */
    void (*ended)(void *owner);                             /* srun has gone */
};

struct step {
    struct carrier srun; /* first, so that a carrier leads to its step */
    struct link to_all;  /* on which every daemon of the step hears what is sent */
    /* Set by the owner before step_start. */
    const struct plan *plan;
    const struct step_handlers *handlers;
    void *owner;

    struct event_base *base;
    struct event *readable;
    struct evbuffer *unsorted;
    const char **nodes; /* Slurm's name for each of the plan's hosts; NULL outside the step */
};

bool step_holds(const struct plan *plan, const struct launch *launch, int host);
void step_start(struct step *step, struct event_base *loop, const struct launch *launch);
/* Takes note if that child was srun. */
void step_reaped(struct step *step, pid_t pid, int wait_status);
/* Lets the tasks go, and kills srun if it has not ended after that time. */
void step_finish(struct step *step, int milliseconds);
/* Closes its descriptors, once it has ended. */
void step_release(struct step *step);

#endif
