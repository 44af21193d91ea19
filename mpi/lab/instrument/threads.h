/* What the compiler's hooks tell threads.c. */
#ifndef ORIEL_LAB_THREADS_H
#define ORIEL_LAB_THREADS_H

#include "mpi/lab/instrument/private.h"

/* Before and after anything by which threads may signal each other: an atomic or a volatile access. */
void threads_release(void);
void threads_acquire(void);
/* A volatile load's hook comes before the load, so the acquire must wait for the thread's next hook. */
void threads_poll(void);
void threads_end_poll(void);

void threads_enter_function(void);
void threads_leave_function(void);

#endif
