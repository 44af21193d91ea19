/* Resident shared memory is what is live and a cache of 72 MiB, whatever the sizes and the order of freeing,
 * and also once the fabric has registered it. Only rank 0 allocates and looks. */
/* ranks: 2 */
/* paths: node fabric */
/* beyond the standard */
#include "resident.h"

enum { CACHE = 72 * MIB, SLACK = 12 * MIB, PEAK = 112 * MIB, PAGE = 4096, SMALLEST = 3000 };

static char *blocks[PEAK / SMALLEST];

static void expect_resident(long live, const char *when, long size)
{
    const long resident = shared_bytes();
    EXPECT(rank > 0 || resident <= live + CACHE + SLACK,
           "%ld MiB are resident with %ld live, %s blocks of %ld bytes", resident / MIB, live / MIB, when,
           size);
}

/* Each long send may register its block. */
static void send_block(const char *block, long size)
{
    static char copy[MIB];
    const int bytes = (int)(size < MIB ? size : MIB);
    if (rank == 0) {
        MPI_Send(block, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(copy, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(copy[(bytes - 1) / PAGE * PAGE], (char)(size / 1000));
    }
}

/* One block in so many outlives the rest, and keeps its segment. */
static void thin_out(long size, int kept)
{
    const int count = (int)(PEAK / size);
    for (int i = 0; rank == 0 && i < count; i++) {
        MPI_Alloc_mem(size, MPI_INFO_NULL, &blocks[i]);
        for (long at = 0; at < size; at += PAGE)
            blocks[i][at] = (char)(size / 1000);
    }
    for (int i = 0; i < count; i += count / 16 + 1)
        send_block(blocks[i], size);
    MPI_Win win;
    MPI_Win_create(blocks[0], rank == 0 ? size : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; rank == 0 && i < count; i++)
        if (i % kept)
            MPI_Free_mem(blocks[i]);
    MPI_Win_free(&win);
    expect_resident((count / kept + 1) * (size + PAGE), "among", size);
    for (int i = 0; i < count; i += kept * (count / kept / 4 + 1))
        send_block(blocks[i], size);
    for (int i = 0; rank == 0 && i < count; i += kept)
        MPI_Free_mem(blocks[i]);
    expect_resident(0, "after", size);
}

/* Erroneous, but a common habit. */
static void free_before_the_window(void)
{
    MPI_Win win;
    char *block = NULL;
    if (rank == 0) {
        MPI_Alloc_mem(PEAK, MPI_INFO_NULL, &block);
        for (long at = 0; at < PEAK; at += PAGE)
            block[at] = 1;
    }
    MPI_Win_create(block, block ? PEAK : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Free_mem(block);
    MPI_Win_free(&win);
    MPI_Barrier(MPI_COMM_WORLD);
    expect_resident(0, "after a window over", PEAK);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    thin_out(256 << 10, 16);
    thin_out(SMALLEST, 100);
    thin_out(7L * MIB, 16);
    free_before_the_window();
    return test_finish();
}
