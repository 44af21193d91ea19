/* One run of the program under the explorer's control. */
#ifndef EXPLORE_RUN_H
#define EXPLORE_RUN_H

#include "tools/explore/action.h"

/* A rank that was taken to be spinning has gone on by itself: it was computing. */
extern bool run_was_hasty;

/* These two give false if a rank has died or is overdue, which ends the run. */
bool run_start(void);
bool run_perform(const struct action *action);
/* What can happen now. A rank's own step comes before its other actions. */
void run_offer(struct actions *actions);

/* Adds the events that might have happened to the history. */
void run_suppose(void);
/* Ends the job, and counts its outcome under that example, or not at all if that is NULL. */
void run_finish(const char *example);

#endif
