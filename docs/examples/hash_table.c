/* A distributed hash table over one-sided communication, used to count the k-mers of a genome.
 *
 *     mpicc -O2 hash_table.c -o hash_table && mpiexec -n 4 ./hash_table [KMERS]
 *
 * The table is one array of slots, spread over all ranks, with linear probing. No rank ever receives a
 * message: an origin claims a slot by compare-and-swap and counts by accumulate. Probes go out in
 * batches, so that many share one round trip. At the end every possible k-mer is looked up, and its
 * count is compared with a sequential one. */
#include <inttypes.h>
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { K = 9, POSSIBLE_KMERS = 1 << 2 * K, DEFAULT_KMERS = 200000, BATCH = 512 };

/* ---- The table */

struct slot {
    uint64_t key; /* 0 while the slot is free */
    uint64_t count;
};

struct table {
    MPI_Win window;
    uint64_t ranks, slots;
};

/* A search for one key that has reached one slot. */
struct probe {
    uint64_t key, slot;
    size_t item; /* the key's place in the caller's array */
    struct slot found;
};

static uint64_t hash(uint64_t value)
{
    value = (value + 1) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 31) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

/* Slots are dealt to the ranks in turn. */
static int owner(const struct table *table, uint64_t slot)
{
    return (int)(slot % table->ranks);
}

static MPI_Aint displacement(const struct table *table, uint64_t slot, size_t field)
{
    return (MPI_Aint)(slot / table->ranks * sizeof(struct slot) + field);
}

/* Collective. The table must never hold more than `keys` different keys. */
static struct table table_create(MPI_Comm comm, uint64_t keys)
{
    int ranks;
    MPI_Comm_size(comm, &ranks);
    const uint64_t slots_each = 2 * keys / (uint64_t)ranks + 1;
    struct table table = {.ranks = (uint64_t)ranks, .slots = slots_each * (uint64_t)ranks};
    struct slot *mine;
    MPI_Win_allocate((MPI_Aint)(slots_each * sizeof *mine), 1, MPI_INFO_NULL, comm, &mine, &table.window);

    /* One epoch lasts for the table's whole life. The sync and barrier put the zeros before all probes. */
    MPI_Win_lock_all(MPI_MODE_NOCHECK, table.window);
    memset(mine, 0, slots_each * sizeof *mine);
    MPI_Win_sync(table.window);
    MPI_Barrier(comm);
    return table;
}

static void table_free(struct table *table)
{
    MPI_Win_unlock_all(table->window);
    MPI_Win_free(&table->window);
}

/* Adds probes for the keys from `*next` on, until the batch is full. Returns the batch's new length. */
static size_t fill_batch(const struct table *table, struct probe batch[], size_t length,
                         const uint64_t keys[], size_t count, size_t *next)
{
    for (; length < BATCH && *next < count; ++*next)
        batch[length++] =
            (struct probe){.key = keys[*next], .slot = hash(keys[*next]) % table->slots, .item = *next};
    return length;
}

/* Adds 1 to the count of each key, none of which is 0. Any number of ranks may do so at once. */
static void table_count(const struct table *table, const uint64_t keys[], size_t count)
{
    static const uint64_t free_key = 0, one = 1;
    struct probe batch[BATCH];
    size_t length = 0, next = 0;
    while ((length = fill_batch(table, batch, length, keys, count, &next)) > 0) {
        for (struct probe *p = batch; p < batch + length; p++)
            MPI_Compare_and_swap(&p->key, &free_key, &p->found.key, MPI_UINT64_T, owner(table, p->slot),
                                 displacement(table, p->slot, offsetof(struct slot, key)), table->window);
        MPI_Win_flush_local_all(table->window); /* the answers are here */

        size_t unfinished = 0;
        for (struct probe *p = batch; p < batch + length; p++) {
            if (p->found.key == free_key || p->found.key == p->key) {
                MPI_Accumulate(&one, 1, MPI_UINT64_T, owner(table, p->slot),
                               displacement(table, p->slot, offsetof(struct slot, count)), 1, MPI_UINT64_T,
                               MPI_SUM, table->window);
            } else {
                p->slot = (p->slot + 1) % table->slots;
                batch[unfinished++] = *p;
            }
        }
        length = unfinished;
    }
    MPI_Win_flush_all(table->window); /* the counts are in their owners' memory */
}

/* Finds each key's count, or 0. A get is not atomic, so no rank may be counting meanwhile. */
static void table_find(const struct table *table, const uint64_t keys[], size_t count, uint64_t counts[])
{
    struct probe batch[BATCH];
    size_t length = 0, next = 0;
    while ((length = fill_batch(table, batch, length, keys, count, &next)) > 0) {
        for (struct probe *p = batch; p < batch + length; p++)
            MPI_Get(&p->found, 2, MPI_UINT64_T, owner(table, p->slot), displacement(table, p->slot, 0), 2,
                    MPI_UINT64_T, table->window);
        MPI_Win_flush_local_all(table->window);

        size_t unfinished = 0;
        for (struct probe *p = batch; p < batch + length; p++) {
            if (p->found.key == 0 || p->found.key == p->key) {
                counts[p->item] = p->found.count;
            } else {
                p->slot = (p->slot + 1) % table->slots;
                batch[unfinished++] = *p;
            }
        }
        length = unfinished;
    }
}

/* ---- The application */

/* The genome is random, with two bits for each base. A key is the k-mer at a position, plus 1. */
static uint64_t key_at(size_t position)
{
    uint64_t kmer = 0;
    for (size_t i = position; i < position + K; i++)
        kmer = kmer << 2 | (hash(i) & 3);
    return kmer + 1;
}

static uint64_t *new_array(size_t length)
{
    uint64_t *array = calloc(length + 1, sizeof *array);
    if (!array) {
        fprintf(stderr, "hash_table: no memory for %zu numbers\n", length);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
    return array;
}

/* Waits for all ranks, which also orders one phase's operations before the next one's. */
static double phase_boundary(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    char *rest = "";
    const long long asked = argc > 1 ? strtoll(argv[1], &rest, 10) : DEFAULT_KMERS;
    if (argc > 2 || *rest || asked < 1 || asked > 1000000000) {
        if (rank == 0)
            fprintf(stderr, "Usage: hash_table [KMERS], with 1 to 1000000000 k-mers (default: %d)\n",
                    DEFAULT_KMERS);
        MPI_Finalize();
        return 2;
    }

    /* Each rank counts a share of the genome's k-mers, and later looks up a share of all possible ones. */
    const size_t kmers = (size_t)asked, stride = (size_t)ranks;
    uint64_t *to_count = new_array(kmers / stride), *to_find = new_array(POSSIBLE_KMERS / stride);
    uint64_t *counts = new_array(POSSIBLE_KMERS / stride), *sequential = new_array(POSSIBLE_KMERS);
    size_t counted = 0, sought = 0;
    for (size_t position = 0; position < kmers; position++) {
        const uint64_t key = key_at(position);
        sequential[key]++;
        if (position % stride == (size_t)rank)
            to_count[counted++] = key;
    }
    for (uint64_t key = (uint64_t)rank + 1; key <= POSSIBLE_KMERS; key += stride)
        to_find[sought++] = key;

    struct table table = table_create(MPI_COMM_WORLD, POSSIBLE_KMERS);
    const double start = phase_boundary();
    table_count(&table, to_count, counted);
    const double middle = phase_boundary();
    table_find(&table, to_find, sought, counts);
    const double end = phase_boundary();
    table_free(&table);

    enum { DISTINCT, WRONG };
    uint64_t totals[2] = {0};
    for (size_t i = 0; i < sought; i++) {
        totals[DISTINCT] += counts[i] > 0;
        totals[WRONG] += counts[i] != sequential[to_find[i]];
    }
    MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("%d ranks counted %zu %d-mers, %" PRIu64 " of them distinct\n", ranks, kmers, K,
               totals[DISTINCT]);
        printf("  inserts: %7.2f million a second\n", (double)kmers / (middle - start) / 1e6);
        printf("  lookups: %7.2f million a second\n", POSSIBLE_KMERS / (end - middle) / 1e6);
        if (totals[WRONG])
            printf("  WRONG: %" PRIu64 " counts differ from a sequential count\n", totals[WRONG]);
        else
            printf("  verified: all %d lookups agree with a sequential count\n", POSSIBLE_KMERS);
    }
    free(to_count);
    free(to_find);
    free(counts);
    free(sequential);
    MPI_Finalize();
    return totals[WRONG] != 0;
}
