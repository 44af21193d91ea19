/* Reads other MPIs' options, parameters and variables as the options of Oriel that they stand for. */
#ifndef MPIEXEC_FOREIGN_H
#define MPIEXEC_FOREIGN_H

#include <stdbool.h>

/* `take_own` reads one option of Oriel's. False if the reader's option is not a foreign one. */
bool foreign_take_option(void (*take_own)(void));
/* Reads the --mca pairs and the variables, for what the command line left open. */
void foreign_take_settings(void (*take_own)(void));

#endif
