/* Groups that are made from others. */
#ifndef ORIEL_COMM_GROUPS_H
#define ORIEL_COMM_GROUPS_H

#include "mpi/core/group.h"

/* A group of world ranks that derives from the same session as its origin. */
struct group *group_derive(const struct group *origin, int size, const int *world_ranks);

#endif
