/* A barrier over the job in active messages, which has no time limit and needs no communicator. */
#ifndef ORIEL_FAREWELL_H
#define ORIEL_FAREWELL_H

/* Before any message can arrive. */
void farewell_start(void);
/* Returns when every rank has called it. */
void farewell_wait(void);

#endif
