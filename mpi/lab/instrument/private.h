/* The way from liboriel_check into the main library. */
#ifndef ORIEL_LAB_PRIVATE_H
#define ORIEL_LAB_PRIVATE_H

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* The program's code at `caller` is about to load or store those bytes. */
EXPORTED void oriel_private_access(const void *caller, const void *address, size_t size, bool writes);

/* A strand is a line of execution that the checker tells from the process's others. */
enum strand_step {
    STRANDS_PART,   /* until they merge, each thread is the strand that it chose */
    STRANDS_MERGE,  /* all that any has done comes before all that follows */
    STRAND_BECOME,  /* this thread is the strand of that number */
    STRAND_BRANCH,  /* it is the strand of that section, which starts with all that the thread knows */
    STRAND_RELEASE, /* what it has done comes before whatever follows a later acquire of that clock */
    STRAND_ACQUIRE,
};
enum shared_clock {
    THROUGH_FORKS,
    THROUGH_JOINS,
    THROUGH_TASKS,
    THROUGH_LOCKS,
    THROUGH_EVEN_BARRIERS,
    THROUGH_ODD_BARRIERS,
    SHARED_CLOCKS
};
EXPORTED void oriel_private_order(enum strand_step step, unsigned argument);

#endif
