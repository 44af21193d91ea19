/* Every accumulating call, with every predefined operation on every type that allows it. */
/* ranks: 3 */
#include "calls.h"
#include "elements.h"

/* A cell holds one operation's elements and at least one more, which must not change. */
enum { MOST = 67, CELL = (MOST + 1) * LARGEST_ELEMENT, CELLS = 3 * OPS + 2, BYTES = CELLS * CELL };

static _Alignas(16) char initial[BYTES], operands[BYTES], fetched[BYTES], expected[BYTES], old[BYTES];
static struct {
    enum call call;
    enum op op;
    int count;
} cells[CELLS];

static int plan_cells(const struct element *e, unsigned turn)
{
    static const int counts[] = {1, 2, 7, MOST};
    int used = 0;
    for (enum op op = 0; op < OPS; op++) {
        for (enum call call = ACCUMULATE; call <= FETCH_AND_OP; call++) {
            if (!element_allows(e, op) || (op == NO_OP && call == ACCUMULATE))
                continue;
            cells[used].call = call;
            cells[used].op = op;
            cells[used++].count = call == FETCH_AND_OP ? 1 : counts[(turn + op + call) % LENGTH(counts)];
        }
    }
    for (int i = 0; i < 2 && element_is_integer(e); i++) {
        cells[used].call = COMPARE_AND_SWAP;
        cells[used].op = i ? REPLACE : NO_OP; /* one swap fails, and one succeeds */
        cells[used++].count = 1;
    }
    return used;
}

static void expect_cell(const struct window *w, const struct element *e, int cell, const char *what,
                        const char *actual, const char *wanted)
{
    const size_t count = (size_t)cells[cell].count + 1, at = (size_t)cell * CELL;
    const size_t bad = elements_mismatch(e, actual + at, wanted + at, count);
    EXPECT_IN(w, bad == count, "%s of %d %s with %s: element %zu of the %s is wrong",
              call_names[cells[cell].call], cells[cell].count, e->name, ops[cells[cell].op].name, bad, what);
}

/* All ranks do the same to their neighbour, so each expects of its own part what it did to the other. */
static void try_type(struct window *w, enum mode mode, const struct element *e, unsigned turn)
{
    const int used = plan_cells(e, turn);
    _Alignas(16) char unequal[LARGEST_ELEMENT];
    for (int cell = 0; cell < used; cell++) {
        const size_t at = (size_t)cell * CELL, count = (size_t)cells[cell].count;
        elements_set(e, initial + at, count + 1, at + turn);
        elements_set(e, operands + at, count + 1, ~at + turn);
        elements_set(e, fetched + at, count + 1, 7 * at + turn + 1);
        memcpy(expected + at, initial + at, CELL);
        memcpy(old + at, fetched + at, CELL);
        if (call_fetches(cells[cell].call))
            memcpy(old + at, initial + at, count * e->extent);
        for (size_t i = at; i < at + count * e->extent; i += e->extent)
            element_apply(e, cells[cell].op, expected + i, operands + i);
    }
    window_fill(w, initial);

    MPI_Request requests[CELLS];
    epoch_open(w, mode, w->next);
    for (int cell = 0; cell < used; cell++) {
        const size_t at = (size_t)cell * CELL;
        struct operation o = operation_on(w, cells[cell].call, w->next, at, cells[cell].count, e->type,
                                          operands + at, fetched + at);
        o.form = form_for(mode, (unsigned)scramble(at + turn));
        o.op = ops[cells[cell].op].handle;
        o.compare = initial + at;
        if (o.call == COMPARE_AND_SWAP && o.op == MPI_NO_OP) {
            const uint64_t top_bit = e->ops == LOGICAL ? 1 : UINT64_C(1) << (8 * e->width - 1);
            integer_store(e, unequal, integer_load(e, initial + at) ^ top_bit);
            o.compare = unequal;
        } else if (o.op == MPI_NO_OP) {
            o.origin = (struct buffer){NULL, 0, MPI_DATATYPE_NULL};
        }
        issue(&o, w->win, &requests[cell]);
    }
    MPI_Waitall(used, requests, MPI_STATUSES_IGNORE);
    epoch_close(w, w->next);

    const char *part = window_hold(w);
    for (int cell = 0; cell < used; cell++) {
        expect_cell(w, e, cell, "target", part, expected);
        expect_cell(w, e, cell, "result", fetched, old);
    }
    window_release(w);
}

static void every_type(struct window *w)
{
    for (unsigned i = 0; i < LENGTH(elements); i++)
        try_type(w, (i + w->memory) % MODES, &elements[i], i + w->memory);
}

static void every_mode(struct window *w)
{
    for (enum mode mode = 0; mode < MODES; mode++)
        try_type(w, mode, &elements[(mode + w->memory) % INTEGER_WIDTHS], mode);
}

/* All ranks offer pairs to one target. A tie keeps the lowest index, whoever comes first. */
static void contested_pairs(struct window *w)
{
    for (const struct element *e = elements; e < elements + LENGTH(elements); e++) {
        for (enum op op = MINLOC; op <= MAXLOC && e->ops == LOCATING; op++) {
            elements_set(e, expected, MOST + 1, 0);
            window_fill(w, expected);
            for (int i = 1; i <= w->ranks; i++) {
                elements_set(e, operands, MOST,
                             (uint64_t)((w->rank + i) % w->ranks) + 1); /* ours comes last */
                for (size_t at = 0; at < MOST * e->extent; at += e->extent)
                    element_apply(e, op, expected + at, operands + at);
            }
            epoch_open(w, FENCE, 0);
            MPI_Accumulate(operands, MOST, e->type, 0, window_at(w, 0, 0), MOST, e->type, ops[op].handle,
                           w->win);
            epoch_close(w, 0);
            const size_t bad = elements_mismatch(e, window_hold(w), expected, MOST + 1);
            EXPECT_IN(w, w->rank != 0 || bad == MOST + 1, "%s of %s: element %zu is wrong", ops[op].name,
                      e->name, bad);
            window_release(w);
        }
    }
}

/* A resized type that leaves a pair's padding out is one block, but still has several elements. */
static void pairs_without_padding(struct window *w)
{
    enum { PAIRS = 4 };
    struct __attribute__((packed)) pair {
        double value;
        int index;
    } offered[PAIRS], before[2][PAIRS], zeros[PAIRS] = {{0, 0}};
    MPI_Datatype packed;
    MPI_Type_create_resized(MPI_DOUBLE_INT, 0, sizeof(struct pair), &packed);
    MPI_Type_commit(&packed);
    for (int i = 0; i < PAIRS; i++)
        offered[i] = (struct pair){i + 1, 10 + i};
    memset(before, 0xff, sizeof before);
    epoch_open(w, LOCK_SHARED, w->next);
    for (int i = 0; i < 2; i++)
        MPI_Get_accumulate(offered, PAIRS, packed, before[i], PAIRS, packed, w->next,
                           window_at(w, w->next, 0), PAIRS, packed, MPI_MAXLOC, w->win);
    epoch_close(w, w->next);
    expect_bytes(w, "the pairs at first", before[0], zeros, sizeof zeros);
    expect_bytes(w, "the pairs after MPI_MAXLOC", before[1], offered, sizeof offered);
    MPI_Type_free(&packed);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(BYTES, every_type);
    on_every_memory(BYTES, every_mode);
    on_main_memories(BYTES, contested_pairs);
    on_main_memories(BYTES, pairs_without_padding);
    return test_finish();
}
