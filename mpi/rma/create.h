/* Windows for the floors above, which work on their links. They are dynamic, have no handle and no epochs,
 * and no tool hears of them. Both calls are collective. */
#pragma once

#include "mpi/rma/window.h"

/* With that many control words, or else those that locks need. Every rank learns of any rank's error. */
int window_make_internal(struct comm *comm, size_t words, int unit, int error, struct window **made);
/* Once nothing is attached. It takes NULL. */
void window_free_internal(struct window *win);
