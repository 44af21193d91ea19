/* A window costs a rank at most 64 bytes for each peer that it never touches. The test compares windows on
 * pairs of ranks with windows on all, counts heap and shared memory, and prints the cost. It takes any job
 * of 4 ranks or more; an argument gives the number of windows in a batch. */
/* ranks: 10 */
/* paths: node fabric */
/* beyond the standard */
#include "patience.h"
#include "resident.h"

#include <malloc.h>

enum { MOST_BYTES = 64, BATCHES = 3 };
enum flavor { ALLOCATE, CREATE, DYNAMIC, FLAVORS };

static int batch = 48, made;
static bool leads_node;
static MPI_Win *windows;

static long bytes_of_job(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    const struct mallinfo2 heap = mallinfo2();
    long bytes = (long)(heap.uordblks + heap.hblkhd) + (leads_node ? shared_bytes() : 0);
    MPI_Allreduce(MPI_IN_PLACE, &bytes, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    return bytes;
}

static MPI_Win make_window(enum flavor flavor, MPI_Comm comm)
{
    static long memory;
    void *base;
    MPI_Win win;
    if (flavor == ALLOCATE)
        MPI_Win_allocate(sizeof memory, 1, MPI_INFO_NULL, comm, &base, &win);
    else if (flavor == CREATE)
        MPI_Win_create(&memory, sizeof memory, 1, MPI_INFO_NULL, comm, &win);
    else
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
    /* An empty epoch touches nobody. */
    MPI_Win_lock_all(0, win);
    MPI_Win_flush_all(win);
    MPI_Win_unlock_all(win);
    return win;
}

/* No window is freed meanwhile, since the next would reuse its memory. A pool that grows spoils one batch. */
static double bytes_per_window(MPI_Comm comm)
{
    long growth[BATCHES], before = bytes_of_job();
    for (int i = 0; i < BATCHES; i++) {
        for (int j = 0; j < batch; j++)
            windows[made++] = make_window(j % FLAVORS, comm);
        growth[i] = bytes_of_job() - before;
        before += growth[i];
    }
    return (double)median(growth, BATCHES) / batch / ranks;
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    /* A sanitizer has a heap of its own. */
    if (mallinfo2().uordblks == 0) {
        test_finish();
        return 77;
    }
    if (argc > 1)
        batch = (int)strtol(argv[1], NULL, 10);
    EXPECT(ranks >= 4 && batch > 0, "needs 4 ranks or more, and a window in each batch");
    windows = zeroed((size_t)batch * 2 * BATCHES * sizeof *windows);
    leads_node = node_leader() == rank;

    /* A pair's ranks lie far apart, so that it spans nodes if the job does. */
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank % (ranks / 2), 0, &pair);
    const double few = bytes_per_window(pair), all = bytes_per_window(MPI_COMM_WORLD);
    const double each = (all - few) / (ranks - 2);
    if (rank == 0) {
        printf("a window takes %.0f bytes on 2 ranks and %.0f on %d: %.1f for each peer\n", few, all, ranks,
               each);
        fflush(stdout);
        EXPECT(few > 0, "the windows' memory was not seen");
        EXPECT(each <= MOST_BYTES, "an untouched peer costs %.1f bytes", each);
    }
    for (int i = 0; i < made; i++)
        MPI_Win_free(&windows[i]);
    free(windows);
    MPI_Comm_free(&pair);
    return test_finish();
}
