/* A barrier over the job in active messages, which has no time limit and needs no communicator. */
#ifndef ORIEL_BARRIER_H
#define ORIEL_BARRIER_H

/* Before any message can arrive. */
void barrier_start(void);
/* Returns when every rank has called it. */
void barrier_wait(void);

#endif
