/* Windows over every kind of memory and epochs of every mode, for the RMA tests. The helpers are
 * race-free in the separate memory model too: a rank touches its own part only under a lock. */
#ifndef ORIEL_TEST_WINDOW_H
#define ORIEL_TEST_WINDOW_H

#include "../expect.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Under MIXED and DYNAMIC_MIXED, ranks take turns to bring MPI_Alloc_mem and malloc memory. */
enum memory {
    ALLOCATED,
    SHARED,
    ALLOC_MEM,
    HEAP,
    STACK,
    STATIC,
    MIXED,
    DYNAMIC_ALLOC_MEM,
    DYNAMIC_HEAP,
    DYNAMIC_MIXED,
    MEMORIES
};
static const char *const memory_names[MEMORIES] = {
    "allocated", "shared", "MPI_Alloc_mem",         "malloc",         "stack",
    "static",    "mixed",  "dynamic MPI_Alloc_mem", "dynamic malloc", "dynamic mixed"};

enum mode { FENCE, PSCW, LOCK_SHARED, LOCK_EXCLUSIVE, LOCK_ALL, MODES };
static const char *const mode_names[MODES] = {"fence", "post and start", "shared lock", "exclusive lock",
                                              "lock_all"};

/* The most that a window on the stack or in static memory holds. */
enum { FIXED_BYTES = 5 << 18 };

struct window {
    MPI_Win win;
    MPI_Comm comm; /* of a shared window: the ranks of this node */
    int rank, ranks, next, previous;
    enum memory memory;
    enum mode mode; /* of the latest epoch */
    void *base;
    size_t bytes;
    MPI_Aint *starts; /* the displacement of each rank's first byte */
};

#define EXPECT_IN(w, condition, format, ...) \
    EXPECT(condition, "%s memory, %s: " format, memory_names[(w)->memory], mode_names[(w)->mode], __VA_ARGS__)

static inline void *zeroed(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    EXPECT(memory, "no memory for %zu bytes", bytes);
    return memory;
}

static inline double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void nap(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Well-spread bits that depend on the argument alone. */
static inline uint64_t scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 31) * 0xd6e8feb86659fd93U;
    return value ^ value >> 32;
}

static inline void tell(MPI_Comm comm, int peer)
{
    MPI_Send(NULL, 0, MPI_BYTE, peer, 0, comm);
}

static inline void hear(MPI_Comm comm, int peer)
{
    MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, comm, MPI_STATUS_IGNORE);
}

/* The caller frees the group. */
static inline MPI_Group group_of(MPI_Comm comm, int count, const int members[])
{
    MPI_Group all, some;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, count, members, &some);
    MPI_Group_free(&all);
    return some;
}

static inline MPI_Comm node_of(MPI_Comm comm)
{
    MPI_Comm node;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return node;
}

static inline bool is_dynamic(enum memory memory)
{
    return memory >= DYNAMIC_ALLOC_MEM;
}

static inline bool is_passive(enum mode mode)
{
    return mode >= LOCK_SHARED;
}

static inline bool window_uses_alloc_mem(const struct window *w)
{
    if (w->memory == MIXED || w->memory == DYNAMIC_MIXED)
        return w->rank % 2 == 0;
    return w->memory == ALLOC_MEM || w->memory == DYNAMIC_ALLOC_MEM;
}

/* Brackets a rank's loads and stores of its own part, outside any epoch. The release is collective. */
static inline void *window_hold(const struct window *w)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w->rank, 0, w->win);
    return w->base;
}

static inline void window_release(const struct window *w)
{
    MPI_Win_unlock(w->rank, w->win);
    MPI_Barrier(w->comm);
}

/* The hint mpi_accumulate_granularity, or MPI_INFO_NULL for NULL. */
static inline MPI_Info granularity_hint(const char *value)
{
    MPI_Info info = MPI_INFO_NULL;
    if (value) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "mpi_accumulate_granularity", value);
    }
    return info;
}

/* Makes a zeroed window. STACK and STATIC use the memory at `fixed`. */
static inline struct window window_open_hinted(MPI_Comm comm, enum memory memory, size_t bytes, int unit,
                                               void *fixed, const char *granularity)
{
    MPI_Info info = granularity_hint(granularity);
    struct window w = {.comm = memory == SHARED ? node_of(comm) : comm, .memory = memory, .bytes = bytes};
    MPI_Comm_rank(w.comm, &w.rank);
    MPI_Comm_size(w.comm, &w.ranks);
    w.next = (w.rank + 1) % w.ranks;
    w.previous = (w.rank + w.ranks - 1) % w.ranks;
    w.starts = zeroed((size_t)w.ranks * sizeof *w.starts);

    if (memory == ALLOCATED) {
        MPI_Win_allocate((MPI_Aint)bytes, unit, info, w.comm, &w.base, &w.win);
    } else if (memory == SHARED) {
        MPI_Win_allocate_shared((MPI_Aint)bytes, unit, info, w.comm, &w.base, &w.win);
    } else {
        if (window_uses_alloc_mem(&w))
            MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &w.base);
        else
            w.base = memory == STACK || memory == STATIC ? fixed : zeroed(bytes);
        if (is_dynamic(memory)) {
            MPI_Aint start;
            MPI_Win_create_dynamic(info, w.comm, &w.win);
            MPI_Win_attach(w.win, w.base, (MPI_Aint)bytes);
            MPI_Get_address(w.base, &start);
            MPI_Allgather(&start, 1, MPI_AINT, w.starts, 1, MPI_AINT, w.comm);
        } else {
            MPI_Win_create(w.base, (MPI_Aint)bytes, unit, info, w.comm, &w.win);
        }
    }
    if (granularity)
        MPI_Info_free(&info);
    window_hold(&w);
    if (bytes && w.base)
        memset(w.base, 0, bytes);
    window_release(&w);
    return w;
}

static inline struct window window_open_on(MPI_Comm comm, enum memory memory, size_t bytes, int unit,
                                           void *fixed)
{
    return window_open_hinted(comm, memory, bytes, unit, fixed, NULL);
}

static inline struct window window_open(enum memory memory, size_t bytes)
{
    return window_open_on(MPI_COMM_WORLD, memory, bytes, 1, NULL);
}

/* Null except under ThreadSanitizer. No macro tells that from mpicc --check. */
__attribute__((weak)) void AnnotateBenignRaceSized(const char *file, int line, const volatile void *base,
                                                   size_t bytes, const char *why);

/* A rank's accesses to its window are often ordered against its helper thread's only by way of another
 * process, which ThreadSanitizer cannot see. The tests check the values instead. */
static inline void window_exempt(const struct window *w)
{
    if (AnnotateBenignRaceSized)
        AnnotateBenignRaceSized(__FILE__, __LINE__, w->base, w->bytes, "a window");
}

static inline void window_close(struct window *w)
{
    MPI_Win_free(&w->win);
    EXPECT(w->win == MPI_WIN_NULL, "MPI_Win_free left the handle set");
    if (w->memory == SHARED)
        MPI_Comm_free(&w->comm);
    else if (window_uses_alloc_mem(w))
        MPI_Free_mem(w->base);
    else if (w->memory != ALLOCATED && w->memory != STACK && w->memory != STATIC)
        free(w->base);
    free(w->starts);
}

/* The displacement of a byte of the target's part, in a window whose unit is 1. */
static inline MPI_Aint window_at(const struct window *w, int target, size_t offset)
{
    return MPI_Aint_add(w->starts[target], (MPI_Aint)offset);
}

static inline void on_every_memory(size_t bytes, void (*test)(struct window *))
{
    static _Alignas(16) char in_static[FIXED_BYTES];
    _Alignas(16) char on_stack[FIXED_BYTES];
    EXPECT(bytes <= FIXED_BYTES, "%zu bytes do not fit on the stack", bytes);
    for (enum memory memory = 0; memory < MEMORIES; memory++) {
        void *fixed = memory == STACK ? on_stack : in_static;
        struct window w = window_open_on(MPI_COMM_WORLD, memory, bytes, 1, fixed);
        test(&w);
        window_close(&w);
    }
}

/* For longer tests: one memory for each way in which a target is reached. */
static inline void on_main_memories(size_t bytes, void (*test)(struct window *))
{
    static const enum memory memories[] = {ALLOCATED, HEAP, DYNAMIC_MIXED};
    for (int i = 0; i < LENGTH(memories); i++) {
        struct window w = window_open(memories[i], bytes);
        test(&w);
        window_close(&w);
    }
}

/* Collective. Gives each rank access to the target that it names. */
static inline void epoch_open(struct window *w, enum mode mode, int target)
{
    w->mode = mode;
    if (mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, w->win);
    } else if (mode == PSCW) {
        MPI_Group all;
        MPI_Win_get_group(w->win, &all);
        MPI_Win_post(all, 0, w->win);
        MPI_Win_start(all, 0, w->win);
        MPI_Group_free(&all);
    } else if (mode == LOCK_ALL) {
        MPI_Win_lock_all(0, w->win);
    } else {
        MPI_Win_lock(mode == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, w->win);
    }
}

/* Collective. On return, every rank's operations are complete. */
static inline void epoch_close(const struct window *w, int target)
{
    if (w->mode == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    } else if (w->mode == PSCW) {
        MPI_Win_complete(w->win);
        MPI_Win_wait(w->win);
    } else if (w->mode == LOCK_ALL) {
        MPI_Win_unlock_all(w->win);
    } else {
        MPI_Win_unlock(target, w->win);
    }
    MPI_Barrier(w->comm);
}

static inline void expect_bytes(const struct window *w, const char *what, const void *actual,
                                const void *expected, size_t bytes)
{
    const unsigned char *got = actual, *wanted = expected;
    if (memcmp(got, wanted, bytes) == 0)
        return;
    for (size_t i = 0; i < bytes; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it cannot read an int's bytes
        EXPECT_IN(w, got[i] == wanted[i], "%s: byte %zu of %zu is %#x, not %#x", what, i, bytes, got[i],
                  wanted[i]);
}

/* Collective. These write and check a rank's whole part. */
static inline void window_fill(const struct window *w, const void *image)
{
    memcpy(window_hold(w), image, w->bytes);
    window_release(w);
}

static inline void window_expect(const struct window *w, const char *what, const void *image)
{
    expect_bytes(w, what, window_hold(w), image, w->bytes);
    window_release(w);
}

#endif
