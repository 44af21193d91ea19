/* The program's own loads and stores, which mpicc --check reports through liboriel_check. Neighbouring
 * accesses from one place are merged, and compared only when the next MPI call might change the verdict. */

#include "mpi/lab/check/check.h"
#include "mpi/lab/instrument/private.h"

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
static bool has_fenced; /* and has not stored to a window since */
bool loads_are_seen;

/* A volatile load's hook comes before the load, which may find a newer value than this. */
static THREAD_LOCAL struct {
    struct span bytes;
    char value[16];
} polled;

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

static struct neighbour *neighbour_at(uintptr_t start, size_t size)
{
    return neighbours ? (struct neighbour *)span_overlapping(&neighbours, start, size) : NULL;
}

static uintptr_t at_owner(const struct neighbour *neighbour, uintptr_t address)
{
    return address - neighbour->span.start + neighbour->link->card.memory.span.start;
}

/* A call's buffer counts there as a load or store at the call's start. */
void loads_tell_owners(uintptr_t start, uintptr_t end, const struct site *site, struct access access,
                       const tick *now)
{
    const struct neighbour *neighbour = start < end ? neighbour_at(start, end - start) : NULL;
    if (!neighbour)
        return;
    const uintptr_t low = neighbour->span.start, high = low + neighbour->span.size;
    const uintptr_t first = start > low ? start : low;
    access = (struct access){smaller(end, high) - first,
                             .releases = access.releases,
                             .site = site_tell(site, neighbour->link->peer),
                             .slot = access.slot,
                             .epoch = access.epoch == IN_ATOMIC ? IN_ATOMIC : IN_PROGRAM,
                             .writes = access.writes};
    check_send(neighbour->link->peer, AM_CHECK_ACCESS,
               &(struct access_list){access, {at_owner(neighbour, first)}}, ONE_BLOCK, now);
    loads_tell_owners(start, low, site, access, now);
    loads_tell_owners(high, end, site, access, now);
}

/* A merged run counts as ACCESS_LOAD here, and releases nothing. A plain or relaxed store releases what came
 * before the last tick, which is to say before the last fence. */
static bool compare(const struct load_run *run, enum access_kind kind)
{
    const size_t size = run->end - run->start, own_strand = strand_index;
    if (!neighbour_at(run->start, size) && !history_watches(run->start, size))
        return false;
    strand_index = run->strand;
    const bool orders = kind == ACCESS_SIGNAL || kind == ACCESS_RELEASE;
    const tick *now = (orders ? clock_export : clock_read)(ROOM_FOR_CLOCK);
    const size_t slot = strand_self()->slot;
    const struct access access = {.length = size,
                                  .releases = kind < ACCESS_STORE ? 0 : now[slot] - !orders,
                                  .slot = (uint32_t)slot,
                                  .epoch = kind > ACCESS_SIGNAL ? IN_ATOMIC : IN_PROGRAM,
                                  .writes = run->writes,
                                  .frees = kind == ACCESS_FREE};
    strand_index = own_strand;
    mails_sent += neighbours && kind > ACCESS_FREE; /* it may tell another rank that we hold a lock */
    return history_add(site_at(run->caller, run->what), &access, &run->start, 1, now);
}

/* While one thread waits for room, no other may let a clock overtake those runs. */
static void flush_runs(uint64_t chosen)
{
    static const void *flusher;
    if (flusher == &polled) /* this thread, in a user's operation that its wait has run */
        return;
    PROGRESS_UNTIL(!flusher);
    flusher = &polled;
    access_hand_over(true);
    for (uint64_t left; (left = runs_in_use & chosen); runs_in_use &= ~(left & -left))
        compare(&runs[__builtin_ctzll(left)], ACCESS_LOAD);
    flusher = NULL;
}

void loads_flush(void)
{
    flush_runs(UINT64_MAX);
}

static void note(const void *caller, const char *what, uintptr_t start, size_t size, bool writes)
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
        flush_runs(UINT64_C(1) << index);
    }
    *run = (struct load_run){caller, what, start, start + size, strand_index, writes};
    runs_in_use |= UINT64_C(1) << index;
}

static bool is_in_window(uintptr_t address)
{
    return neighbour_at(address, 1) || history_is_exposed(address);
}

static void acquire(struct span bytes)
{
    const struct neighbour *neighbour = neighbour_at(bytes.start, 1);
    flag_acquire(neighbour ? neighbour->link->peer : runtime_job.rank,
                 (struct span){neighbour ? at_owner(neighbour, bytes.start) : bytes.start, bytes.size}, 0,
                 NULL);
}

static void end_poll(void)
{
    const struct span bytes = polled.bytes;
    polled.bytes.size = 0;
    if (bytes.size && is_in_window(bytes.start) && memcmp(polled.value, (void *)bytes.start, bytes.size) != 0)
        acquire(bytes);
}

/* A loop that finds the same value again has learned nothing. */
static void poll_flag(struct span bytes)
{
    if (!memcmp(&bytes, &polled.bytes, sizeof bytes) &&
        !memcmp(polled.value, (void *)bytes.start, bytes.size))
        return;
    end_poll();
    memcpy(polled.value, (void *)bytes.start, bytes.size);
    acquire(bytes);
    polled.bytes = bytes;
}

void loads_settle(void)
{
    end_poll();
    loads_flush();
}

void loads_fence(void)
{
    clock_export(ROOM_FOR_CLOCK);
    has_fenced = neighbours;
}

/* Programs raise a flag in a shared window by a plain store too, which then is the first after a fence. */
static bool take_access(const void *caller, const char *what, struct span bytes, enum access_kind kind)
{
    if (kind == ACCESS_POLL && is_in_window(bytes.start)) {
        poll_flag(bytes);
        return false;
    }
    end_poll();
    if (kind > ACCESS_STORE || (kind == ACCESS_STORE && has_fenced && is_in_window(bytes.start))) {
        has_fenced &= kind != ACCESS_STORE;
        loads_flush();
        return compare(
            &(struct load_run){caller, what, bytes.start, bytes.start + bytes.size, strand_index, true},
            kind);
    }
    if (kind == ACCESS_FENCE)
        loads_fence();
    else if (kind == ACCESS_ACQUIRE && is_in_window(bytes.start))
        acquire(bytes);
    else
        note(caller, what, bytes.start, bytes.size, kind == ACCESS_STORE);
    return false;
}

/* A signal handler may come here while its thread is inside the library. */
bool oriel_private_access(const void *caller, const char *what, const void *address, size_t size,
                          enum access_kind kind)
{
    const uintptr_t start = (uintptr_t)address;
    const bool unwatched = start >= atomic_load_explicit(&highest, memory_order_relaxed) ||
                           start + size <= atomic_load_explicit(&lowest, memory_order_relaxed) || !size;
    if ((unwatched && kind != ACCESS_FENCE) || progress_depth)
        return false;
    const int error = errno; /* of a call that liboriel_check has passed on */
    progress_lock();
    loads_are_seen |= !caller;
    const bool races = check_is_on && take_access(caller, what, (struct span){start, size}, kind);
    progress_unlock();
    errno = error;
    return races;
}
