/* Memory gets its pages at first touch, and keeps them when it is freed and taken again, in its owner and in
 * the peers that map it. The test counts page faults. */
/* ranks: 2 */
/* paths: node */
/* beyond the standard */
#include "resident.h"

#include <sys/resource.h>

enum { PAGE = 4096, ROUNDS = 20, STRAY_FAULTS = 100 };

static long faults(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void touch(char *block, long size)
{
    for (long at = 0; at < size; at += PAGE)
        block[at] = 1;
}

static MPI_Win allocate(bool shared, long size, char **base)
{
    MPI_Win win;
    (shared ? MPI_Win_allocate_shared : MPI_Win_allocate)(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, base, &win);
    return win;
}

/* The second window of each kind takes the memory of the first. */
static void first_touch(bool shared)
{
    enum { SIZE = 24 * MIB };
    for (int round = 0; round < 2; round++) {
        char *base, *block;
        MPI_Win win = allocate(shared, SIZE, &base);
        MPI_Alloc_mem(SIZE, MPI_INFO_NULL, &block);
        for (long at = 0; at < SIZE; at += SIZE / 2 - 1) {
            EXPECT_EQUAL(base[at], 0);
            base[at] = 1;
        }
        EXPECT(shared_bytes() < SIZE / 2, "%ld bytes have pages before they are touched", shared_bytes());
        MPI_Free_mem(block);
        MPI_Win_free(&win);
    }
}

static void buffer(long size)
{
    char *block;
    MPI_Alloc_mem(size, MPI_INFO_NULL, &block);
    touch(block, size);
    MPI_Free_mem(block);
}

static void peers_window(long size)
{
    char *base;
    MPI_Win win = allocate(false, size, &base);
    MPI_Win_shared_query(win, !rank, &(MPI_Aint){0}, &(int){0}, &base);
    EXPECT(!base[0] && !base[size - PAGE], "a new window is not zeroed");
    touch(base, size);
    MPI_Win_free(&win);
}

static void expect_reuse(void (*use)(long), long size)
{
    use(size);
    const long before = faults();
    for (int round = 0; round < ROUNDS; round++)
        use(size);
    const long count = faults() - before;
    EXPECT(count < STRAY_FAULTS + size / PAGE, "%ld faults in reusing %ld bytes", count, size);
}

/* The rings get their pages once, with a long message or after a few short ones. Those are not the heap's. */
static void bring_in_rings(void)
{
    static char message[2 * PAGE];
    MPI_Sendrecv_replace(message, sizeof message, MPI_BYTE, !rank, 0, !rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    int neighbours;
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    if (neighbours < 2) {
        test_finish();
        return 77;
    }
    first_touch(false);
    first_touch(true);
    bring_in_rings();
    expect_reuse(peers_window, 2L * MIB);
    for (long size = 75000; size < 8L * MIB; size *= 4)
        expect_reuse(buffer, size);
    if (rank == 0)
        expect_reuse(buffer, 64L * MIB);
    return test_finish();
}
