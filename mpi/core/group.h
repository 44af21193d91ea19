/* Groups: ordered sets of peers. They never change, so they are shared by reference count.
 *
 * A peer's number is called its world rank, which it is within the job. A guest's lies beyond the world's
 * size and holds only in this process, so no message may carry one, nor anything that follows from their
 * order. */
#pragma once

#include "mpi/core/error.h"

struct group {
    size_t references;
    int size;
    int rank;            /* of this process, or MPI_UNDEFINED */
    int first, stride;   /* the world ranks, if they are evenly spaced */
    int *world;          /* otherwise [size] of them */
    int *ascending;      /* and [size] ranks, in the order of their world ranks */
    MPI_Session session; /* that it derives from, or NULL */
};

static inline int group_world_rank(const struct group *group, int rank)
{
    return group->world ? group->world[rank] : group->first + rank * group->stride;
}

void group_list(const struct group *group, int *world_ranks); /* of all members */
/* MPI_UNDEFINED for one that is no member. A division, or a binary search. */
int group_rank_of(const struct group *group, int world_rank);

/* Both give one reference. The world ranks are distinct, and are copied. */
struct group *group_new(int size, const int *world_ranks);
struct group *group_new_strided(int size, int first, int stride);
/* The same as the first, for a group that derives from the same session as its origin. */
struct group *group_derive(const struct group *origin, int size, const int *world_ranks);

static inline struct group *group_retain(struct group *group)
{
    group->references++;
    return group;
}

void group_release(struct group *group); /* takes NULL */

/* A handle for the user, with a reference of its own; MPI_GROUP_EMPTY if there are no members. */
MPI_Group group_new_handle(struct group *group);

#define REQUIRE_GROUP(handle) ((struct group *)REQUIRE_HANDLE(handle, HANDLE_GROUP))

bool group_has_guests(const struct group *group);
/* How many of the first group's members are in the second. */
int group_count_common(const struct group *a, const struct group *b);
/* MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL. */
int group_compare(const struct group *a, const struct group *b);
