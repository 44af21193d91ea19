/* Every flavor exchanges records of one size, so ranks that disagree still meet, and can be told. */
#include "mpi/rma/making.h"

#include "mpi/coll/coll.h"

/* Unlikely in another collective's data. Created and allocated parts work together. */
enum { CALL_FIXED = 0xc5a1, CALL_SHARED, CALL_DYNAMIC };

static const char *name_of(unsigned call)
{
    return call == CALL_FIXED     ? "MPI_Win_create or MPI_Win_allocate"
           : call == CALL_SHARED  ? "MPI_Win_allocate_shared"
           : call == CALL_DYNAMIC ? "MPI_Win_create_dynamic"
                                  : "another collective call";
}

static int judge(const struct link_address *all, int count, unsigned call, int error)
{
    for (int rank = 0; rank < count; rank++)
        if (all[rank].above.call != call)
            return error_set(MPI_ERR_NOT_SAME,
                             "the ranks disagree about creating this window: rank %d is in %s", rank,
                             name_of(all[rank].above.call));
    for (int rank = 0; rank < count && !error; rank++)
        if (all[rank].above.status)
            error = error_set(all[rank].above.status, "rank %d could not make its part of the window", rank);
    return error;
}

int gather_addresses(const struct window *win, struct comm *comm, struct link_address *mine, int error,
                     struct link_address **all)
{
    mine->above.status = (uint8_t)error;
    mine->above.call = win->flavor == MPI_WIN_FLAVOR_SHARED    ? CALL_SHARED
                       : win->flavor == MPI_WIN_FLAVOR_DYNAMIC ? CALL_DYNAMIC
                                                               : CALL_FIXED;
    *all = runtime_realloc(NULL, (size_t)win->size, sizeof **all);
    for (int rank = 0; rank < win->size; rank++)
        (*all)[rank].above.call = 0;
    const int exchanged = coll_allgather_bytes(comm, mine, *all, sizeof *mine);
    for (int rank = 0; rank < win->size; rank++)
        (*all)[rank].peer = group_world_rank(win->group, rank);
    error = judge(*all, win->size, mine->above.call, error ? error : exchanged);
    if (error)
        free(*all);
    return error;
}
