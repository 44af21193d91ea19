/* The MPI program of the launcher's tests. Its arguments say what the last rank does to the job:
 *   ring            nothing; every rank checks a put and an atomic, and prints its place in the job
 *   wait            nothing; the job runs until someone ends it
 *   signal N, abort N, exit N    fails, while the others are busy with it in a window
 *   late N          exits with N after MPI_Finalize, well before the others */
#include "test/mpi/expect.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static long *cells;
static MPI_Win window;

static void ring(void)
{
    long value = 100 + rank, one = 1;
    cells[0] = cells[1] = 0;
    MPI_Win_fence(0, window);
    MPI_Put(&value, 1, MPI_LONG, (rank + 1) % ranks, 0, 1, MPI_LONG, window);
    MPI_Accumulate(&one, 1, MPI_LONG, ranks - 1, 1, 1, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    EXPECT_EQUAL(cells[0], 100 + (rank + ranks - 1) % ranks);
    EXPECT_EQUAL(cells[1], rank == ranks - 1 ? ranks : 0);
}

/* Memory of the program's own, which a peer reaches by cross-memory attach where it may. */
static void ring_unmapped(void)
{
    enum { COUNT = 1 << 15 };
    static int mine[COUNT], theirs[COUNT];
    int next = (rank + 1) % ranks;
    for (int i = 0; i < COUNT; i++)
        mine[i] = rank + i;
    MPI_Win unmapped;
    MPI_Win_create(mine, sizeof mine, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &unmapped);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, unmapped);
    MPI_Get(theirs, COUNT, MPI_INT, next, 0, COUNT, MPI_INT, unmapped);
    MPI_Win_unlock(next, unmapped);
    MPI_Win_free(&unmapped);
    for (int i = 0; i < COUNT; i++)
        EXPECT_EQUAL(theirs[i], next + i);
}

static void print_place(void)
{
    int *program, found, neighbours;
    MPI_Comm node;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    printf("%d/%d program %d node of %d\n", rank, ranks, found ? *program : -1, neighbours);
}

static void fail(const char *how, int number)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("fault at %ld%06ld\n", (long)now.tv_sec, now.tv_nsec / 1000);
    if (!strcmp(how, "signal"))
        raise(number);
    if (!strcmp(how, "abort"))
        MPI_Abort(MPI_COMM_WORLD, number);
    exit(number);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    int number = argc > 2 ? atoi(argv[2]) : 0;
    test_start(MPI_THREAD_SINGLE);
    bool last = rank == ranks - 1;
    MPI_Win_allocate(2 * sizeof *cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &window);
    ring();
    if (!strcmp(mode, "ring")) {
        ring_unmapped();
        print_place();
    } else if (strcmp(mode, "late") != 0) {
        if (last && strcmp(mode, "wait") != 0)
            fail(mode, number);
        if (last)
            printf("ready %d %d\n", getpid(), getppid());
        for (;; usleep(1000))
            ring();
    }
    MPI_Win_free(&window);
    test_finish();

    if (!strcmp(mode, "late") && !last) {
        usleep(200000);
        printf("%d outlived it\n", rank);
    }
    return last ? number : 0;
}
