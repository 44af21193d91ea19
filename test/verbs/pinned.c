/* A connection takes no more of the adapter's memory than docs/fabric.md says, and a flood that fills every
 * share neither overruns the completion queue nor passes the bound on buffers.
 * With an argument, it uses a window that is larger than the usual limit on locked memory instead. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { QUEUE_KIB = 68, BUFFERS_KIB = 30 * 1024, BUFFERS_KIB_EACH = 194, FLOOD = 400, MESSAGE = 9000 };

static long registered_kib(void)
{
    char line[512];
    long total = 0;
    FILE *file = fopen("/proc/self/status", "re");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "VmPin:", 6) == 0)
            total += strtol(line + 6, NULL, 10);
    fclose(file);
    return total;
}

/* Soft-RoCE maps them from its device. */
static long queues_kib(void)
{
    char line[512];
    long total = 0;
    FILE *file = fopen("/proc/self/maps", "re");
    for (char *rest; fgets(line, sizeof line, file);) {
        const unsigned long start = strtoul(line, &rest, 16);
        if (strstr(line, "/dev/infiniband/uverbs"))
            total += (long)(strtoul(rest + 1, NULL, 16) - start) / 1024;
    }
    fclose(file);
    return total;
}

/* Rank 0 calls one peer after another. */
static void connect_in_turn(void)
{
    for (int peer = 1; peer < ranks; peer++) {
        const long before = queues_kib();
        if (rank == 0) {
            MPI_Ssend(NULL, 0, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
            const long more = queues_kib() - before;
            EXPECT(more > 0 && more <= QUEUE_KIB, "a connection took %ld KiB", more);
        } else if (rank == peer) {
            MPI_Recv(NULL, 0, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0)
        for (int peer = 1; peer < ranks; peer++)
            MPI_Send(NULL, 0, MPI_CHAR, peer, 1, MPI_COMM_WORLD);
    else
        MPI_Recv(NULL, 0, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void flood(size_t window_bytes)
{
    static char message[MESSAGE];
    int64_t *words;
    MPI_Win win;
    MPI_Win_allocate((MPI_Aint)window_bytes, sizeof *words, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
    memset(words, 0, window_bytes);
    MPI_Win_fence(0, win);
    const int64_t one = 1;
    for (int i = 0; i < FLOOD * ranks; i++)
        MPI_Accumulate(&one, 1, MPI_INT64_T, i % ranks, 0, 1, MPI_INT64_T, MPI_SUM, win);
    MPI_Win_fence(0, win);
    EXPECT_EQUAL(words[0], FLOOD * ranks);
    for (int i = 0; i < FLOOD / 4 * (rank ? 1 : ranks - 1); i++) {
        if (rank)
            MPI_Send(message, MESSAGE, MPI_CHAR, 0, 2, MPI_COMM_WORLD);
        else
            MPI_Recv(message, MESSAGE, MPI_CHAR, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
    (void)argv;
    test_start(MPI_THREAD_SINGLE);
    if (argc == 1)
        connect_in_turn();
    flood(argc > 1 ? 16 << 20 : 8);
    const long pinned = registered_kib() + queues_kib();
    EXPECT(pinned <= BUFFERS_KIB + (long)ranks * (BUFFERS_KIB_EACH + QUEUE_KIB), "%ld KiB are pinned",
           pinned);
    return test_finish();
}
