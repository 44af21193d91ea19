/* When a flush or an unlock returns, the data is in the target's memory. The ranks signal each other
 * through a mapped file, outside MPI, so no later call can deliver the data late. */
/* ranks: 2 */
/* beyond the standard */
#include "window.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 400, LONGS = 40000, PAGE = 4096 };

static _Atomic long *flushed, *seen;

/* Fails where the ranks share no kernel, though the window's traffic may go through the network. */
static bool map_signals(void)
{
    char path[] = "/dev/shm/oriel-flush.XXXXXX";
    int fd = rank == 0 ? mkstemp(path) : -1, mapped;
    EXPECT(rank != 0 || (fd >= 0 && ftruncate(fd, PAGE) == 0), "cannot make %s", path);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank != 0)
        fd = open(path, O_RDWR);
    flushed = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    MPI_Allreduce((int[]){flushed != MAP_FAILED}, &mapped, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0)
        unlink(path);
    if (fd >= 0)
        close(fd);
    return mapped;
}

static void write_and_complete(const struct window *w, long round)
{
    static const int counts[] = {1, 1, 5, 1, 40, 1, 3000, 1, 1, 1, LONGS};
    static long values[LONGS];
    const int count = counts[round % LENGTH(counts)];
    const MPI_Aint at = window_at(w, 1, (size_t)(LONGS - count) * sizeof(long));
    values[count - 1] = round;
    MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, round % 7 ? 0 : MPI_MODE_NOCHECK,
                 w->win);
    if (round % 5 < 3)
        MPI_Put(values, count, MPI_LONG, 1, at, count, MPI_LONG, w->win);
    else
        MPI_Accumulate(values, count, MPI_LONG, 1, at, count, MPI_LONG, MPI_REPLACE, w->win);
    if (round % 3 == 0)
        MPI_Win_flush(1, w->win);
    else if (round % 3 == 1)
        MPI_Win_flush_all(w->win);
    else
        MPI_Win_unlock(1, w->win);
    *flushed = round;
    while (*seen != round)
        sched_yield();
    if (round % 3 != 2)
        MPI_Win_unlock(1, w->win);
}

/* In half of the rounds the target drives progress itself. */
static void look(const struct window *w, long round)
{
    for (int turn = 0, found; *flushed != round; turn++) {
        if (round / 50 % 2 && turn % 50 == 0)
            MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        else
            sched_yield();
    }
    const long last = ((volatile long *)w->base)[LONGS - 1];
    EXPECT_IN(w, last == round, "holds %ld after round %ld was completed", last, round);
    *seen = round;
}

static void all_rounds(struct window *w)
{
    w->mode = LOCK_SHARED;
    for (long round = 1; round <= ROUNDS; round++)
        (rank == 0 ? write_and_complete : look)(w, round);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    const bool mapped = map_signals();
    if (mapped) {
        seen = flushed + 64;
        on_main_memories(LONGS * sizeof(long), all_rounds);
    }
    test_finish();
    return mapped ? 0 : 77;
}
