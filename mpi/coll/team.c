/* The groups that algorithms run over, made on first use and kept with the communicator. */
#include "mpi/coll/algorithm.h"

struct teams {
    int node_count;     /* 0 until the survey */
    struct nodes nodes; /* all NULL if the placement is of no use */
    struct group *both;
};

static void teams_destroy(struct comm *comm UNUSED, void *state)
{
    struct teams *teams = state;
    group_release(teams->nodes.mine);
    group_release(teams->nodes.leaders);
    group_release(teams->nodes.in_turn);
    group_release(teams->both);
    free(teams);
}

static struct teams *teams_of(struct comm *comm)
{
    if (!comm->coll.state)
        comm->coll = (struct comm_slot){runtime_alloc(1, sizeof(struct teams)), teams_destroy};
    return comm->coll.state;
}

/* Jobs number peers and nodes differently, so a node's turn is the first rank that the group has there. */
static int compare_places(const void *left, const void *right, void *turns)
{
    const int a = *(const int *)left, b = *(const int *)right, *turn = turns;
    const int nodes_apart = turn[runtime_job.node_of[a]] - turn[runtime_job.node_of[b]];
    return nodes_apart ? nodes_apart : peer_precedes(b, a) - peer_precedes(a, b);
}

/* Returns the number of nodes. */
static int survey(const struct group *group, struct nodes *nodes)
{
    const int *node_of = runtime_job.node_of;
    int *members = runtime_alloc((size_t)group->size, 2 * sizeof *members), *leaders = members + group->size;
    group_list(group, members);
    int *turns = runtime_alloc((size_t)runtime_job.node_count, sizeof *turns);
    for (int rank = group->size; rank-- > 0;)
        turns[node_of[members[rank]]] = rank;
    qsort_r(members, (size_t)group->size, sizeof *members, compare_places, turns);
    free(turns);
    int node_count = 0, mine_count = 0, mine_end = 0;
    for (int i = 0; i < group->size; i++) {
        if (i == 0 || node_of[members[i]] != node_of[members[i - 1]])
            leaders[node_count++] = members[i];
        if (node_of[members[i]] == node_of[runtime_job.rank]) {
            mine_count++;
            mine_end = i + 1;
        }
    }
    if (node_count > 1 && node_count < group->size)
        *nodes = (struct nodes){group_new(mine_count, members + mine_end - mine_count),
                                group_new(node_count, leaders), group_new(group->size, members)};
    free(members);
    return node_count;
}

static const struct teams *surveyed(struct comm *comm)
{
    struct teams *teams = teams_of(comm);
    if (!teams->node_count)
        teams->node_count = survey(comm->group, &teams->nodes);
    return teams;
}

const struct nodes *nodes_find(struct comm *comm)
{
    const struct nodes *nodes = &surveyed(comm)->nodes;
    return nodes->mine ? nodes : NULL;
}

int nodes_count(struct comm *comm)
{
    return surveyed(comm)->node_count;
}

bool team_spans_nodes(const struct group *team)
{
    for (int i = 0; i < team->size; i++)
        if (runtime_job.node_of[group_world_rank(team, i)] != runtime_job.node_of[runtime_job.rank])
            return true;
    return false;
}

int nodes_leader(const struct nodes *nodes, int world_rank)
{
    int leader = 0;
    while (runtime_job.node_of[group_world_rank(nodes->leaders, leader)] != runtime_job.node_of[world_rank])
        leader++;
    return leader;
}

const struct group *team_of_all(struct comm *comm)
{
    if (!comm->inter)
        return comm->group;
    struct teams *teams = teams_of(comm);
    if (!teams->both) {
        const int size = comm->size + comm->peer_count, offset = comm_group_offset(comm);
        int *members = runtime_alloc((size_t)size, sizeof *members);
        group_list(comm->group, members + offset);
        group_list(comm->peers, members + (offset ? 0 : comm->size));
        teams->both = group_new(size, members);
        free(members);
    }
    return teams->both;
}
