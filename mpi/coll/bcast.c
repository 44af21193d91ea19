/* MPI_Bcast. */
#include "mpi/coll/arguments.h"

static void bcast_down(struct schedule *s, const struct group *team, struct block data, int root)
{
    const int rank = team->rank, size = team->size;
    const struct tree tree = tree_of(team, root, block_size(data));
    if (tree.place) {
        schedule_receive(s, data, team, ring_step(rank, -tree.back, size));
        schedule_wait(s);
    }
    for (int step = tree.reach / tree.radix; step; step /= tree.radix)
        for (int ahead = step; ahead < step * tree.radix && ahead < size - tree.place; ahead += step)
            schedule_send(s, data, team, ring_step(rank, ahead, size));
    schedule_wait(s);
}

/* The data enters each node once. */
void bcast_tree(struct schedule *s, const struct group *team, struct block data, int root)
{
    const struct nodes *nodes = nodes_of(s, team);
    if (!nodes) {
        bcast_down(s, team, data, root);
        return;
    }
    const int world_root = group_world_rank(team, root), root_here = group_rank_of(nodes->mine, world_root);
    const bool via_leader = root_here == 0 || root_here == MPI_UNDEFINED;
    if (!via_leader)
        bcast_down(s, nodes->mine, data, root_here);
    if (nodes->mine->rank == 0)
        bcast_down(s, nodes->leaders, data, nodes_leader(nodes, world_root));
    if (via_leader)
        bcast_down(s, nodes->mine, data, 0);
}

struct layout layout_split(struct schedule *s, struct block whole, int parts)
{
    struct block *list = schedule_scratch(s, (size_t)parts * sizeof *list);
    const size_t each = whole.count / (size_t)parts, longer = whole.count % (size_t)parts;
    for (size_t i = 0; i < (size_t)parts; i++)
        list[i] = block_part(whole, i * each + smaller(i, longer), each + (i < longer));
    return (struct layout){.list = list};
}

static void scatter_and_allgather(struct schedule *s, const struct group *team, struct block bytes, int root)
{
    const struct layout parts = layout_split(s, bytes, team->size);
    if (team->rank != root)
        schedule_receive(s, parts.list[team->rank], team, root);
    else
        for (int i = 0; i < team->size; i++)
            if (i != root)
                schedule_send(s, parts.list[i], team, i);
    schedule_wait(s);
    allgather_ring(s, team, &parts, root);
}

/* Cuts the packed bytes, which are all that the ranks' datatypes have in common. */
static void bcast_large(struct schedule *s, const struct group *team, struct block data, int root)
{
    const size_t size = block_size(data), most = smaller(size, (size_t)team->size * (SEGMENT_SIZE / 4));
    const bool dense = data.type->dense;
    const struct block room = dense ? block_of_bytes(block_start(data), size) : schedule_bytes(s, most);
    for (size_t done = 0; done < size; done += most) {
        const struct block bytes = block_part(room, dense ? done : 0, smaller(most, size - done));
        if (!dense && team->rank == root)
            schedule_pack(s, bytes, data, done);
        scatter_and_allgather(s, team, bytes, root);
        if (!dense && team->rank != root)
            schedule_unpack(s, data, bytes, done);
    }
}

void bcast_steps(struct schedule *s, const struct group *team, struct block data, int root)
{
    /* A tree of up to four ranks is two sends deep, which is what the other way costs. */
    if (team->size > 4 && block_size(data) >= (size_t)team->size * 4 * RING_BLOCK) {
        const struct group *ring = team_for_ring(s, team);
        bcast_large(s, ring, data, group_rank_of(ring, group_world_rank(team, root)));
    } else {
        bcast_tree(s, team, data, root);
    }
}

static int bcast(struct schedule *s, void *buffer, MPI_Count count, MPI_Datatype datatype, int root)
{
    const struct comm *comm = s->comm;
    struct role role;
    struct block data;
    TRY(root_check(comm, root, &role));
    if (!role.root && !role.member)
        return MPI_SUCCESS;
    TRY(block_check(s, buffer, count, datatype, &data));
    DECLARE(role.root ? USE_READS : USE_WRITES, data);
    s->exact = true;
    if (!comm->inter) {
        bcast_steps(s, comm->group, data, root);
    } else if (role.root) {
        schedule_send(s, data, comm->peers, 0);
    } else {
        if (comm->rank == 0)
            schedule_receive(s, data, comm->peers, root);
        schedule_wait(s);
        bcast_steps(s, comm->group, data, 0);
    }
    return MPI_SUCCESS;
}

#define BCAST_PARAMETERS(count_t, ...) void *buffer, count_t count, MPI_Datatype datatype, int root
COLLECTIVE(Bcast, Ibcast, BCAST_PARAMETERS, bcast(s, buffer, count, datatype, root))
