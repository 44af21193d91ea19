/* ORIEL_CMA pins the way of long copies within a node, for RMA and for messages: rank 0 always takes
 * cross-memory attach, and rank 1 never. The program stands in for the two system calls, to count them. */
/* ranks: 2 */
/* paths: node */
/* beyond the standard */
#include "window.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BYTES = 256 << 10, COPIES = 12 };

static atomic_long long_copies, refusals;

static ssize_t counted(long call, pid_t pid, const struct iovec *here, const struct iovec *there)
{
    const ssize_t moved = syscall(call, pid, here, 1, there, 1, 0);
    long_copies += moved >= BYTES / 4;
    refusals += moved < 0;
    return moved;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *here, unsigned long here_count,
                         const struct iovec *there, unsigned long there_count, unsigned long flags)
{
    EXPECT(here_count == 1 && there_count == 1 && !flags, "a read of several blocks");
    return counted(SYS_process_vm_readv, pid, here, there);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *here, unsigned long here_count,
                          const struct iovec *there, unsigned long there_count, unsigned long flags)
{
    EXPECT(here_count == 1 && there_count == 1 && !flags, "a write of several blocks");
    return counted(SYS_process_vm_writev, pid, here, there);
}

/* The target waits in a barrier, where a trial would sometimes choose the ring. */
static void copy_with(struct window *w, int origin, bool can_attach)
{
    static char sent[BYTES], got[BYTES];
    for (int i = 0; i < COPIES; i++) {
        const long before = long_copies;
        memset(sent, i + 1, BYTES);
        if (rank == origin) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !origin, 0, w->win);
            MPI_Put(sent, BYTES, MPI_BYTE, !origin, 0, BYTES, MPI_BYTE, w->win);
            MPI_Win_flush(!origin, w->win);
            MPI_Get(got, BYTES, MPI_BYTE, !origin, 0, BYTES, MPI_BYTE, w->win);
            MPI_Win_unlock(!origin, w->win);
            expect_bytes(w, "a long put and get", got, sent, BYTES);
        }
        MPI_Barrier(w->comm);
        if (rank == origin)
            MPI_Recv(got, BYTES, MPI_BYTE, !origin, 0, w->comm, MPI_STATUS_IGNORE);
        else
            MPI_Send(sent, BYTES, MPI_BYTE, origin, 0, w->comm);
        if (rank == 0 && origin == 0 && can_attach && !refusals)
            EXPECT(long_copies - before >= 3, "only %ld of 3 copies took attach", long_copies - before);
    }
}

int main(void)
{
    const char *launched_as = getenv("PMIX_RANK");
    setenv("ORIEL_CMA", launched_as && strcmp(launched_as, "0") == 0 ? "2" : "0", 1);
    test_start(MPI_THREAD_SINGLE);
    struct window w = window_open(HEAP, BYTES);
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    int on_node;
    MPI_Comm_size(node, &on_node);
    MPI_Comm_free(&node);
    for (int origin = 0; origin < 2; origin++)
        copy_with(&w, origin, on_node == 2);
    if (rank == 1)
        EXPECT_EQUAL(long_copies + refusals, 0);
    window_close(&w);
    return test_finish();
}
