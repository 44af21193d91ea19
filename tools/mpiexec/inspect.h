/* What a daemon can learn of a rank's process from outside. */
#ifndef MPIEXEC_INSPECT_H
#define MPIEXEC_INSPECT_H

#include <event2/buffer.h>
#include <sys/types.h>

/* If the question is a rank's facts about a long wait, adds `at` and `threads`. On PMIx's thread. */
void inspect_facts(struct evbuffer *question);
/* Where the MPI process is that this one is or has started, as words for a report; or "". */
char *inspect_stack(pid_t pid);

#endif
