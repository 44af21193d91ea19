/* One put of more than 2 GiB, and a get and an atomic update at displacements that no int holds. Sampled
 * words are compared, densely around the 2 GiB mark, where cut lengths and short system calls show. */
/* ranks: 2 */
/* seconds: 180 */
/* beyond the standard */
#include "window.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MARK = 1 << 28, WORDS = MARK + 4096, STEP = 1 << 23 };

static const MPI_Aint bytes = (MPI_Aint)WORDS * 8;

static long next_sample(long i)
{
    return i >= MARK - 4096 ? i + 1 : i + STEP < MARK - 4096 ? i + STEP : MARK - 4096;
}

static void far_end(MPI_Win win, const uint64_t *words)
{
    uint64_t last = 0, old = 0, one = 1;
    MPI_Win_fence(0, win);
    if (rank == 0) {
        MPI_Get(&last, 1, MPI_UINT64_T, 1, bytes - 8, 1, MPI_UINT64_T, win);
        MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, 1, bytes - 16, MPI_SUM, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0)
        EXPECT(last == scramble(WORDS - 1) && old == scramble(WORDS - 2), "wrong fetch beyond 2 GiB");
    else
        EXPECT(words[WORDS - 2] == scramble(WORDS - 2) + 1, "wrong update beyond 2 GiB");
}

static void one_large_put(void)
{
    uint64_t *words =
        mmap(NULL, (size_t)bytes + 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Win win;
    EXPECT(words != MAP_FAILED, "cannot map 2 GiB");
    for (long i = 0; rank == 0 && i < WORDS; i = next_sample(i))
        words[i] = scramble((uint64_t)i);
    madvise(words, (size_t)bytes, MADV_HUGEPAGE); /* page faults are most of this test's time */
    MPI_Win_create(rank ? words : NULL, rank ? bytes + 8 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    if (rank == 0)
        MPI_Put_c(words, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    for (long i = 0; i < WORDS; i = next_sample(i))
        EXPECT(words[i] == scramble((uint64_t)i), "wrong word at byte %ld", i * 8);
    EXPECT(words[WORDS] == 0, "the put ran past its end");
    far_end(win, words);
    MPI_Win_free(&win);
    munmap(words, (size_t)bytes + 8);
}

static void large_allocation(void)
{
    uint64_t *words;
    MPI_Win win;
    MPI_Win_allocate(rank ? bytes : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &words, &win);
    for (long i = WORDS - 2; rank == 1 && i < WORDS; i++)
        words[i] = scramble((uint64_t)i);
    far_end(win, words);
    MPI_Win_free(&win);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    int fits = sysconf(_SC_PHYS_PAGES) > 3 * bytes / sysconf(_SC_PAGESIZE);
    MPI_Allreduce(MPI_IN_PLACE, &fits, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (fits) {
        one_large_put();
        large_allocation();
    }
    test_finish();
    return fits ? 0 : 77;
}
