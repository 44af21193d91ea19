/* The daemon that runs a job's ranks on one host. */
#ifndef MPIEXEC_DAEMON_H
#define MPIEXEC_DAEMON_H

#include <stdbool.h>

#define DAEMON_OPTION "--daemon"
/* For a spawned job on mpiexec's own host, which is past the time to fork one. */
#define LOCAL_DAEMON_OPTION "--local-daemon"

_Noreturn void daemon_run(int input, int output, bool remote);

#endif
