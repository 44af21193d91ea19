/* The start of a job that another has spawned. */
#ifndef ORIEL_COMM_SPAWN_H
#define ORIEL_COMM_SPAWN_H

/* Collective over the job, once messages can travel. It does nothing in a job that has no parents. */
void spawn_meet_parents(void);

#endif
