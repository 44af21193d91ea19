/* Partitioned messages: seeded random shapes, layouts and orders; matching; absent ranks; wrong calls. */
/* ranks: 1 3 */
/* beyond the standard */
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../expect.h"

#define WORLD MPI_COMM_WORLD

enum { GAP = -1, MOST_PARTITIONS = 200 };

static int next, previous;
static MPI_Datatype spaced;
static unsigned seed = 1; /* the same on all ranks */
static sigset_t go;

static int draw(int below)
{
    return rand_r(&seed) % below;
}

static void await_partition(MPI_Request request, int partition)
{
    for (int flag = 0; !flag;)
        MPI_Parrived(request, partition, &flag);
}

static int has_arrived(MPI_Request request, int partition)
{
    int flag;
    MPI_Parrived(request, partition, &flag);
    return flag;
}

struct side {
    int partitions, count, stride, *data;
};

static struct side make_side(int partitions, int count, int from_heap)
{
    struct side side = {partitions, count, 1 + (draw(3) == 0), NULL};
    const size_t bytes = (size_t)partitions * count * side.stride * sizeof(int) + 1;
    if (from_heap)
        MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &side.data);
    else
        side.data = malloc(bytes);
    memset(side.data, GAP, bytes);
    return side;
}

static void ready_in_random_order(const struct side *send, MPI_Request request, int round)
{
    int order[MOST_PARTITIONS];
    for (int i = 0, shuffle = draw(2); i < send->partitions; i++) {
        const int other = shuffle ? draw(i + 1) : i;
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    for (int done = 0, length; done < send->partitions; done += length) {
        length = draw(2) ? 1 : 1 + draw(send->partitions - done);
        for (int i = done; i < done + length; i++)
            for (long j = (long)order[i] * send->count; j < (order[i] + 1L) * send->count; j++)
                send->data[j * send->stride] = (int)j + round + rank;
        if (length == 1)
            MPI_Pready(order[done], request);
        else
            MPI_Pready_list(length, order + done, request);
    }
}

/* A partition that has arrived is the program's, so the wait must not write it again. */
static void take_partition(const struct side *receive, int partition, int round)
{
    for (long j = (long)partition * receive->count; j < (partition + 1L) * receive->count; j++) {
        EXPECT_EQUAL(receive->data[j * receive->stride], j + round + previous);
        receive->data[j * receive->stride] = GAP;
    }
}

static void random_ring(int senders, int receivers, int unit)
{
    const int heap = draw(2), total = senders * receivers * unit;
    struct side send = make_side(senders, receivers * unit, 0),
                got = make_side(receivers, senders * unit, heap);
    MPI_Request sending, receiving;
    MPI_Precv_init(got.data, receivers, got.count, got.stride > 1 ? spaced : MPI_INT, previous, 7, WORLD,
                   MPI_INFO_NULL, &receiving);
    MPI_Psend_init_c(send.data, senders, send.count, send.stride > 1 ? spaced : MPI_INT, next, 7, WORLD,
                     MPI_INFO_NULL, &sending);
    for (int round = 0; round < 3; round++) {
        const int late = draw(2), early = draw(receivers + 1);
        if (!late)
            MPI_Start(&receiving);
        MPI_Start(&sending);
        ready_in_random_order(&send, sending, round);
        if (late)
            MPI_Start(&receiving);
        for (int i = 0; i < early; i++) {
            await_partition(receiving, i);
            take_partition(&got, i, round);
        }
        MPI_Status status;
        int count;
        MPI_Wait(&receiving, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        EXPECT(count == total && status.MPI_SOURCE == previous && status.MPI_TAG == 7, "wrong status");
        for (int i = early; i < receivers; i++)
            take_partition(&got, i, round);
        for (long j = 0; j < (long)total * got.stride; j++)
            EXPECT_EQUAL(got.data[j], GAP);
        MPI_Wait(&sending, MPI_STATUS_IGNORE);
    }
    free(send.data);
    if (heap)
        MPI_Free_mem(got.data);
    else
        free(got.data);
    MPI_Request_free(&sending);
    MPI_Request_free(&receiving);
}

/* Six partitions into four: each arrives with the last of those that overlap it, and no sooner. */
static void arrival_is_exact(int unit)
{
    static const int order[] = {4, 1, 2, 5, 0, 3}, arrived_after[] = {0, 0, 2, 10, 11, 15};
    int out[12] = {0}, in[12];
    MPI_Request requests[2];
    MPI_Psend_init(out, 6, 2 * unit, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 4, 3 * unit, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        for (int step = 0; step < 6; step++) {
            MPI_Pready_range(order[step], order[step], requests[0]);
            for (int i = 0; i < 4; i++)
                if (arrived_after[step] >> i & 1)
                    await_partition(requests[1], i);
            for (int i = 0; i < 4; i++)
                EXPECT_EQUAL(has_arrived(requests[1], i), arrived_after[step] >> i & 1);
            MPI_Barrier(WORLD);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    EXPECT(has_arrived(requests[1], 0) && has_arrived(MPI_REQUEST_NULL, 0),
           "an idle request has not arrived");
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* The first pair is freed unused, its receive before the send is made. An ordinary receive takes none. */
static void matching(void)
{
    int out[3] = {10, 11, 12}, in[3] = {0}, plain = 0, flag;
    MPI_Request requests[6], *sends = requests, *receives = requests + 3, ordinary;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Irecv(&plain, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &ordinary);
    MPI_Precv_init(in, 1, 1, MPI_INT, previous, 0, comm, MPI_INFO_NULL, receives);
    MPI_Request_free(receives);
    MPI_Barrier(WORLD);
    MPI_Psend_init(&plain, 1, 1, MPI_INT, next, 0, comm, MPI_INFO_NULL, sends);
    MPI_Request_free(sends);
    for (int i = 0; i < 3; i++)
        MPI_Psend_init(out + i, 1, 1, MPI_INT, next, i == 0, comm, MPI_INFO_NULL, sends + i);
    for (int i = 0; i < 3; i++)
        MPI_Precv_init(in + i, 1, 1, MPI_INT, previous, i == 2, comm, MPI_INFO_NULL, receives + i);
    MPI_Comm_free(&comm);
    for (int i = 5; i >= 0; i--)
        MPI_Start(requests + i);
    for (int i = 2; i >= 0; i--)
        MPI_Pready(0, sends[i]);
    MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
    EXPECT(in[0] == 11 && in[1] == 12 && in[2] == 10, "received %d %d %d", in[0], in[1], in[2]);
    MPI_Test(&ordinary, &flag, MPI_STATUS_IGNORE);
    EXPECT(!flag, "an ordinary receive matched");
    MPI_Cancel(&ordinary);
    MPI_Wait(&ordinary, MPI_STATUS_IGNORE);
    for (int i = 0; i < 6; i++)
        MPI_Request_free(requests + i);
}

/* One side stays outside MPI from before the other's first call until the other signals, or it is a hang. */
static void absent(int who, int count)
{
    int *data = calloc(3 * (size_t)count, sizeof(int)), pid = getpid(), other;
    MPI_Request request;
    MPI_Sendrecv(&pid, 1, MPI_INT, 1 - rank, 0, &other, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank != who)
        sigwait(&go, &(int){0});
    if (rank == 0) {
        data[3 * count - 1] = count;
        MPI_Psend_init(data, 3, count, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        for (int i = who == 0; i < 3; i++) /* a quick series, which an absent sender leaves unfinished */
            MPI_Pready(i, request);
    } else {
        MPI_Precv_init(data, 3, count, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    if (rank == who) {
        kill(other, SIGUSR1);
        sigwait(&go, &(int){0});
    } else {
        if (rank == 0)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        else
            await_partition(request, 2);
        EXPECT_EQUAL(data[3 * count - 1], count);
        kill(other, SIGUSR1);
    }
    if (rank == 0 && who == 0)
        MPI_Pready(0, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(data[3 * count - 1], count);
    MPI_Request_free(&request);
    free(data);
}

/* Eight elements go into a buffer of that many. */
static void unequal_sizes(int room)
{
    int out[8] = {1, 2, 3, 4, 5, 6, 7, 8}, in[13] = {0}, count;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Psend_init(out, 4, 2, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, 3, room / 3, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 3, requests[0]);
    await_partition(requests[1], 2);
    EXPECT_ERROR(MPI_Wait(&requests[1], &status), room < 8 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EXPECT_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Get_count(&status, MPI_INT, &count);
    EXPECT_EQUAL(count, room < 8 ? room : 8);
    for (int i = 0; i < 13; i++)
        EXPECT_EQUAL(in[i], i < count ? i + 1 : 0);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void wrong_calls(int to, int from)
{
    int out[3] = {1, 2, 3}, in[3] = {0}, flag;
    MPI_Request send, receive;
    MPI_Status status;
#define RECEIVE_INIT(partitions, count, source, tag) \
    MPI_Precv_init_c(in, partitions, count, MPI_INT, source, tag, WORLD, MPI_INFO_NULL, &receive)
    EXPECT_ERROR(RECEIVE_INIT(0, 1, from, 0), MPI_ERR_ARG);
    EXPECT_ERROR(RECEIVE_INIT(3, -1, from, 0), MPI_ERR_COUNT);
    EXPECT_ERROR(RECEIVE_INIT(4, (MPI_Count)1 << 62, from, 0), MPI_ERR_COUNT);
    EXPECT_ERROR(RECEIVE_INIT(3, 1, MPI_ANY_SOURCE, 0), MPI_ERR_RANK);
    EXPECT_ERROR(RECEIVE_INIT(3, 1, from, MPI_ANY_TAG), MPI_ERR_TAG);
    EXPECT_ERROR(RECEIVE_INIT(3, 1, from, 0), MPI_SUCCESS);
    MPI_Psend_init(out, 3, 1, MPI_INT, to, 0, WORLD, MPI_INFO_NULL, &send);
    const int nobody = to == MPI_PROC_NULL;
    EXPECT_ERROR(MPI_Pready(0, send), nobody ? MPI_SUCCESS : MPI_ERR_REQUEST);
    MPI_Start(&send);
    MPI_Start(&receive);
    EXPECT_ERROR(MPI_Pready(0, receive), MPI_ERR_REQUEST);
    EXPECT_ERROR(MPI_Parrived(send, 0, &flag), MPI_ERR_REQUEST);
    EXPECT_ERROR(MPI_Parrived(receive, 3, &flag), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Pready(-1, send), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Pready_range(1, 3, send), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Pready_range(2, 0, send), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Pready_list(1, NULL, send), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Cancel(&receive), MPI_ERR_REQUEST);
    if (!nobody) {
        EXPECT_ERROR(MPI_Pready_list(3, ((int[]){0, 1, 0}), send), MPI_ERR_ARG);
        EXPECT_ERROR(MPI_Request_free(&send), MPI_ERR_REQUEST);
    }
    EXPECT_ERROR(MPI_Pready_range(0, 2, send), MPI_SUCCESS); /* none of the above made one ready */
    await_partition(receive, 2);
    MPI_Wait(&receive, &status);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(status.MPI_SOURCE, from);
    EXPECT_EQUAL(in[0] + in[1] + in[2], nobody ? 0 : 6);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
}

int main(void)
{
    /* Buffers are freed before their requests. The strict layer must not take libc's trimming for ours. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    test_start(MPI_THREAD_SINGLE);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int i = 0; i < 12; i++) {
        const int many = 1 + draw(MOST_PARTITIONS), few = 1 + draw(5), some = 1 + draw(5);
        random_ring(many, few, draw(4));
        random_ring(few, many, draw(4));
        random_ring(few, some, 1 << draw(15));
    }
    arrival_is_exact(1);
    arrival_is_exact(0);
    matching();
    for (int who = 0; who < 2 && rank < 2 && ranks > 1; who++) {
        absent(who, 1);
        absent(who, 1 << 18);
    }
    MPI_Barrier(WORLD);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int room = 0; room <= 12; room += 6)
        unequal_sizes(room);
    wrong_calls(next, previous);
    wrong_calls(MPI_PROC_NULL, MPI_PROC_NULL);
    MPI_Type_free(&spaced);
    return test_finish();
}
