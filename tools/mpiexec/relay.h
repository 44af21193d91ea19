/* The task that a Slurm step runs on each host. */
#ifndef MPIEXEC_RELAY_H
#define MPIEXEC_RELAY_H

#define RELAY_OPTION "--slurm-task"

/* Takes the names of the plan's hosts, in its order. */
_Noreturn void relay_run(char **hosts);

#endif
