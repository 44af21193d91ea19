/* Threads make partitions ready and look for others', while the main thread already waits for both requests.
 * They use an intercommunicator. */
/* ranks: 2 */
/* threads */
#include <pthread.h>

#include "../expect.h"

enum { THREADS = 4, EACH = 20, PARTITIONS = THREADS * EACH, LONG = 9000 };

static int out[PARTITIONS * LONG], in[PARTITIONS * LONG], count, round_number;
static MPI_Request requests[2];

static void *work(void *argument)
{
    const int thread = *(int *)argument;
    for (int partition = thread; partition < PARTITIONS; partition += THREADS) {
        for (int i = partition * count; i < (partition + 1) * count; i++)
            out[i] = i + round_number + rank;
        MPI_Pready(partition, requests[0]);
    }
    for (int flag = 0; !flag;)
        MPI_Parrived(requests[1], thread, &flag);
    for (int i = thread * EACH * count; i < (thread + 1) * EACH * count; i++)
        EXPECT_EQUAL(in[i], i + round_number + 1 - rank);
    return NULL;
}

int main(void)
{
    MPI_Comm inter;
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 0, &inter);
    for (count = 1; count <= LONG; count *= LONG) {
        MPI_Psend_init(out, PARTITIONS, count, MPI_INT, 0, 0, inter, MPI_INFO_NULL, &requests[0]);
        MPI_Precv_init(in, THREADS, EACH * count, MPI_INT, 0, 0, inter, MPI_INFO_NULL, &requests[1]);
        for (round_number = 0; round_number < 4; round_number++) {
            pthread_t threads[THREADS];
            int numbers[THREADS];
            MPI_Startall(2, requests);
            for (int i = 0; i < THREADS; i++) {
                numbers[i] = i;
                pthread_create(&threads[i], NULL, work, &numbers[i]);
            }
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            for (int i = 0; i < THREADS; i++)
                pthread_join(threads[i], NULL);
        }
        MPI_Request_free(&requests[0]);
        MPI_Request_free(&requests[1]);
    }
    MPI_Comm_free(&inter);
    return test_finish();
}
