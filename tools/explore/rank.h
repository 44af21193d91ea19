/* The job's processes, which run only when they are told to, and one at a time. */
#ifndef EXPLORE_RANK_H
#define EXPLORE_RANK_H

#include "mpi/lab/weak/steer.h"

enum { MOST_RANKS = 16 };

extern int rank_count;
/* A rank that computes for 20 ms, doubled so many times, may be spinning on its window with no MPI call. */
extern unsigned rank_patience;
extern bool rank_was_frozen;

/* Starts the job. False if it ends, or takes too long, before all ranks have joined. */
bool ranks_start(void);
/* A rank that has not been let go then exits. */
void ranks_abandon(void);
/* Ends the job and us, over something that cannot be explored. */
_Noreturn void ranks_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

void rank_order(int rank, const struct steer_order *order, const void *data);

enum rank_state { RANK_STOPPED, RANK_FROZEN, RANK_DEAD, RANK_OVERDUE };
/* Waits for a rank's next note, which it has sent if that gives RANK_STOPPED. A frozen one runs again. */
enum rank_state rank_hear(int rank, bool may_freeze, struct steer_note *note);
/* Ends it as the fault in its memory would have. */
void rank_crash(int rank);

/* False if that is not the rank's memory. */
bool rank_read(int rank, uint64_t address, void *to, size_t size);
bool rank_write(int rank, uint64_t address, const void *from, size_t size);

#endif
