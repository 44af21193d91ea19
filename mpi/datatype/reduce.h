/* The loops of the predefined operations. */
#pragma once

#include "mpi/datatype/datatype.h"

/* inout[i] = in[i] op inout[i], with elements at their natural extent and any alignment. The padding of a
 * pair is never touched. Integers wrap. */
typedef void reduce_kernel(void *inout, const void *in, size_t count);

enum reduce_level { REDUCE_PORTABLE, REDUCE_AVX2, REDUCE_AVX512, REDUCE_LEVELS };
/* The widest that this processor has, set when the library is loaded. Every level gives the same results. */
extern enum reduce_level reduce_level HIDDEN;

/* A table look-up, for a predefined op in basic->operations other than MPI_REPLACE and MPI_NO_OP. */
reduce_kernel *reduce_kernel_for(MPI_Op op, const struct datatype *basic);
