/* The program's own loads and stores, which mpicc --check reports through liboriel_check. Neighbouring
 * accesses from one place are merged, and compared only when the next MPI call might change the verdict. */
#include <stdlib.h>

#include "mpi/lab/check/check.h"
#include "mpi/lab/instrument/private.h"
#include "runtime/runtime.h"

enum { RUNS = 64 };

struct load_run {
    const void *caller;
    const char *what;
    uintptr_t start, end;
    size_t strand;
    bool writes;
};

/* Another rank's part of a shared window. */
struct neighbour {
    struct span span;
    const struct link *link;
};

static struct load_run runs[RUNS];
static uint64_t runs_in_use;
static _Atomic uintptr_t lowest = UINTPTR_MAX, highest;
static void *neighbours;

void loads_watch(uintptr_t start, size_t size)
{
    if (start < lowest)
        lowest = start;
    if (start + size > highest)
        highest = start + size;
}

void loads_watch_neighbours(struct window *win)
{
    if (win->flavor != MPI_WIN_FLAVOR_SHARED)
        return;
    struct neighbour *all = win->lab->check->neighbours = runtime_alloc((size_t)win->size, sizeof *all);
    for (int rank = 0; rank < win->size; rank++) {
        all[rank].span = (struct span){(uintptr_t)window_target(win, rank)->base,
                                       window_link(win, rank)->card.memory.span.size};
        if (rank != win->rank && all[rank].span.size && span_insert(&neighbours, &all[rank].span)) {
            all[rank].link = window_link(win, rank);
            loads_watch(all[rank].span.start, all[rank].span.size);
        }
    }
}

void loads_forget_neighbours(struct window *win)
{
    struct neighbour *all = win->lab->check->neighbours;
    for (int rank = 0; all && rank < win->size; rank++)
        if (all[rank].link)
            span_remove(&neighbours, &all[rank].span);
    free(all);
}

/* This may not wait, and a late access would be compared wrongly, so one that finds no room goes unchecked.
 */
static void tell_neighbour(const struct neighbour *neighbour, struct site *site, struct access access,
                           const tick *now)
{
    const struct span *part = &neighbour->span;
    const uintptr_t start =
        (uintptr_t)access.run.offset > part->start ? (uintptr_t)access.run.offset : part->start;
    const uintptr_t end = (uintptr_t)access.run.offset + access.run.length;
    const int owner = neighbour->link->peer;
    access.run.offset = (MPI_Aint)(start - part->start + neighbour->link->card.memory.span.start);
    access.run.length = (end < part->start + part->size ? end : part->start + part->size) - start;
    access.site = site_tell(site, owner);
    struct access *room = am_begin(owner, AM_CHECK_ACCESS, sizeof access + CLOCK_BYTES);
    if (!room)
        return;
    *room = access;
    memcpy(room + 1, now, CLOCK_BYTES);
    am_commit(owner);
}

static void compare(const struct load_run *run)
{
    const size_t size = run->end - run->start, own_strand = strand_index;
    const struct neighbour *neighbour = (void *)span_overlapping(&neighbours, run->start, size);
    if (!neighbour && !history_watches(run->start, size))
        return;
    tick now[CLOCK_MOST];
    strand_index = run->strand;
    clock_read(now);
    const struct access access = {.run = {(MPI_Aint)run->start, 0, size, 1},
                                  .slot = (uint32_t)strand_self()->slot,
                                  .epoch = IN_PROGRAM,
                                  .writes = run->writes};
    strand_index = own_strand;
    struct site *site = site_at(run->caller, run->what);
    history_add(site, &access, now);
    if (neighbour)
        tell_neighbour(neighbour, site, access, now);
}

void loads_flush(void)
{
    for (; runs_in_use; runs_in_use &= runs_in_use - 1)
        compare(&runs[__builtin_ctzll(runs_in_use)]);
}

void loads_note(const void *caller, const char *what, uintptr_t start, size_t size, bool writes)
{
    const size_t index = ((uintptr_t)caller * UINT64_C(0x9e3779b97f4a7c15) >> 32 ^ writes) % RUNS;
    struct load_run *run = &runs[index];
    if (runs_in_use >> index & 1) {
        if (run->caller == caller && run->what == what && run->strand == strand_index && start <= run->end &&
            start + size >= run->start) {
            run->start = start < run->start ? start : run->start;
            run->end = start + size > run->end ? start + size : run->end;
            return;
        }
        compare(run);
    }
    *run = (struct load_run){caller, what, start, start + size, strand_index, writes};
    runs_in_use |= UINT64_C(1) << index;
}

/* A signal handler may come here while its thread is inside the library. */
void oriel_private_access(const void *caller, const void *address, size_t size, bool writes)
{
    const uintptr_t start = (uintptr_t)address;
    if (start >= atomic_load_explicit(&highest, memory_order_relaxed) ||
        start + size <= atomic_load_explicit(&lowest, memory_order_relaxed) || !size || progress_depth)
        return;
    progress_lock();
    if (check_is_on)
        loads_note(caller, writes ? "a store" : "a load", start, size, writes);
    progress_unlock();
}
