/* Over TCP, an origin wakes the helper of a target that has just left MPI. */
/* ranks: 2 */
/* paths: fabric */
/* beyond the standard */
#include "patience.h"

#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>

static atomic_bool stretching, napping, rung;

static bool is_udp(int fd)
{
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    return protocol == IPPROTO_UDP;
}

/* Stretches the naps in which the helper listens, and sees what ends them. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *limit, const sigset_t *mask)
{
    struct timespec left = limit ? *limit : (struct timespec){0}; /* the kernel writes to it */
    const bool stretched = stretching && count > 1 && is_udp(fds[1].fd);
    if (stretched) {
        left = (struct timespec){.tv_sec = 1};
        napping = true;
    }
    const int result = (int)syscall(SYS_ppoll, fds, count, limit ? &left : NULL, mask, _NSIG / 8);
    if (stretched) {
        rung |= fds[1].revents != 0;
        napping = false;
    }
    return result;
}

/* The helper naps only while the program takes the traffic itself. */
static void chat_until_nap(const struct window *w)
{
    stretching = rank == 1;
    for (int naps = 0; !naps;)
        MPI_Allreduce(&(int){napping}, &naps, 1, MPI_INT, MPI_SUM, w->comm);
    stretching = false;
}

static bool listens_for_rings(void)
{
    for (int fd = 0; fd < 1000; fd++)
        if (is_udp(fd))
            return true;
    return false;
}

int main(void)
{
    setenv("FI_PROVIDER", "^cxi,efa,verbs", 1);
    unsetenv("ORIEL_FABRIC_DIRECT");
    unsetenv("ORIEL_LIBFABRIC");
    test_start(MPI_THREAD_SINGLE);
    cpu_set_t processors;
    sched_getaffinity(getppid(), sizeof processors, &processors);
    struct window w = window_open(HEAP, sizeof(long));
    const bool applies = CPU_COUNT(&processors) >= ranks;
    EXPECT(!applies || listens_for_rings(), "there is no doorbell");
    expect_end("an operation on a target that has left MPI");
    MPI_Win_lock_all(0, w.win);
    for (long round = 1, done = !applies; !done; round++) {
        chat_until_nap(&w);
        if (rank == 1) {
            while (*(volatile long *)w.base != round)
                sched_yield();
            done = rung;
        } else {
            nap(1); /* lets the target leave MPI */
            MPI_Put(&round, 1, MPI_LONG, 1, 0, 1, MPI_LONG, w.win);
            MPI_Win_flush(1, w.win);
        }
        MPI_Bcast(&done, 1, MPI_LONG, 1, w.comm);
    }
    MPI_Win_unlock_all(w.win);
    window_close(&w);
    const int status = test_finish();
    return applies ? status : 77;
}
