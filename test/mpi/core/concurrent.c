/* Threads make and free communicators at once, and a callback that blocks keeps no other thread out of MPI.
 */
/* ranks: 3 */
/* threads */
#include <pthread.h>

#include "members.h"

enum { THREADS = 3, ROUNDS = 6 };

static MPI_Comm parents[THREADS];

static void *construct(void *argument)
{
    const int thread = (int)((MPI_Comm *)argument - parents);
    const char tag[] = {(char)('a' + thread), '\0'};
    MPI_Group group = group_of(LIST(2, 0, 1));
    int is_main;
    MPI_Is_thread_main(&is_main);
    EXPECT(!is_main, "this is not the main thread");
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Request request;
        MPI_Comm_idup(parents[thread], &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_peers(comm, LIST(0, 1, 2));
        MPI_Comm_split(parents[thread], 0, -rank, &comm);
        expect_peers(comm, LIST(2, 1, 0));
        MPI_Comm_create_group(MPI_COMM_WORLD, group, thread, &comm);
        expect_peers(comm, LIST(2, 0, 1));
        MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        int least;
        MPI_Allreduce(&thread, &least, 1, MPI_INT, MPI_MIN, comm);
        EXPECT_EQUAL(least, thread);
        MPI_Comm_free(&comm);
    }
    MPI_Group_free(&group);
    return NULL;
}

static int wait_for_threads(MPI_Comm comm, int keyval, void *value, void *state)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, construct, &parents[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    *(int *)value = 1;
    return MPI_SUCCESS;
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]);
    int keyval, ran = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, wait_for_threads, &keyval, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, &ran);
    MPI_Comm_delete_attr(MPI_COMM_SELF, keyval);
    EXPECT(ran, "the callback did not run");
    MPI_Comm_free_keyval(&keyval);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&parents[i]);
    return test_finish();
}
