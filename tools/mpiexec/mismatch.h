/* Compares the terms of the ranks' calls: the two ends of a message or an operation, and a collective's
 * members. */
#ifndef MPIEXEC_MISMATCH_H
#define MPIEXEC_MISMATCH_H

#include "tools/mpiexec/facts.h"
#include "tools/mpiexec/finding.h"

struct terms;

struct terms *terms_make(int size, finding_handler *found, void *context);
void terms_take(struct terms *terms, int rank, const struct fact *facts);
/* Has a collective been given different sizes? Its call may then fail. */
bool terms_sizes_differ(const struct terms *terms);

#endif
