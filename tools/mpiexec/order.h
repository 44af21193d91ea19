/* Finds collectives that would deadlock if each waited for all of its members, as MPI allows. */
#ifndef MPIEXEC_ORDER_H
#define MPIEXEC_ORDER_H

#include "tools/mpiexec/finding.h"

struct order;
struct meeting;

struct order *order_make(int size);
/* One collective or message. It frees itself once all have passed it. */
struct meeting *order_meeting(int members);
/* The rank's next call, as "NAME WHERE". */
void order_add(struct order *order, int rank, struct meeting *meeting, bool blocking, const char *call);
/* After the last call of all. Leaves it empty. */
void order_conclude(struct order *order, finding_handler *found, void *context);

#endif
