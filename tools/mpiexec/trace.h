/* The file of --trace. */
#ifndef MPIEXEC_TRACE_H
#define MPIEXEC_TRACE_H

#include <stddef.h>

void trace_open(const char *path);
/* Returns NULL, or what went wrong. */
char *trace_write(const char *data, size_t size);
void trace_close(void);

#endif
