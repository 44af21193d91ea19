/* The data of messages round a ring: sizes about every threshold, each send mode, contiguous and strided,
 * with the receive early, late and too short. Rank 2 does without cross-memory attach. */
/* ranks: 1 3 */
#include <string.h>

#include "../expect.h"

enum { MOST = 300000, GUARD = 64, UNTOUCHED = 0xee };
enum timing { POSTED_FIRST, PROBED_FIRST, RACING, TIMINGS };

static unsigned char sent[2 * MOST], received[2 * MOST + GUARD];
static int next, previous;
static MPI_Datatype spaced;

static unsigned char pattern(int from, int size, int index)
{
    return (unsigned char)((from + size + index * 7 + index / 251) % 199);
}

static void check_received(int size, int moved, int stride)
{
    for (int i = 0; i < size * stride + GUARD; i++) {
        const int expected =
            i % stride || i / stride >= moved ? UNTOUCHED : pattern(previous, size, i / stride);
        EXPECT(received[i] == expected, "byte %d of %d at stride %d is %d, not %d", i, size, stride,
               received[i], expected);
    }
}

static void pass(int size, int room, int mode, int send_stride, int receive_stride, enum timing timing)
{
    MPI_Datatype send_type = send_stride == 1 ? MPI_BYTE : spaced;
    MPI_Datatype receive_type = receive_stride == 1 ? MPI_BYTE : spaced;
    for (int i = 0, at = 0; i < size; i++, at += send_stride)
        sent[at] = pattern(rank, size, i);
    memset(received, UNTOUCHED, (size_t)size * receive_stride + GUARD);

    MPI_Request send, receive;
    MPI_Status status;
    int count;
    if (timing == POSTED_FIRST) {
        MPI_Irecv(received, room, receive_type, previous, size, MPI_COMM_WORLD, &receive);
        MPI_Sendrecv(NULL, 0, MPI_INT, previous, MOST + 1, NULL, 0, MPI_INT, next, MOST + 1, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    (mode == 0   ? MPI_Isend
     : mode == 1 ? MPI_Issend
                 : MPI_Ibsend)(sent, size, send_type, next, size, MPI_COMM_WORLD, &send);
    if (timing == PROBED_FIRST) {
        MPI_Message message;
        MPI_Mprobe(MPI_ANY_SOURCE, size, MPI_COMM_WORLD, &message, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
        EXPECT_EQUAL(count, size);
        MPI_Imrecv(received, room, receive_type, &message, &receive);
    } else if (timing == RACING) {
        MPI_Irecv_c(received, room, receive_type, MPI_ANY_SOURCE, size, MPI_COMM_WORLD, &receive);
    }
    EXPECT_ERROR(MPI_Wait(&receive, &status), room < size ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EXPECT_ERROR(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Get_count(&status, MPI_BYTE, &count);
    EXPECT_EQUAL(count, room < size ? room : size);
    EXPECT_EQUAL(status.MPI_SOURCE, previous);
    EXPECT_EQUAL(status.MPI_TAG, size);
    check_received(size, count, receive_stride);
}

static void replace(int size, int nonblocking)
{
    memset(received, UNTOUCHED, 2 * (size_t)size + GUARD);
    for (int i = 0, at = 0; i < size; i++, at += 2)
        received[at] = pattern(rank, size, i);
    MPI_Status status;
    if (nonblocking) {
        MPI_Request request;
        MPI_Datatype freed;
        MPI_Type_dup(spaced, &freed);
        MPI_Isendrecv_replace(received, size, freed, next, 1, previous, 1, MPI_COMM_WORLD, &request);
        MPI_Type_free(&freed);
        MPI_Wait(&request, &status);
    } else {
        MPI_Sendrecv_replace(received, size, spaced, next, 1, previous, 1, MPI_COMM_WORLD, &status);
    }
    EXPECT_EQUAL(status.MPI_SOURCE, previous);
    check_received(size, size, 2);
}

/* Messages of every protocol, and more than any queue holds, are matched in the order sent. */
static void in_order(void)
{
    enum { COUNT = 1500 };
    static MPI_Request requests[COUNT];
    static const int sizes[] = {8, 0, 300, 8, 20000, 8, 8, 150000, 33, 1000, 8};
    const int kinds = sizeof sizes / sizeof *sizes;
    for (int i = 0; i < COUNT; i++)
        MPI_Isend(sent, sizes[i % kinds], MPI_BYTE, next, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < COUNT; i++) {
        MPI_Status status;
        MPI_Recv(received, MOST, MPI_BYTE, i % 3 ? previous : MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                 &status);
        EXPECT_EQUAL(status.MPI_TAG, i);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
}

int main(void)
{
    const char *launched_as = getenv("PMIX_RANK");
    if (launched_as && strcmp(launched_as, "2") == 0)
        setenv("ORIEL_CMA", "0", 1);
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);

    static const int sizes[] = {0,     1,     40,    41,    113,   4096,  4097,
                                15872, 15873, 32768, 32769, 65536, 65537, MOST};
    int turn = 0;
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        const int size = sizes[i];
        for (int timing = 0; timing < TIMINGS; timing++, turn++) {
            for (int layouts = 0; layouts < 4; layouts++)
                pass(size, size + turn % 2, (turn + i + layouts) % 3, 1 + layouts % 2, 1 + layouts / 2,
                     timing);
            pass(size, size / 2, turn % 2, 1, 1 + timing / 2, timing);
        }
        pass(size, 0, 0, 1, 1, RACING);
        replace(size, turn % 2);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    in_order();
    MPI_Type_free(&spaced);
    return test_finish();
}
