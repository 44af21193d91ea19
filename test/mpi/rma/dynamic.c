/* Dynamic windows: many regions, regions that come and go at one address, and address arithmetic. */
/* ranks: 3 */
#include "window.h"

#include <sys/mman.h>

enum { REGIONS = 600, LONGS = 6 };

static long slab[REGIONS][LONGS], *regions[REGIONS];
static MPI_Aint mine[REGIONS], theirs[REGIONS];

static void exchange_addresses(const struct window *w, int count)
{
    for (int i = 0; i < count; i++)
        MPI_Get_address(regions[i], &mine[i]);
    MPI_Sendrecv(mine, count, MPI_AINT, w->previous, 0, theirs, count, MPI_AINT, w->next, 0, w->comm,
                 MPI_STATUS_IGNORE);
}

/* Puts to the first half of each of the neighbour's regions, and accumulates into the second. */
static void write_and_verify(struct window *w, int count, long salt)
{
    enum { HALF = LONGS / 2 };
    static long values[REGIONS][LONGS];
    exchange_addresses(w, count);
    epoch_open(w, LOCK_SHARED, w->next);
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < LONGS; k++)
            values[i][k] = salt + (long)i * LONGS + k;
        MPI_Put(values[i], HALF, MPI_LONG, w->next, theirs[i], HALF, MPI_LONG, w->win);
        MPI_Accumulate(values[i] + HALF, HALF, MPI_LONG, w->next,
                       MPI_Aint_add(theirs[i], HALF * sizeof(long)), HALF, MPI_LONG, MPI_REPLACE, w->win);
    }
    epoch_close(w, w->next);
    window_hold(w);
    for (int i = 0; i < count; i++)
        expect_bytes(w, "a region", regions[i], values[i], sizeof values[i]);
    window_release(w);
}

/* Kinds take turns: static neighbours that touch, malloc, and MPI_Alloc_mem. Ranks differ in which. */
static void attach(const struct window *w, int i, int kind)
{
    if (kind % 3 == 2)
        MPI_Alloc_mem(sizeof slab[i], MPI_INFO_NULL, &regions[i]);
    else
        regions[i] = kind % 3 ? zeroed(9000) : slab[i];
    MPI_Win_attach(w->win, regions[i], sizeof slab[i]);
}

static void detach(const struct window *w, int i, int kind)
{
    MPI_Win_detach(w->win, regions[i]);
    if (kind % 3 == 2)
        MPI_Free_mem(regions[i]);
    else if (kind % 3)
        free(regions[i]);
}

static void many_regions(struct window *w)
{
    for (int i = 0; i < REGIONS; i++)
        attach(w, i, i / 4 + rank);
    write_and_verify(w, REGIONS, 100000);
    for (int i = 0; i < REGIONS; i += 3) {
        detach(w, i, i / 4 + rank);
        attach(w, i, i / 4 + rank + 1);
    }
    write_and_verify(w, REGIONS, 200000);
    for (int i = 0; i < REGIONS; i++)
        detach(w, i, i / 4 + rank + (i % 3 == 0));
}

/* New pages at an old address must not be reached through anything remembered of the old ones. */
static void same_address_new_pages(struct window *w)
{
    enum { MAPPED = 1 << 16 };
    void *at = NULL;
    for (long round = 1; round <= 10; round++) {
        at = mmap(at, MAPPED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1,
                  0);
        EXPECT(at != MAP_FAILED, "mmap failed");
        regions[0] = (long *)at + (round % 2 ? 0 : 1000); /* beyond what the round before attached */
        MPI_Win_attach(w->win, at, round % 2 ? 100 : MAPPED);
        write_and_verify(w, 1, 1000 * round);
        MPI_Win_detach(w->win, at);

        struct window fixed = window_open_on(MPI_COMM_WORLD, STATIC, MAPPED, 1, at);
        epoch_open(&fixed, FENCE, fixed.next);
        MPI_Put(&round, 1, MPI_LONG, fixed.next, 0, 1, MPI_LONG, fixed.win);
        epoch_close(&fixed, fixed.next);
        EXPECT_EQUAL(*(long *)at, round);
        window_close(&fixed);

        MPI_Alloc_mem(round % 3 ? 64 : 4 << 20, MPI_INFO_NULL, &regions[0]);
        MPI_Win_attach(w->win, regions[0], 64);
        write_and_verify(w, 1, -1000 * round);
        detach(w, 0, 2);
    }
    munmap(at, MAPPED);
}

/* Attach and detach are local: they work inside an epoch, while others use the rank's other regions. */
static void come_and_go_within_an_epoch(struct window *w)
{
    enum { ROUNDS = 50 };
    const long one = 1;
    epoch_open(w, LOCK_ALL, w->next);
    for (long round = 0; round < ROUNDS; round++) {
        long got = -1;
        regions[0] = zeroed(sizeof(long));
        MPI_Win_attach(w->win, regions[0], sizeof(long));
        exchange_addresses(w, 1);
        MPI_Accumulate(&round, 1, MPI_LONG, w->next, theirs[0], 1, MPI_LONG, MPI_REPLACE, w->win);
        MPI_Fetch_and_op(NULL, &got, MPI_LONG, w->next, theirs[0], MPI_NO_OP, w->win);
        MPI_Win_flush(w->next, w->win);
        EXPECT_EQUAL(got, round);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, w->next, 1, NULL, 0, MPI_BYTE, w->previous, 1, w->comm,
                     MPI_STATUS_IGNORE);
        MPI_Accumulate(&one, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, MPI_SUM, w->win);
        detach(w, 0, 1);
    }
    epoch_close(w, w->next);
    window_expect(w, "the region that stayed", (long[]){ROUNDS});
}

/* What a rank remembers of a mapped region, its own too, ends with the region and with its last byte. */
static void mapped_region_shrinks(struct window *w)
{
    long value = 0;
    MPI_Alloc_mem(LONGS * sizeof(long), MPI_INFO_NULL, &regions[0]);
    exchange_addresses(w, 1);
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_RETURN);
    for (int longs = LONGS; longs > 0; longs -= 2) {
        MPI_Win_attach(w->win, regions[0], longs * (MPI_Aint)sizeof(long));
        MPI_Barrier(w->comm);
        MPI_Win_lock_all(0, w->win);
        for (int i = 0; i < 2 * (LONGS + 1); i++) {
            const int to = i % 2 ? rank : w->next, index = i / 2;
            const MPI_Aint at = (i % 2 ? mine[0] : theirs[0]) + index * (MPI_Aint)sizeof(long);
            int class;
            const int early = MPI_Get(&value, 1, MPI_LONG, to, at, 1, MPI_LONG, w->win);
            const int late = MPI_Win_flush(to, w->win); /* where weak mode finds it */
            MPI_Error_class(early ? early : late, &class);
            EXPECT_EQUAL(class, index < longs ? MPI_SUCCESS : MPI_ERR_RMA_RANGE);
        }
        MPI_Win_unlock_all(w->win);
        MPI_Barrier(w->comm);
        MPI_Win_detach(w->win, regions[0]);
    }
    MPI_Win_set_errhandler(w->win, MPI_ERRORS_ARE_FATAL);
    MPI_Free_mem(regions[0]);
}

/* The address may stand in the datatype, in the displacement, or be split so that the latter is negative. */
static void addresses_in_types(struct window *w)
{
    const MPI_Aint there = window_at(w, w->next, 0), in_type[] = {there, MPI_Aint_add(there, 4096)};
    for (long i = 0; i < LENGTH(in_type); i++) {
        const long value = 300 + i;
        MPI_Datatype absolute;
        MPI_Type_create_hindexed_block(1, 1, &in_type[i], MPI_LONG, &absolute);
        MPI_Type_commit(&absolute);
        epoch_open(w, FENCE, w->next);
        MPI_Put(&value, 1, MPI_LONG, w->next, MPI_Aint_diff(there, in_type[i]), 1, absolute, w->win);
        epoch_close(w, w->next);
        window_expect(w, "an address in a type", &value);
        MPI_Type_free(&absolute);
    }
    EXPECT_EQUAL(MPI_Aint_add(INTPTR_MAX, 1), INTPTR_MIN);
    EXPECT_EQUAL(MPI_Aint_diff(INTPTR_MIN, INTPTR_MAX), 1);
    EXPECT_EQUAL(MPI_Aint_add(-8, 24), 16);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    struct window w = window_open(DYNAMIC_MIXED, sizeof(long));
    come_and_go_within_an_epoch(&w);
    many_regions(&w);
    same_address_new_pages(&w);
    mapped_region_shrinks(&w);
    addresses_in_types(&w);
    window_close(&w);
    return test_finish();
}
