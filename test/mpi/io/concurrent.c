/* What ranks and threads do to one file at once: appends, atomic accesses, and nonblocking collectives. */
/* ranks: 3 */
/* threads */
#include <pthread.h>

#include "test/mpi/io/files.h"

enum { THREADS = 2, TURNS = 40, WORDS = 32, PENDING = 4, BYTES = 8192 };

static MPI_File file;

static void *append(void *thread)
{
    for (int turn = 0; turn < TURNS; turn++)
        MPI_File_write_shared(file, (int[]){rank * THREADS + *(int *)thread, turn}, 2, MPI_INT,
                              MPI_STATUS_IGNORE);
    return NULL;
}

/* Every word is a system call of its own, and no read may see two writes mixed. */
static void *overwrite(void *thread)
{
    int words[WORDS];
    for (int turn = 0; turn < TURNS / 4; turn++) {
        for (int i = 0; i < WORDS; i++)
            words[i] = (turn * ranks + rank) * THREADS + *(int *)thread;
        MPI_File_write_at(file, 0, words, WORDS, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, words, WORDS, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 1; i < WORDS; i++)
            EXPECT_EQUAL(words[i], words[0]);
    }
    return NULL;
}

static void in_threads(void *(*work)(void *))
{
    pthread_t other;
    pthread_create(&other, NULL, work, &(int){1});
    work(&(int){0});
    pthread_join(other, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void appends(void)
{
    int record[2], turns[3 * THREADS] = {0};
    in_threads(append);
    for (int i = 0; i < ranks * THREADS * TURNS; i++) {
        EXPECT_EQUAL(read_raw(record, sizeof record, i * (off_t)sizeof record), sizeof record);
        EXPECT_EQUAL(record[1], turns[record[0]]++);
    }
}

static void atomic_accesses(void)
{
    MPI_Datatype spaced;
    MPI_Type_vector(WORDS, 1, 2, MPI_INT, &spaced);
    set_view(file, 0, MPI_INT, spaced);
    MPI_File_set_atomicity(file, 1);
    in_threads(overwrite);
    MPI_File_set_atomicity(file, 0);
}

/* Each rank starts only after the one before has, so a start that waited would hang. The last rank finishes
 * while the first is in a receive. */
static void nonblocking_collectives(void)
{
    static char out[PENDING][BYTES], in[PENDING][BYTES];
    MPI_Request requests[PENDING];
    interleave(file, 16);
    set_hint(file, "cb_buffer_size", "8192");
    if (rank)
        MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < PENDING; i++)
        MPI_File_iwrite_all(file, memset(out[i], 1 + i * ranks + rank, BYTES), BYTES, MPI_BYTE, &requests[i]);
    if (rank < ranks - 1)
        MPI_Send(NULL, 0, MPI_BYTE, rank + 1, 0, MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, ranks - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = PENDING - 1; i >= 0; i--)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (rank == ranks - 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);

    MPI_File_iread_at_all(file, 0, in[0], BYTES, MPI_BYTE, &requests[0]);
    MPI_File_read_at_all(file, BYTES, in[1], (PENDING - 1) * BYTES, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    EXPECT(memcmp(in, out, sizeof in) == 0, "the data differs");
}

/* Each file has its own queue: the ranks wait for the two in different orders, and the last write wins. */
static void long_queues(void)
{
    enum { QUEUED = 100 };
    static int values[QUEUED];
    MPI_Request requests[2][QUEUED];
    MPI_File files[2] = {file};
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &files[1]));
    MPI_File_set_view(files[1], (MPI_Offset)sizeof(int) * ranks, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    for (int i = 0; i < 2 * QUEUED; i++) {
        const int which = (rank + i / QUEUED) % 2, turn = i % QUEUED;
        if (i < QUEUED)
            values[i] = i + rank;
        MPI_File_iwrite_at_all(files[which], rank, &values[turn], 1, MPI_INT, &requests[which][turn]);
    }
    for (int i = 0, last; i < 2; i++) {
        const int which = (rank + i) % 2;
        MPI_Waitall(QUEUED, requests[which], MPI_STATUSES_IGNORE);
        MPI_File_read_at(files[which], rank, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(last, QUEUED - 1 + rank);
    }
    MPI_File_close(&files[1]);
}

int main(void)
{
    files_start(MPI_THREAD_MULTIPLE);
    file = open_scratch(MPI_INFO_NULL);
    appends();
    atomic_accesses();
    nonblocking_collectives();
    long_queues();
    MPI_File_close(&file);
    return test_finish();
}
