/* The plans of the jobs that ranks spawn. */
#ifndef MPIEXEC_SPAWN_H
#define MPIEXEC_SPAWN_H

#include "tools/mpiexec/plan.h"

/* The plan and the launch come as copies of the first job's, and share what stays the same with it. The
 * fields are those of LAUNCHER_SPAWN. Returns NULL, or a complaint. Either way spawn_release must follow. */
char *spawn_plan(struct plan *plan, struct launch *launch, int number, const struct strings *fields);
/* Gives back the slots of a job that has ended, and what its programs took. */
void spawn_release(struct plan *plan);

#endif
