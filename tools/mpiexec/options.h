/* The command line. */
#ifndef MPIEXEC_OPTIONS_H
#define MPIEXEC_OPTIONS_H

#include "tools/mpiexec/request.h"

/* A mistake is fatal. */
void options_parse(struct request *request, char **words);

#endif
