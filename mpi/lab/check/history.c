/* What this process remembers of the accesses to its memory, and the comparison of each new one with them.
 * An access is forgotten when a later one would race with all that it would, so what is kept grows with the
 * size of the windows, not with the length of the run. */

#include "mpi/lab/check/stretch.h"

/* The access that is being added. */
struct newcomer {
    struct kept entry;
    const tick *start;
    struct window *win;
    bool frees, races;
};

static void *open_endings;

static int compare_endings(const void *left, const void *right)
{
    const struct ending *a = left, *b = right;
    return a->origin != b->origin ? (int)(a->origin - b->origin)
                                  : (a->group > b->group) - (a->group < b->group);
}

static struct ending *ending_find(int origin, uint64_t group)
{
    struct ending **found =
        tfind(&(struct ending){(uint64_t)origin, .group = group}, &open_endings, compare_endings);
    return found ? *found : NULL;
}

/* With one reference for the caller. */
static struct ending *ending_of(int origin, const struct access *access, const tick *start)
{
    struct ending *ending = access->group ? ending_find(origin, access->group) : NULL;
    if (!ending) {
        ending = runtime_alloc(1, sizeof *ending);
        *ending = (struct ending){(uint64_t)origin, access->group, access->group != 0, .slot = access->slot};
        if (!access->group)
            ending->at = start[access->slot];
        else
            check_remember(&open_endings, ending, compare_endings);
    }
    ending->users++;
    return ending;
}

void history_end(int origin, const struct access_end *end)
{
    struct ending *ending = ending_find(origin, end->group);
    if (!ending)
        return;
    tdelete(ending, &open_endings, compare_endings);
    ending->slot = end->slot;
    ending->at = end->at;
    if (end->at) {
        ending_release(ending);
        return;
    }
    struct check_window *check = (window_named(end->window))->lab->check;
    ending->next_at_wait = check->ending_at_wait;
    check->ending_at_wait = ending;
}

void history_on_end(int peer, const void *message, size_t size UNUSED)
{
    history_end(peer, message);
}

void history_end_exposure(struct window *win)
{
    const struct strand *strand = strand_self();
    struct check_window *check = win->lab->check;
    loads_flush();
    for (struct ending *ending; (ending = check->ending_at_wait); ending_release(ending)) {
        check->ending_at_wait = ending->next_at_wait;
        ending->slot = strand->slot;
        ending->at = strand->clock[strand->slot];
    }
}

static void drop_ended(struct stretch *stretch, struct span bytes UNUSED, void *unused UNUSED)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stretch->count; i++)
        if (stretch->exposures || !stretch->entries[i].ending->at)
            stretch->entries[kept++] = stretch->entries[i];
    stretch->count = kept;
}

static void expose(struct stretch *stretch, struct span bytes, void *win)
{
    drop_ended(stretch, bytes, NULL);
    stretch->exposures++;
    stretch->win = win;
}

void history_expose(struct window *win, uintptr_t start, size_t size)
{
    loads_flush();
    if (size)
        loads_watch(start, size);
    stretches_visit(&start, 1, size, expose, win);
}

bool history_is_exposed(uintptr_t address)
{
    return stretch_at(&(struct span){address, 1})->exposures;
}

bool history_watches(uintptr_t start, size_t size)
{
    struct span alike = {start, size};
    return stretch_at(&alike)->users || alike.size < size;
}

static bool is_before(const struct kept *old, const struct newcomer *new)
{
    return (old->ending->at && old->ending->at <= new->start[old->ending->slot]) ||
           (old->seen_at && old->seen_at <= new->start[old->seen_by]);
}

static bool same_elements(const struct kept *a, const struct kept *b)
{
    return a->basic && b->basic && a->phase == b->phase &&
           datatype_of_predefined(a->basic - DATATYPE_FIRST)->element ==
               datatype_of_predefined(b->basic - DATATYPE_FIRST)->element;
}

/* Two of one rank's loads and stores are not MPI's business. Pending receives of one line that share a buffer
 * are erroneous, but benchmarks live by them. */
static bool conflict(const struct kept *a, const struct kept *b)
{
    if (a->epoch >= IN_PROGRAM && b->epoch >= IN_PROGRAM && a->site->rank == b->site->rank)
        return false;
    return (a->writes || b->writes) && !same_elements(a, b) &&
           (a->epoch != b->epoch ||
            (a->epoch != IN_ATOMIC && (a->epoch != IN_MESSAGE || a->site != b->site)));
}

/* Whatever conflicts with the old one conflicts with the new one too. */
static bool covers(const struct kept *new, const struct kept *old)
{
    return (new->writes || !old->writes) && (!new->basic || same_elements(new, old)) &&
           (new->epoch < IN_MESSAGE || new->epoch == old->epoch);
}

static const char *remedy(const struct kept *old, const struct kept *new)
{
    static const char *const between[] = {
        [IN_FENCE] = "put an MPI_Win_fence between the two",
        [IN_PSCW] =
            "put the two in different epochs: an access ends at the target only with its MPI_Win_wait",
        [IN_LOCK] = "complete the first with MPI_Win_flush or MPI_Win_unlock and then synchronise the ranks "
                    "(a message or MPI_Barrier), or make both under an exclusive MPI_Win_lock"};
    static const char *const before_reuse[] = {
        [IN_FENCE] = "leave the buffer alone until the next MPI_Win_fence",
        [IN_PSCW] = "leave the buffer alone until MPI_Win_complete",
        [IN_LOCK] = "leave the buffer alone until MPI_Win_flush_local, MPI_Win_flush or MPI_Win_unlock",
        [IN_REQUEST] = "leave the buffer alone until MPI_Wait has completed the request"};
    const struct kept *rma = old->epoch >= IN_PROGRAM ? new : old;
    const bool one_rank = old->site->rank == new->site->rank;
    if (old->basic && new->basic)
        return "accumulates are atomic only with the same basic type on the same elements: use one, or "
               "separate them with MPI_Win_fence, or MPI_Win_flush and a barrier";
    if (rma->epoch >= IN_PROGRAM)
        return "put MPI_Win_sync, MPI_Barrier and MPI_Win_sync between the two; a flag must be atomic or "
               "volatile";
    if (rma->epoch == IN_MESSAGE || (old->epoch >= IN_MESSAGE && !old->ending->at))
        return "complete the message or collective before anything else uses its buffer";
    if (one_rank && old->ending->at)
        return "synchronise the two threads after the operation is complete";
    if (rma->buffer && one_rank)
        return before_reuse[rma->epoch];
    if (rma->epoch >= IN_LOCK && one_rank)
        return "complete the first with MPI_Win_flush or MPI_Win_unlock before the second";
    return between[rma->epoch < IN_LOCK ? rma->epoch : IN_LOCK];
}

static const char *manner(const struct kept *entry)
{
    if (entry->buffer)
        return entry->writes ? "writes them as its local buffer" : "reads them as its local buffer";
    if (entry->basic || entry->epoch == IN_ATOMIC)
        return entry->writes ? "updates them atomically" : "reads them atomically";
    return entry->writes ? "writes them" : "reads them";
}

static void report_race(const struct stretch *stretch, struct span range, const struct kept *old,
                        const struct newcomer *newcomer)
{
    const struct kept *new = &newcomer->entry;
    static const struct site *last[2]; /* a racing loop stays quick */
    if (last[0] == old->site && last[1] == new->site)
        return;
    last[0] = old->site, last[1] = new->site;
    stretch_at(&range);
    const struct window *win = new->buffer || !newcomer->win ? stretch->win : newcomer->win;
    const uintptr_t first = range.start - (win ? exposed_start(win) : 0);
    char bytes[96];
    (void)snprintf(bytes, sizeof bytes, first == range.start ? "bytes %#zx to %#zx" : "bytes %zu to %zu",
                   first, first + range.size - 1);
    const struct window *named = win ? win : newcomer->win;
    named = named ? named : handle_lookup(old->ending->window, HANDLE_WIN);
    const char *within = win || !named ? "" : "a buffer of an operation on ";
    report("error", "data race", old->site, new->site,
           " on %s of rank %d, in %s%s" AT " %s" AT " %s\n  fix: %s", bytes, runtime_job.rank, within,
           named ? report_window(named) : "a call's buffer", SITE(old->site), manner(old), SITE(new->site),
           manner(new), remedy(old, new));
}

/* Outside windows, what has ended is kept for other threads only, and until the next sweep. */
static void add(struct stretch *stretch, struct span bytes, void *argument)
{
    struct newcomer *newcomer = argument;
    const struct kept *new = &newcomer->entry;
    bool keep = new->buffer || stretch->exposures;
    if (new->epoch >= IN_MESSAGE &&new->writes && stretch->win &&new->site->rank == runtime_job.rank)
        stretch->win->lab->check->stored_at = new->site;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stretch->count; i++) {
        struct kept *old = &stretch->entries[i];
        const bool over = !stretch->exposures && old->ending->at;
        const bool stale = over && old->buffer == BUFFER_ON_STACK,
                   ordered = stale || is_before(old, newcomer);
        if (!ordered && conflict(old, new)) {
            report_race(stretch, bytes, old, newcomer);
            newcomer->races = true;
        }
        if (stale || (over && newcomer->frees) || (ordered && keep && covers(new, old)))
            continue;
        if (old->ending == new->ending && old->site == new->site &&covers(old, new)) {
            keep = false;
            old->seen_at = old->seen_by = 0;
        }
        stretch->entries[kept++] = *old;
    }
    stretch->entries[kept] = *new;
    stretch->count = kept + keep;
}

/* Every access through the window must have ended, and so must any use of memory that goes with it. */
static void withdraw(struct stretch *stretch, struct span bytes, void *argument)
{
    const struct newcomer *newcomer = argument;
    const struct window *win = newcomer->win;
    for (const struct kept *old = stretch->entries; old < stretch->entries + stretch->count; old++)
        if ((old->buffer ? win->allocation || win->shared.segment
                         : old->ending->window == win->owner.handle) &&
            old->epoch < IN_PROGRAM && !is_before(old, newcomer))
            report_race(stretch, bytes, old, newcomer);
    stretch->exposures--;
    if (stretch->win == win)
        stretch->win = NULL;
    drop_ended(stretch, bytes, NULL);
}

void history_withdraw(struct window *win, uintptr_t start, size_t size)
{
    clock_acquire(NULL);
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    stretches_visit(
        &start, 1, size, withdraw,
        &(struct newcomer){{.site = site_here(), .epoch = IN_PROGRAM, .writes = true}, now, .win = win});
}

/* A fetch does not complete its own rank's updates: only a flush is promised to. */
static void see(struct stretch *stretch, struct span bytes UNUSED, void *argument)
{
    struct sighting *seeing = argument;
    for (struct kept *old = stretch->entries; old < stretch->entries + stretch->count; old++) {
        if (seeing->call ? old->site != seeing->call || old->buffer : !old->writes || !old->ending->released)
            continue;
        clock_join(&seeing->known, seeing->call ? NULL : old->ending->released);
        if (!old->seen_at && (seeing->call || old->site->rank != seeing->rank)) {
            old->seen_at = seeing->at;
            old->seen_by = (uint16_t)seeing->slot;
        }
    }
}

void history_see(struct sighting sighting)
{
    stretches_visit(&sighting.bytes.start, 1, sighting.bytes.size, see, &sighting);
}

static void check_no_put(struct window *win, const struct site *site, const struct access *access)
{
    const struct check_window *check = win->lab->check;
    const struct site *promise = access->epoch == IN_FENCE  ? check->no_put_in_fence[access->fence_parity]
                                 : access->epoch == IN_PSCW ? check->no_put_in_post
                                                            : NULL;
    if (promise)
        report("error", "false assertion MPI_MODE_NOPUT", promise, site,
               " on %s" AT " asserts it" AT " updates the window\n  fix: leave the assertion out",
               report_window(win), SITE(promise), SITE(site));
}

bool history_add(const struct site *site, const struct access *access, const uint64_t *blocks, size_t count,
                 const tick *start)
{
    struct window *win = window_named(access->window);
    struct check_window *target = win && !access->buffer ? win->lab->check : NULL;
    if (target && access->epoch <= IN_PSCW) {
        start = memcpy(ROOM_FOR_CLOCK, start, CLOCK_BYTES);
        clock_join((tick **)&start, target->opened_with[access->fence_parity]);
    }
    struct ending *ending = ending_of(site->rank, access, start);
    struct newcomer newcomer = {{ending, site, .basic = access->basic, .phase = access->phase,
                                 .epoch = access->epoch, .buffer = access->buffer, .writes = access->writes},
                                start,
                                win,
                                .frees = access->frees};
    ending->window = win ? win->owner.handle : NULL;
    if (access->releases) {
        clock_join(&ending->released, start);
        ending->released[access->slot] = access->releases;
    }
    stretches_visit(blocks, count, access->length, add, &newcomer);
    for (size_t i = 0; i < count && !target && site->rank == runtime_job.rank; i++) {
        if (access->buffer)
            loads_watch(blocks[i], access->length);
        loads_tell_owners(blocks[i], blocks[i] + access->length, site, *access, start);
    }
    ending_release(ending);
    if (target && access->writes) {
        check_no_put(win, site, access);
        clock_join(&target->all_writes, start);
    }
    stretches_sweep(drop_ended);
    return newcomer.races;
}

void history_on_access(int peer, const void *message, size_t size)
{
    const struct access *access = message;
    const uint64_t *blocks = (const uint64_t *)(access + 1);
    const size_t count = (size - sizeof *access - CLOCK_BYTES) / sizeof *blocks;
    history_add(site_of(peer, access->site), access, blocks, count, blocks + count);
}
