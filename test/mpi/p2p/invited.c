/* A receiver that waited for a long message through the ring lets so many more come without their receives,
 * and none that is longer. */
/* ranks: 2 */
/* paths: node */
/* beyond the standard */
#include <string.h>

#include "../expect.h"

enum { SIZE = 100000, INVITED = 31, DATA = 1 };

static char data[2 * SIZE];

/* Rank 0 starts a send. Returns whether it ends before rank 1 receives it. */
static int ends_early(int size, char mark)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int ended;
    memset(data, rank == 0 ? mark : 0, (size_t)size);
    if (rank == 0)
        MPI_Isend(data, size, MPI_CHAR, 1, DATA, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
    MPI_Bcast(&ended, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 1)
        MPI_Irecv(data, size, MPI_CHAR, 0, DATA, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < size; i++)
        EXPECT_EQUAL(data[i], mark);
    return ended;
}

static void send_awaited(void)
{
    MPI_Request request;
    if (rank == 1)
        MPI_Irecv(data, SIZE, MPI_CHAR, 0, DATA, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        MPI_Isend(data, SIZE, MPI_CHAR, 1, DATA, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void)
{
    setenv("ORIEL_CMA", "0", 1);
    test_start(MPI_THREAD_SINGLE);
    send_awaited();
    for (int i = 0; i < INVITED + 2; i++)
        EXPECT_EQUAL(ends_early(SIZE - i, i), i < INVITED);
    send_awaited();
    EXPECT(!ends_early(SIZE + 1, 1), "a longer message was not invited");
    return test_finish();
}
