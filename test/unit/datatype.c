/* Holds the datatype engine against the standard's definition, a plain list of scalars, on seeded random
 * types. */
#include <stdlib.h>
#include <string.h>

#include "mpi/core/status.h"
#include "mpi/datatype/cursor.h"
#include "mpi/datatype/object.h"
#include "test/unit/suite.h"

enum {
    SEEDS = 3000,
    MOST_SCALARS = 600,
    MOST_COUNT = 4,
    REACH = 1 << 16,
    MOST_BYTES = 16 * MOST_SCALARS * MOST_COUNT
};

static unsigned seed, state;

/* Check records every assertion that passes, which is too slow for inner loops. */
#define HOLD(condition)                                    \
    do {                                                   \
        if (!(condition))                                  \
            ck_abort_msg("seed %u: %s", seed, #condition); \
    } while (0)

static int pick(int least, int most)
{
    return least + rand_r(&state) % (most - least + 1);
}

struct map {
    MPI_Datatype handle;
    int count; /* over MOST_SCALARS if the type is too large to use */
    struct {
        long offset, size;
    } scalars[MOST_SCALARS];
    bool marked, covered;
    long lb, ub, low, high, true_lb, true_ub, size;
};

static void add_scalar(struct map *map, long offset, long size)
{
    if (map->count++ >= MOST_SCALARS)
        return;
    map->scalars[map->count - 1].offset = offset;
    map->scalars[map->count - 1].size = size;
}

static void mark(struct map *map, long lb, long ub)
{
    map->lb = map->marked && map->lb < lb ? map->lb : lb;
    map->ub = map->marked && map->ub > ub ? map->ub : ub;
    map->marked = true;
}

/* As in C, a type takes in the padding of those that it is made of. */
static void cover(struct map *map, long low, long high)
{
    map->low = map->covered && map->low < low ? map->low : low;
    map->high = map->covered && map->high > high ? map->high : high;
    map->covered = true;
}

static long extent_of(const struct map *map)
{
    return map->ub - map->lb;
}

static void add_copies(struct map *map, const struct map *old, long offset, long count)
{
    for (; count--; offset += extent_of(old)) {
        for (int i = 0; i < old->count; i++)
            add_scalar(map, offset + old->scalars[i].offset, old->scalars[i].size);
        if (old->marked)
            mark(map, offset + old->lb, offset + old->ub);
        if (old->count)
            cover(map, offset + old->lb, offset + old->ub);
    }
}

static void resize(struct map *map, long lb, long extent)
{
    map->marked = false;
    mark(map, lb, lb + extent);
}

static void measure(struct map *map)
{
    long alignment = 1;
    for (int i = 0; i < map->count; i++) {
        const long offset = map->scalars[i].offset, size = map->scalars[i].size;
        map->true_lb = i && map->true_lb < offset ? map->true_lb : offset;
        map->true_ub = i && map->true_ub > offset + size ? map->true_ub : offset + size;
        map->size += size;
        alignment = alignment > size ? alignment : size;
    }
    if (!map->marked) {
        cover(map, map->true_lb, map->true_ub);
        map->lb = map->low;
        map->ub = map->lb + (map->high - map->lb + alignment - 1) / alignment * alignment;
    }
}

static void make_predefined(struct map *map)
{
    static const struct {
        MPI_Datatype handle;
        long size, index_offset;
    } choices[] = {{MPI_CHAR, 1, 0},    {MPI_SHORT, 2, 0},      {MPI_INT, 4, 0},       {MPI_DOUBLE, 8, 0},
                   {MPI_REAL16, 16, 0}, {MPI_DOUBLE_INT, 8, 8}, {MPI_SHORT_INT, 2, 4}, {MPI_2INT, 4, 4}};
    const int choice = pick(0, 7);
    map->handle = choices[choice].handle;
    add_scalar(map, 0, choices[choice].size);
    if (choices[choice].index_offset)
        add_scalar(map, choices[choice].index_offset, 4);
}

static void make_vector(struct map *map, const struct map *old)
{
    const int count = pick(0, 9) ? pick(1, 4) : pick(0, 40), length = pick(0, 9) ? pick(1, 3) : 0;
    const bool in_bytes = pick(0, 1);
    const int stride = in_bytes ? pick(-20, 60) : pick(-3, 5);
    for (int i = 0; i < count; i++)
        add_copies(map, old, (long)i * stride * (in_bytes ? 1 : extent_of(old)), length);
    if (in_bytes)
        MPI_Type_create_hvector(count, length, stride, old->handle, &map->handle);
    else
        MPI_Type_vector_c(count, length, stride, old->handle, &map->handle);
}

/* The blocks often touch or are evenly spaced, which is where pieces merge. */
static void make_listed(struct map *map, const struct map *old, const struct map *other)
{
    enum { INDEXED, INDEXED_BLOCK, HINDEXED, HINDEXED_BLOCK, STRUCT };
    const int form = pick(INDEXED, STRUCT), count = pick(0, 3) ? pick(1, 4) : pick(0, 14), usual = pick(1, 2);
    int lengths[14], indices[14];
    MPI_Aint offsets[14];
    MPI_Datatype types[14];
    long next = pick(-2, 2);
    for (int i = 0; i < count; i++) {
        const struct map *type = form == STRUCT && pick(0, 1) ? other : old;
        const long unit = form >= HINDEXED ? 1 : extent_of(type);
        lengths[i] = form == INDEXED_BLOCK || form == HINDEXED_BLOCK || pick(0, 1) ? usual : pick(0, 3);
        offsets[i] = indices[i] = pick(0, 5) ? next : pick(-10, 30);
        types[i] = type->handle;
        add_copies(map, type, offsets[i] * unit, lengths[i]);
        next = offsets[i] + (lengths[i] + pick(0, 1)) * (form >= HINDEXED ? extent_of(type) : 1);
    }
    if (form == INDEXED)
        MPI_Type_indexed(count, lengths, indices, old->handle, &map->handle);
    else if (form == INDEXED_BLOCK)
        MPI_Type_create_indexed_block(count, usual, indices, old->handle, &map->handle);
    else if (form == HINDEXED)
        MPI_Type_create_hindexed(count, lengths, offsets, old->handle, &map->handle);
    else if (form == HINDEXED_BLOCK)
        MPI_Type_create_hindexed_block_c(count, usual, offsets, old->handle, &map->handle);
    else
        MPI_Type_create_struct(count, lengths, offsets, types, &map->handle);
}

/* Asks of each element of the whole array, in memory order, whether it belongs. */
static void make_array(struct map *map, const struct map *old)
{
    const bool distributed = pick(0, 1);
    const int dimensions = pick(1, 3), order = pick(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int sizes[3], subsizes[3], starts[3], kinds[3], arguments[3], blocks[3], grid[3], places[3];
    int elements = 1, processes = 1, rank = 0;
    for (int d = 0; d < dimensions; d++) {
        elements *= sizes[d] = pick(1, dimensions == 1 ? 20 : 6);
        subsizes[d] = pick(0, 15) ? pick(1, sizes[d]) : 0;
        starts[d] = pick(0, sizes[d] - subsizes[d]);
        kinds[d] = pick(MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC);
        processes *= grid[d] = kinds[d] == MPI_DISTRIBUTE_NONE ? 1 : pick(1, 3);
        places[d] = pick(0, grid[d] - 1);
        rank = rank * grid[d] + places[d];
        blocks[d] = kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
        arguments[d] = pick(0, 1) ? MPI_DISTRIBUTE_DFLT_DARG : (blocks[d] += pick(0, 2));
    }
    for (int element = 0; element < elements; element++) {
        bool belongs = true;
        for (int i = 0, rest = element; i < dimensions; i++) {
            const int d = order == MPI_ORDER_C ? dimensions - 1 - i : i, index = rest % sizes[d];
            rest /= sizes[d];
            belongs &= distributed ? index / blocks[d] % grid[d] == places[d]
                                   : index >= starts[d] && index < starts[d] + subsizes[d];
        }
        add_copies(map, old, element * extent_of(old), belongs);
    }
    resize(map, 0, elements * extent_of(old));
    if (distributed)
        MPI_Type_create_darray(processes, rank, dimensions, sizes, kinds, arguments, grid, order, old->handle,
                               &map->handle);
    else
        MPI_Type_create_subarray(dimensions, sizes, subsizes, starts, order, old->handle, &map->handle);
}

static void free_map(struct map *map)
{
    if ((uintptr_t)map->handle >= 4096)
        MPI_Type_free(&map->handle);
    free(map);
}

static void make_derived(struct map *map, const struct map *old, const struct map *other)
{
    const int form = pick(0, 9), count = pick(0, 5), lb = pick(-8, 8);
    const long extent = pick(0, 1) ? old->size : pick(-16, 48);
    if (form == 0) {
        add_copies(map, old, 0, count);
        MPI_Type_contiguous(count, old->handle, &map->handle);
    } else if (form == 1) {
        add_copies(map, old, 0, 1);
        MPI_Type_dup(old->handle, &map->handle);
    } else if (form == 2) {
        add_copies(map, old, 0, 1);
        resize(map, lb, extent);
        MPI_Type_create_resized(old->handle, lb, extent, &map->handle);
    } else if (form <= 4) {
        make_vector(map, old);
    } else if (form <= 8) {
        make_listed(map, old, other);
    } else {
        make_array(map, old);
    }
    MPI_Type_commit(&map->handle);
}

/* The types that it is made of are freed before it is used. */
static struct map *make_map(int depth)
{
    for (;;) {
        struct map *map = calloc(1, sizeof *map);
        if (depth) {
            struct map *old = make_map(depth - 1), *other = make_map(pick(0, depth - 1));
            make_derived(map, old, other);
            free_map(old);
            free_map(other);
        } else {
            make_predefined(map);
        }
        if (map->count <= MOST_SCALARS) {
            measure(map);
            if (labs(map->true_lb) + labs(map->true_ub) + MOST_COUNT * labs(extent_of(map)) < REACH)
                return map;
        }
        free_map(map);
    }
}

/* A random type and count, with the offset of each byte of its packed stream. */
struct sample {
    struct map *map;
    const struct datatype *type;
    size_t count, bytes;
    long offsets[MOST_BYTES], low, high;
};

static void make_sample(struct sample *sample)
{
    const struct map *map = sample->map = make_map(pick(0, 4));
    sample->count = pick(1, MOST_COUNT);
    HOLD(datatype_check(map->handle, sample->count, &sample->type) == MPI_SUCCESS);
    sample->bytes = 0;
    sample->low = sample->high = map->count ? map->scalars[0].offset : 0;
    for (long copy = 0; copy < (long)sample->count; copy++) {
        for (int i = 0; i < map->count; i++) {
            for (long byte = 0; byte < map->scalars[i].size; byte++) {
                const long offset = copy * extent_of(map) + map->scalars[i].offset + byte;
                sample->offsets[sample->bytes++] = offset;
                sample->low = offset < sample->low ? offset : sample->low;
                sample->high = offset >= sample->high ? offset + 1 : sample->high;
            }
        }
    }
}

static void check_bounds(const struct sample *sample)
{
    const struct map *map = sample->map;
    const struct datatype *type = sample->type;
    HOLD((long)type->size == map->size && type->lb == map->lb && type->extent == extent_of(map));
    HOLD(type->true_lb == map->true_lb && type->true_extent == map->true_ub - map->true_lb);
    bool dense = extent_of(map) == map->size;
    for (long i = 0; i < map->size; i++)
        dense &= sample->offsets[i] == map->true_lb + i;
    HOLD(dense || !type->dense);
    MPI_Aint low, high;
    datatype_span(type, sample->count, &low, &high);
    HOLD(!sample->bytes || (low == sample->low && high == sample->high));
}

static size_t pick_limit(void)
{
    return pick(0, 3) ? pick(1, pick(0, 1) ? 9 : 300) : SIZE_MAX;
}

static void check_runs(const struct sample *sample)
{
    struct datatype_cursor cursor;
    struct datatype_run run;
    cursor_start(&cursor, sample->type, sample->count);
    size_t position = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t most = pick_limit(); cursor_next(&cursor, most, &run); most = pick_limit()) {
            HOLD(run.count && run.length && run.count * run.length <= most);
            HOLD(position + run.count * run.length <= sample->bytes);
            for (long i = 0; i < (long)run.count; i++)
                for (long byte = 0; byte < (long)run.length; byte++)
                    HOLD(sample->offsets[position++] == run.offset + i * run.stride + byte);
        }
        HOLD(position == sample->bytes);
        cursor_seek(&cursor, position = pick(0, sample->bytes));
    }
}

static unsigned char noise[2 * REACH], actual[2 * REACH], expected[2 * REACH];

/* Clears the sample's span in both buffers, and a margin. Returns whether they were equal there. */
static bool compare_and_clear(const struct sample *sample)
{
    const long low = sample->low - 40 > -REACH ? sample->low - 40 : -REACH;
    const long high = sample->high + 40 < REACH ? sample->high + 40 : REACH;
    const bool equal = memcmp(actual + REACH + low, expected + REACH + low, high - low) == 0;
    memset(actual + REACH + low, 0, high - low);
    memset(expected + REACH + low, 0, high - low);
    return equal;
}

static void check_packing(const struct sample *sample)
{
    static unsigned char packed[MOST_BYTES];
    struct datatype_cursor cursor;
    cursor_start(&cursor, sample->type, sample->count);
    struct datatype_cursor copy = cursor;
    for (size_t done = 0; done < sample->bytes;)
        done += cursor_pack(&cursor, noise + REACH, packed + done, pick_limit());
    HOLD(cursor_pack(&cursor, noise + REACH, packed, 1) == 0);
    for (size_t i = 0; i < sample->bytes; i++) {
        HOLD(packed[i] == noise[REACH + sample->offsets[i]]);
        expected[REACH + sample->offsets[i]] = packed[i];
    }
    for (size_t done = 0; done < sample->bytes;)
        done += cursor_unpack(&copy, actual + REACH, packed + done, pick_limit());
    HOLD(compare_and_clear(sample));
}

static void check_run_copies(const struct sample *sample)
{
    static unsigned char packed[MOST_BYTES];
    struct datatype_cursor cursor;
    struct datatype_run run;
    for (cursor_start(&cursor, sample->type, sample->count); cursor_next(&cursor, SIZE_MAX, &run);) {
        run_gather(&run, noise + REACH, packed);
        run_scatter(&run, actual + REACH, packed);
    }
    for (size_t i = 0; i < sample->bytes; i++)
        expected[REACH + sample->offsets[i]] = noise[REACH + sample->offsets[i]];
    HOLD(compare_and_clear(sample));
}

static void check_copy(const struct sample *to, const struct sample *from)
{
    for (size_t i = 0; i < to->bytes && i < from->bytes; i++)
        expected[REACH + to->offsets[i]] = noise[REACH + from->offsets[i]];
    datatype_copy(actual + REACH, to->count, to->type, noise + REACH, from->count, from->type);
    HOLD(compare_and_clear(to));
}

/* The scalars that the samples use keep their size in external32, so each is only reversed. */
static void check_signature(const struct sample *sample)
{
    static unsigned char packed[MOST_BYTES];
    const struct map *map = sample->map;
    MPI_Aint position = 0;
    MPI_Pack_external("external32", noise + REACH, sample->count, map->handle, packed, sizeof packed,
                      &position);
    HOLD(position == (MPI_Aint)sample->bytes);
    long done = 0;
    for (int scalar = 0; done < position; scalar++) {
        const long size = map->scalars[scalar % map->count].size;
        for (long i = 0; i < size; i++) {
            const long offset = REACH + sample->offsets[done + i];
            HOLD(packed[done + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? i : size - 1 - i)] == noise[offset]);
            expected[offset] = noise[offset];
        }
        MPI_Status status;
        int elements;
        MPI_Status_set_elements(&status, map->handle, scalar);
        HOLD(status_bytes(&status) == done);
        status_set_bytes(&status, done + 1);
        MPI_Get_elements(&status, map->handle, &elements);
        HOLD(elements == (size == 1 ? scalar + 1 : MPI_UNDEFINED));
        done += size;
    }
    position = 0;
    MPI_Unpack_external("external32", packed, done, &position, actual + REACH, sample->count, map->handle);
    HOLD(position == done && compare_and_clear(sample));
}

START_TEST(random_types)
{
    static struct sample first, second;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = pick(1, 255);
    for (seed = 0; seed < SEEDS; seed++) {
        state = seed;
        make_sample(&first);
        make_sample(&second);
        check_bounds(&first);
        check_runs(&first);
        check_packing(&first);
        check_run_copies(&first);
        check_copy(&first, &second);
        check_copy(&second, &second);
        check_signature(&first);
        free_map(first.map);
        free_map(second.map);
    }
}
END_TEST

/* Commits and frees the type. */
static void expect_one_run(MPI_Datatype handle, size_t count, struct datatype_run wanted)
{
    const struct datatype *type;
    struct datatype_cursor cursor;
    struct datatype_run run;
    MPI_Type_commit(&handle);
    ck_assert_int_eq(datatype_check(handle, count, &type), MPI_SUCCESS);
    ck_assert_uint_eq(type->piece_count, 1);
    cursor_start(&cursor, type, count);
    ck_assert(cursor_next(&cursor, SIZE_MAX, &run));
    ck_assert(run.offset == wanted.offset && run.length == wanted.length && run.count == wanted.count);
    ck_assert(run.count == 1 ? type->dense : run.stride == wanted.stride);
    ck_assert(!cursor_next(&cursor, SIZE_MAX, &run));
    MPI_Type_free(&handle);
}

START_TEST(regular_types_are_one_run)
{
    const size_t huge = (size_t)1 << 40;
    MPI_Datatype type;
    MPI_Type_vector_c(huge, 2, 4, MPI_DOUBLE, &type);
    expect_one_run(type, 1, (struct datatype_run){0, 32, 16, huge});
    MPI_Type_vector_c(huge, 3, 3, MPI_INT, &type);
    expect_one_run(type, 2, (struct datatype_run){0, 0, 24 * huge, 1});
    MPI_Type_create_resized(MPI_INT, 0, 12, &type);
    expect_one_run(type, huge, (struct datatype_run){0, 12, 4, huge});
    MPI_Type_indexed(4, (int[]){2, 1, 1, 2}, (int[]){1, 6, 7, 11}, MPI_INT, &type);
    expect_one_run(type, 1, (struct datatype_run){4, 20, 8, 3});
    MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){8, 16}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT},
                           &type);
    expect_one_run(type, 5, (struct datatype_run){8, 0, 80, 1});
    MPI_Type_create_subarray(3, (int[]){9, 8, 7}, (int[]){9, 8, 1}, (int[]){0, 0, 2}, MPI_ORDER_C, MPI_INT,
                             &type);
    expect_one_run(type, 3, (struct datatype_run){8, 28, 4, 216});
}
END_TEST

/* Level n adds byte n * (n + 1) / 2 % PERIOD, so that no level folds into the next. */
START_TEST(nesting_has_no_limit)
{
    enum { DEPTH = 100000, PERIOD = 251 };
    static unsigned char bytes[PERIOD], packed[DEPTH];
    for (int i = 0; i < PERIOD; i++)
        bytes[i] = i;
    MPI_Datatype handle;
    MPI_Type_dup(MPI_BYTE, &handle);
    for (long level = 1; level < DEPTH; level++) {
        MPI_Datatype inner = handle;
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){level * (level + 1) / 2 % PERIOD, 0},
                               (MPI_Datatype[]){MPI_BYTE, inner}, &handle);
        MPI_Type_free(&inner);
    }
    MPI_Type_commit(&handle);
    const struct datatype *type;
    ck_assert_int_eq(datatype_check(handle, 1, &type), MPI_SUCCESS);
    datatype_copy(packed, DEPTH, datatype_named(MPI_BYTE), bytes, 1, type);
    for (long level = 0; level < DEPTH; level++)
        HOLD(packed[DEPTH - 1 - level] == level * (level + 1) / 2 % PERIOD);
    MPI_Type_free(&handle);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("layouts");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, random_types);
    tcase_add_test(tests, regular_types_are_one_run);
    tcase_add_test(tests, nesting_has_no_limit);
    return run_cases("datatype", tests);
}
