/* Accumulates stay ordered and atomic where the mechanism changes: small after large, a vector against
 * one element, and the target itself against origins on its node and on others, at every width. */
/* ranks: 4 */
#include "elements.h"

enum { BYTES = 300 << 10, ROUNDS = 40, VECTOR = 1024 };

static _Alignas(16) char large[BYTES], fetched[BYTES];

/* With no flush between them, each fetch sees exactly the updates that were issued before it. */
static void order_across_sizes(struct window *w)
{
    static const int counts[] = {BYTES / sizeof(int), 1, 2000, 1, 3, 17000, 9, 1};
    enum { STEPS = LENGTH(counts) };
    int *values[STEPS], seen[STEPS];
    epoch_open(w, LOCK_ALL, w->next);
    for (int step = 0; step < STEPS; step++) {
        values[step] = zeroed((size_t)counts[step] * sizeof(int));
        for (int i = 0; i < counts[step]; i++)
            values[step][i] = step + 1;
        /* All end at the window's last int, which a large update reaches last. */
        const MPI_Aint at = window_at(w, w->next, BYTES - (size_t)counts[step] * sizeof(int));
        MPI_Accumulate(values[step], counts[step], MPI_INT, w->next, at, counts[step], MPI_INT, MPI_REPLACE,
                       w->win);
        MPI_Fetch_and_op(NULL, &seen[step], MPI_INT, w->next, window_at(w, w->next, BYTES - sizeof(int)),
                         MPI_NO_OP, w->win);
    }
    MPI_Get_accumulate(NULL, 0, MPI_INT, fetched, BYTES / sizeof(int), MPI_INT, w->next,
                       window_at(w, w->next, 0), BYTES / sizeof(int), MPI_INT, MPI_NO_OP, w->win);
    MPI_Accumulate(values[0], 1, MPI_INT, w->next, window_at(w, w->next, BYTES - sizeof(int)), 1, MPI_INT,
                   MPI_REPLACE, w->win);
    epoch_close(w, w->next);

    for (int step = 0; step < STEPS; step++) {
        const size_t bytes = (size_t)counts[step] * sizeof(int);
        EXPECT_IN(w, seen[step] == step + 1, "the fetch after update %d saw %d", step + 1, seen[step]);
        memcpy(large + BYTES - bytes, values[step], bytes);
        free(values[step]);
    }
    expect_bytes(w, "a large fetch before a small update", fetched, large, BYTES);
    memcpy(large + BYTES - sizeof(int), &(int){1}, sizeof(int));
    window_expect(w, "ordered updates", large);
}

static void store_number(const struct element *e, char *at, int value)
{
    if (e->scalar == REAL)
        real_store(e, at, value);
    else
        integer_store(e, at, (uint64_t)value);
}

/* Every rank adds to rank 0 by vector, by strided vector and by element, each in a different order. */
static void contend(struct window *w, const struct element *e)
{
    enum { SINGLES = 8 };
    const MPI_Aint start = window_at(w, 0, 0);
    MPI_Datatype strided;
    MPI_Type_vector(SINGLES, 1, 2, e->type, &strided);
    MPI_Type_commit(&strided);
    memset(large, 0, BYTES);
    window_fill(w, large);
    for (size_t i = 0; i < VECTOR; i++)
        store_number(e, large + i * e->extent, 1);

    epoch_open(w, LOCK_ALL, 0);
    for (int step = w->rank; step < w->rank + 3 * ROUNDS; step++) {
        if (step % 3 == 0)
            MPI_Accumulate(large, VECTOR, e->type, 0, start, VECTOR, e->type, MPI_SUM, w->win);
        else if (step % 3 == 1)
            MPI_Accumulate(large, SINGLES, e->type, 0, start, 1, strided, MPI_SUM, w->win);
        for (size_t i = 0; step % 3 == 2 && i < SINGLES; i++)
            MPI_Fetch_and_op(large, fetched + i * e->extent, e->type, 0, window_at(w, 0, i * e->extent),
                             MPI_SUM, w->win);
        if (step % 3 == 2)
            MPI_Win_flush_local(0, w->win);
    }
    epoch_close(w, 0);

    for (int i = 0; i < VECTOR; i++) {
        const int ways = 1 + (i < SINGLES) + (i < 2 * SINGLES && i % 2 == 0);
        store_number(e, large + (size_t)i * e->extent, ways * ROUNDS * w->ranks);
    }
    const size_t bad = elements_mismatch(e, window_hold(w), large, VECTOR);
    EXPECT_IN(w, w->rank != 0 || bad == VECTOR, "%s: element %zu lost an update", e->name, bad);
    window_release(w);
    MPI_Type_free(&strided);
}

static void contend_at_every_width(struct window *w)
{
    for (int i = 0; i < LENGTH(elements); i++) {
        const struct element *e = &elements[i];
        if (i < INTEGER_WIDTHS ? i % 2 : e->scalar == REAL && element_allows(e, SUM))
            contend(w, e);
    }
}

/* Fetch-and-add, and a loop of compare-and-swap, each hand out every ticket exactly once. */
static void draw_tickets(struct window *w, const struct element *e, bool by_swap)
{
    enum { TICKETS = 25 };
    int drawn[256] = {0};
    _Alignas(8) char one[8], seen[8], guess[8] = {0}, next[8];
    const MPI_Aint at = window_at(w, 1, 0);
    integer_store(e, one, 1);
    memset(window_hold(w), 0, 8);
    window_release(w);
    epoch_open(w, LOCK_SHARED, 1);
    for (int held = 0; held < TICKETS;) {
        integer_store(e, next, integer_load(e, guess) + 1);
        if (by_swap)
            MPI_Compare_and_swap(next, guess, seen, e->type, 1, at, w->win);
        else
            MPI_Fetch_and_op(one, seen, e->type, 1, at, MPI_SUM, w->win);
        MPI_Win_flush(1, w->win);
        const bool won = !by_swap || element_equal(e, seen, guess);
        drawn[integer_load(e, seen) % 256] += won;
        held += won;
        memcpy(guess, won ? next : seen, e->width);
    }
    epoch_close(w, 1);
    MPI_Allreduce(MPI_IN_PLACE, drawn, 256, MPI_INT, MPI_SUM, w->comm);
    for (int i = 0; i < 256; i++)
        EXPECT_IN(w, drawn[i] == (TICKETS * w->ranks + 255 - i) / 256, "%s: ticket %d was drawn %d times",
                  e->name, i, drawn[i]);
}

static void tickets_at_every_width(struct window *w)
{
    for (int i = 0; i < INTEGER_WIDTHS; i++)
        draw_tickets(w, &elements[i], i % 2);
}

/* MPI_REPLACE and MPI_NO_OP never tear an element, though no instruction moves one this wide. */
static void wide_elements_do_not_tear(struct window *w)
{
    epoch_open(w, LOCK_ALL, 0);
    for (int round = 1; round <= 2 * ROUNDS; round++) {
        const double value[2] = {round * w->ranks + w->rank, -(round * w->ranks + w->rank)};
        double seen[2];
        MPI_Fetch_and_op(value, seen, MPI_C_DOUBLE_COMPLEX, 0, window_at(w, 0, 0),
                         round % 2 ? MPI_REPLACE : MPI_NO_OP, w->win);
        MPI_Win_flush_local(0, w->win);
        EXPECT_IN(w, seen[0] == -seen[1], "fetched the halves %g and %g", seen[0], seen[1]);
    }
    epoch_close(w, 0);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_every_memory(BYTES, order_across_sizes);
    on_main_memories(VECTOR * LARGEST_ELEMENT, contend_at_every_width);
    on_main_memories(8, tickets_at_every_width);
    on_main_memories(16, wide_elements_do_not_tear);
    return test_finish();
}
