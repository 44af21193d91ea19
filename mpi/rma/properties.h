/* A window's hints. */
#ifndef ORIEL_RMA_PROPERTIES_H
#define ORIEL_RMA_PROPERTIES_H

#include "mpi/rma/window.h"

/* Keeps those that Oriel knows. */
void window_take_hints(struct window *win, const struct info *info);
/* The value in force, or NULL. */
const char *window_hint(const struct window *win, const char *key);

#endif
