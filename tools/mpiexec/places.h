/* A place is a text that names processors: "0-3,8" are cores in hwloc's order, "1:0-2;0:*" those of packages,
 * and "p0-3,8" hardware threads in the kernel's numbers. A "^" in front means all others. */
#ifndef MPIEXEC_PLACES_H
#define MPIEXEC_PLACES_H

#include <stdbool.h>

enum { PLACES_ALL = 8192 }; /* above every number: the end of the range "*" */

struct place_range {
    bool begun, excluded, physical;
    int package; /* or -1 */
    int first, last;
};

/* Reads the next range into one that was zeroed at first. False at the end, or else at a mistake. */
bool places_next(const char **rest, struct place_range *range);
bool places_valid(const char *place);

#endif
