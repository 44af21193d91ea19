/* The short collectives between nodes, in every form, among counts of ranks below, at and beyond
 * the radix and its multiples. */
/* ranks: 19 */
/* paths: fabric mixed */
#include <sched.h>
#include <stdint.h>

#include "forms.h"

enum { FEW = 3, MANY = 1000 }; /* elements: the longer still takes the high radix */

static MPI_Comm comm;
static int me, size;

/* Takes the halves as the map x -> high * x + low, so that the operands' order shows. */
static uint64_t composed(uint64_t a, uint64_t b)
{
    return (a >> 32) * (b >> 32) << 32 | (uint32_t)((a >> 32) * b + a);
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((uint64_t *)inout)[i] = composed(((uint64_t *)in)[i], ((uint64_t *)inout)[i]);
}

static uint64_t operand(int member, int i)
{
    return ((i + 1) * 0x9e3779b97f4a7c15U + (uint64_t)pass) * (2U * member + 3) | 1ULL << 32;
}

static void test_allreduce(MPI_Op op, int count, bool in_place)
{
    uint64_t input[MANY], result[MANY];
    EACH_PASS {
        for (int i = 0; i < count; i++)
            (in_place ? result : input)[i] = operand(me, i);
        CALL_AS(Allreduce, Iallreduce, , in_place ? MPI_IN_PLACE : input, result, count, MPI_UINT64_T, op,
                comm);
        for (int i = 0; i < count; i++) {
            uint64_t value = operand(0, i);
            for (int member = 1; member < size; member++)
                value = op == MPI_SUM ? value + operand(member, i) : composed(value, operand(member, i));
            EXPECT(result[i] == value && (in_place || input[i] == operand(me, i)),
                   "%d ranks, form %d, count %d, in place %d: wrong data", size, form, count, in_place);
        }
    }
}

/* A sum whose rounding depends on the order must not depend on the rank or the form. */
static void test_same_bits(void)
{
    static double first[FEW];
    double input[FEW], result[FEW];
    EACH_PASS {
        for (int i = 0; i < FEW; i++)
            input[i] = (me % 2 ? -1.0 : 1.0) / (3 + me + i) * (1 << (me * 7 + i) % 30);
        CALL_AS(Allreduce, Iallreduce, , input, result, FEW, MPI_DOUBLE, MPI_SUM, comm);
        if (form == BLOCKING) {
            memcpy(first, result, sizeof first);
            MPI_Bcast(first, FEW, MPI_DOUBLE, size - 1, comm);
        }
        for (int i = 0; i < FEW; i++)
            EXPECT(result[i] == first[i], "%d ranks, form %d: the sums differ", size, form);
    }
}

/* Some blocks are empty. */
static void test_allgather(void)
{
    int counts[size], starts[size];
    uint64_t mine[FEW], all[size * FEW];
    for (int member = 0; member < size; member++) {
        counts[member] = (member + form) % (FEW + 1);
        starts[member] = member * FEW;
    }
    EACH_PASS {
        memset(all, 0, sizeof all);
        for (int i = 0; i < FEW; i++)
            mine[i] = operand(me, i);
        CALL_AS(Allgatherv, Iallgatherv, , mine, counts[me], MPI_UINT64_T, all, counts, starts, MPI_UINT64_T,
                comm);
        for (int i = 0; i < size * FEW; i++)
            EXPECT(all[i] == (i % FEW < counts[i / FEW] ? operand(i / FEW, i % FEW) : 0),
                   "%d ranks, form %d: word %d is wrong", size, form, i);
    }
}

/* Up and down the trees, whose root is not rank 0. */
static void test_rooted(MPI_Op ordered)
{
    const int root = size / 2;
    const uint64_t mine = operand(me, 0);
    uint64_t got = 0, all[size], expected = operand(0, 0);
    for (int member = 1; member < size; member++)
        expected = composed(expected, operand(member, 0));
    MPI_Reduce(&mine, &got, 1, MPI_UINT64_T, ordered, root, comm);
    MPI_Bcast(&got, 1, MPI_UINT64_T, root, comm);
    EXPECT(got == expected, "%d ranks: the reduction or its broadcast is wrong", size);
    MPI_Gather(&mine, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, root, comm);
    for (int member = 0; me == root && member < size; member++)
        EXPECT(all[member]++ == operand(member, 0), "%d ranks: block %d is wrong", size, member);
    MPI_Scatter(all, 1, MPI_UINT64_T, &got, 1, MPI_UINT64_T, root, comm);
    EXPECT(got == mine + 1, "%d ranks: the scattered block is wrong", size);
}

/* Each rank reports to a late one when it has left. */
static void test_barrier(void)
{
    EACH_PASS {
        const int late = (size * (form + pass) / FORMS + 1) % size;
        for (int polls = 0, left; me == late && polls < 20; polls++, sched_yield()) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &left, MPI_STATUS_IGNORE);
            EXPECT(!left, "%d ranks, form %d: one left before all had come", size, form);
        }
        CALL_AS(Barrier, Ibarrier, , comm);
        if (me != late)
            MPI_Send(NULL, 0, MPI_BYTE, late, 0, comm);
        for (int others = size - 1; me == late && others; others--)
            MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Op ordered;
    MPI_Op_create(compose, 0, &ordered);
    /* Two communicators side by side, of that many ranks and of the rest, each in reverse order. */
    const int cuts[] = {0, 3, 8, 9};
    for (size_t i = 0; i < sizeof cuts / sizeof *cuts; i++) {
        MPI_Comm_split(MPI_COMM_WORLD, rank < cuts[i], -rank, &comm);
        MPI_Comm_rank(comm, &me);
        MPI_Comm_size(comm, &size);
        for (form = 0; form < FORMS; form++) {
            for (int variant = 0; variant < 4; variant++)
                test_allreduce(variant / 2 ? ordered : MPI_SUM, variant == form + 1 ? MANY : FEW,
                               variant % 2);
            test_same_bits();
            test_allgather();
            test_barrier();
        }
        test_rooted(ordered);
        MPI_Comm_free(&comm);
    }
    MPI_Op_free(&ordered);
    return test_finish();
}
