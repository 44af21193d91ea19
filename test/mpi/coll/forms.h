/* Makes a collective call in whichever form is under test, and the communicators to test it on. */
#ifndef ORIEL_TEST_FORMS_H
#define ORIEL_TEST_FORMS_H

#include <stdbool.h>
#include <string.h>

#include "../expect.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { MOST_RANKS = 64 };

static int form, pass;
static bool wide; /* the _c form */
static MPI_Request request = MPI_REQUEST_NULL;

/* Around fill, call and verify. A persistent request is made in the first pass and serves the second too. */
#define EACH_PASS for (pass = 0; pass < (form == PERSISTENT ? 2 : 1); pass++)

static inline void finish_call(void)
{
    if (form == PERSISTENT)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    if (form == PERSISTENT && pass == 1)
        MPI_Request_free(&request);
}

#define CALL_AS(name, iname, suffix, ...)                                                    \
    (form == BLOCKING      ? MPI_##name##suffix(__VA_ARGS__)                                 \
     : form == NONBLOCKING ? MPI_##iname##suffix(__VA_ARGS__, &request)                      \
     : pass == 0           ? MPI_##name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &request) \
                           : MPI_SUCCESS,                                                              \
     finish_call())

/* ARGUMENTS(W) lists them, and W(x) is the array x in the int form and x_c in the other. */
#define CALL(name, iname, ARGUMENTS) \
    (wide ? CALL_AS(name, iname, _c, ARGUMENTS(WIDE)) : CALL_AS(name, iname, , ARGUMENTS(NARROW)))
#define NARROW(array) array
#define WIDE(array) array##_c

/* A communicator, and whom its rank arguments name. Members are known by their world ranks. */
struct party {
    MPI_Comm comm;
    int inter, rank, size, peer_count;
    int members[MOST_RANKS], peers[MOST_RANKS];
};

static inline void list_world_ranks(MPI_Group group, int *size, int *world_ranks)
{
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, size);
    for (int i = 0; i < *size; i++)
        MPI_Group_translate_ranks(group, 1, &i, world, &world_ranks[i]);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

static inline struct party party_of(MPI_Comm comm)
{
    struct party party = {.comm = comm};
    MPI_Group group;
    MPI_Comm_test_inter(comm, &party.inter);
    MPI_Comm_rank(comm, &party.rank);
    MPI_Comm_group(comm, &group);
    list_world_ranks(group, &party.size, party.members);
    (party.inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    list_world_ranks(group, &party.peer_count, party.peers);
    return party;
}

/* All ranks, the odd ones first, so that those of one node are not neighbours. */
static inline MPI_Comm shuffled_comm(void)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank % 2 ? rank : ranks + rank, &comm);
    return comm;
}

/* The first third of the ranks and the rest. */
static inline MPI_Comm uneven_intercomm(void)
{
    const int cut = (ranks + 2) / 3;
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, rank < cut, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < cut ? cut : 0, 0, &inter);
    MPI_Comm_free(&half);
    return inter;
}

/* The root argument with which this rank names that world rank. */
static inline int root_argument(const struct party *party, int world_root)
{
    for (int i = 0; i < party->peer_count; i++)
        if (party->peers[i] == world_root)
            return i;
    return world_root == rank ? MPI_ROOT : MPI_PROC_NULL;
}

/* A world rank in the party, a different one for each turn. */
static inline int root_of_turn(const struct party *party, int turn)
{
    return party->inter ? turn % ranks : party->members[turn % party->size];
}

/* All ranks shuffled, an intercommunicator, and then two unequal parts side by side. */
static inline void on_each_party(void (*test)(const struct party *))
{
    EXPECT(ranks >= 2 && ranks <= MOST_RANKS, "too few or too many ranks");
    MPI_Comm comms[] = {shuffled_comm(), uneven_intercomm(), MPI_COMM_NULL};
    MPI_Comm_split(MPI_COMM_WORLD, rank > ranks / 2, rank, &comms[2]);
    for (int i = 0; i < 3; i++) {
        const struct party party = party_of(comms[i]);
        test(&party);
        MPI_Comm_free(&comms[i]);
    }
}

#endif
