/* Checks of who is in a group or a communicator, by world rank. */
#ifndef ORIEL_TEST_MEMBERS_H
#define ORIEL_TEST_MEMBERS_H

#include "test/mpi/expect.h"

enum { MOST_RANKS = 16 };

/* Frees the group. */
static inline void expect_group(MPI_Group group, int size, const int *world_ranks)
{
    MPI_Group world;
    int got, own = MPI_UNDEFINED;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, &got);
    EXPECT_EQUAL(got, size);
    for (int i = 0; i < size; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world, &got);
        EXPECT_EQUAL(got, world_ranks[i]);
        MPI_Group_translate_ranks(world, 1, &world_ranks[i], group, &got);
        EXPECT_EQUAL(got, i);
        if (world_ranks[i] == rank)
            own = i;
    }
    MPI_Group_rank(group, &got);
    EXPECT_EQUAL(got, own);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

/* The peers are those by the group, and by who answers a collective. Frees the communicator. */
static inline void expect_peers(MPI_Comm comm, int size, const int *world_ranks)
{
    MPI_Group group;
    int inter, answers[MOST_RANKS];
    EXPECT(comm != MPI_COMM_NULL, "no communicator was made");
    MPI_Comm_test_inter(comm, &inter);
    (inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    expect_group(group, size, world_ranks);
    MPI_Allgather(&rank, 1, MPI_INT, answers, 1, MPI_INT, comm);
    for (int i = 0; i < size; i++)
        EXPECT_EQUAL(answers[i], world_ranks[i]);
    MPI_Comm_free(&comm);
}

static inline MPI_Group group_of(int size, const int *world_ranks)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, size, world_ranks, &group);
    MPI_Group_free(&world);
    return group;
}

/* A list and its length, as two arguments. */
#define LIST(...) (int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), ((int[]){__VA_ARGS__})

#endif
