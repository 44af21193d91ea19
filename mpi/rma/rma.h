/* What mpi/init needs of this floor. */
#pragma once

/* Before transport_start. */
void rma_start(void);
/* Ends what only a single thread may leave under way. */
void rma_prepare_for_threads(void);
/* After counters.mapped_users has changed. */
void rma_review_short_paths(void);
