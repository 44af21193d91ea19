/* A large send reaches its receiver while the sender stays outside MPI, however the receiver completes it.
 * The receiver also awaits an idle rank, and the sender comes back only on the receiver's signal. */
/* ranks: 3 */
/* threads */
/* beyond the standard */
#include "../rma/patience.h"

#include <pthread.h>

enum { RECEIVER = 0, BYTES = 1 << 19, BLOCK = 64, DATA = 1, NOTHING };
enum style { WAITANY, WAITSOME, TESTANY, TESTSOME, TEST_EACH, STATUS_ANY, WAITALL, TESTALL, THREAD, STYLES };
static const char *const style_names[STYLES] = {
    "Waitany",  "Waitsome", "Testany",
    "Testsome", "Test",     "Request_get_status_any",
    "Waitall",  "Testall",  "Wait, beside another waiting thread"};

static int pids[3];
static sigset_t go;
static char data[2][2 * BYTES];

static void *wait_in_thread(void *request)
{
    MPI_Wait(request, MPI_STATUS_IGNORE);
    return NULL;
}

static bool needs_both(enum style style)
{
    return style == WAITALL || style == TESTALL;
}

static bool try_completion(enum style style, MPI_Request requests[2])
{
    int done = 1, indices[2];
    switch (style) {
    case WAITANY:
        MPI_Waitany(2, requests, indices, MPI_STATUS_IGNORE);
        break;
    case WAITSOME:
        MPI_Waitsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
        break;
    case TESTANY:
        MPI_Testany(2, requests, indices, &done, MPI_STATUS_IGNORE);
        break;
    case TESTSOME:
        MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);
        break;
    case TEST_EACH:
        for (int i = 0; i < 2; i++)
            MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
        break;
    case STATUS_ANY:
        MPI_Request_get_status_any(2, requests, indices, &done, MPI_STATUS_IGNORE);
        break;
    case WAITALL:
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        break;
    case TESTALL:
        MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
        break;
    default:
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    return done;
}

static void receive(enum style style, int sender, char mark)
{
    const int other = 3 - sender;
    MPI_Request requests[2];
    pthread_t thread;
    MPI_Irecv(data[0], BYTES, MPI_BYTE, other, needs_both(style) ? DATA : NOTHING, MPI_COMM_WORLD,
              &requests[0]);
    MPI_Irecv(data[1], BYTES, MPI_BYTE, sender, DATA, MPI_COMM_WORLD, &requests[1]);
    if (style == THREAD) {
        EXPECT_EQUAL(pthread_create(&thread, NULL, wait_in_thread, requests), 0);
        nap(1);
    }
    while (!try_completion(style, requests))
        continue;
    for (int i = !needs_both(style); i < 2; i++)
        EXPECT(data[i][0] == mark && data[i][BYTES - 1] == mark, "%s left old data", style_names[style]);
    kill(pids[sender], SIGUSR1);
    kill(pids[other], SIGUSR1);
    if (style == THREAD)
        pthread_join(thread, NULL);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* A nap first lets the receiver fall asleep. */
static void send_and_leave(MPI_Datatype type, char mark, bool late)
{
    MPI_Request request;
    memset(data[0], mark, sizeof data[0]);
    if (late)
        nap(5);
    MPI_Isend(data[0], type == MPI_BYTE ? BYTES : 1, type, RECEIVER, DATA, MPI_COMM_WORLD, &request);
    sigwait(&go, &(int){0});
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void all_rounds(enum style style, MPI_Datatype strided)
{
    static char mark;
    for (int round = 0; round < 6; round++) {
        /* Only the sender can pack strided data. */
        MPI_Datatype type = round < 4 ? strided : MPI_BYTE;
        const int sender = 1 + round % 2;
        mark++;
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == RECEIVER) {
            expect_end("%s, with rank %d outside MPI, in round %d", style_names[style], sender, round);
            receive(style, sender, mark);
        } else if (rank == sender || needs_both(style)) {
            send_and_leave(type, mark, round >= 2);
        } else {
            sigwait(&go, &(int){0});
            MPI_Send(NULL, 0, MPI_BYTE, RECEIVER, NOTHING, MPI_COMM_WORLD);
        }
    }
}

int main(int argc, char **argv)
{
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    test_start(MPI_THREAD_MULTIPLE);
    EXPECT_EQUAL(ranks, LENGTH(pids));
    const bool reachable = gather_pids(pids);
    MPI_Datatype strided;
    MPI_Type_vector(BYTES / BLOCK, BLOCK, 2 * BLOCK, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    /* An argument picks the styles whose names hold it. */
    for (enum style style = 0; reachable && style < STYLES; style++)
        if (argc < 2 || strstr(style_names[style], argv[1]))
            all_rounds(style, strided);
    MPI_Type_free(&strided);
    test_finish();
    return reachable ? 0 : 77;
}
