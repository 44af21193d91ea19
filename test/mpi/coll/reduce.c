/* Every reduction: all forms, in place or not, at the sizes of every algorithm, with a predefined operation,
 * and with a commutative and an ordered one of the user's on a datatype with gaps and a negative bound. */
/* ranks: 3 6 */
#include <math.h>
#include <stdint.h>

#include "forms.h"

enum { REDUCE, ALLREDUCE, SCATTER_BLOCK, SCATTER, SCAN, EXSCAN, KINDS };
enum { SUM, USER_SUM, COMPOSE, OPERATIONS };

/* An element is two 32-bit words: a plain 64-bit integer, or the first and last of three around its address.
 */
static MPI_Datatype types[OPERATIONS];
static MPI_Op ops[OPERATIONS];

struct trial {
    const struct party *party;
    int kind, operation, count, root;
    bool in_place;
};

/* COMPOSE takes the halves as the map x -> high * x + low. */
static uint64_t combine(int operation, uint64_t a, uint64_t b)
{
    if (operation != COMPOSE)
        return a + b;
    return (a >> 32) * (b >> 32) << 32 | (uint32_t)((a >> 32) * b + a);
}

static uint64_t load(const uint32_t *at, size_t i)
{
    return (uint64_t)(at + 3 * i)[-1] << 32 | at[3 * i + 1];
}

static void store(int operation, uint32_t *at, size_t i, uint64_t value)
{
    if (operation == SUM) {
        memcpy(at + 2 * i, &value, sizeof value);
    } else {
        (at + 3 * i)[-1] = (uint32_t)(value >> 32);
        at[3 * i + 1] = (uint32_t)value;
    }
}

static void user_sum(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    EXPECT(*type == types[USER_SUM], "the operation got another datatype");
    for (MPI_Count i = 0; i < *count; i++)
        store(USER_SUM, inout, i, combine(USER_SUM, load(in, i), load(inout, i)));
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    EXPECT(*type == types[COMPOSE], "the operation got another datatype");
    for (int i = 0; i < *count; i++)
        store(COMPOSE, inout, i, combine(COMPOSE, load(in, i), load(inout, i)));
}

static uint64_t operand(int world_rank, size_t i)
{
    return ((i + 1) * 0x9e3779b97f4a7c15U + (uint64_t)pass) * (2U * world_rank + 3) | 1ULL << 32;
}

static void call(const struct trial *t, const void *from, void *to, int count, const int *counts)
{
    MPI_Count counts_c[MOST_RANKS];
    for (int i = 0; i < t->party->size; i++)
        counts_c[i] = counts[i];
#define FOR_REDUCE(W) \
    from, to, count, types[t->operation], ops[t->operation], root_argument(t->party, t->root), t->party->comm
#define FOR_ALL(W) from, to, count, types[t->operation], ops[t->operation], t->party->comm
#define FOR_SCATTER(W) from, to, W(counts), types[t->operation], ops[t->operation], t->party->comm
    switch (t->kind) {
    case REDUCE:
        CALL(Reduce, Ireduce, FOR_REDUCE);
        break;
    case ALLREDUCE:
        CALL(Allreduce, Iallreduce, FOR_ALL);
        break;
    case SCATTER_BLOCK:
        CALL(Reduce_scatter_block, Ireduce_scatter_block, FOR_ALL);
        break;
    case SCATTER:
        CALL(Reduce_scatter, Ireduce_scatter, FOR_SCATTER);
        break;
    case SCAN:
        CALL(Scan, Iscan, FOR_ALL);
        break;
    default:
        CALL(Exscan, Iexscan, FOR_ALL);
    }
}

static void run(const struct trial *t)
{
    const struct party *party = t->party;
    int total = t->count, first = 0, kept = total, counts[MOST_RANKS] = {0};
    if (t->kind == SCATTER_BLOCK || t->kind == SCATTER) {
        /* Both groups of an intercommunicator must arrive at one total. */
        const int unit = party->inter ? party->size * party->peer_count : party->size;
        total = (total + unit - 1) / unit * unit;
        for (int i = 0; i < party->size; i++)
            counts[i] = total / party->size;
        if (t->kind == SCATTER &&
            party->size > 1) { /* uneven, so that in place a result overlaps its input */
            counts[1] += counts[0] - counts[0] / 3;
            counts[0] /= 3;
        }
        for (int i = 0; i < party->rank; i++)
            first += counts[i];
        kept = counts[party->rank];
    }
    const int operands = t->kind == SCAN     ? party->rank + 1
                         : t->kind == EXSCAN ? party->rank
                                             : party->peer_count;
    const bool idle = t->kind == REDUCE && rank != t->root, in_place = t->in_place && !idle;
    if (idle || operands == 0)
        kept = 0;

    const size_t width = t->operation == SUM ? 2 : 3, words = width * total + 4,
                 size = words * sizeof(uint32_t);
    uint32_t *input = malloc(size), *original = malloc(size), *result = malloc(size),
             *expected = malloc(size);
    EACH_PASS {
        memset(input, 1, size);
        memset(result, 2, size);
        for (int i = 0; i < total; i++)
            store(t->operation, (in_place ? result : input) + 2, i, operand(rank, i));
        memcpy(original, input, size);
        memcpy(expected, result, size);
        for (int i = 0; i < kept; i++) {
            uint64_t value = operand(party->peers[0], first + i);
            for (int peer = 1; peer < operands; peer++)
                value = combine(t->operation, value, operand(party->peers[peer], first + i));
            store(t->operation, expected + 2, i, value);
        }
        call(t, in_place ? MPI_IN_PLACE : input + 2, kept || in_place ? result + 2 : NULL,
             t->kind == SCATTER_BLOCK ? counts[0] : total, counts);
        EXPECT(
            memcmp(result, expected, size) == 0 && memcmp(input, original, size) == 0,
            "kind %d, operation %d, count %d, root %d, in place %d, form %d, wide %d, inter %d: wrong data",
            t->kind, t->operation, t->count, t->root, t->in_place, form, wide, party->inter);
    }
    free(input);
    free(original);
    free(result);
    free(expected);
}

static void test(const struct party *party)
{
    /* The last count is more than a segment for each rank. Only the first takes every form. */
    const int members = party->inter ? 1 : party->size;
    const int counts[] = {5, 0, 1100 * members + 1, 66000 * members + 1};
    int turn = 0;
    for (int kind = 0; kind < (party->inter ? SCAN : KINDS); kind++)
        for (int size = 0; size < (ranks <= 3 && (party->inter || party->size == ranks) ? 4 : 3); size++)
            for (int variant = 0; variant < (size == 0 ? FORMS : 1) * 2 * OPERATIONS; variant++, turn++) {
                const int operation = variant % OPERATIONS;
                if (size == 3 && operation == USER_SUM)
                    continue;
                form = (kind + size + variant / (size == 0 ? 2 * OPERATIONS : 1)) %
                       (size == 3 ? PERSISTENT : FORMS);
                wide = variant / OPERATIONS % 2;
                run(&(struct trial){party, kind, operation, counts[size],
                                    root_of_turn(party, turn + turn / 6), variant % 2 && !party->inter});
            }
}

/* Sums whose rounding depends on the order, and maxima of zeros and NaNs, which depend on the operands'
 * sides. A different rank is late each time. */
static void test_same_bits(int count, MPI_Op op)
{
    const size_t size = count * sizeof(double);
    double *input = malloc(size), *result = malloc(size), *first = malloc(size);
    const double awkward[] = {0.0, -0.0, NAN};
    for (int i = 0; i < count; i++)
        input[i] = op == MPI_SUM ? (double)(int64_t)operand(rank, i) / (1 << (rank * 7 + i) % 30)
                                 : awkward[(rank + i) % 3];
    for (int late = 0; late < ranks; late++) {
        for (const double start = MPI_Wtime(); rank == late && MPI_Wtime() < start + 1e-4;)
            continue;
        MPI_Allreduce(input, result, count, MPI_DOUBLE, op, MPI_COMM_WORLD);
        if (late == 0) {
            memcpy(first, result, size);
            MPI_Bcast(first, count, MPI_DOUBLE, ranks - 1, MPI_COMM_WORLD);
        }
        EXPECT(memcmp((void *)first, (void *)result, size) == 0, "%d doubles differ between ranks or runs",
               count);
    }
    free(input);
    free(result);
    free(first);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Type_create_indexed_block(2, 1, (int[]){-1, 1}, MPI_UINT32_T, &types[USER_SUM]);
    MPI_Type_commit(&types[USER_SUM]);
    types[COMPOSE] = types[USER_SUM];
    types[SUM] = MPI_UINT64_T;
    ops[SUM] = MPI_SUM;
    MPI_Op_create_c(user_sum, 1, &ops[USER_SUM]);
    MPI_Op_create(compose, 0, &ops[COMPOSE]);

    on_each_party(test);
    for (int count = 30; count <= 30000; count *= 1000) {
        test_same_bits(count, MPI_SUM);
        test_same_bits(count, MPI_MAX);
    }

    MPI_Op_free(&ops[USER_SUM]);
    MPI_Op_free(&ops[COMPOSE]);
    MPI_Type_free(&types[USER_SUM]);
    return test_finish();
}
