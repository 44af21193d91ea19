/* What a batch system gives a job: its hosts, and the way to reach them. */
#ifndef MPIEXEC_BATCH_H
#define MPIEXEC_BATCH_H

#include <stdbool.h>

/* False if the reader's option is not one of those that choose the batch system or the remote command. */
bool batch_take_option(void);
/* Fills in the hosts and the remote command, where no option or setting has. */
void batch_finish(void);

#endif
