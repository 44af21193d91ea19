/* Each rank connects to a socket of ours, and we reach its memory by cross-memory attach, as its ancestor. */
#include "tools/explore/rank.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "runtime/runtime.h"
#include "tools/explore/job.h"
#include "tools/explore/options.h"

enum { LOOK_MS = 5, SPIN_NS = 20000000, NAPS_PER_SPIN = 50 };

int rank_count;
unsigned rank_patience;
bool rank_was_frozen;

static int listener = -1;
static struct process {
    pid_t pid; /* 0 until it has joined */
    int socket, thread;
    bool frozen;
} processes[MOST_RANKS];

/* The kernel chooses an abstract name, so that no file is left behind. */
static void listen_for_ranks(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) ||
        listen(listener, SOMAXCONN) || getsockname(listener, (struct sockaddr *)&address, &size) ||
        setenv("ORIEL_EXPLORE", address.sun_path + 1, true))
        err(EXIT_FAILURE, "cannot listen for the ranks");
}

static bool is_readable(int socket, int milliseconds)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, milliseconds) > 0;
}

static bool receive(int socket, void *data, size_t size)
{
    for (ssize_t got; size; size -= (size_t)got, data = (char *)data + got)
        if ((got = recv(socket, data, size, 0)) <= 0)
            return false;
    return true;
}

static bool is_overdue(uint64_t began)
{
    return job_interruption || (runtime_now() - began) / 1000000000 >= (uint64_t)options.timeout;
}

static bool moved(ssize_t result, size_t size)
{
    if (result < 0 && (errno == EPERM || errno == ENOSYS))
        ranks_refuse(
            "cannot reach the ranks' memory by cross-memory attach (%s): allow ptrace of descendants",
            strerror(errno));
    return result == (ssize_t)size;
}

static bool read_process(pid_t pid, uint64_t address, void *to, size_t size)
{
    return moved(process_vm_readv(pid, &(struct iovec){to, size}, 1,
                                  &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0),
                 size);
}

static bool admit(void)
{
    struct ucred peer;
    struct steer_note hello;
    const int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0)
        return false;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        peer.uid != geteuid() || !receive(socket, &hello, sizeof hello)) {
        close(socket);
        return false;
    }
    struct runtime_job job;
    if (!read_process(peer.pid, (uintptr_t)hello.object, &job, sizeof job))
        ranks_refuse("the program's Oriel is not the one of this oriel-explore");
    if (job.size > MOST_RANKS)
        ranks_refuse("--all and --replay take at most %d ranks, not %d", MOST_RANKS, job.size);
    if (job.rank < 0 || job.rank >= job.size || processes[job.rank].pid)
        ranks_refuse("--all and --replay take one job, and the command starts several");
    rank_count = job.size;
    processes[job.rank] = (struct process){.pid = peer.pid, .socket = socket};
    rank_order(job.rank, &(struct steer_order){.kind = ORDER_GO}, NULL);
    return true;
}

bool ranks_start(void)
{
    listen_for_ranks();
    job_start(1, false);
    rank_count = 1;
    const uint64_t began = runtime_now();
    for (int joined = 0; joined < rank_count;) {
        if (is_readable(listener, LOOK_MS))
            joined += admit();
        else if (job_has_ended() || is_overdue(began))
            return false;
    }
    return true;
}

void ranks_abandon(void)
{
    for (struct process *process = processes; process < processes + MOST_RANKS; process++) {
        if (process->frozen)
            kill(process->pid, SIGKILL);
        if (process->pid)
            close(process->socket);
        *process = (struct process){0};
    }
    close(listener);
}

void ranks_refuse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vwarnx(format, arguments);
    va_end(arguments);
    ranks_abandon();
    job_abandon();
    exit(EXIT_USAGE);
}

/* If the rank has gone, we find that out when we listen to it. */
void rank_order(int rank, const struct steer_order *order, const void *data)
{
    (void)send(processes[rank].socket, order, sizeof *order, MSG_NOSIGNAL);
    if (order->offer.eager && order->offer.size)
        (void)send(processes[rank].socket, data, order->offer.size, MSG_NOSIGNAL);
}

static uint64_t processor_time(pid_t pid)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static enum rank_state await_note(struct process *process, bool may_freeze)
{
    const uint64_t began = runtime_now(), spin = (uint64_t)SPIN_NS << rank_patience;
    for (uint64_t first = 0; !is_readable(process->socket, LOOK_MS);) {
        if (is_readable(listener, 0))
            ranks_refuse("--all and --replay take one job, and the program starts another");
        const uint64_t used = processor_time(process->pid);
        first = first ? first : used;
        const bool overdue = is_overdue(began);
        if (overdue ||
            (may_freeze && (used > first + spin || runtime_now() - began > NAPS_PER_SPIN * spin))) {
            process->frozen = kill(process->pid, SIGSTOP) == 0;
            rank_was_frozen |= !overdue;
            return overdue ? RANK_OVERDUE : RANK_FROZEN;
        }
    }
    return RANK_STOPPED;
}

enum rank_state rank_hear(int rank, bool may_freeze, struct steer_note *note)
{
    struct process *process = &processes[rank];
    if (process->frozen)
        kill(process->pid, SIGCONT);
    process->frozen = false;
    const enum rank_state state = await_note(process, may_freeze);
    if (state != RANK_STOPPED)
        return state;
    if (!receive(process->socket, note, sizeof *note))
        return RANK_DEAD;
    if (process->thread && process->thread != note->thread)
        ranks_refuse("--all and --replay follow one thread of a rank, and rank %d calls MPI from several",
                     rank);
    process->thread = note->thread;
    return RANK_STOPPED;
}

void rank_crash(int rank)
{
    kill(processes[rank].pid, SIGSEGV);
}

bool rank_read(int rank, uint64_t address, void *to, size_t size)
{
    return read_process(processes[rank].pid, address, to, size);
}

bool rank_write(int rank, uint64_t address, const void *from, size_t size)
{
    return moved(process_vm_writev(processes[rank].pid, &(struct iovec){(void *)from, size}, 1,
                                   &(struct iovec){(void *)(uintptr_t)address, size}, 1, 0),
                 size);
}
