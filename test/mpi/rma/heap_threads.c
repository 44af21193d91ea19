/* Threads allocate at once, free each other's blocks, and end with blocks in their caches. */
/* ranks: 1 */
/* paths: node */
/* threads */
#include "window.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 64, STEPS = 4000 };

/* A block holds its size at both ends. */
static long *_Atomic slots[SLOTS];

static void give_up(long *block)
{
    EXPECT(!block || block[block[0] - 1] == block[0], "a block was overwritten");
    if (block)
        MPI_Free_mem(block);
}

static void *churn(void *seed)
{
    for (uint64_t step = 0; step < STEPS; step++) {
        const uint64_t random = scramble((uintptr_t)seed * STEPS + step);
        const long count = 1 + (long)(random >> 32) % (1L << random % 22);
        long *block;
        MPI_Alloc_mem(count * (MPI_Aint)sizeof *block, MPI_INFO_NULL, &block);
        block[0] = block[count - 1] = count;
        give_up(atomic_exchange(&slots[(random >> 16) % SLOTS], block));
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    test_start(MPI_THREAD_MULTIPLE);
    for (uintptr_t i = 0; i < THREADS; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, churn, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < SLOTS; i++)
        give_up(slots[i]);
    return test_finish();
}
