/* An error that mpiexec itself finds under --check. */
#ifndef MPIEXEC_FINDING_H
#define MPIEXEC_FINDING_H

#include <stdbool.h>

struct finding {
    const char *kind;
    const char *where[2];
    const char *text; /* which follows the kind */
    bool ends_job;
};

/* The strings last only for the call. */
typedef void finding_handler(void *context, const struct finding *finding);

#endif
