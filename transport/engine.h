/* What the files of this floor share, and the floors above do not use. */
#ifndef ORIEL_ENGINE_H
#define ORIEL_ENGINE_H

#include <stdbool.h>

#include "transport/progress.h"

/* Runs handlers and tasks, but no poller. True if anything happened. */
bool am_poll(void);
/* No task is queued and no packet is waiting to leave. */
bool am_is_idle(void);

/* How many of the program's threads are asleep in a wait. */
extern atomic_uint progress_sleepers;
/* How many are waiting for the lock. */
extern atomic_uint progress_contenders;

/* Rises whenever the fabric has woken the helper. */
extern atomic_uint helper_services;

void helper_start(void);
void helper_stop(void);
/* The program is about to sleep, so the helper must watch the fabric. */
void helper_take_over(void);

#endif
