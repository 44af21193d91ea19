/* Each of two ranks raises the other's flag, completes that, and then reads its own. One must see a raised
 * flag. On mapped memory only the fence in the completing call keeps the read behind the write. */
/* ranks: 2 */
/* beyond the standard */
#include "window.h"

enum { ROUNDS = 500, LINE = 64 };
/* The local flushes complete remotely only on mapped memory. */
enum completion { BY_FLUSH, BY_FLUSH_ALL, BY_UNLOCK, BY_FLUSH_LOCAL, BY_FLUSH_LOCAL_ALL, COMPLETIONS };
enum write { PUT, STRIDED_PUT, PUT_AFTER_ATOMIC, ACCUMULATE, LONG_ACCUMULATE, FETCH, SWAP, WRITES };

static bool one_node;
static MPI_Datatype strided;

static enum write write_of(int round)
{
    return round % 3 ? (enum write)(round / 3 % WRITES) : PUT;
}

static void raise_flag(const struct window *w, enum write write, MPI_Aint flag)
{
    static const char raised[LINE] = {1}, lowered = 0;
    static char old;
    if (write == PUT_AFTER_ATOMIC)
        MPI_Fetch_and_op(raised, &old, MPI_CHAR, w->next, flag + LINE - 1, MPI_SUM, w->win);
    if (write == PUT || write == PUT_AFTER_ATOMIC)
        MPI_Put(raised, 1, MPI_CHAR, w->next, flag, 1, MPI_CHAR, w->win);
    else if (write == STRIDED_PUT)
        MPI_Put(raised, 2, MPI_CHAR, w->next, flag, 1, strided, w->win);
    else if (write == ACCUMULATE)
        MPI_Accumulate(raised, 1, MPI_CHAR, w->next, flag, 1, MPI_CHAR, MPI_REPLACE, w->win);
    else if (write == LONG_ACCUMULATE)
        MPI_Accumulate(raised, LINE, MPI_CHAR, w->next, flag, LINE, MPI_CHAR, MPI_SUM, w->win);
    else if (write == FETCH)
        MPI_Fetch_and_op(raised, &old, MPI_CHAR, w->next, flag, MPI_SUM, w->win);
    else
        MPI_Compare_and_swap(raised, &lowered, &old, MPI_CHAR, w->next, flag, w->win);
}

static bool sees_flag(const struct window *w, enum completion completion, int round)
{
    const MPI_Aint theirs = window_at(w, w->next, (size_t)round * LINE);
    const MPI_Aint mine = window_at(w, w->rank, (size_t)round * LINE);
    char seen;
    MPI_Win_lock(MPI_LOCK_SHARED, w->rank, MPI_MODE_NOCHECK, w->win);
    MPI_Win_lock(MPI_LOCK_SHARED, w->next, MPI_MODE_NOCHECK, w->win);
    MPI_Barrier(w->comm);
    for (volatile int skew = (int)(scramble((uint64_t)round * 2 + (uint64_t)w->rank) % 128); skew; skew--)
        continue;
    raise_flag(w, write_of(round), theirs);
    if (completion == BY_FLUSH)
        MPI_Win_flush(w->next, w->win);
    else if (completion == BY_FLUSH_ALL)
        MPI_Win_flush_all(w->win);
    else if (completion == BY_FLUSH_LOCAL)
        MPI_Win_flush_local(w->next, w->win);
    else if (completion == BY_FLUSH_LOCAL_ALL)
        MPI_Win_flush_local_all(w->win);
    else
        MPI_Win_unlock(w->next, w->win);
    MPI_Get(&seen, 1, MPI_CHAR, w->rank, mine, 1, MPI_CHAR, w->win);
    MPI_Win_unlock(w->rank, w->win);
    if (completion != BY_UNLOCK)
        MPI_Win_unlock(w->next, w->win);
    return seen;
}

static void all_rounds(struct window *w)
{
    static const char lowered[ROUNDS * LINE];
    const bool mapped = one_node && (w->memory == ALLOCATED || w->memory == DYNAMIC_ALLOC_MEM);
    w->mode = LOCK_SHARED;
    for (enum completion completion = 0; completion < (mapped ? COMPLETIONS : BY_FLUSH_LOCAL); completion++) {
        int seen[ROUNDS];
        window_fill(w, lowered);
        for (int round = 0; round < ROUNDS; round++)
            seen[round] = sees_flag(w, completion, round);
        MPI_Allreduce(MPI_IN_PLACE, seen, ROUNDS, MPI_INT, MPI_LOR, w->comm);
        for (int round = 0; round < ROUNDS; round++)
            EXPECT_IN(w, seen[round], "neither rank saw a flag in round %d, with write %d and completion %d",
                      round, write_of(round), completion);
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
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    int neighbours;
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    one_node = neighbours == ranks;
    MPI_Type_vector(2, 1, 2, MPI_CHAR, &strided);
    MPI_Type_commit(&strided);
    on_main_memories((size_t)ROUNDS * LINE, for_a_while);
    if (one_node) {
        struct window w = window_open(DYNAMIC_ALLOC_MEM, (size_t)ROUNDS * LINE);
        for_a_while(&w);
        window_close(&w);
    }
    MPI_Type_free(&strided);
    test_finish();
    return 0;
}
