/* The daemon that runs a job's ranks on one host. */
#ifndef MPIEXEC_DAEMON_H
#define MPIEXEC_DAEMON_H

#include <stdbool.h>

#define DAEMON_OPTION "--daemon"

_Noreturn void daemon_run(int input, int output, bool remote);

#endif
