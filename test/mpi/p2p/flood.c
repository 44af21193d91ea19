/* Two ranks start a gibibyte of sends to each other before either receives. Each holds 256 MiB of them. */
/* ranks: 2 */
/* paths: node fabric */
/* beyond the standard */
#include <sys/resource.h>

#include "../expect.h"

enum {
    SENDS = 32768,
    COUNT = 8192,
    CHECKED_EVERY = 100,
    MOST_MIB = 768 /* with room for a sanitizer's own */
};

static int data[SENDS + COUNT], got[COUNT];
static MPI_Request requests[SENDS];

static long peak_mib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (int i = 0; i < SENDS + COUNT; i++)
        data[i] = i;
    const long before = peak_mib();
    for (int i = 0; i < SENDS; i++)
        MPI_Isend(&data[i], COUNT, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT(peak_mib() - before < MOST_MIB, "the process grew by %ld MiB", peak_mib() - before);

    /* Most are cut short, to save time. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    static MPI_Request receives[SENDS];
    static int firsts[SENDS];
    for (int i = 0; i < SENDS; i++) {
        if (i % CHECKED_EVERY) {
            MPI_Irecv(&firsts[i], 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &receives[i]);
            continue;
        }
        MPI_Irecv(got, COUNT, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &receives[i]);
        EXPECT_ERROR(MPI_Wait(&receives[i], MPI_STATUS_IGNORE), MPI_SUCCESS);
        for (int j = 0; j < COUNT; j++)
            EXPECT_EQUAL(got[j], i + j);
        firsts[i] = got[0];
    }
    EXPECT_ERROR(MPI_Waitall(SENDS, receives, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    EXPECT_ERROR(MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    for (int i = 0; i < SENDS; i++)
        EXPECT_EQUAL(firsts[i], i);
    return test_finish();
}
