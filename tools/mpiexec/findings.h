/* What becomes of the checker's findings: the file of suppressions, and the file of JSON lines. */
#ifndef MPIEXEC_FINDINGS_H
#define MPIEXEC_FINDINGS_H

#include <stdbool.h>

/* Both are fatal if the file will not do. */
void findings_read_suppressions(const char *path);
void findings_open_json(const char *path);
/* The text starts with the severity. Unless it is suppressed, this writes it. Gives NULL or a complaint. */
char *findings_take(const char *kind, const char *text, bool *suppressed);

#endif
