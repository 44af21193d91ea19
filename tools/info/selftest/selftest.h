/* oriel-info --selftest: checks and times a job's paths, through MPI alone. */
#ifndef ORIEL_SELFTEST_H
#define ORIEL_SELFTEST_H

enum { SELFTEST_SECONDS = 60, SELFTEST_SECONDS_LEAST = 5 };

/* Is the whole life of an MPI program that takes less than that time. Returns its exit status. */
int selftest_run(int seconds);

#endif
