/* From the facts of all ranks to what one thread's wait needs of the others. */
#ifndef MPIEXEC_NEEDS_H
#define MPIEXEC_NEEDS_H

#include "tools/mpiexec/facts.h"

struct ranks {
    int *items, count;
};
void ranks_add(struct ranks *ranks, int rank);
bool ranks_have(const struct ranks *ranks, int rank);

/* A need is met once each of `all` has acted, and one of `any` if there are any. With neither it is being met
 * already, or by something that we cannot see. */
struct need {
    struct ranks all, any;
    char *words;    /* what it is, or NULL */
    bool excusable; /* it is a send whose message has been buffered */
};

/* A wait ends when any one of its needs is met. */
struct needs {
    struct need *items;
    int count;
};

/* A job at one time: each rank's state from its `thread` fact on, or NULL if that is not known. */
struct scene {
    int size;
    const struct fact **ranks;
};

struct needs needs_of(const struct scene *scene, int rank, const struct fact *thread);
void needs_free(struct needs *needs);
/* As "rank 1" or "ranks 0-3, 7". They are sorted. */
char *ranks_words(struct ranks *ranks);

#endif
