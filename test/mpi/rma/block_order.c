/* The order of a datatype's blocks does not decide how all of them travel. The test stands in for the C
 * library's calls that move data, and counts them. Cross-memory attach pins each piece, so there each counts.
 */
/* ranks: 2 */
/* beyond the standard */
#include "calls.h"

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TRIES = 3, FACTOR = 4, SLACK = 100 };

/* One block differs from the many others. Lengths are in longs. */
static const struct shape {
    int blocks, usual, odd;
} shapes[] = {{10000, 1, 4096}, {2000, 1, 40000}, {16, 8192, 1}};
enum { MOST_BLOCKS = 10000, SPAN = 16 * 8193 };

static atomic_long cost;

static ssize_t counted(long result, unsigned long pieces)
{
    if (result > 0)
        cost += (long)pieces;
    return result;
}

ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
    return counted(syscall(SYS_sendto, fd, data, bytes, flags, NULL, 0L), 1);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    return counted(syscall(SYS_sendmsg, fd, message, flags), 1);
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
                         const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_readv, pid, local, locals, remote, remotes, flags), remotes);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long locals,
                          const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
    return counted(syscall(SYS_process_vm_writev, pid, local, locals, remote, remotes, flags), remotes);
}

static long values[SPAN], result[SPAN], image[SPAN];

/* Also draws what the window holds once `values` have been put with the type. */
static MPI_Datatype make_type(struct shape shape, int odd_one, int *longs)
{
    static int lengths[MOST_BLOCKS], places[MOST_BLOCKS];
    MPI_Datatype type;
    memset(image, 0, sizeof image);
    *longs = 0;
    for (int i = 0; i < shape.blocks; i++) {
        lengths[i] = i == odd_one ? shape.odd : shape.usual;
        places[i] = *longs + i;
        memcpy(image + places[i], values + *longs, (size_t)lengths[i] * sizeof(long));
        *longs += lengths[i];
    }
    MPI_Type_indexed(shape.blocks, lengths, places, MPI_LONG, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Of both ranks together. The least of some tries, since the library now and then tries another method. */
static long cost_of(struct window *w, enum call call, struct shape shape, int odd_one)
{
    static const long zeros[SPAN];
    int longs;
    long least = 0;
    MPI_Datatype type = make_type(shape, odd_one, &longs);
    struct operation o = operation_on(w, call, 1, 0, longs, MPI_LONG, values, result);
    o.count = 1;
    o.type = type;
    o.op = MPI_REPLACE;
    memset(result, 0, sizeof result);
    window_fill(w, rank == 1 && call == GET ? image : zeros);
    for (int attempt = 0; attempt < TRIES; attempt++) {
        long spent = -cost;
        epoch_open(w, LOCK_SHARED, 1);
        if (rank == 0)
            issue_and_wait(&o, w->win);
        epoch_close(w, 1);
        spent += cost;
        MPI_Allreduce(MPI_IN_PLACE, &spent, 1, MPI_LONG, MPI_SUM, w->comm);
        least = attempt == 0 || spent < least ? spent : least;
    }
    window_expect(w, call_names[call], rank == 1 ? image : zeros);
    if (rank == 0 && call == GET)
        expect_bytes(w, "the result", result, values, (size_t)longs * sizeof(long));
    MPI_Type_free(&type);
    return least;
}

static void compare_orders(struct window *w, enum call call, struct shape shape)
{
    long costs[3];
    for (int i = 0; i < LENGTH(costs); i++)
        costs[i] = cost_of(w, call, shape, i * (shape.blocks - 1) / 2);
    for (int i = 0; i < LENGTH(costs); i++)
        for (int j = 0; j < LENGTH(costs); j++)
            EXPECT_IN(w, costs[i] <= FACTOR * costs[j] + SLACK,
                      "a %s costs %ld, %ld and %ld with a block of %d first, midway and last among %d of %d",
                      call_names[call], costs[0], costs[1], costs[2], shape.odd, shape.blocks, shape.usual);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (int i = 0; i < SPAN; i++)
        values[i] = i + 1;
    struct window w = window_open(HEAP, sizeof image);
    for (enum call call = PUT; call <= ACCUMULATE; call++)
        for (int i = 0; i < LENGTH(shapes); i++)
            compare_orders(&w, call, shapes[i]);
    window_close(&w);
    return test_finish();
}
