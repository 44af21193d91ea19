/* An operation does not overtake a locally flushed one of another kind, although their sizes send them
 * different ways. */
/* ranks: 2 */
/* paths: node fabric */
/* beyond the standard */
#include "window.h"

enum { MOST = 1 << 13, ROUNDS = 8 };

static double source[MOST], result[MOST];

static void write_locally(struct window *w, bool add, int count, double value)
{
    const MPI_Aint start = window_at(w, 1, 0);
    for (int i = 0; i < count; i++)
        source[i] = value;
    if (add)
        MPI_Accumulate(source, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, MPI_SUM, w->win);
    else
        MPI_Put(source, count, MPI_DOUBLE, 1, start, count, MPI_DOUBLE, w->win);
    MPI_Win_flush_local(1, w->win);
}

static void expect_first(struct window *w, int count, double value, const char *after)
{
    MPI_Get(result, count, MPI_DOUBLE, 1, window_at(w, 1, 0), count, MPI_DOUBLE, w->win);
    MPI_Win_flush_local(1, w->win);
    EXPECT_IN(w, result[0] == value, "a get of %d after %s saw %g, not %g", count, after, result[0], value);
}

static void follow(struct window *w)
{
    static const int counts[] = {1, 40, MOST};
    w->mode = LOCK_ALL;
    MPI_Win_lock_all(0, w->win);
    for (int i = 0; rank == 0 && i < ROUNDS * LENGTH(counts) * LENGTH(counts); i++) {
        const int first = counts[i % LENGTH(counts)], second = counts[i / LENGTH(counts) % LENGTH(counts)];
        write_locally(w, false, first, i);
        expect_first(w, second, i, "a put");
        write_locally(w, true, first, 1);
        expect_first(w, second, i + 1, "an accumulate");
        write_locally(w, true, first, 1);
        write_locally(w, false, second, -i);
        write_locally(w, true, first, 0.5);
        expect_first(w, second, 0.5 - i, "all three");
    }
    MPI_Win_unlock_all(w->win);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(sizeof source, follow);
    return test_finish();
}
