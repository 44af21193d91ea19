/* Threads that reset one counter get each notification once, and a notification leaves a rank that computes.
 */
/* ranks: 2 */
/* threads */
/* beyond the standard */
#include "calls.h"

#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 2, EACH = 500, LONG_BYTES = 5 << 18 };

static atomic_long taken;

static void *notify_and_reset(void *argument)
{
    const struct window *w = argument;
    for (int sent = 0; sent < EACH || taken < (long)THREADS * EACH; sent++) {
        MPI_Count value;
        if (sent < EACH)
            MPIX_Put_notify(NULL, 0, MPI_BYTE, w->next, 0, 0, MPI_BYTE, 0, w->win);
        MPIX_Win_reset_notify_value(w->win, 0, &value);
        taken += value;
    }
    return NULL;
}

/* The origin is outside MPI until the target has answered, by a put into its memory. */
static void from_afar(const struct window *w, int bytes, char turn)
{
    static char data[LONG_BYTES];
    if (rank == 0) {
        MPIX_Put_notify(data, bytes, MPI_BYTE, 1, window_at(w, 1, 0), bytes, MPI_BYTE, 1, w->win);
        while (*(volatile char *)w->base != turn)
            nap(1);
    }
    for (MPI_Count value = 0; rank == 1 && !value;)
        MPIX_Win_reset_notify_value(w->win, 1, &value);
    if (rank == 1)
        MPI_Put(&turn, 1, MPI_BYTE, 0, window_at(w, 0, 0), 1, MPI_BYTE, w->win);
    MPI_Win_flush_all(w->win);
}

static void test(struct window *w)
{
    pthread_t threads[THREADS];
    taken = 0;
    window_exempt(w);
    MPIX_Win_set_num_notify(w->win, MPI_INFO_NULL, 2);
    epoch_open(w, LOCK_ALL, 0);
    from_afar(w, 8, 1);
    from_afar(w, LONG_BYTES, 2);
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, notify_and_reset, w), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    epoch_close(w, 0);
    MPI_Count left;
    MPIX_Win_get_notify_value(w->win, 0, &left);
    EXPECT(taken == (long)THREADS * EACH && !left, "%ld were taken, and %ld are left", taken, (long)left);
}

int main(void)
{
    test_start(MPI_THREAD_MULTIPLE);
    on_main_memories(LONG_BYTES, test);
    return test_finish();
}
