/* A thread in a long wait tells its facts again and again. While they stay the same, they held all the time
 * between two tellings, so those that span one instant make a true scene of the job. */
#include "tools/mpiexec/watch.h"

#include "runtime/launcher.h"
#include "runtime/runtime.h"
#include "tools/mpiexec/deadlock.h"
#include "tools/mpiexec/describe.h"
#include "tools/mpiexec/mismatch.h"
#include "tools/mpiexec/support.h"

#include <stdlib.h>
#include <string.h>

enum {
    SEARCH_GAP_MS = 100,
    EXCUSE_MS = 5000,  /* a buffered send waits no longer: its receiver may be polling for what follows it */
    FAILURE_MS = 1500, /* for the other ranks to tell their terms */
    LATECOMERS_MS = 1500, /* for the other ranks to get stuck too, which makes a clearer report */
    STALE_MS = 20000,
};

/* How long ago the instant is. A large or a busy job tells less often. */
static const uint64_t scene_ages_ms[] = {300, 1000, 3000, 9000};

struct told {
    struct facts facts;
    const struct fact *thread;        /* or NULL */
    uint64_t first, previous, latest; /* when it was heard; it was true from the first to the previous */
    uint64_t began;                   /* the wait, whose facts may have changed since */
    bool excused;
};

struct watched {
    enum stage stage;
    bool ending; /* it has left the program for good */
    struct told *waits, holdings;
    int wait_count;
    char *sample;
    uint64_t told_at, failed_at;
};

struct watch {
    int size;
    bool inquiring;
    struct terms *terms;
    uint64_t next_search, suspected_at;
    finding_handler *found;
    void *context;
    struct watched ranks[];
};

static uint64_t now_ms(void)
{
    return runtime_now() / 1000000;
}

struct watch *watch_make(int size, finding_handler *found, void *context)
{
    struct watch *watch = allocate(1, sizeof *watch + (size_t)size * sizeof *watch->ranks);
    *watch =
        (struct watch){size, .terms = terms_make(size, found, context), .found = found, .context = context};
    return watch;
}

static void forget(struct watched *rank)
{
    while (rank->wait_count)
        facts_free(&rank->waits[--rank->wait_count].facts);
    facts_free(&rank->holdings.facts);
    rank->holdings.thread = NULL;
}

void watch_set_stage(struct watch *watch, int rank, enum stage stage)
{
    watch->ranks[rank].stage = stage;
    watch->ranks[rank].ending = false;
    forget(&watch->ranks[rank]);
}

bool watch_explains_failure(const struct watch *watch)
{
    return terms_sizes_differ(watch->terms);
}

static bool spans(const struct told *wait, uint64_t instant)
{
    return wait->first <= instant && instant < wait->previous;
}

static bool is_waiting(const struct watched *rank, int64_t thread, uint64_t instant)
{
    for (int i = 0; i < rank->wait_count; i++)
        if (rank->waits[i].thread->thread.id == thread && spans(&rank->waits[i], instant))
            return true;
    return false;
}

/* Each other thread must be in a wait too, or have been parked throughout. PMIx's own is neither. */
static bool is_blocked(const struct watched *rank, const struct told *wait, uint64_t instant)
{
    int active = 0;
    EACH_FACT(it, wait->thread, FACT_sibling)
    active += !it->sibling.parked && !is_waiting(rank, it->sibling.id, instant);
    return spans(wait, instant) && (!wait->thread->thread.threaded || active == 1);
}

static void search(struct watch *watch, uint64_t instant)
{
    struct scene scene = {watch->size, (const struct fact **)allocate((size_t)watch->size, sizeof(void *))};
    struct blocked *waits = NULL;
    int count = 0, waiting = 0;
    for (int rank = 0; rank < watch->size; rank++) {
        const struct watched *it = &watch->ranks[rank];
        bool blocked = false;
        for (int i = 0; i < it->wait_count; i++) {
            blocked |= is_blocked(it, &it->waits[i], instant);
            scene.ranks[rank] = spans(&it->waits[i], instant) ? it->waits[i].thread : scene.ranks[rank];
        }
        waiting += blocked;
        for (int i = 0; blocked && i < it->wait_count; i++) {
            if (!spans(&it->waits[i], instant))
                continue;
            waits = grow(waits, count, sizeof *waits);
            waits[count++] = (struct blocked){rank, it->waits[i].thread, .excused = &it->waits[i].excused};
        }
    }
    const uint64_t suspected_for = now_ms() - watch->suspected_at;
    const bool due = waiting == watch->size || (suspected_for > LATECOMERS_MS && suspected_for < STALE_MS);
    if (count && deadlock_find(&scene, waits, count, due ? watch->found : NULL, watch->context) &&
        (due || suspected_for >= STALE_MS))
        watch->suspected_at = due ? 0 : now_ms();
    free(waits);
    free((void *)scene.ranks);
}

/* A thread that is in MPI is parked now and then, behind the progress lock. */
static void discount_waiters(const struct watched *rank, struct fact *thread)
{
    for (struct fact *it = thread; it->kind != FACT_UNKNOWN; it++) {
        bool waits = it->sibling.id == thread->thread.id;
        for (int i = 0; i < rank->wait_count; i++)
            waits |= it->sibling.id == rank->waits[i].thread->thread.id &&
                     now_ms() - rank->waits[i].latest < *scene_ages_ms;
        if (it->kind == FACT_sibling && waits)
            it->sibling.parked = 0;
    }
}

static struct told *keep_wait(struct watched *rank, struct facts facts, struct fact *thread)
{
    const uint64_t now = now_ms();
    discount_waiters(rank, thread);
    struct told *wait = rank->waits, *end = wait + rank->wait_count;
    while (wait < end && wait->thread->thread.id != thread->thread.id)
        wait++;
    for (struct told *it = rank->waits; wait == end && it < end; it++)
        wait = now - it->latest > STALE_MS ? it : wait;
    if (wait == end) {
        rank->waits = grow(rank->waits, rank->wait_count, sizeof *wait);
        wait = &rank->waits[rank->wait_count++];
    }
    struct told old = *wait;
    *wait = (struct told){facts, thread, .first = now, .latest = now, .began = now};
    if (old.thread && old.thread->thread.wait == thread->thread.wait) {
        wait->began = old.began;
        wait->excused = old.excused || now - old.began > EXCUSE_MS;
    }
    if (old.thread && facts_equal(old.thread, thread)) {
        wait->first = old.first;
        wait->previous = old.latest;
    }
    facts_free(&old.facts);
    return wait;
}

static void search_if_due(struct watch *watch)
{
    const uint64_t now = now_ms();
    if (watch->inquiring || now < watch->next_search)
        return;
    for (size_t i = 0; i < LENGTH(scene_ages_ms); i++)
        search(watch, now - scene_ages_ms[i]);
    watch->next_search = now + SEARCH_GAP_MS + 10 * (now_ms() - now);
}

const char *watch_take(struct watch *watch, int rank, const char *data, size_t size)
{
    struct watched *it = &watch->ranks[rank];
    struct facts facts = facts_parse(data, size);
    struct fact *thread = (struct fact *)fact_next(facts.items, FACT_thread);
    if (!thread) {
        facts_free(&facts);
        return "";
    }
    if (!watch->inquiring)
        terms_take(watch->terms, rank, facts.items);
    it->ending |= fact_next(facts.items, FACT_end) != NULL;
    if (it->ending) /* with sessions it does that at exit, in no call */
        thread->text = "MPI_Finalize";
    const bool failed = fact_next(facts.items, FACT_failed);
    bool excused = false;
    it->told_at = runtime_now();
    if (thread->thread.wait) {
        const struct told *wait = keep_wait(it, facts, thread);
        search_if_due(watch);
        excused = wait->excused && !watch->inquiring;
    } else if (thread[1].kind == FACT_UNKNOWN) {
        facts_free(&facts);
    } else {
        facts_free(&it->holdings.facts);
        it->holdings = (struct told){.facts = facts, .thread = thread};
    }
    if (failed)
        it->failed_at = it->told_at;
    return failed ? NULL : excused ? "excused" : "";
}

bool watch_has_heard_others(const struct watch *watch, int rank)
{
    const struct watched *failed = &watch->ranks[rank];
    const bool patient = runtime_now() - failed->failed_at < FAILURE_MS * UINT64_C(1000000);
    for (const struct watched *it = watch->ranks; patient && it < watch->ranks + watch->size; it++)
        if (it->stage == STAGE_INSIDE && !it->failed_at && it->told_at < failed->failed_at)
            return false;
    return true;
}

void watch_inquire(struct watch *watch)
{
    watch->inquiring = true;
    for (int rank = 0; rank < watch->size; rank++)
        forget(&watch->ranks[rank]);
}

void watch_take_sample(struct watch *watch, int rank, char *text)
{
    free(watch->ranks[rank].sample);
    watch->ranks[rank].sample = text_make_printable(text);
}

bool watch_knows(const struct watch *watch, int rank)
{
    const struct watched *it = &watch->ranks[rank];
    return it->stage != STAGE_INSIDE || it->wait_count || it->sample;
}

void watch_report(const struct watch *watch, char **text)
{
    static const char *const stages[] = {"has not called MPI_Init", "in no long wait of MPI",
                                         "past MPI_Finalize", "has exited"};
    struct scene scene = {watch->size, (const struct fact **)allocate((size_t)watch->size, sizeof(void *))};
    for (int rank = 0; rank < watch->size; rank++)
        scene.ranks[rank] = watch->ranks[rank].wait_count ? watch->ranks[rank].waits->thread
                                                          : watch->ranks[rank].holdings.thread;
    struct listing listing = {0};
    for (int rank = 0; rank < watch->size; rank++) {
        const struct watched *it = &watch->ranks[rank];
        for (int i = 0; i < it->wait_count; i++) {
            struct needs needs = needs_of(&scene, rank, it->waits[i].thread);
            listing_add(&listing, rank, describe_wait(it->waits[i].thread, &needs));
            needs_free(&needs);
        }
        if (!it->wait_count)
            listing_add(&listing, rank,
                        text_format("%s", it->sample && *it->sample ? it->sample : stages[it->stage]));
    }
    listing_append(&listing, text, SIZE_MAX);
    free((void *)scene.ranks);
}
