/* What the three kinds of virtual topology share. Ranks are never reordered. */
#pragma once

#include "mpi/comm/construct.h"

/* One block: the topology, its lists of neighbours, and *extra, which is room for so many more integers. */
struct comm_topology *shape_new(int kind, int in_degree, int out_degree, size_t extra_count, int **extra);

int shape_check(MPI_Comm handle, int kind, struct comm **comm);
#define REQUIRE_TOPOLOGY(handle, kind) REQUIRE_OBJECT(struct comm, shape_check, handle, kind)

/* Collective. A communicator of the first ranks; NULL on the others. */
struct comm *shape_first_ranks(struct comm *comm, int size);

/* Copies as many of the values as there is room for. */
void shape_copy(int *to, int room, const int *from, int count);
