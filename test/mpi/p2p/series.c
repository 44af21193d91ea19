/* Over TCP, a series of nonblocking sends shares its system calls and has left when it is waited for, and a
 * long message takes few. Which way a message goes depends on the clock, so one good try is enough. */
/* ranks: 2 */
/* paths: fabric */
/* beyond the standard */
#include "../rma/patience.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { SERIES = 32, FEW = 4, LONG = 1 << 20 };

static atomic_int sends;
static char data[LONG];

/* These two take the place of the C library's in the provider. */
ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    sends++;
    return syscall(SYS_sendto, fd, buf, n, flags, NULL, 0);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    sends++;
    return syscall(SYS_sendmsg, fd, message, flags);
}

/* Rank 0's system calls for so many messages, up to the end of its wait. */
static int calls_for(int messages, int size)
{
    MPI_Request requests[SERIES];
    MPI_Barrier(MPI_COMM_WORLD);
    const int before = sends;
    for (int i = 0; i < messages; i++) {
        char *place = data + (ptrdiff_t)i * size;
        *place = (char)(rank ? -1 : i);
        if (rank == 0)
            MPI_Isend(place, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Irecv(place, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    int calls = sends - before;
    for (int i = 0; i < messages; i++)
        EXPECT_EQUAL(data[(ptrdiff_t)i * size], i);
    MPI_Bcast(&calls, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return calls;
}

static void expect_calls(int messages, int size, int least, int most)
{
    expect_end("the tries to send %d messages of %d bytes in %d to %d calls", messages, size, least, most);
    for (int calls = 0; calls < least || calls > most;)
        calls = calls_for(messages, size);
}

/* A lock, a put and their unlock leave together, but for a poll that comes between them now and then. */
static void expect_one_call_for_an_epoch(void)
{
    enum { EPOCHS = 200 };
    struct window w = window_open(ALLOCATED, 1);
    expect_end("the tries to send an epoch in one call");
    for (int calls = 2 * EPOCHS; calls > EPOCHS + EPOCHS / 4;) {
        const int before = sends;
        for (int i = 0; rank == 0 && i < EPOCHS; i++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, w.win);
            MPI_Put(data, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, w.win);
            MPI_Win_unlock(1, w.win);
        }
        calls = sends - before;
        MPI_Bcast(&calls, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    window_close(&w);
}

int main(void)
{
    /* Only the bare TCP provider does all of this. */
    setenv("FI_PROVIDER", "^cxi,efa,verbs", 1);
    unsetenv("ORIEL_FABRIC_CONNECTED");
    unsetenv("ORIEL_FABRIC_DIRECT");
    unsetenv("ORIEL_LIBFABRIC");
    test_start(MPI_THREAD_SINGLE);
    expect_calls(SERIES, 8, 2, SERIES / 2);
    expect_calls(1, 60000, 1, 1);
    expect_calls(1, LONG, 2, FEW);
    expect_one_call_for_an_epoch();
    return test_finish();
}
