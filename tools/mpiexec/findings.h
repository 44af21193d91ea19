/* What becomes of the checker's findings: each is printed once, unless suppressed, and written as JSON. */
#ifndef MPIEXEC_FINDINGS_H
#define MPIEXEC_FINDINGS_H

#include <stdbool.h>

/* Both are fatal if the file will not do. */
void findings_read_suppressions(const char *path);
void findings_open_json(const char *path);
/* The key's first line is the kind, and the text starts with the severity. Gives NULL or a complaint. */
char *findings_take(const char *key, const char *text);
/* Prints how many errors were reported, if any, and says whether there were. */
bool findings_conclude(void);

#endif
