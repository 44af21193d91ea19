/* Sends reach their receiver while the sender stays outside MPI, and a flood of them is held back. */
/* ranks: 2 */
/* paths: node fabric */
/* beyond the standard */
#include <signal.h>
#include <unistd.h>

#include "../expect.h"

enum { LARGE = 1 << 20, SMALL_COUNT = 3000, PIECE = 8000, PIECES_HELD = (256 << 20) / PIECE };
enum style { NAMED, ANY_SOURCE, TESTING, STYLES };

static char data[2 * LARGE];
static MPI_Request requests[SMALL_COUNT];
static int sender_pid;
static sigset_t go;

static void receive(int count, enum style style)
{
    MPI_Request request;
    MPI_Irecv(data, count, MPI_BYTE, style == NAMED ? 0 : MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; style == TESTING && !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The sender comes back only on the receiver's signal, so a message that needs it is a hang. */
static void absent_sender(int messages, int count, MPI_Datatype type, enum style style)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        for (int i = 0; i < messages; i++)
            MPI_Isend(data, count, type, 1, 0, MPI_COMM_WORLD, &requests[i]);
        sigwait(&go, &(int){0});
        MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    } else {
        usleep(5000); /* the sender runs out of room meanwhile */
        for (int i = 0; i < messages; i++)
            receive(count, style);
        kill(sender_pid, SIGUSR1);
    }
}

/* The receiver asks for nothing until a send has stayed incomplete for a while. */
static void flood(void)
{
    int sent = 0;
    if (rank == 0) {
        MPI_Request request;
        for (int done = 1; done || sent < PIECES_HELD * 0.95; sent++) {
            EXPECT(sent < PIECES_HELD * 1.5, "%d messages were taken unasked", sent);
            if (!done)
                MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Isend(data, PIECE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
            done = 0;
            for (const double start = MPI_Wtime(); !done && MPI_Wtime() - start < 0.1;)
                MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
        MPI_Send(&sent, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(&sent, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < sent; i++)
            receive(PIECE, NAMED);
    }
    /* Short sends complete at once again. */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Send(data, 1, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Recv(data, 1, MPI_BYTE, 1 - rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(void)
{
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    test_start(MPI_THREAD_SINGLE);
    sender_pid = getpid();
    MPI_Bcast(&sender_pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &spaced);
    MPI_Type_commit(&spaced);
    for (int style = 0; style < STYLES; style++) {
        absent_sender(1, 8, MPI_BYTE, style);
        absent_sender(32, 8, MPI_BYTE, style);
        absent_sender(1, LARGE, MPI_BYTE, style);
        absent_sender(1, 2 * LARGE, MPI_BYTE, style);
        absent_sender(1, LARGE, spaced, style);
        absent_sender(SMALL_COUNT, 1000, MPI_BYTE, style);
    }
    MPI_Type_free(&spaced);
    flood();
    return test_finish();
}
