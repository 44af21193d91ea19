/* The way from liboriel_check into the main library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* From ACCESS_STORE on they write. */
enum access_kind {
    ACCESS_FENCE, /* of no bytes. Without a caller, it says that the program is instrumented */
    ACCESS_LOAD,
    ACCESS_POLL,    /* a volatile load */
    ACCESS_ACQUIRE, /* an atomic has just loaded them */
    ACCESS_STORE,
    ACCESS_FREE,
    ACCESS_SIGNAL,  /* a volatile store */
    ACCESS_RELEASE, /* an atomic store or update, with that order or a stronger one */
    ACCESS_RELAXED, /* any other */
};

/* The program's code at `caller` is about to touch those bytes. True if it is known at once to race. */
EXPORTED bool oriel_private_access(const void *caller, const char *what, const void *address, size_t size,
                                   enum access_kind kind);

/* A strand is a line of execution that the checker tells from the process's others. */
enum strand_step {
    STRANDS_PART,   /* until they merge, each thread is the strand that it chose */
    STRANDS_MERGE,  /* all that any has done comes before all that follows */
    STRAND_BEGIN,   /* this is the POSIX thread of that number, and a strand of its own from now on */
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
    THROUGH_OBJECTS, /* the first of those that mutexes, threads and the like share by a hash */
    SHARED_CLOCKS = THROUGH_OBJECTS + 256
};
EXPORTED void oriel_private_order(enum strand_step step, unsigned argument);
