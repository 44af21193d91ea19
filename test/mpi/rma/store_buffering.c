/* Each of two ranks raises the other's flag, completes that, and then reads its own. One must see a raised
 * flag. On mapped memory only the fence in the completing call keeps the read behind the write. */
/* ranks: 2 */
/* beyond the standard */
#include "window.h"

enum { ROUNDS = 500, LINE = 64 };
enum completion { BY_FLUSH, BY_FLUSH_ALL, BY_UNLOCK, COMPLETIONS };

static bool sees_flag(const struct window *w, enum completion completion, int round)
{
    const char raised = 1;
    char seen;
    MPI_Win_lock(MPI_LOCK_SHARED, w->rank, MPI_MODE_NOCHECK, w->win);
    MPI_Win_lock(MPI_LOCK_SHARED, w->next, MPI_MODE_NOCHECK, w->win);
    MPI_Barrier(w->comm);
    for (volatile int skew = (int)(scramble((uint64_t)round * 2 + (uint64_t)w->rank) % 128); skew; skew--)
        continue;
    MPI_Put(&raised, 1, MPI_CHAR, w->next, window_at(w, w->next, (size_t)round * LINE), 1, MPI_CHAR, w->win);
    if (completion == BY_FLUSH)
        MPI_Win_flush(w->next, w->win);
    else if (completion == BY_FLUSH_ALL)
        MPI_Win_flush_all(w->win);
    else
        MPI_Win_unlock(w->next, w->win);
    MPI_Get(&seen, 1, MPI_CHAR, w->rank, window_at(w, w->rank, (size_t)round * LINE), 1, MPI_CHAR, w->win);
    MPI_Win_unlock(w->rank, w->win);
    if (completion != BY_UNLOCK)
        MPI_Win_unlock(w->next, w->win);
    return seen;
}

static void all_rounds(struct window *w)
{
    static const char lowered[ROUNDS * LINE];
    w->mode = LOCK_SHARED;
    for (enum completion completion = 0; completion < COMPLETIONS; completion++) {
        int seen[ROUNDS];
        window_fill(w, lowered);
        for (int round = 0; round < ROUNDS; round++)
            seen[round] = sees_flag(w, completion, round);
        MPI_Allreduce(MPI_IN_PLACE, seen, ROUNDS, MPI_INT, MPI_LOR, w->comm);
        for (int round = 0; round < ROUNDS; round++)
            EXPECT_IN(w, seen[round], "neither rank saw a flag in round %d, with completion %d", round,
                      completion);
    }
}

/* The reordering is rare, so a path that is quick gets more rounds. */
static void for_a_while(struct window *w)
{
    const double end = seconds() + 0.2;
    for (int again = 1; again; MPI_Bcast(&again, 1, MPI_INT, 0, w->comm)) {
        all_rounds(w);
        again = seconds() < end;
    }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories((size_t)ROUNDS * LINE, for_a_while);
    test_finish();
    return 0;
}
