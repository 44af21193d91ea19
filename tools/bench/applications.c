/* Rows that compute as well: a hash table, a stencil and a transpose. Each keeps its data in the window. */
#include "tools/bench/bench.h"

enum { WORD = sizeof(uint64_t), KEYS = 2048, COLUMNS = 256 };

static uint64_t mixed(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    return (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 8;
}

static uint64_t *lock_own_part(const struct trial *t)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->rank, 0, t->window);
    return (uint64_t *)t->exposed;
}

static uint64_t sum_of_all(const struct trial *t, uint64_t mine)
{
    MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_UINT64_T, MPI_SUM, t->comm);
    return mine;
}

static void clear_part(struct trial *t)
{
    uint64_t *part = lock_own_part(t);
    for (int i = 0; i < t->words; i++)
        part[i] = 0;
    MPI_Win_unlock(t->rank, t->window);
}

/* A slot is a key and its count. A repetition finds or claims a key's slot by probing, and counts it. */
static void repeat_count_keys(struct trial *t, long times)
{
    const uint64_t empty = 0, one = 1, slots = (uint64_t)t->words / 2;
    for (long i = 0; i < times; i++) {
        const uint64_t key = 1 + mixed((uint64_t)(i * t->ranks + t->rank)) % ((uint64_t)t->ranks * KEYS);
        const int owner = (int)(key % (uint64_t)t->ranks);
        uint64_t found, slot = mixed(key);
        do {
            slot = (slot + 1) % slots;
            MPI_Compare_and_swap(&key, &empty, &found, MPI_UINT64_T, owner, (MPI_Aint)slot * 2 * WORD,
                                 t->window);
            MPI_Win_flush(owner, t->window);
        } while (found != empty && found != key);
        MPI_Accumulate(&one, 1, MPI_UINT64_T, owner, (MPI_Aint)(slot * 2 + 1) * WORD, 1, MPI_UINT64_T,
                       MPI_SUM, t->window);
        t->expected += key;
    }
    MPI_Win_flush_all(t->window);
}

static void prepare_table(struct trial *t)
{
    clear_part(t);
    t->expected = 0;
}

static void verify_table(struct trial *t)
{
    const uint64_t *table = lock_own_part(t);
    uint64_t counted = 0;
    for (int i = 0; i < t->words; i += 2)
        counted += table[i] * table[i + 1];
    MPI_Win_unlock(t->rank, t->window);
    t->wrong |= sum_of_all(t, counted - t->expected) != 0;
}

/* The window holds two grids, each with a halo row at either end. The domain is periodic, and a step keeps
 * its sum, modulo 2^64, only if the halos are right. */
static ptrdiff_t grid_rows(const struct trial *t)
{
    return t->words / 2 / COLUMNS;
}

static void step_stencil(uint64_t (*restrict to)[COLUMNS], uint64_t (*restrict from)[COLUMNS], ptrdiff_t rows)
{
    for (ptrdiff_t y = 1; y < rows - 1; y++)
        for (size_t x = 0; x < COLUMNS; x++)
            to[y][x] = from[y - 1][x] + from[y + 1][x] + from[y][(x + 1) % COLUMNS] +
                       from[y][(x - 1) % COLUMNS] - 3 * from[y][x];
}

static void repeat_stencil(struct trial *t, long times)
{
    uint64_t(*grids)[COLUMNS] = (void *)t->exposed;
    const ptrdiff_t rows = grid_rows(t);
    const int above = (t->rank + t->ranks - 1) % t->ranks;
    for (ptrdiff_t i = 0, now = 0; i < times; i++, now = rows - now) {
        MPI_Put(grids[now + 1], COLUMNS, MPI_UINT64_T, above, (now + rows - 1) * COLUMNS * WORD, COLUMNS,
                MPI_UINT64_T, t->window);
        MPI_Put(grids[now + rows - 2], COLUMNS, MPI_UINT64_T, t->target, now * COLUMNS * WORD, COLUMNS,
                MPI_UINT64_T, t->window);
        MPI_Win_fence(0, t->window);
        step_stencil(grids + rows - now, grids + now, rows);
    }
}

static uint64_t sum_of_grid(const struct trial *t, const uint64_t *grid)
{
    uint64_t sum = 0;
    for (ptrdiff_t i = COLUMNS; i < (grid_rows(t) - 1) * COLUMNS; i++)
        sum += grid[i];
    return sum;
}

static void prepare_stencil(struct trial *t)
{
    uint64_t *grids = lock_own_part(t);
    for (int i = 0; i < t->words; i++)
        grids[i] = mixed((uint64_t)(t->first + (int64_t)i * t->ranks + t->rank));
    t->expected = sum_of_grid(t, grids);
    MPI_Win_unlock(t->rank, t->window);
}

static void verify_stencil(struct trial *t)
{
    const uint64_t *grids = lock_own_part(t);
    const uint64_t sums[] = {sum_of_grid(t, grids), sum_of_grid(t, grids + t->words / 2)};
    MPI_Win_unlock(t->rank, t->window);
    t->wrong |= sum_of_all(t, sums[0] - t->expected) != 0;
    t->wrong |= sum_of_all(t, sums[1] - t->expected) != 0;
}

/* Each rank has a band of a square matrix's rows, which is one square tile for each rank. */
static int tile_side(const struct trial *t)
{
    int side = 1;
    while ((side + 1) * (side + 1) * t->ranks <= t->words)
        side++;
    return side;
}

static int64_t matrix_entry(const struct trial *t, int64_t row, int64_t column)
{
    return t->first + row * t->words + column;
}

static void prepare_transpose(struct trial *t)
{
    const int side = tile_side(t), width = side * t->ranks;
    if (!t->out)
        t->out = bench_allocate((size_t)t->words * WORD);
    for (int i = 0; i < side * width; i++)
        t->local[i].integer = matrix_entry(t, t->rank * side + i / width, i % width);
    clear_part(t);
}

static void repeat_transpose(struct trial *t, long times)
{
    const int side = tile_side(t), width = side * t->ranks;
    MPI_Datatype tile;
    MPI_Type_vector(side, side, width, MPI_INT64_T, &tile);
    MPI_Type_commit(&tile);
    for (long i = 0; i < times; i++) {
        for (int turn = 1; turn <= t->ranks; turn++) {
            const int to = (t->rank + turn) % t->ranks;
            int64_t *turned = t->out + (ptrdiff_t)to * side * side;
            for (int y = 0; y < side; y++)
                for (int x = 0; x < side; x++)
                    turned[x * side + y] = t->local[y * width + to * side + x].integer;
            MPI_Put(turned, side * side, MPI_INT64_T, to, (MPI_Aint)t->rank * side * WORD, 1, tile,
                    t->window);
        }
        MPI_Win_fence(0, t->window);
    }
    MPI_Type_free(&tile);
}

static void verify_transpose(struct trial *t)
{
    const int side = tile_side(t), width = side * t->ranks;
    const uint64_t *band = lock_own_part(t);
    for (int i = 0; i < side * width; i++)
        t->wrong |= (int64_t)band[i] != matrix_entry(t, i % width, t->rank * side + i / width);
    MPI_Win_unlock(t->rank, t->window);
}

enum { ALLOCATED_OR_MALLOC = 1 << MEMORY_ALLOCATED | 1 << MEMORY_MALLOC };

// clang-format off
const struct row bench_application_rows[] = {
    {"hash-table", "every rank counts a key in a distributed hash table", repeat_count_keys,
     .traffic = TRAFFIC_CROWD, .memories = ALLOCATED_OR_MALLOC, .sizes = {65536},
     .prepare = prepare_table, .verify = verify_table},
    {"stencil", "a step of a five-point stencil, with its halos by put and fence", repeat_stencil,
     .traffic = TRAFFIC_RING, .memories = ALLOCATED_OR_MALLOC, .sizes = {65536}, .synchronises = true,
     .prepare = prepare_stencil, .verify = verify_stencil},
    {"transpose", "transpose a distributed matrix, by puts of tiles and a fence", repeat_transpose,
     .traffic = TRAFFIC_RING, .memories = ALLOCATED_OR_MALLOC, .sizes = {65536}, .synchronises = true,
     .prepare = prepare_transpose, .verify = verify_transpose},
    {0},
};
// clang-format on
