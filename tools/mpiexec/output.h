/* The labels of the ranks' lines, the files that take them, and the list of exit codes. */
#ifndef MPIEXEC_OUTPUT_H
#define MPIEXEC_OUTPUT_H

#include "tools/mpiexec/plan.h"

/* The letters that may follow a % in a label or a file's name. */
#define OUTPUT_PATTERN_LETTERS "rRhpgtd%"

/* How the text that has gone to one place ends. */
struct line_end {
    bool open; /* in the middle of a line */
    int rank;  /* whose line that is */
};

/* Makes the files, empty. Failure is fatal. */
void output_start(const struct plan *plan, const struct output *output);
/* Numbers a spawned job's ranks after all before them, and returns the first's number. */
int output_add_job(const struct plan *spawned);
/* Adds the data, with a label on each line. A line that another rank left open is ended first. */
void output_format(struct evbuffer *buffer, struct line_end *end, int rank, const char *data, size_t size);
/* Writes to the rank's file, if it has one. Returns whether the console gets the data too. `error` becomes
 * NULL or a complaint. */
bool output_divert(int rank, int fd, const char *data, size_t size, char **error);
void output_note_exit(int rank, int wait_status);
/* The line that lists them, which is empty unless it was asked for. */
const char *output_exit_codes(void);

#endif
