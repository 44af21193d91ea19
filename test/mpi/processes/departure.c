/* A child may finish while its parent still has business with it. Then no wait hangs, no message that can yet
 * be received is dropped, and the parent keeps none of the child's memory. */
/* ranks: 1 */
#include <signal.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

enum { LONG = 2 << 20, FLOOD = 200, SHORT = 4000 };
static char data[LONG];

static MPI_Comm spawn(const char *self, const char *role)
{
    MPI_Comm child;
    MPI_Comm_spawn(self, (char *[]){(char *)role, NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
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

/* The first cancel finds the child there, the second races with its end, and the others follow that. The
 * flood is more than a ring holds. */
static void outlive(const char *self)
{
    MPI_Comm child = spawn(self, "leave");
    MPI_Request requests[4], flood[FLOOD];
    int pid;
    for (int i = 0; i < 3; i++)
        MPI_Issend(data, i % 2 ? 1 : LONG, MPI_CHAR, 0, 1, child, &requests[i]);
    expect_cancelled(&requests[0]);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, &pid, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
    expect_cancelled(&requests[1]);
    while (kill(pid, 0) == 0 || count_shared_files() > 1) /* outside MPI */
        usleep(1000);
    expect_cancelled(&requests[2]);
    for (int i = 0; i < FLOOD; i++)
        MPI_Issend(data, SHORT, MPI_CHAR, 0, 1, child, &flood[i]);
    MPI_Isend(data, LONG, MPI_CHAR, 0, 1, child, &requests[3]);
    expect_cancelled(&requests[3]);
    for (int i = 0; i < FLOOD; i++)
        expect_cancelled(&flood[i]);
    MPI_Comm_free(&child);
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
    child = spawn(self, port);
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
    MPI_Group group;
    MPI_Comm own, other;
    MPI_Request request;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &group);
    MPI_Comm_create_from_group(group, "own", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, own, &other);
    MPI_Isend(memset(data, 7, LONG), LONG, MPI_CHAR, 0, 0, other, &request);
    MPI_Request_free(&request);
    MPI_Comm_free(&other);
    MPI_Comm_free(&own);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        strcmp(argv[1], "leave") ? send_from_session(argv[1]) : leave();
        return 0;
    }
    test_start(MPI_THREAD_SINGLE);
    outlive(argv[0]);
    receive_late(argv[0]);
    return test_finish();
}
