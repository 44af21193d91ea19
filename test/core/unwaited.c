/* Sends that no call of the program waits for, and one that the receiver's limit stops. For unwaited.sh. */
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { BYTES = 1 << 21, PIECE = 32 << 10, PIECES = 9000, LATE_US = 200000 };

static char data[BYTES];
static MPI_Session session = MPI_SESSION_NULL;

static MPI_Comm open_session(MPI_Session *opened)
{
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, opened);
    MPI_Comm comm = comm_of_set(*opened, "mpi://WORLD");
    MPI_Comm_rank(comm, &rank);
    return comm;
}

enum { KINDS = 4 };

/* Tags 0 to KINDS - 1. */
static void send_unwaited(MPI_Comm comm, int to)
{
    MPI_Request request;
    memset(data, 1, BYTES);
    MPI_Isend(data, BYTES, MPI_BYTE, to, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Issend(data, 1, MPI_BYTE, to, 1, comm, &request);
    MPI_Request_free(&request);
    MPI_Isendrecv(data, BYTES, MPI_BYTE, to, 2, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, &request);
    MPI_Request_free(&request);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, BYTES, MPI_BYTE, to, 3, comm);
}

static void receive_late(MPI_Comm comm)
{
    usleep(LATE_US);
    for (int tag = 0; tag < KINDS; tag++) {
        MPI_Recv(data, BYTES, MPI_BYTE, 0, tag, comm, MPI_STATUS_IGNORE);
        EXPECT(!memchr(data, 2, BYTES), "message %d has bytes that were written after the end", tag);
    }
}

/* The end of one session does not wait for the sends of another. */
static void end_other_session_first(MPI_Session other, MPI_Comm comm)
{
    if (rank == 1)
        MPI_Barrier(comm);
    MPI_Session_finalize(&other);
    if (rank == 0)
        MPI_Barrier(comm);
}

/* The receiver begins only once something stands in the file that the job's errors go to. */
static void overwhelm(MPI_Comm comm, const char *errors)
{
    for (struct stat file; rank == 1 && (stat(errors, &file) || !file.st_size);)
        usleep(10000);
    for (int i = 0; i < PIECES; i++)
        if (rank == 0)
            MPI_Send(data, PIECE, MPI_BYTE, 1, 0, comm);
        else
            MPI_Recv(data, PIECE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
}

/* The child finishes without receiving, and without disconnecting. */
static int send_to_child(char **argv)
{
    MPI_Comm comm;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&comm);
    if (comm == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &comm, MPI_ERRCODES_IGNORE);
        send_unwaited(comm, 0);
    }
    MPI_Barrier(comm);
    return test_finish();
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return send_to_child(argv);
    EXPECT(argc > 2, "usage: unwaited child | world|session|comm late|never|overwhelm FILE");
    const bool world = strcmp(argv[1], "session") != 0, never = !strcmp(argv[2], "never");
    MPI_Session other = MPI_SESSION_NULL;
    MPI_Comm comm;
    if (world) {
        test_start(MPI_THREAD_SINGLE);
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    } else {
        comm = open_session(&other);
        MPI_Comm_free(&comm);
        comm = open_session(&session);
    }
    if (argc > 3)
        overwhelm(comm, argv[3]);
    else if (rank == 0 || never)
        send_unwaited(comm, 1 - rank);
    if (!world)
        end_other_session_first(other, comm);
    if (argc == 3 && rank == 1 && !never)
        receive_late(comm);
    const bool disconnects = !strcmp(argv[1], "comm");
    (disconnects ? MPI_Comm_disconnect : MPI_Comm_free)(&comm);
    if (!disconnects)
        world ? MPI_Finalize() : MPI_Session_finalize(&session);
    for (volatile char *byte = data; byte < data + BYTES; byte++)
        *byte = 2;
    return disconnects ? MPI_Finalize() : 0;
}
