/* One run of mpiexec, with its output kept. */
#ifndef EXPLORE_JOB_H
#define EXPLORE_JOB_H

#include <signal.h>
#include <stdbool.h>

enum { JOB_TIMED_OUT = 124, JOB_SIGNALLED = 128 };

/* The signal that has asked us to stop, or 0. It interrupts a wait. */
extern volatile sig_atomic_t job_interruption;

struct job_result {
    int status;      /* as a shell gives it */
    char *out, *err; /* valid until the next job ends; each line of out has its rank's tag */
};

/* A job that is `timed` ends by itself after --timeout. */
void job_start(long seed, bool timed);
bool job_has_ended(void);
/* Waits for its end: if it is not timed, for at most --timeout. Exits if the first job cannot be started. */
struct job_result job_finish(void);
void job_abandon(void);

#endif
