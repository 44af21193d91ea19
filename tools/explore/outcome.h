/* The table of distinct outcomes. */
#ifndef EXPLORE_OUTCOME_H
#define EXPLORE_OUTCOME_H

#include <stddef.h>

#include "tools/explore/job.h"

enum { EVERY_RANK = -1 };

/* Follows the first word of an ending. */
#define OUTCOME_UNLESS " unless a send is buffered or a call returns early"

/* Counts a run. `example` says how to repeat it. Without an `ending` the job's status gives one. Only the
 * output of `rank` counts, unless that is EVERY_RANK. */
void outcome_add(const struct job_result *result, const char *ending, int rank, const char *example);
size_t outcome_count(void);
/* The commonest first, or else in the order of their texts. */
void outcome_print(bool by_count, bool in_full);

#endif
