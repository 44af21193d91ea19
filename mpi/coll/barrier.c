/* MPI_Barrier. */
#include "mpi/coll/algorithm.h"
#include "mpi/coll/arguments.h"

/* After each round, a rank has heard, at first or second hand, from twice as many. */
INLINE void disseminate(struct schedule *s, const struct group *team)
{
    const int rank = team->rank, size = team->size;
    for (int distance = 1; distance < size; distance *= 2) {
        const int to = ring_step(rank, distance, size), from = ring_step(rank, -distance, size);
        if (LIKELY(s->form == FORM_BLOCKING))
            schedule_exchange_now(s, team, NULL, to, NULL, from, 0);
        else
            schedule_signal(s, team, to, from);
    }
}

void barrier_steps(struct schedule *s, const struct group *team)
{
    const struct nodes *nodes = nodes_of(s, team);
    if (nodes) {
        disseminate(s, nodes->mine);
        if (nodes->mine->rank == 0)
            disseminate(s, nodes->leaders);
        team = nodes->mine;
    }
    disseminate(s, team);
}

INLINE int barrier(struct schedule *s)
{
    if (LIKELY(team_is_flat(s->comm)))
        disseminate(s, s->comm->group);
    else
        barrier_steps(s, team_of_all(s->comm));
    return MPI_SUCCESS;
}

COLL_FORMS(Barrier, Ibarrier, , barrier(s), MPI_Comm comm)
