/* What two groups of any jobs must be able to do, once they have an intercommunicator. */
#ifndef ORIEL_TEST_TOGETHER_H
#define ORIEL_TEST_TOGETHER_H

#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

/* The last rank's counter gives each a ticket, and each puts to the next. */
static void use_window(MPI_Comm all, int allocated)
{
    int me, size;
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &size);
    long own[2], *cell = own, mine = 100 + me, one = 1, ticket;
    MPI_Win win;
    if (allocated)
        MPI_Win_allocate(sizeof own, sizeof(long), MPI_INFO_NULL, all, &cell, &win);
    else
        MPI_Win_create(own, sizeof own, sizeof(long), MPI_INFO_NULL, all, &win);
    cell[0] = cell[1] = 0;
    MPI_Win_fence(0, win);
    MPI_Put(&mine, 1, MPI_LONG, (me + 1) % size, 0, 1, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    EXPECT_EQUAL(cell[0], 100 + (me + size - 1) % size);
    MPI_Win_lock(MPI_LOCK_SHARED, size - 1, 0, win);
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, size - 1, 1, MPI_SUM, win);
    MPI_Win_unlock(size - 1, win);
    long taken = 1L << ticket;
    MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_LONG, MPI_BOR, all);
    EXPECT_EQUAL(taken, (1L << size) - 1);
    MPI_Win_free(&win);
}

/* Returns how many ranks share memory with this one. */
static int use_shared_memory(MPI_Comm all)
{
    MPI_Comm node;
    MPI_Win win;
    MPI_Aint bytes;
    int me, size, unit, *cell;
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &me);
    MPI_Comm_size(node, &size);
    MPI_Win_allocate_shared(sizeof *cell, 1, MPI_INFO_NULL, node, &cell, &win);
    MPI_Win_fence(0, win);
    *cell = 7 + me;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, (me + 1) % size, &bytes, &unit, &cell);
    EXPECT_EQUAL(*cell, 7 + (me + 1) % size);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
    return size;
}

/* Long enough for a rendezvous, and for the algorithms that go node by node. */
static void use_messages(MPI_Comm all)
{
    enum { LONG = 100000 };
    static int out[LONG], in[LONG];
    int me, size;
    MPI_Status status;
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &size);
    for (int i = 0; i < LONG; i++)
        out[i] = i + me;
    MPI_Sendrecv(out, LONG, MPI_INT, (me + 1) % size, 0, in, LONG, MPI_INT, MPI_ANY_SOURCE, 0, all, &status);
    EXPECT_EQUAL(status.MPI_SOURCE, (me + size - 1) % size);
    EXPECT_EQUAL(in[LONG - 1], LONG - 1 + status.MPI_SOURCE);
    MPI_Allreduce(out, in, LONG, MPI_INT, MPI_MAX, all);
    EXPECT_EQUAL(in[LONG - 1], LONG - 1 + size - 1);
    for (int root = 0; root < size; root++) {
        int value = me, sum = 0;
        MPI_Reduce(&me, &sum, 1, MPI_INT, MPI_SUM, root, all);
        MPI_Bcast(&value, 1, MPI_INT, root, all);
        EXPECT(value == root && (me != root || sum == size * (size - 1) / 2), "wrong with root %d", root);
    }
}

/* One side is high. Returns how many ranks of both share memory with this one. */
static inline int work_together(MPI_Comm between, int high)
{
    MPI_Comm all, shuffled;
    int own_rank, remote, me, theirs, one = 1;
    MPI_Comm_rank(between, &own_rank);
    MPI_Comm_remote_size(between, &remote);
    MPI_Allreduce(&one, &theirs, 1, MPI_INT, MPI_SUM, between);
    EXPECT_EQUAL(theirs, remote);
    MPI_Intercomm_merge(between, high, &all);
    MPI_Comm_rank(all, &me);
    EXPECT_EQUAL(me, (high ? remote : 0) + own_rank);
    MPI_Comm_split(all, 0, -own_rank, &shuffled);
    use_messages(shuffled);
    use_window(all, 1);
    use_window(shuffled, 0);
    const int neighbours = use_shared_memory(all);
    MPI_Comm_free(&shuffled);
    MPI_Comm_free(&all);
    return neighbours;
}

/* This process holds one for each job whose memory it can map. */
static inline int count_shared_files(void)
{
    int count = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char target[64] = "";
        count += readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "memfd:oriel");
    }
    closedir(descriptors);
    return count;
}

#define EXPECT_REASON(call, class, words)                                     \
    do {                                                                      \
        char text_[MPI_MAX_ERROR_STRING];                                     \
        const int code_ = (call);                                             \
        EXPECT_ERROR(code_, class);                                           \
        MPI_Error_string(code_, text_, &(int){0});                            \
        EXPECT(strstr(text_, words), "'%s' does not say '%s'", text_, words); \
    } while (0)

#endif
