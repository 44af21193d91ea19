/* The one set of counters. */
#include "runtime/counters.h"

struct counters counters;
