/* Barriers, and collectives that overlap: with each other, with messages, with the freeing of what they use,
 * and on several threads. */
/* ranks: 5 */
/* threads */
#include <pthread.h>

#include "forms.h"

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* Every other rank reports to the late one when it has left the barrier. No report may come early. */
static void test_barrier(const struct party *party)
{
    const int served = party->inter ? ranks : party->size;
    for (form = 0; form < FORMS; form++)
        EACH_PASS {
            const int late = root_of_turn(party, 2 * form + pass);
            int early = 0;
            for (const double start = MPI_Wtime(); rank == late && !early && MPI_Wtime() < start + 2e-3;)
                MPI_Iprobe(MPI_ANY_SOURCE, late, MPI_COMM_WORLD, &early, MPI_STATUS_IGNORE);
            EXPECT(!early, "a rank left the barrier before this one entered");
            CALL_AS(Barrier, Ibarrier, , party->comm);
            if (rank != late)
                MPI_Send(NULL, 0, MPI_INT, late, late, MPI_COMM_WORLD);
            for (int i = 1; rank == late && i < served; i++)
                MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, late, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Barrier(MPI_COMM_WORLD);
        }
}

/* Persistent collectives may start in any order, and no wildcard receive takes a collective's message. */
static void test_many(void)
{
    enum { MANY = 60 };
    MPI_Request requests[MANY], wildcard;
    int values[MANY], stray = -1, sum = 1;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
    for (int i = 0; i < MANY; i++) {
        values[i] = i + rank;
        if (i % 2)
            MPI_Bcast_init(&values[i], 1, MPI_INT, i % ranks, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 1; i < MANY; i += 2)
        MPI_Start(&requests[(i + 2 * rank) % MANY]);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQUAL(sum, ranks);
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        EXPECT_EQUAL(values[i], i + (i % 2 ? i % ranks : ranks - 1));
        if (i % 2)
            MPI_Request_free(&requests[i]);
    }
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(stray, rank);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The standard asks for one order on all ranks, but programs rely on the two forms passing each other. */
static void test_forms_pass(void)
{
    int sum = 1;
    if (rank % 2)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    if (rank % 2 == 0)
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(sum, ranks);
}

static void test_freed_when_complete(void)
{
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    EXPECT(request == MPI_REQUEST_NULL, "the request is still there");
}

/* The collective must advance while its rank waits for something else. */
static void test_freed_while_pending(void)
{
    enum { COUNT = 30000 };
    static int values[COUNT];
    MPI_Comm comm = shuffled_comm();
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_contiguous(1, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add, 1, &op);
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, type, op, comm, &request);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Comm_free(&comm);
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank < ranks - 1)
        MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
    for (int i = 0; i < COUNT; i++)
        EXPECT_EQUAL(values[i], i * ranks);
}

static void *reduce_often(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *)argument;
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int i = 0; i < 40; i++) {
        int later = i, now = rank;
        MPI_Request pending;
        MPI_Iallreduce(MPI_IN_PLACE, &later, 1, MPI_INT, op, comm, &pending);
        MPI_Scan(MPI_IN_PLACE, &now, 1, MPI_INT, op, comm);
        MPI_Wait(&pending, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(later, i * ranks);
        EXPECT_EQUAL(now, rank * (rank + 1) / 2);
    }
    MPI_Op_free(&op);
    return NULL;
}

static void test_threads(void)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, reduce_often, &comms[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    on_each_party(test_barrier);
    test_many();
    if (!getenv("ORIEL_CHECK")) /* which reports it */
        test_forms_pass();
    test_freed_while_pending();
    test_freed_when_complete();
    test_threads();
    return test_finish();
}
