/* The threads that serve other ranks, and advance this one's work, while the program is outside MPI. */
#pragma once

#include "transport/machine.h"

/* How many of the program's threads are asleep in a wait. */
extern atomic_uint helper_sleepers;
/* Rises whenever the fabric has woken the helper. */
extern atomic_uint helper_services;

/* Any thread of the library's own. */
void helper_thread(pthread_t *thread, void *(*body)(void *), void *argument);

/* Starts the helpers that are needed and do not run yet. */
void helper_start(void);
void helper_stop(void);
/* The program is about to sleep, so the helper must watch the fabric. */
void helper_take_over(void);
