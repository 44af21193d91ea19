/* The rows of two-sided and collective calls. Each repetition marks the first and last word of what it sends,
 * and looks for the marks in what arrives. The words between are checked after the batch. */
#include "tools/bench/bench.h"

enum { STREAM = 32, EDGE = 64 };

/* Differs from word to word, from rank to rank and from batch to batch. */
static int64_t value_of(const struct trial *t, int rank, size_t index)
{
    return t->first - (int64_t)index * t->ranks - rank;
}

static void fill(struct trial *t, size_t words)
{
    if (!t->out) {
        t->out = bench_allocate(words * sizeof *t->out);
        t->in = bench_allocate(words * sizeof *t->in);
    }
    for (size_t i = 0; i < words; i++) {
        t->out[i] = value_of(t, t->rank, i);
        t->in[i] = 0;
    }
}

static int64_t *block_of(const struct trial *t, int64_t *buffer, int index)
{
    return buffer + (ptrdiff_t)index * t->words;
}

static void mark(const struct trial *t, int64_t *block, int64_t value)
{
    block[0] = block[t->words - 1] = value;
}

static void expect_mark(struct trial *t, const int64_t *block, int64_t value)
{
    if (block[0] != value || block[t->words - 1] != value)
        t->wrong = true;
}

/* But for its marks, the block is that rank's of that index. */
static void expect_block(struct trial *t, const int64_t *block, int rank, int index)
{
    for (int i = 1; i < t->words - 1; i++)
        t->wrong |= block[i] != value_of(t, rank, (size_t)index * (size_t)t->words + (size_t)i);
}

static void prepare_block(struct trial *t)
{
    fill(t, (size_t)t->words);
}

static void verify_first_ranks_block(struct trial *t)
{
    expect_block(t, t->out, 0, 0);
}

/* A repetition is one way, which is half a round trip. A rank sends back what it has received. */
static void repeat_ping_pong(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        if (i % 2 == t->rank) {
            mark(t, t->out, i);
            MPI_Send(t->out, t->words, MPI_INT64_T, t->target, 0, t->comm);
        } else {
            MPI_Recv(t->out, t->words, MPI_INT64_T, t->target, 0, t->comm, MPI_STATUS_IGNORE);
            expect_mark(t, t->out, i);
        }
    }
}

static void verify_ping_pong(struct trial *t)
{
    if (t->rank < 2)
        verify_first_ranks_block(t);
}

static void prepare_stream(struct trial *t)
{
    fill(t, STREAM * (size_t)t->words);
}

static void repeat_stream(struct trial *t, long times)
{
    MPI_Request requests[STREAM];
    MPI_Status statuses[STREAM];
    for (long i = 0; t->rank == 0 && i < times; i++) {
        for (int k = 0; k < STREAM; k++) {
            mark(t, block_of(t, t->out, k), i + k);
            MPI_Isend(block_of(t, t->out, k), t->words, MPI_INT64_T, 1, 0, t->comm, &requests[k]);
        }
        MPI_Waitall(STREAM, requests, statuses);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, t->comm, MPI_STATUS_IGNORE);
    }
    for (long i = 0; t->rank == 1 && i < times; i++) {
        for (int k = 0; k < STREAM; k++)
            MPI_Irecv(block_of(t, t->in, k), t->words, MPI_INT64_T, 0, 0, t->comm, &requests[k]);
        MPI_Waitall(STREAM, requests, statuses);
        for (int k = 0; k < STREAM; k++)
            expect_mark(t, block_of(t, t->in, k), i + k);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 0, t->comm);
    }
}

static void verify_stream(struct trial *t)
{
    for (int k = 0; t->rank == 1 && k < STREAM; k++)
        expect_block(t, block_of(t, t->in, k), 0, k);
}

/* The face cuts the array's rows, so each of its words lies alone. */
static void prepare_face(struct trial *t)
{
    fill(t, EDGE * (size_t)t->words);
    MPI_Type_free(&t->strided);
    MPI_Type_create_subarray(3, (int[]){t->words / EDGE, EDGE, EDGE}, (int[]){t->words / EDGE, EDGE, 1},
                             (int[]){0, 0, 0}, MPI_ORDER_C, MPI_INT64_T, &t->strided);
    MPI_Type_commit(&t->strided);
}

static void repeat_face(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        t->out[0] = i;
        MPI_Sendrecv(t->out, 1, t->strided, t->target, 0, t->in, 1, t->strided, t->target, 0, t->comm,
                     MPI_STATUS_IGNORE);
        if (t->in[0] != i)
            t->wrong = true;
    }
}

static void verify_face(struct trial *t)
{
    for (size_t i = 1; t->rank < 2 && i < EDGE * (size_t)t->words; i++)
        t->wrong |= t->in[i] != (i % EDGE ? 0 : value_of(t, t->target, i));
}

static void repeat_barrier(struct trial *t, long times)
{
    for (long i = 0; i < times; i++)
        MPI_Barrier(t->comm);
}

static void repeat_allreduce(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        mark(t, t->out, i);
        MPI_Allreduce(t->out, t->in, t->words, MPI_INT64_T, MPI_SUM, t->comm);
        expect_mark(t, t->in, i * t->ranks);
    }
}

static void verify_allreduce(struct trial *t)
{
    const int64_t ranks = t->ranks;
    for (int i = 1; i < t->words - 1; i++)
        t->wrong |= t->in[i] != ranks * value_of(t, 0, (size_t)i) - ranks * (ranks - 1) / 2;
}

/* The root moves on, since one that stayed would run ahead of the rest. */
static void repeat_broadcast(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        const int root = (int)(i % t->ranks);
        if (root == t->rank)
            mark(t, t->out, i);
        MPI_Bcast(t->out, t->words, MPI_INT64_T, root, t->comm);
        expect_mark(t, t->out, i);
    }
}

static void prepare_alltoall(struct trial *t)
{
    fill(t, (size_t)t->ranks * (size_t)t->words);
}

static void repeat_alltoall(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        for (int rank = 0; rank < t->ranks; rank++)
            mark(t, block_of(t, t->out, rank), i + t->rank);
        MPI_Alltoall(t->out, t->words, MPI_INT64_T, t->in, t->words, MPI_INT64_T, t->comm);
        for (int rank = 0; rank < t->ranks; rank++)
            expect_mark(t, block_of(t, t->in, rank), i + rank);
    }
}

static void verify_alltoall(struct trial *t)
{
    for (int rank = 0; rank < t->ranks; rank++)
        expect_block(t, block_of(t, t->in, rank), rank, t->rank);
}

// clang-format off
#define AMONG(ranks, before, after) \
    .traffic = TRAFFIC_##ranks, .memories = 1 << MEMORY_NONE, .prepare = (before), .verify = (after)

const struct row bench_message_rows[] = {
    {"ping-pong", "half a round trip of send and receive", repeat_ping_pong,
     AMONG(PAIR, prepare_block, verify_ping_pong), .sizes = {8, 16 << 10, 64 << 10, 256 << 10, 4 << 20},
     .sweeps = true},
    {"stream", "32 nonblocking sends, and one answer", repeat_stream,
     AMONG(PAIR, prepare_stream, verify_stream), .sizes = {8, 512}},
    {"face", "two ranks exchange a face of a 3-D array, by a subarray type", repeat_face,
     AMONG(PAIR, prepare_face, verify_face), .sizes = {32 << 10}},
    {"barrier", "a barrier of all ranks", repeat_barrier, AMONG(RING, NULL, NULL), .sizes = {8}},
    {"allreduce", "a sum over all ranks", repeat_allreduce,
     AMONG(RING, prepare_block, verify_allreduce), .sizes = {8, 1 << 10, 64 << 10, 1 << 20}, .sweeps = true},
    {"broadcast", "a broadcast from each rank in turn", repeat_broadcast,
     AMONG(RING, prepare_block, verify_first_ranks_block), .sizes = {1 << 10, 64 << 10, 1 << 20}, .sweeps = true},
    {"alltoall", "every rank sends SIZE bytes to each", repeat_alltoall,
     AMONG(RING, prepare_alltoall, verify_alltoall), .sizes = {1 << 10, 64 << 10, 1 << 20}, .sweeps = true},
    {0},
};
// clang-format on
