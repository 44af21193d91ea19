/* The rows of the benchmark: the loops that are timed, and the table that describes them. */
#include "tools/bench/bench.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(union word) };

static void repeat_put(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Put(t->local, t->words, MPI_INT64_T, t->target, t->start, t->words, MPI_INT64_T, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

#ifdef BENCH_FORTRAN
void bench_put_from_fortran(long times, void *local, int words, int target, MPI_Aint start, int window);

static void repeat_fortran_put(struct trial *t, long times)
{
    bench_put_from_fortran(times, t->local, t->words, t->target, t->start, MPI_Win_c2f(t->window));
}
#endif

static void repeat_get(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Get(t->local, t->words, MPI_INT64_T, t->target, t->start, t->words, MPI_INT64_T, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_add(struct trial *t, long times, MPI_Datatype type)
{
    for (long i = 0; i < times; i++) {
        MPI_Accumulate(t->local, t->words, type, t->target, t->start, t->words, type, MPI_SUM, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_accumulate(struct trial *t, long times)
{
    repeat_add(t, times, MPI_INT64_T);
}

static void repeat_sum(struct trial *t, long times)
{
    repeat_add(t, times, MPI_DOUBLE);
}

void repeat_fetch_and_op(struct trial *t, long times)
{
    const int64_t one = 1;
    int64_t seen, least = t->first;
    for (long i = 0; i < times; i++) {
        MPI_Fetch_and_op(&one, &seen, MPI_INT64_T, t->target, t->start, MPI_SUM, t->window);
        MPI_Win_flush(t->target, t->window);
        if (seen < least)
            t->wrong = true;
        least = seen + 1;
    }
}

static void repeat_compare_and_swap(struct trial *t, long times)
{
    int64_t seen, current = t->first;
    for (long i = 0; i < times; i++) {
        const int64_t next = current + 1;
        MPI_Compare_and_swap(&next, &current, &seen, MPI_INT64_T, t->target, t->start, t->window);
        MPI_Win_flush(t->target, t->window);
        if (seen != current)
            t->wrong = true;
        current = next;
    }
}

void repeat_many_puts(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        for (MPI_Aint k = 0; k < t->words; k++)
            MPI_Put(&t->local[k], 1, MPI_INT64_T, t->target, t->start + k * WORD, 1, MPI_INT64_T, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void repeat_strided(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Put(t->local, t->words, MPI_DOUBLE, t->target, t->start, 1, t->strided, t->window);
        MPI_Win_flush(t->target, t->window);
    }
}

static void put_one_word(const struct trial *t)
{
    MPI_Put(t->local, 1, MPI_INT64_T, t->target, t->start, 1, MPI_INT64_T, t->window);
}

void repeat_lock(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->target, 0, t->window);
        put_one_word(t);
        MPI_Win_unlock(t->target, t->window);
    }
}

static void repeat_locked_increment(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t->target, 0, t->window);
        MPI_Get(t->local, 1, MPI_INT64_T, t->target, t->start, 1, MPI_INT64_T, t->window);
        MPI_Win_flush(t->target, t->window);
        t->local->integer++;
        put_one_word(t);
        MPI_Win_unlock(t->target, t->window);
    }
}

static void repeat_fence(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        put_one_word(t);
        MPI_Win_fence(0, t->window);
    }
}

static void repeat_pscw(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        if (t->rank == 0) {
            MPI_Win_start(t->partner, 0, t->window);
            put_one_word(t);
            MPI_Win_complete(t->window);
        } else {
            MPI_Win_post(t->partner, 0, t->window);
            MPI_Win_wait(t->window);
        }
    }
}

/* Hops between the regions, so that remembering the last one does not help. */
static void repeat_scattered_put(struct trial *t, long times)
{
    enum { HOP = 7 }; /* shares no factor with the numbers of regions */
    MPI_Aint k = 0;
    for (long i = 0; i < times; i++) {
        MPI_Put(&t->local[k], 1, MPI_INT64_T, t->target, t->start + k * STRIDE * WORD, 1, MPI_INT64_T,
                t->window);
        MPI_Win_flush(t->target, t->window);
        k += k + HOP < t->words ? HOP : HOP - t->words;
    }
}

static void repeat_window(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_Win window;
        union word *base;
        MPI_Win_allocate((MPI_Aint)t->words * WORD, 1, MPI_INFO_NULL, t->comm, &base, &window);
        base->integer = i;
        MPI_Win_free(&window);
    }
}

/* Called through this, the fill of a buffer that is about to be freed cannot be left out. */
static void *(*volatile fill)(void *, int, size_t) = memset;

static void use_buffer(struct trial *t, char *buffer, size_t size, char value)
{
    if (!buffer || ((char *)fill(buffer, value, size))[0] != value)
        t->wrong = true;
}

static void repeat_alloc_mem(struct trial *t, long times)
{
    const MPI_Aint size = (MPI_Aint)t->words * WORD;
    for (long i = 0; i < times; i++) {
        char *buffer;
        MPI_Alloc_mem(size, MPI_INFO_NULL, &buffer);
        use_buffer(t, buffer, (size_t)size, (char)i);
        MPI_Free_mem(buffer);
    }
}

static void repeat_malloc(struct trial *t, long times)
{
    const size_t size = (size_t)t->words * WORD;
    for (long i = 0; i < times; i++) {
        char *buffer = malloc(size);
        use_buffer(t, buffer, size, (char)i);
        free(buffer);
    }
}

enum { EVERY_MEMORY = (1 << MEMORY_NONE) - 1, NO_MEMORY = 1 << MEMORY_NONE };
#define BUFFER_SIZES 64, 1 << 10, 16 << 10, 256 << 10, 512 << 10, 2 << 20, 16 << 20, 64 << 20

// clang-format off
#define FILE_ROW(how, where, size) \
    .traffic = TRAFFIC_RING, .effect = EFFECT_##how, .group = GROUP_FILES, .layout = LAYOUT_##where, \
    .memories = NO_MEMORY, .sizes = {size}

const struct row bench_rows[] = {
    {"resident", "the largest rank's resident memory, with one window in use", NULL,
     .traffic = TRAFFIC_RING, .memories = NO_MEMORY, .sizes = {8}},
    {"put", "put and flush", repeat_put,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {8, 1 << 20}, .sweeps = true},
#ifdef BENCH_FORTRAN
    {"fortran-put", "put and flush, through mpif.h", repeat_fortran_put,
     .effect = EFFECT_COPIES, .memories = 1 << MEMORY_ALLOCATED, .sizes = {8}},
#endif
    {"get", "get and flush", repeat_get,
     .effect = EFFECT_FETCHES, .memories = EVERY_MEMORY, .sizes = {8}, .sweeps = true},
    {"accumulate", "add one integer, and flush", repeat_accumulate,
     .effect = EFFECT_ADDS, .memories = EVERY_MEMORY, .sizes = {8}},
    {"fetch-and-op", "fetch and add, and flush", repeat_fetch_and_op,
     .effect = EFFECT_COUNTS, .memories = EVERY_MEMORY, .sizes = {8}},
    {"compare-and-swap", "a swap that succeeds, and flush", repeat_compare_and_swap,
     .effect = EFFECT_COUNTS, .memories = EVERY_MEMORY, .sizes = {8}},
    {"64-puts", "64 puts of 8 bytes, and one flush", repeat_many_puts,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {512}},
    {"lock", "exclusive lock, put and unlock", repeat_lock,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {8}, .synchronises = true},
    {"sum", "add an array of doubles, and flush", repeat_sum,
     .effect = EFFECT_ADDS, .memories = EVERY_MEMORY, .sizes = {65536}, .sweeps = true, .real = true},
    {"strided", "put doubles to every fourth place, and flush", repeat_strided,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {8192}, .real = true, .strided = true},
    {"fence", "every rank puts to the next, and fence", repeat_fence, .traffic = TRAFFIC_RING,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {8}, .synchronises = true},
    {"pscw", "start, put and complete, against post and wait", repeat_pscw, .traffic = TRAFFIC_PAIR,
     .effect = EFFECT_COPIES, .memories = EVERY_MEMORY, .sizes = {8}, .synchronises = true},
    {"window", "allocate a window, touch it and free it", repeat_window,
     .traffic = TRAFFIC_RING, .memories = NO_MEMORY, .sizes = {4096}},
    {"crowd-fetch-and-op", "every rank does fetch-and-op on one word of rank 0", repeat_fetch_and_op,
     .traffic = TRAFFIC_CROWD, .effect = EFFECT_COUNTS, .group = GROUP_ORIGINS, .memories = EVERY_MEMORY,
     .sizes = {8}},
    {"crowd-sum", "every rank adds to one array of rank 0", repeat_sum,
     .traffic = TRAFFIC_CROWD, .effect = EFFECT_ADDS, .group = GROUP_ORIGINS, .memories = EVERY_MEMORY,
     .sizes = {65536}, .real = true},
    {"crowd-lock", "every rank locks rank 0, gets, adds 1, puts and unlocks", repeat_locked_increment,
     .traffic = TRAFFIC_CROWD, .effect = EFFECT_COUNTS, .group = GROUP_ORIGINS, .memories = EVERY_MEMORY,
     .sizes = {8}, .synchronises = true},
    {"windows", "8-byte put and flush, while SIZE windows exist", repeat_put,
     .effect = EFFECT_COPIES, .measure = SIZE_WINDOWS, .group = GROUP_SCALING,
     .memories = 1 << MEMORY_ALLOCATED | 1 << MEMORY_MALLOC, .sizes = {10, 100, 1000}},
    {"attachments", "8-byte put and flush, to SIZE attached regions in turn", repeat_scattered_put,
     .effect = EFFECT_COPIES, .measure = SIZE_ATTACHMENTS, .group = GROUP_SCALING,
     .memories = 1 << MEMORY_DYNAMIC, .sizes = {10, 100, 1000}, .strided = true},
    {"alloc-mem", "MPI_Alloc_mem, fill and MPI_Free_mem", repeat_alloc_mem,
     .group = GROUP_BUFFERS, .memories = NO_MEMORY, .sizes = {BUFFER_SIZES}},
    {"malloc", "malloc, fill and free", repeat_malloc,
     .group = GROUP_BUFFERS, .memories = NO_MEMORY, .sizes = {BUFFER_SIZES}},
    {"write-contiguous", "every rank writes one block of a file, collectively", repeat_write_all,
     FILE_ROW(COPIES, CONTIGUOUS, 4 << 20)},
    {"read-contiguous", "the same read", repeat_read_all, FILE_ROW(FETCHES, CONTIGUOUS, 4 << 20)},
    {"write-subarray", "every rank writes its part of a 3-D array, in rows of 1 KiB", repeat_write_all,
     FILE_ROW(COPIES, SUBARRAY, 4 << 20)},
    {"read-subarray", "the same read", repeat_read_all, FILE_ROW(FETCHES, SUBARRAY, 4 << 20)},
    {"write-interleaved", "the ranks write blocks of 64 bytes in turn, collectively", repeat_write_all,
     FILE_ROW(COPIES, INTERLEAVED, 1 << 20)},
    {"read-interleaved", "the same read", repeat_read_all, FILE_ROW(FETCHES, INTERLEAVED, 1 << 20)},
    {"read-strided", "the same read, but each rank by itself", repeat_read, FILE_ROW(FETCHES, INTERLEAVED, 1 << 20)},
    {"append", "every rank writes a record at the shared pointer", repeat_append, FILE_ROW(COUNTS, SHARED, 64)},
    {"open", "open a file and close it", repeat_open, FILE_ROW(CHECKED_IN_LOOP, SHARED, 8)},
    {0},
};
// clang-format on
