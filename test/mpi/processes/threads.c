/* Threads spawn at once, so that the table of peers grows while others send, and while one uses a mapped
 * window. */
/* ranks: 1 */
/* threads */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

enum { THREADS = 3 };

static const char *program;
static atomic_int finished;

static void *spawn(void *comm)
{
    MPI_Comm child;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, *(MPI_Comm *)comm, &child,
                   MPI_ERRCODES_IGNORE);
    MPI_Comm all;
    MPI_Intercomm_merge(child, 0, &all);
    use_window(all, 1);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&child);
    finished++;
    return NULL;
}

static void be_parent(void)
{
    pthread_t threads[THREADS];
    MPI_Comm comms[THREADS];
    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        pthread_create(&threads[i], NULL, spawn, &comms[i]);
    }
    while (finished < THREADS) {
        use_window(MPI_COMM_SELF, 1);
        usleep(1000);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

int main(int argc, char **argv)
{
    MPI_Comm parent, all;
    program = argv[0];
    test_start(MPI_THREAD_MULTIPLE);
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) {
        be_parent();
    } else {
        MPI_Intercomm_merge(parent, 1, &all);
        use_window(all, 1);
        MPI_Comm_free(&all);
        MPI_Comm_disconnect(&parent);
    }
    return test_finish();
}
