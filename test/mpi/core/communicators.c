/* Groups, and every constructor of communicators. */
/* ranks: 5 */
#include <limits.h>
#include <stdbool.h>

#include "members.h"

static void groups(void)
{
    MPI_Group a = group_of(LIST(4, 0, 3)), b = group_of(LIST(1, 3, 4)), all = group_of(LIST(0, 1, 2, 3, 4)),
              g;
    MPI_Group_union(a, b, &g);
    expect_group(g, LIST(4, 0, 3, 1));
    MPI_Group_intersection(b, a, &g);
    expect_group(g, LIST(3, 4));
    MPI_Group_difference(all, a, &g);
    expect_group(g, LIST(1, 2));
    MPI_Group_excl(a, LIST(1), &g);
    expect_group(g, LIST(4, 3));
    MPI_Group_range_incl(all, 2, (int[][3]){{4, 0, -2}, {1, 2, INT_MAX}}, &g);
    expect_group(g, LIST(4, 2, 0, 1));
    MPI_Group_range_excl(all, 1, (int[][3]){{0, 4, 2}}, &g);
    expect_group(g, LIST(1, 3));
    MPI_Group_difference(a, all, &g);
    EXPECT(g == MPI_GROUP_EMPTY, "an empty group has another handle");
    MPI_Group_free(&g);

    int result;
    g = group_of(LIST(0, 3, 4));
    MPI_Group_compare(a, g, &result);
    EXPECT_EQUAL(result, MPI_SIMILAR);
    MPI_Group_compare(a, b, &result);
    EXPECT_EQUAL(result, MPI_UNEQUAL);
    MPI_Group_free(&g);
    MPI_Group_translate_ranks(a, LIST(1), b, &result);
    EXPECT_EQUAL(result, MPI_UNDEFINED);

    EXPECT_ERROR(MPI_Group_incl(a, LIST(0, 0), &g), MPI_ERR_RANK);
    EXPECT_ERROR(MPI_Group_excl(a, LIST(3), &g), MPI_ERR_RANK);
    EXPECT_ERROR(MPI_Group_range_incl(a, 1, (int[][3]){{0, 2, 0}}, &g), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Group_range_incl(a, 1, (int[][3]){{0, INT_MAX, 1}}, &g), MPI_ERR_RANK);
    MPI_Group_free(&a);
    MPI_Group_free(&b);
    MPI_Group_free(&all);
}

static void intracommunicators(void)
{
    MPI_Comm comm;
    int result;
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank == 3 ? INT_MIN : rank == 1 ? INT_MAX : 7, &comm);
    MPI_Comm_compare(comm, MPI_COMM_WORLD, &result);
    EXPECT_EQUAL(result, MPI_SIMILAR);
    expect_peers(comm, LIST(3, 0, 2, 4, 1));
    EXPECT_ERROR(MPI_Comm_split(MPI_COMM_WORLD, rank ? MPI_UNDEFINED : -1, 0, &comm),
                 rank ? MPI_SUCCESS : MPI_ERR_ARG);

    const int size = rank % 2 ? 2 : 3, *members = rank % 2 ? (int[]){3, 1} : (int[]){2, 4, 0};
    MPI_Group group = group_of(size, members);
    MPI_Comm_create(MPI_COMM_WORLD, group, &comm);
    expect_peers(comm, size, members);
    EXPECT_ERROR(MPI_Comm_create(MPI_COMM_SELF, group, &comm), MPI_ERR_GROUP);

    /* A constructor's messages are not the program's. */
    MPI_Request bystander;
    MPI_Irecv(&result, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &bystander);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &comm);
    expect_peers(comm, size, members);
    MPI_Comm_create_from_group(group, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    expect_peers(comm, size, members);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&bystander, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(result, rank);
    MPI_Group_free(&group);
}

static void intercommunicators(void)
{
    const bool odd = rank % 2;
    const int evens[] = {0, 2, 4}, odds[] = {1, 3}, *theirs = odd ? evens : odds, their_size = odd ? 3 : 2;
    MPI_Comm half, inter, comm;
    MPI_Comm_split(MPI_COMM_WORLD, odd, 0, &half);
    const bool leads = rank == 2 || rank == 3;
    EXPECT_ERROR(MPI_Intercomm_create(half, 1, MPI_COMM_WORLD, 9, 5, &inter), MPI_ERR_RANK);
    EXPECT_ERROR(MPI_Intercomm_create(half, 1, half, 1, 5, &inter), MPI_ERR_COMM);
    MPI_Intercomm_create(half, 1, leads ? MPI_COMM_WORLD : MPI_COMM_NULL, leads ? 5 - rank : -7, 5, &inter);

    MPI_Comm_dup(inter, &comm);
    int result;
    MPI_Comm_compare(inter, comm, &result);
    EXPECT_EQUAL(result, MPI_CONGRUENT);
    expect_peers(comm, their_size, theirs);
    MPI_Request request;
    MPI_Comm_idup(inter, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_peers(comm, their_size, theirs);
    MPI_Intercomm_merge(inter, !odd, &comm);
    expect_peers(comm, LIST(1, 3, 0, 2, 4));
    MPI_Intercomm_merge(inter, odd ? 1 : -1, &comm);
    expect_peers(comm, LIST(0, 2, 4, 1, 3));

    MPI_Comm_split(inter, rank / 2, 0, &comm);
    if (rank < 4)
        expect_peers(comm, LIST(rank ^ 1));
    else
        EXPECT(comm == MPI_COMM_NULL, "a color of one side made a communicator");

    MPI_Group local = odd ? group_of(LIST(3, 1)) : group_of(LIST(4, 0));
    MPI_Group remote = odd ? group_of(LIST(4, 0)) : group_of(LIST(3, 1));
    MPI_Comm_create(inter, local, &comm);
    EXPECT((comm == MPI_COMM_NULL) == (rank == 2), "wrong members");
    if (rank != 2) {
        expect_peers(comm, LIST(odd ? 4 : 3, odd ? 0 : 1));
        MPI_Intercomm_create_from_groups(local, 1, remote, 1, "across", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                         &comm);
        expect_peers(comm, LIST(odd ? 4 : 3, odd ? 0 : 1));
    }
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
    MPI_Comm_free(&half);
    MPI_Comm_disconnect(&inter);
}

/* Duplicates of two parents, started in different orders, are all live at once and keep their messages apart.
 */
static void distinct_contexts(void)
{
    enum { COUNT = 40 };
    MPI_Comm parents[2], comms[COUNT];
    MPI_Request requests[COUNT];
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[0]);
    MPI_Comm_dup(MPI_COMM_WORLD, &parents[1]);
    for (int i = 0; i < COUNT; i++) {
        const int which = i ^ (rank % 2);
        MPI_Comm_idup(parents[which % 2], &comms[which], &requests[i]);
    }
    MPI_Comm_free(&parents[0]);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    int numbers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, (rank + 1) % ranks, 0, comms[i], &requests[i]);
    }
    for (int i = COUNT, got; i-- > 0;) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
        EXPECT_EQUAL(got, i);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&parents[1]);
}

static MPI_Comm split_by(int type, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

static void hardware(void)
{
    MPI_Comm node, comm;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int size, members[MOST_RANKS];
    MPI_Comm_size(node, &size);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, node);
    const char *setting = getenv("ORIEL_NODE_SIZE");
    const long most = setting ? strtol(setting, NULL, 10) : 0;
    EXPECT(most == 0 || size <= most, "a node has %d ranks", size);
    EXPECT(size > 1 || most == 1 || rank > 0, "rank 0 is alone");

    expect_peers(split_by(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory"), size,
                 members);
    expect_peers(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_hw_resource_type", "hwloc://Machine"), size,
                 members);
    expect_peers(split_by(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), LIST(rank));
    comm = split_by(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "teapot");
    EXPECT(comm == MPI_COMM_NULL, "an unknown resource made a communicator");

    MPI_Comm_split_type(node, rank ? MPI_COMM_TYPE_HW_UNGUIDED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    if (comm != MPI_COMM_NULL) {
        int part;
        MPI_Comm_size(comm, &part);
        EXPECT(rank > 0 && part < size, "no strict subset");
        MPI_Comm_free(&comm);
    }
    MPI_Comm_free(&node);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    groups();
    intracommunicators();
    intercommunicators();
    distinct_contexts();
    hardware();
    return test_finish();
}
