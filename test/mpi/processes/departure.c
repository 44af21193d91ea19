/* A child may finish while its parent still has business with it. Then no wait hangs, no message that can yet
 * be received is dropped, and the parent keeps none of the child's memory. */
/* ranks: 1 */
#include <signal.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

enum { LONG = 2 << 20, FLOOD = 200, SHORT = 4000 };
static char data[LONG];

static MPI_Comm spawn(const char *self, const char *role, MPI_Comm parent)
{
    MPI_Comm child;
    MPI_Comm_spawn(self, (char *[]){(char *)role, NULL}, 1, MPI_INFO_NULL, 0, parent, &child,
                   MPI_ERRCODES_IGNORE);
    return child;
}

static void expect_cancelled(MPI_Request *request)
{
    MPI_Status status;
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(cancelled, "a send that nobody received was not cancelled");
}

static int dismiss(MPI_Comm child)
{
    int pid;
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, &pid, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
    return pid;
}

static void await_end(int pid)
{
    while (kill(pid, 0) == 0 || count_shared_files() > 1) /* outside MPI */
        usleep(1000);
}

/* The first cancel finds the child there, the second races with its end, and the others follow that. The
 * flood is more than a ring holds. */
static void outlive(const char *self)
{
    MPI_Comm child = spawn(self, "leave", MPI_COMM_SELF);
    MPI_Request requests[4], flood[FLOOD];
    for (int i = 0; i < 3; i++)
        MPI_Issend(data, i % 2 ? 1 : LONG, MPI_CHAR, 0, 1, child, &requests[i]);
    expect_cancelled(&requests[0]);
    const int pid = dismiss(child);
    expect_cancelled(&requests[1]);
    await_end(pid);
    MPI_Cancel(&requests[2]); /* a second one changes nothing */
    expect_cancelled(&requests[2]);
    for (int i = 0; i < FLOOD; i++)
        MPI_Issend(data, SHORT, MPI_CHAR, 0, 1, child, &flood[i]);
    MPI_Isend(data, LONG, MPI_CHAR, 0, 1, child, &requests[3]);
    expect_cancelled(&requests[3]);
    for (int i = 0; i < FLOOD; i++)
        expect_cancelled(&flood[i]);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Ibsend(data, LONG, MPI_CHAR, 0, 1, child, &requests[0]);
    expect_cancelled(&requests[0]);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    MPI_Comm_free(&child);
}

/* The child has matched the message, and receives it only after our cancel has returned. */
static void cancel_too_late(const char *self)
{
    MPI_Comm child = spawn(self, "match", MPI_COMM_SELF);
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Isend(data, LONG, MPI_CHAR, 0, 1, child, &request);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, child);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT(!cancelled, "a send that was matched was cancelled");
    MPI_Comm_disconnect(&child);
}

static void match(void)
{
    MPI_Comm parent;
    MPI_Message message;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    MPI_Mprobe(0, 1, parent, &message, MPI_STATUS_IGNORE);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, LONG, MPI_CHAR, &message, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&parent);
    test_finish();
}

/* The session's buffer holds a message for a child that has gone. */
static void close_full_buffer(const char *self)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm own = comm_of_set(session, "mpi://SELF"), child = spawn(self, "leave", own);
    await_end(dismiss(child));
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, LONG, MPI_CHAR, 0, 1, child);
    MPI_Comm_free(&child);
    MPI_Comm_free(&own);
    EXPECT_EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
}

static void leave(void)
{
    MPI_Comm parent;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
    MPI_Send(&(int){getpid()}, 1, MPI_INT, 0, 0, parent);
    test_finish();
}

/* The child closes a session, of which we have none, while we are slow to receive. */
static void receive_late(const char *self)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm child, other;
    MPI_Open_port(MPI_INFO_NULL, port);
    child = spawn(self, port, MPI_COMM_SELF);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    MPI_Probe(0, 0, other, MPI_STATUS_IGNORE);
    for (int i = 0, there; i < 100; i++, usleep(1000)) {
        MPI_Iprobe(0, 0, other, &there, MPI_STATUS_IGNORE);
        EXPECT(there, "the message was dropped");
    }
    MPI_Recv(data, LONG, MPI_CHAR, 0, 0, other, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(data[LONG - 1], 7);
    MPI_Comm_free(&other);
    MPI_Comm_free(&child);
    MPI_Close_port(port);
}

static void send_from_session(const char *port)
{
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm own = comm_of_set(session, "mpi://SELF"), other;
    MPI_Request request;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, own, &other);
    MPI_Isend(memset(data, 7, LONG), LONG, MPI_CHAR, 0, 0, other, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&other);
    MPI_Comm_free(&own);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        !strcmp(argv[1], "leave")   ? leave()
        : !strcmp(argv[1], "match") ? match()
                                    : send_from_session(argv[1]);
        return 0;
    }
    test_start(MPI_THREAD_SINGLE);
    outlive(argv[0]);
    cancel_too_late(argv[0]);
    receive_late(argv[0]);
    close_full_buffer(argv[0]);
    return test_finish();
}
