/* The processes of this host's ranks. */
#ifndef MPIEXEC_RANKS_H
#define MPIEXEC_RANKS_H

#include <stdbool.h>
#include <sys/types.h>

/* These return whether there is a rank to start next. They report their own failures. */
bool ranks_prepare(void);
bool ranks_start_next(void);
void ranks_signal(int signal);
pid_t ranks_process(int rank); /* or 0 */
/* Reports the ranks that have ended. False once no child is left, adopted ones included. */
bool ranks_reap(void);
int ranks_running(void);
/* Kills the ranks and all that they started. */
void ranks_kill(void);

#endif
