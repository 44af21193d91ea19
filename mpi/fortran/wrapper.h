/* All that the generated wrappers use. */
#pragma once

#include "mpi/fortran/adapter.h"
#include "mpi/fortran/choice.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* the calls that MPI-3.0 removed */

/* Weak, so that a profiling library can replace it. */
#define ALIAS(name, wrapper) EXPORTED __attribute__((weak, alias(#wrapper))) __typeof__(wrapper) name;
