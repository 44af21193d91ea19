/* What the floor above has told the links about its elements. */
#include "transport/link/work.h"

struct link_type link_types[LINK_TYPES] = {{1, FABRIC_TYPES}};
link_loops *link_apply;
