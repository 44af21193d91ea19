/* The command line of oriel-explore. */
#ifndef EXPLORE_OPTIONS_H
#define EXPLORE_OPTIONS_H

#include <stdbool.h>

enum { EXIT_USAGE = 2, EXIT_INCOMPLETE = 3 };

extern struct options {
    long seeds, first_seed, timeout;
    bool all;
    const char *replay;
    long budget, polls, pieces, load_runs;
    const char *mpiexec;
    char **command; /* mpiexec's options, the program and its arguments */
    int words;
} options;

/* Exits if it is wrong, or if mpiexec refuses its part. */
void options_read(int argc, char **argv);

#endif
