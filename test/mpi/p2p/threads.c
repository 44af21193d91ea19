/* Threads that block in sends, receives and matched probes at once, and wake one another. */
/* ranks: 2 */
/* threads */
#include <pthread.h>

#include "../expect.h"

enum { THREADS = 3, ROUNDS = 60, MOST = 20000, SHARED_TAG = 100 };

static void *converse(void *argument)
{
    const int self = *(int *)argument;
    int *data = calloc(MOST, sizeof *data);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        const int count = round % 7 ? 1 + round : MOST;
        if (round % 2 == rank) {
            data[count - 1] = round + self;
            (round % 3 ? MPI_Send : MPI_Ssend)(data, count, MPI_INT, 1 - rank, self, MPI_COMM_WORLD);
        } else {
            MPI_Recv(data, count, MPI_INT, MPI_ANY_SOURCE, self, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            EXPECT_EQUAL(data[count - 1], round + self);
        }
    }
    for (int round = 1; round <= ROUNDS; round++) {
        MPI_Request request;
        MPI_Message message;
        MPI_Status status;
        int count;
        data[0] = round * (self + 1);
        MPI_Isend(data, data[0], MPI_INT, 1 - rank, SHARED_TAG, MPI_COMM_WORLD, &request);
        MPI_Mprobe(1 - rank, SHARED_TAG, MPI_COMM_WORLD, &message, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Mrecv(data + MOST / 2, count, MPI_INT, &message, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(data[MOST / 2], count);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    free(data);
    return NULL;
}

static void *wait_for_all(void *requests)
{
    MPI_Status statuses[2];
    int cancelled;
    MPI_Waitall(2, requests, statuses);
    MPI_Test_cancelled(&statuses[1], &cancelled);
    EXPECT(cancelled, "another thread cancelled the receive");
    return NULL;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    pthread_t waiter, threads[THREADS];
    int numbers[THREADS];
    MPI_Request requests[2];
    MPI_Grequest_start(NULL, NULL, NULL, NULL, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[1]);
    MPI_Request copies[2] = {requests[0], requests[1]};
    pthread_create(&waiter, NULL, wait_for_all, requests);
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, converse, &numbers[i]);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Grequest_complete(copies[0]);
    MPI_Cancel(&copies[1]);
    pthread_join(waiter, NULL);
    return test_finish();
}
