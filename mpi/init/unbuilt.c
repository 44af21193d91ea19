/* The functions of unbuilt.txt, which all refuse. */
#include "mpi/core/error.h"

static int refuse(const char *chapter)
{
    return error_set(MPI_ERR_UNSUPPORTED_OPERATION, "Oriel has no %s", chapter);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define UNBUILT(chapter, name, refusal, owner, parameters) \
    API_DEFINE(name, parameters, refusal(chapter), owner)
#include "mpi/init/unbuilt.inc"
