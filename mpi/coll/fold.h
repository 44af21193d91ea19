/* Partial results on their way through a reduction, one segment at a time.
 *
 * The order of the operands is fixed by ranks and placement, never by arrival, so every run gives the same
 * bits. Where two ranks compute the same value, they take the operands in the same order. */
#pragma once

#include "mpi/coll/algorithm.h"

struct fold {
    struct schedule *s;
    size_t segment; /* elements in the longest one */
    void *scratch[2];

    struct block value; /* the partial result */
    bool writable;      /* false while that is the program's input */
    bool has_result;
    void *result; /* where the value should end; meanwhile it serves as scratch */
};

/* For data of which the longest block is this one. False if there is nothing to do. */
static inline bool fold_open(struct fold *fold, struct schedule *s, struct block longest)
{
    fold->s = s;
    fold->segment = longest.count;
    if (UNLIKELY(block_size(longest) > SEGMENT_SIZE))
        fold->segment = (SEGMENT_SIZE - 1) / longest.type->size + 1;
    fold->scratch[0] = fold->scratch[1] = NULL;
    return block_size(longest);
}

/* Starts on the segment after `skip` elements. The result is NULL if this rank keeps none. */
static inline void fold_begin(struct fold *fold, struct block input, const struct block *result, size_t skip)
{
    fold->value = block_part(input, skip, fold->segment);
    fold->has_result = result;
    fold->result = result ? block_part(*result, skip, 0).at : NULL;
    fold->writable = result && result->at == input.at;
}

/* Leaves the value in the result, if there is one. */
void fold_store(struct fold *fold);
/* One rank's value replaces another's. */
void fold_send(struct fold *fold, const struct group *team, int rank);
void fold_receive(struct fold *fold, const struct group *team, int rank);
/* Puts the value of an earlier rank before this one's. Returns what arrived, until the next call. */
struct block fold_prepend(struct fold *fold, const struct group *team, int rank);

/* Reduces to one member. */
void fold_to_one(struct fold *fold, const struct group *team, int root);
/* Reduces to every member; if the team is one side of an intercommunicator, to every rank of the other. */
void fold_to_all(struct fold *fold, const struct group *team);

static inline bool is_one_side(const struct schedule *s, const struct group *team)
{
    return s->comm->inter && team == s->comm->group;
}

/* Whether a ring suits data of that size. It takes the ranks out of order. */
static inline bool fold_wants_ring(const struct schedule *s, const struct group *team, size_t size)
{
    return team_suits_ring(s, team, size) && team->size > 1 && s->op->commutative && !is_one_side(s, team);
}
/* Reduces one segment of each block, block i to rank i. The result, if any, is apart from the input. */
void fold_ring(struct fold *fold, const struct group *team, const struct layout *blocks,
               const struct block *result, size_t skip);
/* The same into a result that may be in place: it then overlaps only input that has been used up. */
void fold_ring_into(struct fold *fold, const struct group *team, const struct layout *blocks,
                    struct block result, bool in_place, size_t skip);
