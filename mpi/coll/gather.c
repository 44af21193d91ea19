/* MPI_Gather and MPI_Scatter, each the other's mirror image, and their v forms. */
#include "mpi/coll/arguments.h"

/* A rank's part in either: its own block, and at the root the blocks of all. */
struct rooted {
    bool gathers; /* the data flows towards the root */
    bool has_own; /* false in place, and at an intercommunicator's root */
    int root;
    struct role role;
    struct block own;
    struct layout all;
};

/* A transfer with a rank that is farther from the root, or else with one that is nearer. */
static void transfer(struct schedule *s, const struct rooted *call, bool farther, struct block block,
                     int rank)
{
    (call->gathers == farther ? schedule_receive : schedule_send)(s, block, s->comm->peers, rank);
}

static void copy(struct schedule *s, bool forwards, struct block a, struct block b)
{
    schedule_copy(s, forwards ? b : a, forwards ? a : b);
}

static void rooted_direct(struct schedule *s, const struct rooted *call)
{
    if (!call->role.root) {
        transfer(s, call, false, call->own, call->root);
        return;
    }
    for (int i = 0; i < s->comm->peer_count; i++)
        if (i != call->root)
            transfer(s, call, true, layout_block(&call->all, i), i);
}

/* A rank's subtree: its blocks packed, in the order of their places after the root. */
struct subtree {
    struct tree shape;
    int members;
    size_t each;
    struct block packed;
};

static struct block subtree_part(const struct subtree *tree, int first, int blocks)
{
    return block_part(tree->packed, (size_t)first * tree->each, (size_t)blocks * tree->each);
}

static void subtree_children(struct schedule *s, const struct rooted *call, const struct subtree *tree)
{
    const int radix = tree->shape.radix;
    for (int step = tree->shape.reach / radix; step; step /= radix)
        for (int ahead = step; ahead < step * radix && ahead < tree->members; ahead += step)
            transfer(s, call, true, subtree_part(tree, ahead, step),
                     ring_step(s->comm->rank, ahead, s->comm->size));
}

/* The side of the parent, which for the root is the program's buffer. */
static void subtree_parent(struct schedule *s, const struct rooted *call, const struct subtree *tree)
{
    const int rank = s->comm->rank, size = s->comm->size;
    if (!call->role.root)
        transfer(s, call, false, tree->packed, ring_step(rank, -tree->shape.back, size));
    else
        for (int i = 1; i < size; i++)
            copy(s, call->gathers, subtree_part(tree, i, 1),
                 layout_block(&call->all, ring_step(rank, i, size)));
}

static void rooted_tree(struct schedule *s, const struct rooted *call, size_t each)
{
    const struct tree shape = tree_of(s->comm->group, call->root, each);
    struct subtree tree = {shape, (int)smaller((size_t)shape.reach, (size_t)(s->comm->size - shape.place)),
                           .each = each};
    tree.packed = schedule_bytes(s, (size_t)tree.members * each);
    (call->gathers ? subtree_children : subtree_parent)(s, call, &tree);
    schedule_wait(s);
    if (!call->role.root)
        copy(s, call->gathers, call->own, subtree_part(&tree, 0, 1));
    (call->gathers ? subtree_parent : subtree_children)(s, call, &tree);
}

static int rooted(struct schedule *s, bool gathers, const struct side *own, const struct side *all, int root)
{
    const struct comm *comm = s->comm;
    struct rooted call = {.gathers = gathers, .root = root};
    TRY(root_check(comm, root, &call.role));
    if (!call.role.root && !call.role.member)
        return MPI_SUCCESS;
    call.has_own = call.role.member && !(call.role.root && own->buffer == MPI_IN_PLACE);
    if (call.has_own)
        TRY(block_check(s, own->buffer, own->count, own->datatype, &call.own));
    if (call.role.root)
        TRY(layout_check(s, all, comm->peer_count, &call.all));
    if (call.role.root && call.has_own)
        TRY(alias_check(call.own, layout_block(&call.all, root)));
    DECLARE(!call.has_own ? 0 : gathers ? USE_READS : USE_WRITES, call.own);
    DECLARE_ALL(gathers ? USE_WRITES : USE_READS, call.all, call.role.root ? comm->peer_count : 0,
                call.has_own ? -1 : root);

    /* In a v form only the root knows the sizes, so nothing can be forwarded. */
    size_t each = 0;
    if (all->shape == SHAPE_REGULAR && !comm->inter && comm->size > FEW_RANKS)
        each = block_size(call.role.root ? call.all.first : call.own);
    if (each && each <= SMALL_BLOCK)
        rooted_tree(s, &call, each);
    else
        rooted_direct(s, &call);
    if (call.role.root && call.has_own)
        copy(s, gathers, call.own, layout_block(&call.all, root));
    return MPI_SUCCESS;
}

#define ROOTED_PARAMETERS(count_t, displacement_t) REGULAR_PARAMETERS(count_t, displacement_t), int root
#define GATHERV_PARAMETERS(count_t, displacement_t) ALLGATHERV_PARAMETERS(count_t, displacement_t), int root
#define SCATTERV_PARAMETERS(count_t, displacement_t) \
    SEND_VARYING(count_t, displacement_t), RECEIVE_REGULAR(count_t), int root
COLLECTIVE(Gather, Igather, ROOTED_PARAMETERS, rooted(s, true, OUT_REGULAR, IN_REGULAR, root))
COLLECTIVE(Gatherv, Igatherv, GATHERV_PARAMETERS, rooted(s, true, OUT_REGULAR, IN_VARYING, root))
COLLECTIVE(Scatter, Iscatter, ROOTED_PARAMETERS, rooted(s, false, IN_REGULAR, OUT_REGULAR, root))
COLLECTIVE(Scatterv, Iscatterv, SCATTERV_PARAMETERS, rooted(s, false, IN_REGULAR, OUT_VARYING, root))
