/* What mpiexec knows of where the ranks of one job are, and what it tells them in return. */
#ifndef MPIEXEC_WATCH_H
#define MPIEXEC_WATCH_H

#include "tools/mpiexec/finding.h"

#include <stdbool.h>
#include <stddef.h>

struct watch;

enum stage { STAGE_STARTED, STAGE_INSIDE, STAGE_FINISHED, STAGE_EXITED };

struct watch *watch_make(int size, finding_handler *found, void *context);
void watch_set_stage(struct watch *watch, int rank, enum stage stage);
/* Takes a rank's facts and gives the answer, which is empty unless its send is excused. */
const char *watch_take(struct watch *watch, int rank, const char *data, size_t size);
/* If that gave NULL, a call has failed: inquire, and answer once the others' terms are in. */
bool watch_has_heard_others(const struct watch *watch, int rank);
/* Has a mismatch been found that makes calls fail? */
bool watch_explains_failure(const struct watch *watch);

/* Forgets what was told so far, and looks for no more findings. */
void watch_inquire(struct watch *watch);
/* Takes the text. */
void watch_take_sample(struct watch *watch, int rank, char *text);
bool watch_knows(const struct watch *watch, int rank);
/* Appends a newline and a line for each kind of place. */
void watch_report(const struct watch *watch, char **text);

#endif
