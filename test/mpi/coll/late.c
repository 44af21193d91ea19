/* Long broadcasts over TCP to a rank that is late. They leave without waiting for
 * it, arrive whole, and still fill no more than its allowance for unexpected messages. */
/* ranks: 2 */
/* paths: fabric */
/* beyond the standard */
#include <string.h>
#include <unistd.h>

#include "../expect.h"

enum { SIZE = 1 << 20, LATE_US = 20000 };
/* In messages. When the receiver says that it is full, Linux may hold 36 in the sockets, and the sender's
 * share 24. */
enum { ALLOWANCE = 256, UNDER_WAY = 64, FLOOD = 384, BURST = 320 };

static char data[SIZE], expected[SIZE];

/* Returns when rank 1 has handled all that rank 0 sent before, and rank 0 the answers. */
static void echo(void)
{
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

/* Starts that many broadcasts before rank 1 does, the first few one by one. Returns how many ended early. */
static int broadcast_early(int count, int singly)
{
    static MPI_Request requests[FLOOD];
    int ended = 0;
    for (int i = 0; i < count; i++) {
        if (rank == 0)
            MPI_Ibcast(expected, SIZE, MPI_BYTE, 0, MPI_COMM_WORLD, &requests[i]);
        if (i < singly || i == count - 1)
            echo();
    }
    for (int i = 0, done; rank == 0 && i < count; i++, ended += done)
        MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
    echo();
    if (rank == 1)
        usleep(LATE_US);
    for (int i = 0; i < count; i++) {
        if (rank == 1)
            MPI_Ibcast(memset(data, 0, SIZE), SIZE, MPI_BYTE, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        EXPECT(rank == 0 || memcmp(data, expected, SIZE) == 0, "broadcast %d of %d is wrong", i, count);
    }
    return ended;
}

int main(void)
{
    /* Only the bare TCP provider does this. */
    setenv("FI_PROVIDER", "^cxi,efa,verbs", 1);
    unsetenv("ORIEL_FABRIC_CONNECTED");
    unsetenv("ORIEL_FABRIC_DIRECT");
    unsetenv("ORIEL_LIBFABRIC");
    test_start(MPI_THREAD_SINGLE);
    for (int i = 0; i < SIZE; i++)
        expected[i] = (char)(i % 251);
    EXPECT_EQUAL(broadcast_early(1, 1), rank == 0);
    const int ended = broadcast_early(FLOOD, FLOOD - BURST);
    EXPECT(rank == 1 || (ended > (FLOOD - BURST) / 2 && ended <= ALLOWANCE + UNDER_WAY),
           "%d MiB left unasked", ended);
    return test_finish();
}
