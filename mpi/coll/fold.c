/* The patterns of messages in which reductions combine their values. */
#include "mpi/coll/fold.h"

/* Memory in the type's own layout, which a user's operation expects, and aligned like the program's. */
static void *scratch_for(struct schedule *s, const struct datatype *type, size_t count)
{
    if (LIKELY(type->predefined))
        return schedule_scratch(s, count * (size_t)type->extent);
    enum { MOST_PADDING = 4096 };
    MPI_Aint low, high;
    datatype_span(type, count, &low, &high);
    /* The operation may assign whole structures, their padding included. */
    if (type->extent > type->true_extent) {
        const MPI_Aint padding = (MPI_Aint)smaller((size_t)(type->extent - type->true_extent), MOST_PADDING);
        low -= padding;
        high += padding;
    }
    low &= -(MPI_Aint) _Alignof(max_align_t);
    return datatype_address(schedule_scratch(s, (size_t)(high - low)), -low);
}

static inline struct block like_value(const struct fold *fold, void *at)
{
    return (struct block){at, fold->value.count, fold->value.type};
}

static inline struct block spare(struct fold *fold)
{
    if (fold->has_result && fold->result != fold->value.at)
        return like_value(fold, fold->result);
    void **scratch = &fold->scratch[fold->scratch[0] && fold->scratch[0] == fold->value.at];
    if (!*scratch)
        *scratch = scratch_for(fold->s, fold->value.type, fold->segment);
    return like_value(fold, *scratch);
}

static inline void move_to(struct fold *fold, struct block block)
{
    fold->value.at = block.at;
    fold->writable = true;
}

/* The value is about to be replaced from elsewhere. */
static void discard(struct fold *fold)
{
    move_to(fold, fold->has_result ? like_value(fold, fold->result) : spare(fold));
}

static inline void fetch(struct fold *fold, struct block to, const struct group *team, int rank)
{
    schedule_receive(fold->s, to, team, rank);
    schedule_wait(fold->s);
}

void fold_send(struct fold *fold, const struct group *team, int rank)
{
    schedule_send(fold->s, fold->value, team, rank);
    schedule_wait(fold->s);
}

void fold_store(struct fold *fold)
{
    if (fold->has_result && fold->value.at != fold->result)
        schedule_copy(fold->s, like_value(fold, fold->result), fold->value);
}

void fold_receive(struct fold *fold, const struct group *team, int rank)
{
    discard(fold);
    fetch(fold, fold->value, team, rank);
}

static inline void make_writable(struct fold *fold)
{
    if (!fold->writable) {
        const struct block copy = spare(fold);
        schedule_copy(fold->s, copy, fold->value);
        move_to(fold, copy);
    }
}

struct block fold_prepend(struct fold *fold, const struct group *team, int rank)
{
    make_writable(fold);
    const struct block earlier = spare(fold);
    fetch(fold, earlier, team, rank);
    schedule_reduce(fold->s, fold->value, earlier);
    return earlier;
}

static inline void append(struct fold *fold, const struct group *team, int rank)
{
    const struct block later = spare(fold);
    fetch(fold, later, team, rank);
    schedule_reduce(fold->s, later, fold->value);
    move_to(fold, later);
}

/* The operands are in the order of their places after the root. */
static void fold_up(struct fold *fold, const struct group *team, int root)
{
    const int rank = team->rank, size = team->size;
    const struct tree tree = tree_of(team, root, fold->segment * fold->value.type->size);
    for (int step = 1; step < tree.reach; step *= tree.radix)
        for (int ahead = step; ahead < step * tree.radix && ahead < size - tree.place; ahead += step)
            append(fold, team, ring_step(rank, ahead, size));
    if (tree.place)
        fold_send(fold, team, ring_step(rank, -tree.back, size));
}

/* Reducing node by node takes the ranks out of order. */
static inline const struct nodes *nodes_for(const struct fold *fold, const struct group *team)
{
    const struct nodes *nodes = nodes_of(fold->s, team);
    return nodes && fold->s->op->commutative ? nodes : NULL;
}

void fold_to_one(struct fold *fold, const struct group *team, int root)
{
    const struct nodes *nodes = nodes_for(fold, team);
    int holder = fold->s->op->commutative ? root : 0;
    if (nodes) {
        const int leader = nodes_leader(nodes, group_world_rank(team, root));
        fold_up(fold, nodes->mine, 0);
        if (nodes->mine->rank == 0)
            fold_up(fold, nodes->leaders, leader);
        holder = group_rank_of(team, group_world_rank(nodes->leaders, leader));
    } else {
        fold_up(fold, team, holder);
    }
    if (holder != root && team->rank == holder)
        fold_send(fold, team, root);
    else if (holder != root && team->rank == root)
        fold_receive(fold, team, holder);
}

/* Recursive doubling, among a power of two of the ranks. To leave that many, the first ranks pair off, and
 * the odd one of each pair acts for both. */
static void fold_doubling(struct fold *fold, const struct group *team)
{
    const int rank = team->rank, active = 1 << (31 - __builtin_clz((unsigned)team->size));
    const int pairs = team->size - active;
    const bool paired = rank < 2 * pairs;
    if (paired && rank % 2 == 0) {
        fold_send(fold, team, rank + 1);
        fold_receive(fold, team, rank + 1);
        return;
    }
    if (paired)
        fold_prepend(fold, team, rank - 1);
    const int place = paired ? rank / 2 : rank - pairs;
    for (int bit = 1; bit < active; bit *= 2) {
        const int other = place ^ bit, partner = other < pairs ? 2 * other + 1 : other + pairs;
        schedule_send(fold->s, fold->value, team, partner);
        if (partner < rank)
            fold_prepend(fold, team, partner);
        else
            append(fold, team, partner);
    }
    if (paired)
        fold_send(fold, team, rank - 1);
}

/* Consecutive ranks, cut into parts whose sizes differ by at most one. */
struct cut {
    int first, size, parts;
};

static inline int part_start(struct cut cut, int part)
{
    return cut.first + (int)((int64_t)cut.size * part / cut.parts);
}

static inline int part_size(struct cut cut, int part)
{
    return part_start(cut, part + 1) - part_start(cut, part);
}

/* All ranks of a part hold the same value, so a rank fetches each other part's from the one at its own index.
 * The first rank of a shorter part serves two. Those sends come last, as they may not fit the window. */
static void combine_parts(struct fold *fold, const struct group *team, struct cut cut, int mine)
{
    struct block values[NETWORK_RADIX];
    const int index = team->rank - part_start(cut, mine), last = cut.parts - 1;
    for (int part = 0; part <= last; part++) {
        if (part == mine)
            continue;
        values[part] = like_value(fold, scratch_for(fold->s, fold->value.type, fold->value.count));
        schedule_receive(fold->s, values[part], team, part_start(cut, part) + index % part_size(cut, part));
    }
    for (int served = index; served <= cut.size / cut.parts; served += part_size(cut, mine))
        for (int step = 1; step <= last; step++) {
            const int part = ring_step(mine, step, cut.parts);
            if (served < part_size(cut, part))
                schedule_send(fold->s, fold->value, team, part_start(cut, part) + served);
        }
    if (mine == last)
        make_writable(fold);
    values[mine] = fold->value;
    schedule_wait(fold->s);
    for (int part = last - 1; part >= 0; part--)
        schedule_reduce(fold->s, values[last], values[part]);
    move_to(fold, values[last]);
}

/* Reduces among that many ranks from the first, in one round for each power of the radix, whatever their
 * number: within each of the fewest parts that need a round less, and then among the parts. */
static void fold_multiplying(struct fold *fold, const struct group *team, int first, int size)
{
    int longest = 1, mine = 0;
    while (longest * NETWORK_RADIX < size)
        longest *= NETWORK_RADIX;
    const struct cut cut = {first, size, (size - 1) / longest + 1};
    while (part_start(cut, mine + 1) <= team->rank)
        mine++;
    if (longest > 1)
        fold_multiplying(fold, team, part_start(cut, mine), part_size(cut, mine));
    combine_parts(fold, team, cut, mine);
}

/* The higher radix saves rounds, but sends more bytes. */
static void fold_among(struct fold *fold, const struct group *team)
{
    if (team_radix(team) > 2 && fold->segment * fold->value.type->size < RING_BLOCK)
        fold_multiplying(fold, team, 0, team->size);
    else
        fold_doubling(fold, team);
}

static void spread(struct fold *fold, const struct group *team, int root)
{
    if (team->rank != root)
        discard(fold);
    bcast_tree(fold->s, team, fold->value, root);
}

static void fold_across(struct fold *fold)
{
    const struct comm *comm = fold->s->comm;
    fold_to_one(fold, comm->group, 0);
    if (comm->rank == 0) {
        schedule_send(fold->s, fold->value, comm->peers, 0);
        const struct block theirs = spare(fold);
        fetch(fold, theirs, comm->peers, 0);
        move_to(fold, theirs);
    }
    spread(fold, comm->group, 0);
}

void fold_to_all(struct fold *fold, const struct group *team)
{
    const struct nodes *nodes = nodes_for(fold, team);
    if (is_one_side(fold->s, team)) {
        fold_across(fold);
    } else if (nodes) {
        fold_up(fold, nodes->mine, 0);
        if (nodes->mine->rank == 0)
            fold_among(fold, nodes->leaders);
        spread(fold, nodes->mine, 0);
    } else {
        fold_among(fold, team);
    }
}

/* A block starts at the rank after its owner, and takes up each rank's share on its way round. */
void fold_ring(struct fold *fold, const struct group *team, const struct layout *blocks,
               const struct block *result, size_t skip)
{
    const int rank = team->rank, size = team->size;
    const int next = ring_step(rank, 1, size), previous = ring_step(rank, -1, size);
    fold_begin(fold, layout_block(blocks, previous), NULL, skip);
    for (int back = 2; back <= size; back++) {
        const struct block share =
            block_part(layout_block(blocks, ring_step(rank, -back, size)), skip, fold->segment);
        schedule_send(fold->s, fold->value, team, next);
        fold->value.count = share.count;
        move_to(fold, result && back == size ? block_part(*result, skip, 0) : spare(fold));
        fetch(fold, fold->value, team, previous);
        schedule_reduce(fold->s, fold->value, share);
    }
}

void fold_ring_into(struct fold *fold, const struct group *team, const struct layout *blocks,
                    struct block result, bool in_place, size_t skip)
{
    fold_ring(fold, team, blocks, in_place ? NULL : &result, skip);
    if (in_place)
        schedule_copy(fold->s, block_part(result, skip, fold->segment), fold->value);
}
