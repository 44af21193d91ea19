/* mpiexec's standard streams. */
#ifndef MPIEXEC_CONSOLE_H
#define MPIEXEC_CONSOLE_H

#include <event2/event.h>
#include <stdbool.h>

/* `failed` hears that the output cannot be written. Its cause is NULL if the reader has left. */
void console_start(struct event_base *base, void (*failed)(int status, char *cause));
/* A rank of -1 is mpiexec itself. */
void console_write(int rank, int fd, const char *data, size_t size);
/* Sends the next piece of standard input to that host, once there is one. */
void console_read_for(int host);
/* Writes what is queued. If the reader stalls, a signal ends the wait, or a moment does when hurried. */
void console_flush(bool hurried);

#endif
