/* Array sections: memory with regular gaps, which a count and a datatype address as if it had none. */
#pragma once

#include <mpi.h>

enum { SECTION_RANK_MOST = 15 }; /* Fortran's limit */

struct section {
    MPI_Aint block; /* the bytes that lie side by side */
    int rank;       /* 0 if there are no gaps */
    struct {
        MPI_Aint count, stride; /* in bytes, and perhaps negative */
    } dimensions[SECTION_RANK_MOST];
};

/* A committed type that reaches, from the section's first byte, what `count` of `datatype` would reach in a
 * packed copy of it. Its extent leads to each further partition. For an empty type it leaves the result as it
 * is. The section has gaps, both counts are above 0, and the caller holds the progress lock. */
int section_make_type(const struct section *section, int partitions, MPI_Count count, MPI_Datatype datatype,
                      MPI_Datatype *result);
