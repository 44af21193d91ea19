/* MPI_Allgather and MPI_Allgatherv. */
#include "mpi/coll/arguments.h"

void allgather_ring(struct schedule *s, const struct group *team, const struct layout *all, int full)
{
    const int rank = team->rank, size = team->size;
    const int next = ring_step(rank, 1, size), previous = ring_step(rank, -1, size);
    for (int back = 0; back < size - 1; back++) {
        if (next != full)
            schedule_send(s, layout_block(all, ring_step(rank, -back, size)), team, next);
        if (rank != full)
            schedule_receive(s, layout_block(all, ring_step(previous, -back, size)), team, previous);
        schedule_wait(s);
    }
}

/* Bruck's algorithm: a rank holds the blocks from its own onwards, packed, and each round multiplies them. */
static void allgather_bruck(struct schedule *s, const struct group *team, const struct layout *all)
{
    const int rank = team->rank, size = team->size, radix = team_radix(team);
    size_t *before = schedule_scratch(s, ((size_t)size + 1) * sizeof *before);
    before[0] = 0;
    for (int i = 0; i < size; i++)
        before[i + 1] = before[i] + block_size(layout_block(all, ring_step(rank, i, size)));
    const struct block packed = schedule_bytes(s, before[size]);

    schedule_copy(s, packed, layout_block(all, rank));
    for (int held = 1; held < size; held *= radix) {
        for (int first = held; first < size && first < held * radix; first += held) {
            const int more = held < size - first ? held : size - first;
            schedule_send(s, block_part(packed, 0, before[more]), team, ring_step(rank, -first, size));
            schedule_receive(s, block_part(packed, before[first], before[first + more] - before[first]), team,
                             ring_step(rank, first, size));
        }
        schedule_wait(s);
    }
    for (int i = 1; i < size; i++)
        schedule_copy(s, layout_block(all, ring_step(rank, i, size)),
                      block_part(packed, before[i], before[i + 1] - before[i]));
}

void allgather_steps(struct schedule *s, const struct group *team, const struct block *mine,
                     const struct layout *all)
{
    const struct block place = layout_block(all, team->rank);
    size_t total = 0;
    for (int i = 0; i < team->size; i++)
        total += block_size(layout_block(all, i));
    const bool small = !team_suits_ring(s, team, total);

    if (team->size <= (small ? FEW_RANKS : 2)) {
        const struct layout out = layout_repeated(mine ? *mine : place);
        alltoall_direct(s, team, team, &out, all);
        return;
    }
    if (mine)
        schedule_copy(s, place, *mine);
    if (small)
        allgather_bruck(s, team, all);
    else
        allgather_ring(s, team, all, MPI_PROC_NULL);
}

static int allgather(struct schedule *s, const struct side *out, const struct side *in)
{
    const struct comm *comm = s->comm;
    struct block mine = {0};
    struct layout all;
    TRY(layout_check(s, in, comm->peer_count, &all));
    const bool in_place = is_in_place(s, out->buffer);
    if (!in_place)
        TRY(block_check(s, out->buffer, out->count, out->datatype, &mine));
    if (!in_place && !comm->inter)
        TRY(alias_check(mine, layout_block(&all, comm->rank)));
    DECLARE(in_place ? 0 : USE_READS, mine);
    DECLARE_ALL(USE_WRITES, all, comm->peer_count, in_place ? comm->rank : -1);
    if (comm->inter)
        alltoall_direct(s, comm->group, comm->peers, &(struct layout){.first = mine}, &all);
    else
        allgather_steps(s, comm->group, in_place ? NULL : &mine, &all);
    return MPI_SUCCESS;
}

COLLECTIVE(Allgather, Iallgather, REGULAR_PARAMETERS, allgather(s, OUT_REGULAR, IN_REGULAR))
COLLECTIVE(Allgatherv, Iallgatherv, ALLGATHERV_PARAMETERS, allgather(s, OUT_REGULAR, IN_VARYING))
