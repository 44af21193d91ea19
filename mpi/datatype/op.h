/* Reduction operations, predefined and the user's. */
#pragma once

#include "mpi/datatype/datatype.h"

struct op {
    MPI_Op handle;
    bool predefined, commutative;
    const char *name;
    MPI_User_function *function; /* a user's operation has one of the two */
    MPI_User_function_c *function_c;
    size_t references;
};

/* The operation is live and can reduce that type. MPI_REPLACE and MPI_NO_OP are refused. A predefined one
 * takes a derived type that is made of one predefined type. */
int op_check(MPI_Op handle, const struct datatype *type, const struct op **op);

/* These need the progress lock. The first two do nothing to a predefined operation. */
static inline void op_retain(const struct op *op)
{
    if (!op->predefined)
        ((struct op *)op)->references++;
}

void op_release(const struct op *op);
/* inout = in op inout, for count elements in the type's own layout. It gives the progress lock up around a
 * user's function, so it is for the program's threads only, and other threads may act meanwhile. */
void op_apply(const struct op *op, void *inout, const void *in, size_t count, const struct datatype *type);
