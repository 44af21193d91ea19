/* MPI_Alltoall and its v and w forms. */
#include "mpi/coll/arguments.h"

/* Both ends of a message start it at the same distance, so a full window always drains. */
void alltoall_direct(struct schedule *s, const struct group *team, const struct group *peers,
                     const struct layout *out, const struct layout *in)
{
    const int rank = team->rank, size = team->size > peers->size ? team->size : peers->size;
    const bool within = team == peers;
    for (int distance = within ? 1 : 0; distance < size; distance++) {
        const int to = ring_step(rank, distance, size), from = ring_step(rank, -distance, size);
        if (to < peers->size)
            schedule_send(s, layout_block(out, to), peers, to);
        if (from < peers->size)
            schedule_receive(s, layout_block(in, from), peers, from);
    }
    if (within) {
        const struct block place = layout_block(in, rank), mine = layout_block(out, rank);
        if (place.at != mine.at || place.type != mine.type)
            schedule_copy(s, place, mine);
    }
    schedule_wait(s);
}

/* Between the blocks whose index has that bit set and their packed form. Returns the latter's size. */
static size_t copy_with_bit(struct schedule *s, struct block blocks, size_t bit_size, struct block packed,
                            bool pack)
{
    size_t used = 0;
    for (size_t at = bit_size; at < blocks.count; at += 2 * bit_size) {
        const struct block run = block_part(blocks, at, bit_size), part = block_part(packed, used, run.count);
        schedule_copy(s, pack ? part : run, pack ? run : part);
        used += run.count;
    }
    return used;
}

/* Bruck's algorithm: block i has i places to go, and takes one hop for each bit of i. in may be out. */
static void alltoall_doubling(struct schedule *s, const struct group *team, const struct layout *out,
                              const struct layout *in)
{
    const int rank = team->rank, size = team->size;
    const size_t each = block_size(in->first), half = (size_t)size / 2 * each;
    const struct block blocks = schedule_bytes(s, (size_t)size * each);
    const struct block leaving = schedule_bytes(s, half), arriving = schedule_bytes(s, half);
    for (int i = 0; i < size; i++)
        schedule_copy(s, block_part(blocks, (size_t)i * each, each),
                      layout_block(out, ring_step(rank, i, size)));
    for (int bit = 1; bit < size; bit *= 2) {
        const size_t used = copy_with_bit(s, blocks, (size_t)bit * each, leaving, true);
        schedule_send(s, block_part(leaving, 0, used), team, ring_step(rank, bit, size));
        schedule_receive(s, block_part(arriving, 0, used), team, ring_step(rank, -bit, size));
        schedule_wait(s);
        copy_with_bit(s, blocks, (size_t)bit * each, arriving, false);
    }
    for (int i = 0; i < size; i++)
        schedule_copy(s, layout_block(in, ring_step(rank, -i, size)),
                      block_part(blocks, (size_t)i * each, each));
}

/* In each round the ranks pair off, and swap their blocks a segment at a time. */
static void alltoall_in_place(struct schedule *s, const struct group *team, const struct layout *blocks)
{
    size_t longest = 0;
    for (int i = 0; i < team->size; i++)
        longest = larger(longest, block_size(layout_block(blocks, i)));
    const size_t most = smaller(longest, SEGMENT_SIZE);
    const struct block leaving = schedule_bytes(s, most), arriving = schedule_bytes(s, most);
    for (int round = 0; round < team->size; round++) {
        const int partner = ring_step(round, -team->rank, team->size);
        const struct block block = layout_block(blocks, partner);
        const size_t size = partner == team->rank ? 0 : block_size(block);
        for (size_t done = 0; done < size; done += most) {
            schedule_pack(s, block_part(leaving, 0, size - done), block, done);
            schedule_send(s, block_part(leaving, 0, size - done), team, partner);
            schedule_receive(s, block_part(arriving, 0, size - done), team, partner);
            schedule_wait(s);
            schedule_unpack(s, block, block_part(arriving, 0, size - done), done);
        }
    }
}

void alltoall_steps(struct schedule *s, const struct group *team, const struct layout *out,
                    const struct layout *in)
{
    const int few = out != in && team_radix(team) > 2 && !nodes_of(s, team) ? NETWORK_FEW_RANKS : FEW_RANKS;
    /* Forwarding moves each byte several times, and needs sizes that all ranks know. */
    if (team->size > few && !in->list && block_size(in->first) <= SMALL_BLOCK / 8)
        alltoall_doubling(s, team, out, in);
    else if (out == in)
        alltoall_in_place(s, team, in);
    else
        alltoall_direct(s, team, team, out, in);
}

static int alltoall(struct schedule *s, const struct side *send, const struct side *receive)
{
    const struct comm *comm = s->comm;
    struct layout out, in;
    TRY(layout_check(s, receive, comm->peer_count, &in));
    const bool in_place = is_in_place(s, send->buffer);
    if (!in_place)
        TRY(layout_check(s, send, comm->peer_count, &out));
    if (!in_place && !comm->inter)
        TRY(alias_check(layout_block(&out, comm->rank), layout_block(&in, comm->rank)));
    DECLARE_ALL(USE_READS | (in.list ? USE_DIRECT : 0), in_place ? in : out, comm->peer_count, -1);
    DECLARE_ALL(USE_WRITES, in, comm->peer_count, in_place ? comm->rank : -1);
    if (comm->inter)
        alltoall_direct(s, comm->group, comm->peers, &out, &in);
    else
        alltoall_steps(s, comm->group, in_place ? &in : &out, &in);
    return MPI_SUCCESS;
}

COLLECTIVE(Alltoall, Ialltoall, REGULAR_PARAMETERS, alltoall(s, OUT_REGULAR, IN_REGULAR))
COLLECTIVE(Alltoallv, Ialltoallv, ALLTOALLV_PARAMETERS, alltoall(s, OUT_VARYING, IN_VARYING))
COLLECTIVE(Alltoallw, Ialltoallw, ALLTOALLW_PARAMETERS, alltoall(s, OUT_GENERAL, IN_GENERAL))
