/* Window memory: empty parts, unequal units, alignment, the layout of shared windows, and freeing. */
/* ranks: 3 */
#include "window.h"

/* Only the owner exposes memory; -1 means that nobody does. */
static void sparse_window(enum memory memory, int owner)
{
    const int value = rank + 1, empty = (owner + 1) % ranks;
    int untouched = -5;
    struct window w = window_open(memory, rank == owner ? sizeof(int) : 0);
    for (enum mode mode = 0; mode < MODES; mode++) {
        epoch_open(&w, mode, empty);
        MPI_Put(&value, 0, MPI_INT, empty, 0, 0, MPI_INT, w.win);
        MPI_Get(&untouched, 0, MPI_INT, empty, 0, 0, MPI_INT, w.win);
        MPI_Accumulate(&value, 0, MPI_INT, empty, 0, 0, MPI_INT, MPI_SUM, w.win);
        epoch_close(&w, empty);
    }
    EXPECT_EQUAL(untouched, -5);
    epoch_open(&w, FENCE, owner);
    MPI_Accumulate(&value, 1, MPI_INT, owner < 0 ? MPI_PROC_NULL : owner, 0, 1, MPI_INT, MPI_SUM, w.win);
    epoch_close(&w, owner);
    if (rank == owner)
        EXPECT_EQUAL(*(int *)w.base, ranks * (ranks + 1) / 2);
    window_close(&w);
}

/* The target's unit applies. The windows come from the large-count calls. */
static void unequal_units(enum memory memory)
{
    enum { CELLS = 5 };
    MPI_Comm comm = memory == SHARED ? node_of(MPI_COMM_WORLD) : MPI_COMM_WORLD;
    int me, members;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &members);
    const int unit = 1 + 5 * me, next = (me + 1) % members;
    const MPI_Aint bytes = (MPI_Aint)CELLS * unit;
    char *own = zeroed((size_t)bytes), *base = own, mark = 'x';
    MPI_Win win;
    if (memory == SHARED)
        MPI_Win_allocate_shared_c(bytes, unit, MPI_INFO_NULL, comm, &base, &win);
    else if (memory == ALLOCATED)
        MPI_Win_allocate_c(bytes, unit, MPI_INFO_NULL, comm, &base, &win);
    else
        MPI_Win_create_c(base, bytes, unit, MPI_INFO_NULL, comm, &win);
    memset(base, 0, (size_t)bytes);
    MPI_Win_fence(0, win);
    MPI_Put(&mark, 1, MPI_CHAR, next, CELLS - 1, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < bytes; i++)
        EXPECT_EQUAL(base[i], i == (CELLS - 1) * unit ? mark : 0);
    MPI_Win_free(&win);
    free(own);
    if (memory == SHARED)
        MPI_Comm_free(&comm);
}

static void expect_aligned(void *base, size_t bytes, size_t alignment, const char *call)
{
    EXPECT((uintptr_t)base % alignment == 0, "%s gave %p, which is no multiple of %zu", call, base,
           alignment);
    memset(base, 1, bytes);
}

/* Ranks ask for odd, unequal sizes. Without the key, memory suits every predefined type. */
static void alignment(MPI_Comm node, const char *wanted)
{
    const size_t bytes = 37 + 4 * (size_t)rank;
    const size_t multiple = wanted ? strtoul(wanted, NULL, 10) : _Alignof(long double);
    MPI_Info info;
    MPI_Win win;
    void *base;
    int me;
    MPI_Comm_rank(node, &me);
    MPI_Info_create(&info);
    if (wanted)
        MPI_Info_set(info, "mpi_minimum_memory_alignment", wanted);

    MPI_Alloc_mem((MPI_Aint)bytes, info, &base);
    expect_aligned(base, bytes, multiple, "MPI_Alloc_mem");
    MPI_Free_mem(base);
    MPI_Win_allocate((MPI_Aint)bytes, 1, info, MPI_COMM_WORLD, &base, &win);
    expect_aligned(base, bytes, multiple, "MPI_Win_allocate");
    MPI_Win_free(&win);
    MPI_Win_allocate_shared((MPI_Aint)bytes, 1, info, node, &base, &win);
    expect_aligned(base, bytes, me == 0 ? multiple : 1, "MPI_Win_allocate_shared");
    MPI_Win_free(&win);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared((MPI_Aint)bytes, 1, info, node, &base, &win);
    expect_aligned(base, bytes, multiple, "MPI_Win_allocate_shared with gaps");
    MPI_Win_free(&win);
    MPI_Info_free(&info);
}

/* Rank r of the node brings r + extra ints, so the first part is empty when extra is 0. */
static void shared_layout(MPI_Comm node, int extra, bool contiguous)
{
    int me, members, unit, *base, *part, *end = NULL, *first = NULL;
    MPI_Aint bytes, wide_unit;
    MPI_Info info;
    MPI_Win win;
    MPI_Comm_rank(node, &me);
    MPI_Comm_size(node, &members);
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", contiguous ? "false" : "true");
    MPI_Win_allocate_shared((me + extra) * (MPI_Aint)sizeof(int), me + 1, info, node, &base, &win);
    MPI_Info_free(&info);

    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < me + extra; i++)
        base[i] = 100 * me + i;
    MPI_Win_sync(win);
    MPI_Barrier(node);
    MPI_Win_sync(win);
    for (int owner = extra ? 0 : 1; owner < members; owner++) {
        MPI_Win_shared_query_c(win, owner, &bytes, &wide_unit, &part);
        EXPECT_EQUAL(bytes, (size_t)(owner + extra) * sizeof(int));
        EXPECT_EQUAL(wide_unit, owner + 1);
        EXPECT(owner != me || part == base, "the query and the allocation disagree");
        EXPECT(!contiguous || !end || part == end, "part %d does not follow the one before", owner);
        for (int i = 0; i < owner + extra; i++)
            EXPECT_EQUAL(part[i], 100 * owner + i);
        first = first ? first : part;
        end = part + owner + extra;
    }
    MPI_Win_unlock_all(win);

    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &part);
    EXPECT_EQUAL(bytes, first ? sizeof(int) : 0);
    EXPECT(!first || (part == first && unit == 2 - extra), "MPI_PROC_NULL did not give the first part");
    MPI_Win_free(&win);
}

/* Other windows answer the query too: with the real memory, or with size 0. */
static void query_any_window(struct window *w)
{
    if (is_dynamic(w->memory))
        return;
    window_fill(w, (long[]){50 + w->rank});
    MPI_Win_lock_all(0, w->win);
    MPI_Win_sync(w->win);
    for (int asked = 0; asked <= w->ranks; asked++) {
        const int owner = asked % w->ranks; /* MPI_PROC_NULL means rank 0, even where that is out of reach */
        MPI_Aint bytes;
        int unit;
        long *part;
        MPI_Win_shared_query(w->win, asked < w->ranks ? asked : MPI_PROC_NULL, &bytes, &unit, &part);
        EXPECT_IN(w, bytes == 0 || (bytes == sizeof(long) && unit == 1 && *part == 50 + owner),
                  "the query of rank %d gave %ld bytes that are not its part", owner, (long)bytes);
    }
    MPI_Win_unlock_all(w->win);
}

/* No rank leaves MPI_Win_free while a late origin can still reach it, and its memory stays its own. */
static void free_waits_for_origins(enum memory memory)
{
    struct window w = window_open(memory, 2 * sizeof(long));
    const long late = 77, *cells = w.base;
    window_fill(&w, (long[]){1, 2});
    if (rank == 0) {
        nap(10);
        for (int target = 0; target < ranks; target++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, w.win);
            MPI_Put(&late, 1, MPI_LONG, target, window_at(&w, target, 0), 1, MPI_LONG, w.win);
            MPI_Win_unlock(target, w.win);
        }
    }
    MPI_Win_free(&w.win);
    EXPECT_IN(&w, cells[0] == late && cells[1] == 2, "holds %ld and %ld once freed", cells[0], cells[1]);

    /* The memory is attached nowhere any more, so a new window takes it. */
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    MPI_Win_attach(w.win, w.base, (MPI_Aint)w.bytes);
    window_close(&w);
}

/* A window over the middle of a block from MPI_Alloc_mem, at an odd address. */
static void inside_a_block(void)
{
    enum { BLOCK = 3 << 12, SKIP = 5001 };
    char *block;
    MPI_Alloc_mem(BLOCK, MPI_INFO_NULL, &block);
    memset(block, 0, BLOCK);
    struct window w = window_open_on(MPI_COMM_WORLD, STATIC, 3, 1, block + SKIP);
    epoch_open(&w, FENCE, w.next);
    MPI_Put("abc", 3, MPI_CHAR, w.next, 0, 3, MPI_CHAR, w.win);
    epoch_close(&w, w.next);
    window_close(&w);
    for (int i = 0; i < BLOCK; i++)
        EXPECT_EQUAL(block[i], i >= SKIP && i < SKIP + 3 ? 'a' + i - SKIP : 0);
    MPI_Free_mem(block);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    for (int owner = -1; owner < ranks; owner++) {
        sparse_window(ALLOCATED, owner);
        sparse_window(MIXED, owner);
    }
    unequal_units(ALLOCATED);
    unequal_units(SHARED);
    unequal_units(HEAP);
    alignment(node, NULL);
    alignment(node, "4096");
    alignment(node, "2097152");
    for (int variant = 0; variant < 4; variant++)
        shared_layout(node, variant % 2, variant / 2);
    on_every_memory(sizeof(long), query_any_window);
    free_waits_for_origins(MIXED);
    free_waits_for_origins(DYNAMIC_MIXED);
    inside_a_block();
    MPI_Comm_free(&node);
    return test_finish();
}
