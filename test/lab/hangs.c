/* Usage: hangs NAME..., on three ranks. Each case is stuck or mismatched. With `right` first, all cases run
 * with their mistakes put right. hangs.sh holds each report against the lines that carry the case's name. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "test/mpi/expect.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { LONG = 1 << 18, LINGER_US = 900000 };

static bool wrong;
static MPI_Win win, other;
static int values[LONG], got[LONG];

static MPI_Group only(int member)
{
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static void send_to(int peer, int tag)
{
    MPI_Send(values, 1, MPI_INT, peer, tag, WORLD); /* buffered_send */
}

static void receive_from(int peer, int tag)
{
    MPI_Recv(got, 1, MPI_INT, peer, tag, WORLD, IGNORE); /* ring wrong_tag beside_poller finalized joined */
}

static void ring(void)
{
    if (!wrong && rank == 0)
        send_to(1, 0);
    receive_from((rank + 2) % 3, 0);
    if (wrong || rank != 0)
        send_to((rank + 1) % 3, 0);
}

static void wrong_tag(void)
{
    if (rank == 0)
        MPI_Ssend(values, 1, MPI_INT, 1, 7, WORLD); /* wrong_tag */
    if (rank == 1)
        receive_from(0, wrong ? 8 : 7);
}

static void long_sends(void)
{
    if (rank == 1 && !wrong)
        MPI_Recv(got, LONG, MPI_INT, 0, 0, WORLD, IGNORE);
    if (rank < 2)
        MPI_Send(values, LONG, MPI_INT, 1 - rank, 0, WORLD); /* long_sends */
    if (rank == 0)
        MPI_Recv(got, LONG, MPI_INT, 1, 0, WORLD, IGNORE);
}

static void finalized(void)
{
    if (rank == 0)
        receive_from(2, 0);
    if (rank == 2 && !wrong)
        send_to(0, 0);
}

/* A rank that sleeps may yet send to a wildcard. */
static void wildcard(void)
{
    if (rank == 2 && !wrong) {
        usleep(LINGER_US);
        send_to(0, 0);
    }
    if (rank == 0) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* wildcard */
        receive_from(2, 0);
    }
    MPI_Barrier(WORLD); /* wildcard */
}

static void wait_any(void)
{
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Irecv(got, 1, MPI_INT, 1, 0, WORLD, requests);         /* wait_any */
        MPI_Irecv(got + 1, 1, MPI_INT, 2, 0, WORLD, requests + 1); /* wait_any */
        MPI_Waitany(2, requests, &(int){0}, IGNORE);               /* wait_any */
        send_to(1, 0);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    } else if (rank == 1 || wrong) {
        receive_from(0, 0);
        send_to(0, 0);
    } else {
        usleep(LINGER_US);
        send_to(0, 0);
    }
}

static void beside_poller(void)
{
    for (int arrived = !wrong; rank == 2 && !arrived; usleep(1000))
        MPI_Iprobe(0, 0, WORLD, &arrived, IGNORE);
    if (rank < 2 && wrong)
        receive_from(1 - rank, 0);
}

static void nonblocking(void)
{
    MPI_Request request;
    if (rank == 1 && wrong)
        receive_from(0, 0);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE); /* nonblocking */
}

/* Rank 1 passes the collective on while it waits for a rank that waits for the collective. */
static void forwarder(void)
{
    MPI_Request request;
    if (rank == 0)
        usleep(LINGER_US);
    MPI_Ibarrier(WORLD, &request);
    if (rank == 1)
        receive_from(2, 0);
    MPI_Wait(&request, IGNORE);
    if (rank == 2)
        send_to(1, 0);
}

static void crossed_comms(void)
{
    MPI_Comm pair;
    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    if (rank == 0 && wrong)
        MPI_Barrier(WORLD);                                /* crossed_comms */
    MPI_Allreduce(values, got, 1, MPI_INT, MPI_SUM, pair); /* crossed_comms */
    MPI_Barrier(WORLD);
    MPI_Comm_free(&pair);
}

static void fence(void)
{
    if (rank != 1 || !wrong)
        MPI_Win_fence(0, win); /* fence */
    MPI_Barrier(WORLD);        /* fence */
}

static void start_first(void)
{
    MPI_Group peer = only(!rank);
    if (rank < 2) {
        if (!wrong)
            MPI_Win_post(peer, 0, win);
        MPI_Win_start(peer, 0, win); /* start_first */
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    }
    MPI_Group_free(&peer);
    MPI_Barrier(WORLD);
}

static void wait_first(void)
{
    MPI_Group peer = only(!rank);
    if (rank < 2) {
        MPI_Win_post(peer, 0, win);
        MPI_Win_start(peer, 0, win);
        if (!wrong)
            MPI_Win_complete(win);
        MPI_Win_wait(win); /* wait_first */
    }
    MPI_Group_free(&peer);
    MPI_Barrier(WORLD);
}

static void lock_and_get(MPI_Win which)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, which); /* locks */
    MPI_Get(got, 1, MPI_INT, 2, 0, 1, MPI_INT, which);
    MPI_Win_flush(2, which);
}

static void locks(void)
{
    MPI_Win first = rank == 1 && wrong ? other : win, second = first == win ? other : win;
    if (rank < 2)
        lock_and_get(first);
    if (wrong)
        MPI_Barrier(WORLD);
    if (rank < 2) {
        lock_and_get(second);
        MPI_Win_unlock(2, second);
        MPI_Win_unlock(2, first);
    }
}

static void *act(void *unused)
{
    if (wrong) {
        receive_from(1, 0);
    } else {
        usleep(LINGER_US);
        send_to(1, 0);
    }
    return unused;
}

static void joined(void)
{
    pthread_t thread;
    if (rank == 0) {
        pthread_create(&thread, NULL, act, NULL);
        if (!wrong)
            receive_from(1, 1);
        pthread_join(thread, NULL);
    } else if (rank == 1) {
        receive_from(0, 0);
        send_to(0, 1);
    }
}

static void buffered_send(void)
{
    if (rank == 1 && !wrong)
        receive_from(0, 0);
    if (rank < 2)
        send_to(1 - rank, 0);
    if (rank == 0 || (rank == 1 && wrong))
        receive_from(1 - rank, 0);
}

static void buffered_wait(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Isend(values, 1, MPI_INT, 1, 0, WORLD, &request); /* buffered_wait */
    if (wrong)
        MPI_Wait(&request, IGNORE); /* buffered_wait */
    MPI_Barrier(WORLD);             /* buffered_wait */
    if (rank == 1)
        receive_from(0, 0);
    MPI_Wait(&request, IGNORE);
}

static void calls(void)
{
    if (rank == 1 && wrong)
        MPI_Bcast(got, 1, MPI_INT, 0, WORLD); /* calls */
    else if (rank == 1)
        MPI_Allreduce_c(values, got, 1, MPI_INT, MPI_SUM, WORLD);
    else
        MPI_Allreduce(values, got, 1, MPI_INT, MPI_SUM, WORLD); /* calls */
}

static void fence_or_free(void)
{
    if (rank == 0 || !wrong)
        MPI_Win_fence(0, win); /* fence_or_free */
}

static void roots(void)
{
    MPI_Bcast(got, 1, MPI_INT, wrong ? rank : 0, WORLD); /* roots */
}

static void counts(void)
{
    MPI_Bcast(got, wrong && rank ? 1 : 2, MPI_INT, 0, WORLD); /* counts */
}

static void left_out(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0 || !wrong)
        MPI_Bcast(got, 1, MPI_INT, 0, copy); /* left_out */
    MPI_Comm_free(&copy);
}

static void crossed_order(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Bcast(got, 1, MPI_INT, 0, wrong && rank ? copy : WORLD); /* crossed_order */
    MPI_Bcast(got, 1, MPI_INT, 0, wrong && rank ? WORLD : copy);
    MPI_Comm_free(&copy);
}

static void crossed_message(void)
{
    if (rank == 1 && wrong)
        MPI_Recv(got, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* crossed_message */
    MPI_Bcast(got, 1, MPI_INT, 0, WORLD);                          /* crossed_message */
    if (rank == 0)
        MPI_Send(values, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1 && !wrong)
        MPI_Recv(got, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void file(void)
{
    MPI_File it;
    MPI_File_open(WORLD, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &it);
    if (rank || !wrong)
        MPI_File_write_at_all(it, rank, values, 1, MPI_BYTE, MPI_STATUS_IGNORE); /* file */
    MPI_Barrier(WORLD);                                                          /* file */
    MPI_File_close(&it);
}

static void two_groups(void)
{
    MPI_Comm side, both;
    MPI_Comm_split(WORLD, !rank, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, !rank, 0, &both);
    if (wrong && rank)
        MPI_Barrier(both);                                 /* two_groups */
    MPI_Bcast(got, 1, MPI_INT, rank ? 0 : MPI_ROOT, both); /* two_groups */
    MPI_Comm_free(&both);
    MPI_Comm_free(&side);
}

static void operations(void)
{
    MPI_Request request;
    MPI_Op op = wrong && rank ? MPI_MAX : MPI_SUM;
    MPI_Allreduce(values, got, 1, MPI_INT, op, WORLD);            /* operations */
    MPI_Ireduce(values, got, 1, MPI_INT, op, 0, WORLD, &request); /* operations */
    MPI_Wait(&request, IGNORE);
}

static void blocks(void)
{
    const int sizes[] = {1, 2, 3}, mine[] = {rank + 1, rank + 1, rank + 1}, places[] = {0, 4, 8};
    MPI_Datatype type = wrong && rank == 2 ? MPI_FLOAT : MPI_INT;
    MPI_Allgather(values, 1, type, got, 1, MPI_INT, WORLD);                        /* blocks */
    MPI_Gatherv(values, rank + 1, type, got, sizes, places, MPI_INT, 0, WORLD);    /* blocks */
    MPI_Alltoallv(values, mine, places, type, got, sizes, places, MPI_INT, WORLD); /* blocks */
}

/* The receive may be longer than the message, and be cut into other pieces. */
static void signatures(void)
{
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_FLOAT}, mixed;
    MPI_Request request;
    if (rank == 1 && wrong)
        types[1] = MPI_FLOAT, types[2] = MPI_INT;
    MPI_Type_create_struct(3, (int[]){rank ? 1 : 2, rank ? 1 : 0, 1}, (MPI_Aint[]){0, 8, 16}, types, &mixed);
    MPI_Type_commit(&mixed);
    if (rank == 0) {
        MPI_Send(values, 2, mixed, 1, 0, WORLD); /* signatures */
        MPI_Send(values, 4, MPI_PACKED, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Irecv(got, 3, mixed, MPI_ANY_SOURCE, 0, WORLD, &request); /* signatures */
        MPI_Wait(&request, IGNORE);
        receive_from(0, 0);
    }
    MPI_Type_free(&mixed);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Get(got, 2, wrong ? MPI_FLOAT : MPI_INT, 0, 0, 1, MPI_2INT, win); /* signatures */
    MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
}

static void exposed(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    MPI_Win_unlock(rank, win);
    if (rank == 0)
        MPI_Win_post(MPI_GROUP_EMPTY, 0, win); /* exposed */
    if (rank == 0 && !wrong)
        MPI_Win_wait(win);
    MPI_Barrier(WORLD);
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); /* exposed */
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    if (rank == 0 && wrong)
        MPI_Win_wait(win);
}

static void bad_rank(void)
{
    MPI_Send(values, 1, MPI_INT, wrong ? 3 : MPI_PROC_NULL, 0, WORLD); /* bad_rank */
}

/* For the report that needs no --check: rank 0 keeps a lock and sleeps. */
static void sleeper(void)
{
    if (rank == 0 && wrong)
        lock_and_get(win);
    MPI_Barrier(WORLD);
    if (rank == 0 && wrong) {
        puts("asleep");
        for (;;)
            pause(); /* sleeper */
    }
    lock_and_get(win);
    MPI_Win_unlock(2, win);
}

static int descend(const volatile char *above) // NOLINT(misc-no-recursion): until the stack overflows
{
    volatile char frame[4096] = {*above};
    return wrong ? descend(frame) + *frame : 0; /* overflow */
}

static void overflow(void)
{
    if (rank == 1)
        descend("");
}

static void aborts(void)
{
    if (rank == 1 && wrong)
        abort(); /* aborts */
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
#define CASE(name) {#name, name}
        CASE(ring),
        CASE(wrong_tag),
        CASE(long_sends),
        CASE(finalized),
        CASE(wildcard),
        CASE(wait_any),
        CASE(beside_poller),
        CASE(nonblocking),
        CASE(forwarder),
        CASE(crossed_comms),
        CASE(fence),
        CASE(start_first),
        CASE(wait_first),
        CASE(locks),
        CASE(joined),
        CASE(buffered_send),
        CASE(buffered_wait),
        CASE(calls),
        CASE(fence_or_free),
        CASE(roots),
        CASE(counts),
        CASE(left_out),
        CASE(crossed_order),
        CASE(two_groups),
        CASE(crossed_message),
        CASE(file),
        CASE(operations),
        CASE(blocks),
        CASE(signatures),
        CASE(exposed),
        CASE(bad_rank),
        CASE(sleeper),
        CASE(overflow),
        CASE(aborts)};
    wrong = argc > 1 && strcmp(argv[1], "right") != 0;
    test_start(!wrong || !strcmp(argv[1], "joined") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    EXPECT(ranks == 3, "this needs three ranks");
    void *base;
    MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, WORLD, &base, &other);
    MPI_Win_set_name(win, "cells\033[2J");
    if (wrong && !strcmp(argv[1], "finalized")) {
        MPI_Win_free(&win);
        MPI_Win_free(&other);
        finalized();
        return MPI_Finalize(); /* finalized */
    }
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (int word = 1; word < argc; word++)
            if (!wrong || !strcmp(cases[i].name, argv[word]))
                cases[i].run();
    MPI_Win_free(&win); /* fence_or_free */
    MPI_Win_free(&other);
    return test_finish();
}
