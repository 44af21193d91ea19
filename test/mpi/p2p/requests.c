/* Completion, persistence, cancelling, buffers, generalised requests, and the errors of each. */
/* ranks: 2 */
#include <string.h>

#include "../expect.h"

enum { LARGE = 200000 };
static char large[LARGE];
static int other;

static int cancelled_on_wait(MPI_Request *request)
{
    MPI_Status status;
    int flag;
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &flag);
    return flag;
}

static void completion(void)
{
    int values[3] = {0}, flag, index, count, indices[4];
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    for (int i = 0; i < 3; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i + 1]);
    MPI_Testany(4, requests, &index, &flag, statuses);
    EXPECT(!flag && index == MPI_UNDEFINED, "nothing was sent");
    MPI_Testsome(4, requests, &count, indices, statuses);
    EXPECT_EQUAL(count, 0);

    MPI_Ssend(&(int){11}, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Testall(4, requests, &flag, statuses);
    EXPECT(!flag && requests[2] != MPI_REQUEST_NULL, "MPI_Testall ends all or none");
    MPI_Request_get_status_any(4, requests, &index, &flag, statuses);
    EXPECT(flag && index == 2 && statuses[0].MPI_TAG == 1, "index %d", index);
    MPI_Request_get_status_some(4, requests, &count, indices, statuses);
    EXPECT(count == 1 && indices[0] == 2, "count %d", count);
    MPI_Request stale = requests[2];
    statuses[0].MPI_ERROR = 77;
    MPI_Waitany(4, requests, &index, statuses);
    EXPECT(index == 2 && values[1] == 11 && requests[2] == MPI_REQUEST_NULL, "index %d", index);
    EXPECT_EQUAL(statuses[0].MPI_ERROR, 77);
    EXPECT_ERROR(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);

    MPI_Rsend(&(int){10}, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Ssend((int[]){12, 13}, 2, MPI_INT, 0, 2, MPI_COMM_SELF);
    EXPECT_ERROR(MPI_Request_get_status_all(4, requests, &flag, statuses), MPI_ERR_IN_STATUS);
    statuses[1].MPI_ERROR = 77;
    EXPECT_ERROR(MPI_Waitall(4, requests, statuses), MPI_ERR_IN_STATUS);
    EXPECT_EQUAL(statuses[0].MPI_SOURCE, MPI_ANY_SOURCE);
    EXPECT_EQUAL(statuses[1].MPI_ERROR, MPI_SUCCESS);
    EXPECT_ERROR(statuses[3].MPI_ERROR, MPI_ERR_TRUNCATE);
    EXPECT(values[0] == 10 && values[2] == 12, "%d and %d", values[0], values[2]);
    MPI_Waitsome(4, requests, &count, indices, statuses);
    EXPECT_EQUAL(count, MPI_UNDEFINED);
}

static void no_process(void)
{
    MPI_Status status;
    MPI_Message message;
    int count;
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_SUCCESS);
    EXPECT_ERROR(MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status),
                 MPI_SUCCESS);
    MPI_Mprobe(MPI_PROC_NULL, 3, MPI_COMM_WORLD, &message, &status);
    EXPECT(message == MPI_MESSAGE_NO_PROC, "a probe of no process");
    memset(&status, 1, sizeof status);
    MPI_Mrecv(large, 1, MPI_BYTE, &message, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    EXPECT(count == 0 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG, "its status");
    EXPECT_ERROR(MPI_Mrecv(large, 1, MPI_BYTE, &(MPI_Message){MPI_MESSAGE_NULL}, &status), MPI_ERR_REQUEST);
}

static void persistent(void)
{
    int out, in;
    MPI_Request requests[2];
    MPI_Recv_init(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, other, 4, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Start(&requests[0]);
    EXPECT_ERROR(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    MPI_Cancel(&requests[0]);
    EXPECT(cancelled_on_wait(&requests[0]), "a receive that nothing matches");
    MPI_Barrier(MPI_COMM_WORLD);
    for (out = 0; out < 5; out++) {
        MPI_Startall(2, requests);
        EXPECT(!cancelled_on_wait(&requests[0]) && !cancelled_on_wait(&requests[1]), "started afresh");
        EXPECT_EQUAL(in, out);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void cancel_sends(void)
{
    static const int sizes[] = {0, 8, 16000, LARGE};
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < 12; i++) {
        MPI_Request kept, dropped;
        MPI_Isend(&i, 1, MPI_INT, other, 5, MPI_COMM_WORLD, &kept);
        (i < 4   ? MPI_Isend
         : i < 8 ? MPI_Issend
                 : MPI_Ibsend)(large, sizes[i % 4], MPI_BYTE, other, 5, MPI_COMM_WORLD, &dropped);
        MPI_Cancel(&dropped);
        EXPECT(cancelled_on_wait(&dropped), "send %d", i);
        MPI_Barrier(MPI_COMM_WORLD);
        int value, flag;
        MPI_Recv(&value, 1, MPI_INT, other, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Iprobe(other, 5, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        EXPECT(value == i && !flag, "only the other message is left");
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Cancel(&kept);
        EXPECT(!cancelled_on_wait(&kept), "it was received");
    }
    void *address;
    int size;
    MPI_Buffer_detach(&address, &size);
    EXPECT(address == MPI_BUFFER_AUTOMATIC, "the automatic buffer comes back");
}

static void cancel_exchanges(void)
{
    static char in[LARGE];
    MPI_Request request;
    int flag;
    for (int i = 0; i < 6; i++) {
        const int size = i % 2 ? LARGE : 8;
        if (i < 4)
            MPI_Isendrecv(large, size, MPI_BYTE, other, 6, in, LARGE, MPI_BYTE, i < 2 ? other : MPI_PROC_NULL,
                          7, MPI_COMM_WORLD, &request);
        else
            MPI_Isendrecv_replace(in, size, MPI_BYTE, other, 6, other, 7, MPI_COMM_WORLD, &request);
        MPI_Cancel(&request);
        MPI_Cancel(&request);
        EXPECT(cancelled_on_wait(&request), "exchange %d", i);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(other, 6, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    EXPECT(!flag, "a cancelled exchange left its message");

    /* Once one half is over, the receive decides. */
    MPI_Isendrecv(large, 8, MPI_BYTE, 0, 6, in, 8, MPI_BYTE, 0, 7, MPI_COMM_SELF, &request);
    MPI_Recv(large, 8, MPI_BYTE, 0, 6, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    EXPECT(cancelled_on_wait(&request), "its receive had no message");
    MPI_Isendrecv(large, LARGE, MPI_BYTE, 0, 6, &flag, 1, MPI_INT, 0, 7, MPI_COMM_SELF, &request);
    MPI_Ssend(&(int){42}, 1, MPI_INT, 0, 7, MPI_COMM_SELF);
    MPI_Cancel(&request);
    MPI_Recv(in, LARGE, MPI_BYTE, 0, 6, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    EXPECT(!cancelled_on_wait(&request) && flag == 42, "its receive had a message");
}

static void buffers(void)
{
    static char space[2 * (LARGE + MPI_BSEND_OVERHEAD)];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    EXPECT_ERROR(MPI_Comm_attach_buffer(comm, space, sizeof space), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Bsend(large, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    MPI_Request flush;
    large[LARGE - 1] = 1;
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, 0, 1, comm), MPI_SUCCESS);
    MPI_Comm_iflush_buffer(comm, &flush);
    large[LARGE - 1] = 2;
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, 0, 2, comm), MPI_SUCCESS);
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, 0, 3, comm), MPI_ERR_BUFFER);
    int flag;
    MPI_Test(&flush, &flag, MPI_STATUS_IGNORE);
    EXPECT(!flag, "the first message is still in the buffer");
    MPI_Recv(large, LARGE, MPI_BYTE, 0, 1, comm, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(large[LARGE - 1], 1);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    MPI_Recv(large, LARGE, MPI_BYTE, 0, 2, comm, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(large[LARGE - 1], 2);
    void *address;
    MPI_Count size;
    MPI_Comm_detach_buffer_c(comm, &address, &size);
    EXPECT(address == space && size == sizeof space, "the buffer comes back");
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    MPI_Comm_free(&comm);
}

static void session_buffer(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffer", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, other, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Bsend(large, LARGE, MPI_BYTE, other, 0, comm), MPI_SUCCESS);
    MPI_Recv(large, LARGE, MPI_BYTE, other, 0, comm, MPI_STATUS_IGNORE);
    MPI_Session_flush_buffer(session);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

struct calls {
    int queries, frees, cancels, outcome;
};

static int on_query(void *state, MPI_Status *status)
{
    struct calls *calls = state;
    calls->queries++;
    MPI_Status_set_tag(status, 9);
    MPI_Status_set_cancelled(status, calls->cancels);
    return calls->outcome;
}

static int on_free(void *state)
{
    ((struct calls *)state)->frees++;
    return MPI_SUCCESS;
}

static int on_cancel(void *state, int complete)
{
    ((struct calls *)state)->cancels += !complete;
    return MPI_SUCCESS;
}

static void generalised(void)
{
    struct calls calls = {0};
    MPI_Request request;
    MPI_Status status;
    int flag, tag;
    MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
    MPI_Cancel(&request);
    MPI_Test(&request, &flag, &status);
    EXPECT(!flag && !calls.queries, "it is not complete");
    MPI_Grequest_complete(request);
    MPI_Request_get_status(request, &flag, &status);
    MPI_Status_get_tag(&status, &tag);
    EXPECT(flag && tag == 9 && !calls.frees, "a look does not free it");
    EXPECT(cancelled_on_wait(&request) && calls.queries == 2 && calls.frees == 1, "the wait ends it");

    MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    EXPECT_EQUAL(calls.frees, 1);
    MPI_Grequest_complete(copy);
    EXPECT(calls.frees == 2 && calls.queries == 2, "completion frees an abandoned request");

    calls.outcome = MPI_ERR_OTHER;
    MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
    MPI_Grequest_complete(request);
    EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
}

static void errors(void)
{
    MPI_Request request;
    EXPECT_ERROR(MPI_Send(large, 1, MPI_BYTE, ranks, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    EXPECT_ERROR(MPI_Send(large, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    EXPECT_ERROR(MPI_Ssend(large, 1, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD), MPI_ERR_TAG);
    EXPECT_ERROR(MPI_Isend(large, -1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Irecv(NULL, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Irecv(large, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD, &request), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Irecv(large, 1, MPI_BYTE, 0, 0, MPI_COMM_NULL, &request), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Irecv(large, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Request_free(&(MPI_Request){MPI_REQUEST_NULL}), MPI_ERR_REQUEST);

    /* A request's error goes to its own communicator's handler, even after that is freed. */
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Irecv(large, 1, MPI_BYTE, other, 0, comm, &request);
    MPI_Send(&rank, 1, MPI_INT, other, 0, comm);
    MPI_Comm_free(&comm);
    EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    other = 1 - rank;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    completion();
    no_process();
    persistent();
    cancel_sends();
    cancel_exchanges();
    buffers();
    session_buffer();
    generalised();
    errors();

    /* A send whose request is freed is still delivered, though its rank goes straight to MPI_Finalize. */
    large[LARGE - 1] = (char)(5 + rank);
    if (rank == 0) {
        MPI_Request request;
        MPI_Isend(large, LARGE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    } else {
        MPI_Recv(large, LARGE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(large[LARGE - 1], 5);
    }
    return test_finish();
}
