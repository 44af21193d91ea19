/* Finds the ranks whose waits can never end. */
#ifndef MPIEXEC_DEADLOCK_H
#define MPIEXEC_DEADLOCK_H

#include "tools/mpiexec/finding.h"
#include "tools/mpiexec/needs.h"

struct blocked {
    int rank;
    const struct fact *thread;
    bool *excused; /* set if it is a buffered send that has to go on */
    struct needs needs;
};

/* The waits were all under way at the scene's time, and their ranks have no other thread that can act.
 * True if some are stuck. Without a handler that is all it does. */
bool deadlock_find(const struct scene *scene, struct blocked *waits, int count, finding_handler *found,
                   void *context);

#endif
