/* Registers this floor's message handlers. */
#include "mpi/rma/rma.h"

void rma_start(void)
{
}

void rma_finish(void)
{
}
