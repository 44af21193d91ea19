/* The one way from liboriel_check into the main library. */
#ifndef ORIEL_LAB_PRIVATE_H
#define ORIEL_LAB_PRIVATE_H

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

/* The program's code at `caller` is about to load or store those bytes. */
EXPORTED void oriel_private_access(const void *caller, const void *address, size_t size, bool writes);

#endif
