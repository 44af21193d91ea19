/* A daemon's bytes as lines that name their host. srun mixes the output of a step's tasks, and keeps only
 * lines of less than 1,024 bytes whole. */
#ifndef MPIEXEC_LINES_H
#define MPIEXEC_LINES_H

#include <event2/buffer.h>
#include <stdbool.h>

enum line_kind {
    LINE_DATA = ':',
    LINE_END = '!', /* its data says how the daemon ended */
};

struct line {
    int host;
    enum line_kind kind;
    const char *data;
    size_t size;
};

/* Adds as many lines as the data needs. */
void lines_encode(struct evbuffer *buffer, struct line line);
/* Decodes in place a text that has a NUL for its newline. False if it is not ours, as a prolog's is not. */
bool lines_decode(char *text, size_t size, struct line *line);

#endif
