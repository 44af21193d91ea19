/* mpiexec's own side of a running job: it starts the daemons, hears from them, and judges the outcome. */
#ifndef MPIEXEC_JOB_H
#define MPIEXEC_JOB_H

#include "tools/mpiexec/plan.h"

_Noreturn void job_run(const struct plan *plan, const struct launch *launch);

#endif
