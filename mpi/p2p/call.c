/* What the point-to-point calls share and do not inline. */
#include "mpi/p2p/call.h"

const struct request_kind p2p_unpublished;
size_t p2p_abandoned_sends;

int p2p_truncated(const struct p2p_transfer *receive)
{
    return error_set(MPI_ERR_TRUNCATE, "a message of %zu bytes from world rank %d does not fit in %zu bytes",
                     receive->offered, receive->source, receive->capacity);
}
