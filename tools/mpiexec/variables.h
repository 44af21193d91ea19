/* The options that set the ranks' variables, or keep mpiexec's from them. */
#ifndef MPIEXEC_VARIABLES_H
#define MPIEXEC_VARIABLES_H

#include <stdbool.h>

/* False if the reader's option is not one of these. */
bool variables_take_option(void);
/* Sets a variable for the whole job. */
void variables_export(const char *name, const char *value);
/* The value that the first program has from the options read so far, or else from mpiexec. */
const char *variables_lookup(const char *name);
/* Gives each program the names that it is to lack, once all options are read. */
void variables_withhold(void);

#endif
