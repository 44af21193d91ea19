/* The end of a dynamic window's attachments. */
#ifndef ORIEL_RMA_DYNAMIC_H
#define ORIEL_RMA_DYNAMIC_H

#include "mpi/rma/window.h"

/* Once no origin is left. */
void dynamic_detach_all(struct window *win);

#endif
