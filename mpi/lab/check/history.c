/* What this process remembers of the accesses to its memory, and the comparison of each new one with them.
 * An access is forgotten when a later one would
 * race with all that it would, so what is kept grows with the size of the windows, not with the length of the
 * run. */
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "mpi/lab/check/stretch.h"
#include "runtime/runtime.h"

/* The access that is being added. */
struct newcomer {
    struct kept entry;
    const tick *start;
    struct window *win;
};

static void *open_endings;

static int compare_endings(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct ending, users));
}

static struct ending *ending_find(int origin, uint64_t group)
{
    struct ending **found =
        tfind(&(struct ending){.origin = (uint64_t)origin, .group = group}, &open_endings, compare_endings);
    return found ? *found : NULL;
}

/* With one reference for the caller. */
static struct ending *ending_of(int origin, const struct access *access, const tick *start)
{
    struct ending *ending = access->group ? ending_find(origin, access->group) : NULL;
    if (!ending) {
        ending = runtime_alloc(1, sizeof *ending);
        *ending =
            (struct ending){(uint64_t)origin, access->group, access->group != 0, access->slot, 0, NULL, NULL};
        if (!access->group)
            ending->at = start[access->slot];
        else if (!tsearch(ending, &open_endings, compare_endings))
            runtime_fatal("out of memory");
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

void history_on_end(int peer, const void *message, size_t size)
{
    (void)size;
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

static void drop_ended(struct stretch *stretch, struct span bytes, void *unused)
{
    (void)bytes, (void)unused;
    if (stretch->exposures)
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stretch->count; i++)
        if (stretch->entries[i].ending->at)
            ending_release(stretch->entries[i].ending);
        else
            stretch->entries[kept++] = stretch->entries[i];
    stretch_resize(stretch, kept);
}

void history_prune(uintptr_t start, size_t size)
{
    stretches_visit(start, size, drop_ended, NULL);
}

static void expose(struct stretch *stretch, struct span bytes, void *win)
{
    loads_watch(bytes.start, bytes.size);
    stretch->exposures++;
    stretch->win = win;
}

static void withdraw(struct stretch *stretch, struct span bytes, void *win)
{
    stretch->exposures--;
    if (stretch->win == win)
        stretch->win = NULL;
    drop_ended(stretch, bytes, NULL);
}

void history_expose(struct window *win, uintptr_t start, size_t size)
{
    loads_flush();
    stretches_visit(start, size, expose, win);
}

void history_withdraw(const struct window *win, uintptr_t start, size_t size)
{
    clock_acquire(NULL);
    stretches_visit(start, size, withdraw, (void *)win);
}

static bool is_before(const struct kept *old, const struct newcomer *new)
{
    return old->ending->at && old->ending->at <= new->start[old->ending->slot];
}

static bool same_elements(const struct kept *a, const struct kept *b)
{
    return a->basic && b->basic && a->phase == b->phase &&
           datatype_of_predefined(a->basic - DATATYPE_FIRST)->element ==
               datatype_of_predefined(b->basic - DATATYPE_FIRST)->element;
}

/* Two of the program's own accesses are not RMA's business. */
static bool conflict(const struct kept *a, const struct kept *b)
{
    return (a->writes || b->writes) && !same_elements(a, b) &&
           (a->epoch != IN_PROGRAM || b->epoch != IN_PROGRAM);
}

/* Whatever conflicts with the old one conflicts with the new one too. */
static bool covers(const struct kept *new, const struct kept *old)
{
    return (new->writes || !old->writes) && (!new->basic || same_elements(new, old)) &&
           (new->epoch != IN_PROGRAM || old->epoch == IN_PROGRAM);
}

static const char *remedy(const struct kept *old, const struct kept *new)
{
    static const char *const between[] = {
        [IN_FENCE] = "put an MPI_Win_fence between the two",
        [IN_PSCW] =
            "put the two in different epochs: an access ends at the target only with its MPI_Win_wait",
        [IN_LOCK] = "complete the first with MPI_Win_flush or MPI_Win_unlock and then synchronise the ranks "
                    "(a message "
                    "or MPI_Barrier), or make both under an exclusive MPI_Win_lock"};
    static const char *const before_reuse[] = {
        [IN_FENCE] = "leave the buffer alone until the next MPI_Win_fence",
        [IN_PSCW] = "leave the buffer alone until MPI_Win_complete",
        [IN_LOCK] = "leave the buffer alone until MPI_Win_flush_local, MPI_Win_flush or MPI_Win_unlock",
        [IN_REQUEST] = "leave the buffer alone until MPI_Wait has completed the request"};
    const struct kept *rma = old->epoch == IN_PROGRAM ? new : old;
    const bool one_rank = old->site->rank == new->site->rank;
    if (old->basic && new->basic)
        return "accumulates are atomic only with the same basic type on the same elements: use one, or "
               "separate them "
               "with MPI_Win_fence, or MPI_Win_flush and a barrier";
    if (one_rank && old->ending->at)
        return "synchronise the two threads after the operation is complete";
    if (rma->is_buffer && one_rank)
        return before_reuse[rma->epoch];
    if (rma->epoch >= IN_LOCK && one_rank)
        return "complete the first with MPI_Win_flush or MPI_Win_unlock before the second";
    return between[rma->epoch < IN_LOCK ? rma->epoch : IN_LOCK];
}

static const char *manner(const struct kept *entry)
{
    if (entry->is_buffer)
        return entry->writes ? "writes them as its local buffer" : "reads them as its local buffer";
    if (entry->basic)
        return entry->writes ? "updates them atomically" : "reads them atomically";
    return entry->writes ? "writes them" : "reads them";
}

static void report_race(const struct stretch *stretch, struct span range, const struct kept *old,
                        const struct newcomer *newcomer)
{
    static const char kind[] = "data race";
    const struct kept *new = &newcomer->entry;
    if (!report_is_new(kind, old->site, new->site))
        return;
    const struct window *win = new->is_buffer || !newcomer->win ? stretch->win : newcomer->win;
    const uintptr_t first = range.start - (win ? exposed_start(win) : 0);
    char bytes[96];
    (void)snprintf(bytes, sizeof bytes, first == range.start ? "bytes %#zx to %#zx" : "bytes %zu to %zu",
                   first, first + range.size - 1);
    const struct window *named = win             ? win
                                 : newcomer->win ? newcomer->win
                                                 : handle_lookup(old->ending->window, HANDLE_WIN);
    report_error(kind, old->site, new->site,
                 " on %s of rank %d, in %s%s\n  rank %d: %s at %s %s\n  rank %d: %s at %s %s\n  fix: %s",
                 bytes, runtime_job.rank, win ? "" : "a buffer of an operation on ",
                 named ? report_window(named) : "a window", old->site->rank, old->site->what,
                 old->site->where, manner(old), new->site->rank, new->site->what, new->site->where,
                 manner(new), remedy(old, new));
}

static void add(struct stretch *stretch, struct span bytes, void *argument)
{
    const struct newcomer *newcomer = argument;
    const struct kept *new = &newcomer->entry;
    const bool by_program = new->epoch == IN_PROGRAM;
    bool keep = new->is_buffer || stretch->exposures;
    if (by_program && new->writes && stretch->win &&new->site->rank == runtime_job.rank)
        stretch->win->lab->check->stored_at = new->site;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stretch->count; i++) {
        const struct kept *old = &stretch->entries[i];
        const bool ordered = is_before(old, newcomer);
        if (!ordered && conflict(old, new))
            report_race(stretch, bytes, old, newcomer);
        if (ordered && covers(new, old) && (keep || !by_program)) {
            ending_release(old->ending);
            continue;
        }
        keep &= old->ending != new->ending || old->site != new->site || !covers(old, new);
        stretch->entries[kept++] = *old;
    }
    stretch_resize(stretch, kept + keep);
    if (keep) {
        stretch->entries[kept] = *new;
        new->ending->users++;
    }
}

static void check_no_put(struct window *win, const struct site *site, const struct access *access)
{
    static const char kind[] = "false assertion MPI_MODE_NOPUT";
    const struct check_window *check = win->lab->check;
    const struct site *promise = access->epoch == IN_FENCE  ? check->no_put_in_fence[access->fence_parity]
                                 : access->epoch == IN_PSCW ? check->no_put_in_post
                                                            : NULL;
    if (promise && report_is_new(kind, promise, site))
        report_error(kind, promise, site,
                     " on %s\n  rank %d: %s at %s asserts it\n  rank %d: %s at %s updates the window\n  fix: "
                     "leave the assertion out",
                     report_window(win), promise->rank, promise->what, promise->where, site->rank, site->what,
                     site->where);
}

void history_add(const struct site *site, const struct access *access, const tick *start)
{
    struct window *win = window_named(access->window);
    struct newcomer newcomer = {{ending_of(site->rank, access, start), site, access->basic, 0, access->epoch,
                                 access->writes, access->is_buffer},
                                start,
                                win};
    newcomer.entry.ending->window = win ? win->owner.handle : NULL;
    const struct datatype *basic =
        access->basic ? datatype_of_predefined(access->basic - DATATYPE_FIRST) : NULL;
    for (size_t block = 0; block < access->run.count; block++) {
        const uintptr_t address = (uintptr_t)access->run.offset + block * (uintptr_t)access->run.stride;
        newcomer.entry.phase = (uint8_t)(basic && basic->dense ? address % basic->size : 0);
        if (access->is_buffer)
            loads_watch(address, access->run.length);
        stretches_visit(address, access->run.length, add, &newcomer);
    }
    ending_release(newcomer.entry.ending);
    if (win && access->writes && !access->is_buffer && access->epoch != IN_PROGRAM) {
        check_no_put(win, site, access);
        flag_release(win, access, start);
    }
}

void history_on_access(int peer, const void *message, size_t size)
{
    (void)size;
    const struct access *access = message;
    history_add(site_of(peer, access->site), access, (const tick *)(access + 1));
}
