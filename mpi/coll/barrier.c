/* MPI_Barrier. */
#include "mpi/coll/arguments.h"

/* After each round, a rank has heard, at first or second hand, from `radix` times as many. */
INLINE void disseminate(struct schedule *s, const struct group *team, int radix)
{
    const int rank = team->rank, size = team->size;
    for (int heard = 1; heard < size; heard *= radix) {
        if (LIKELY(radix == 2 && s->form == FORM_BLOCKING)) {
            schedule_exchange_now(s, team, NULL, ring_step(rank, heard, size), NULL,
                                  ring_step(rank, -heard, size), 0);
            continue;
        }
        for (int distance = heard; distance < size && distance < heard * radix; distance += heard)
            schedule_signal(s, team, ring_step(rank, distance, size), ring_step(rank, -distance, size));
        schedule_wait(s);
    }
}

void barrier_steps(struct schedule *s, const struct group *team)
{
    const struct nodes *nodes = nodes_of(s, team);
    if (!nodes) {
        disseminate(s, team, team_radix(team));
        return;
    }
    disseminate(s, nodes->mine, 2);
    if (nodes->mine->rank == 0)
        disseminate(s, nodes->leaders, team_radix(nodes->leaders));
    disseminate(s, nodes->mine, 2);
}

INLINE int barrier(struct schedule *s)
{
    if (LIKELY(team_is_flat(s->comm)))
        disseminate(s, s->comm->group, 2);
    else
        barrier_steps(s, team_of_all(s->comm));
    return MPI_SUCCESS;
}

COLL_FORMS(Barrier, Ibarrier, , barrier(s), MPI_Comm comm)
