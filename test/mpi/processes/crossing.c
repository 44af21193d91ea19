/* Once a guest has gone, tcp and net can lose the first message of a connection that both sides ask for at
 * once. That takes a rare order of events, so these stand-ins lose it on every new connection. */
/* ranks: 3 */
/* paths: fabric */
/* beyond the standard */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "test/mpi/expect.h"

enum { DESCRIPTORS = 256 };
static atomic_int sends[DESCRIPTORS], lost;
static atomic_bool losing;

/* The provider's own request or answer goes first. */
static bool is_lost(int descriptor)
{
    const bool result = descriptor < DESCRIPTORS && ++sends[descriptor] == 2 && losing;
    lost += result;
    return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t send(int descriptor, const void *bytes, size_t size, int flags)
{
    return is_lost(descriptor) ? (ssize_t)size : syscall(SYS_sendto, descriptor, bytes, size, flags, NULL, 0);
}

int close(int descriptor)
{
    if (descriptor >= 0 && descriptor < DESCRIPTORS)
        sends[descriptor] = 0;
    return (int)syscall(SYS_close, descriptor);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(void)
{
    if (getenv("FI_PROVIDER") || getenv("ORIEL_FABRIC_DIRECT") || getenv("ORIEL_FABRIC_CONNECTED"))
        return 77;
    test_start(MPI_THREAD_SINGLE);
    losing = true;
    int sum, next = (rank + 1) % ranks;
    MPI_Sendrecv_replace(&next, 1, MPI_INT, next, 0, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(next, rank);
    MPI_Allreduce(&(int){lost}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    losing = false;
    test_finish();
    return sum ? 0 : 77;
}
