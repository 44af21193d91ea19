/* What the floors above need of this one. */
#pragma once

#include "mpi/rma/window.h"

/* Before transport_start. */
void rma_start(void);
/* Ends what only a single thread may leave under way. */
void rma_prepare_for_threads(void);
/* After counters.mapped_users has changed. */
void rma_review_short_paths(void);

/* ---- create.c: windows for the floors above, which work on their links. They are dynamic, have no handle
 * and no epochs, and no tool hears of them. Both calls are collective. */
/* With that many control words, or else those that locks need. Every rank learns of any rank's error. */
int window_make_internal(struct comm *comm, size_t words, int unit, int error, struct window **made);
/* Once nothing is attached. It takes NULL. */
void window_free_internal(struct window *win);
