/* Thousands of live windows, some over the same memory, windows of one process, and windows that
 * disjoint communicators make at the same time. */
/* ranks: 4 */
#include "window.h"

enum { WINDOWS = 2100 };

static long cells[WINDOWS + 1];

/* Every third window is allocated and every third dynamic. Each created one overlaps its neighbour. */
static void thousands(MPI_Comm comm)
{
    static MPI_Win windows[WINDOWS];
    static long *bases[WINDOWS];
    static MPI_Aint mine[WINDOWS], theirs[WINDOWS];
    int me;
    MPI_Comm_rank(comm, &me);
    for (int i = 0; i < WINDOWS; i++) {
        bases[i] = &cells[i];
        if (i % 3 == 0) {
            MPI_Win_allocate(sizeof(long), 1, MPI_INFO_NULL, comm, &bases[i], &windows[i]);
        } else if (i % 3 == 1) {
            MPI_Win_create(bases[i], 2 * sizeof(long), 1, MPI_INFO_NULL, comm, &windows[i]);
        } else {
            MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &windows[i]);
            MPI_Win_attach(windows[i], bases[i], sizeof(long));
            MPI_Get_address(bases[i], &mine[i]);
        }
    }
    MPI_Sendrecv(mine, WINDOWS, MPI_AINT, !me, 0, theirs, WINDOWS, MPI_AINT, !me, 0, comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < WINDOWS; i += i < WINDOWS - 30 ? 7 : 1) {
        const long value = 2L * i + me;
        MPI_Win_fence(0, windows[i]);
        MPI_Put(&value, 1, MPI_LONG, !me, theirs[i], 1, MPI_LONG, windows[i]);
        MPI_Win_fence(0, windows[i]);
    }
    for (int i = 0; i < WINDOWS; i += i < WINDOWS - 30 ? 7 : 1)
        EXPECT_EQUAL(*bases[i], 2L * i + !me);
    for (int i = 0; i < WINDOWS; i++)
        MPI_Win_free(&windows[i * 11 % WINDOWS]); /* in neither the order of making nor its reverse */
}

/* What goes in through one window comes out through another, also once the first is freed. */
static void same_memory_twice(struct window *w)
{
    MPI_Win twin;
    long got = 0;
    MPI_Win_create(w->base, (MPI_Aint)w->bytes, sizeof(long), MPI_INFO_NULL, w->comm, &twin);
    MPI_Win_fence(0, twin);
    MPI_Put((long[]){5, 60 + w->rank}, 2, MPI_LONG, w->next, 0, 2, MPI_LONG, twin);
    MPI_Win_fence(0, twin);
    MPI_Win_free(&twin);
    epoch_open(w, FENCE, w->next);
    MPI_Get(&got, 1, MPI_LONG, w->next, window_at(w, w->next, sizeof(long)), 1, MPI_LONG, w->win);
    epoch_close(w, w->next);
    EXPECT_IN(w, got == 60 + w->rank, "got %ld through the other window", got);
}

static void count_in_every_mode(MPI_Comm comm, enum memory memory, long step)
{
    struct window w = window_open_on(comm, memory, sizeof(long), 1, cells);
    for (enum mode mode = 0; mode < MODES; mode++) {
        epoch_open(&w, mode, w.next);
        MPI_Accumulate(&step, 1, MPI_LONG, w.next, window_at(&w, w.next, 0), 1, MPI_LONG, MPI_SUM, w.win);
        epoch_close(&w, w.next);
    }
    window_expect(&w, "counting", (long[]){MODES * step});
    window_close(&w);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm across, beside;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &across);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &beside);
    for (enum memory memory = 0; memory < MEMORIES; memory++) {
        for (int i = 0; i <= rank; i++) /* so that ranks disagree on how many windows they have made */
            count_in_every_mode(MPI_COMM_SELF, memory, rank + 1);
        count_in_every_mode(across, memory, rank % 2 + 1);
        count_in_every_mode(beside, memory, rank / 2 + 1);
    }
    on_every_memory(2 * sizeof(long), same_memory_twice);
    if (rank % 2 == 0)
        thousands(across);
    MPI_Comm_free(&across);
    MPI_Comm_free(&beside);
    return test_finish();
}
