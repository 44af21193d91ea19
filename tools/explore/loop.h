/* Polling loops. A rank's streak is what it has done since its last effect, or since something that it looked
 * at has changed. A streak in which one stop has come --polls times is a polling loop. Its rounds are in
 * vain, and the rank goes on only when nothing else can happen, or when the streak is broken. */
#ifndef EXPLORE_LOOP_H
#define EXPLORE_LOOP_H

#include "tools/explore/history.h"

/* Whether any run has met one. */
extern bool loops_were_cut;

void loops_clear(void);
/* After each event. */
void loops_note_event(void);
/* And then, if it was a step: the rank has come to the stop with that signature. It `is_opaque` if it waits
 * for something that only the library knows. */
void loop_note_stop(int rank, uint64_t signature, bool is_opaque);
/* Or instead: it seems to spin with no call at all. */
void loop_note_spin(int rank);

/* The rank is in such a loop, at a point where it holds no lock that the loop takes. */
bool loop_may_rest(int rank);
/* How many steps it has taken since anything happened outside such loops. */
int loop_idle_steps(int rank);

#endif
