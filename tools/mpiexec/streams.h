/* The standard streams of this host's ranks. */
#ifndef MPIEXEC_STREAMS_H
#define MPIEXEC_STREAMS_H

#include <stdbool.h>
#include <stddef.h>

/* Makes the rank's three standard descriptors, which the caller closes. False with errno on failure. */
bool streams_open(int rank, int descriptors[3]);
/* Gives the path of one pipe for all ranks' trace events. */
char *streams_open_trace(void);
void streams_give_input(const char *data, size_t size);
void streams_pause(bool paused);
/* Reads on if mpiexec and the link have room again. */
void streams_resume(void);
/* Forwards all that the ranks have written so far, unfinished lines too. */
void streams_drain(void);

#endif
