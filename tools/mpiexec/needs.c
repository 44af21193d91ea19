/* Each need follows from counts of calls or of messages, so what is still on its way makes none. */
#include "tools/mpiexec/needs.h"

#include "tools/mpiexec/support.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>

enum { RANGES_NAMED = 12, MESSAGES_NAMED = 3 };

/* The wait in question. */
struct asker {
    const struct scene *scene;
    int rank;
    const struct fact *thread;
};

void ranks_add(struct ranks *ranks, int rank)
{
    ranks->items = grow(ranks->items, ranks->count, sizeof *ranks->items);
    ranks->items[ranks->count++] = rank;
}

bool ranks_have(const struct ranks *ranks, int rank)
{
    for (int i = 0; i < ranks->count; i++)
        if (ranks->items[i] == rank)
            return true;
    return false;
}

static int compare_ints(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

char *ranks_words(struct ranks *ranks)
{
    if (!ranks->count)
        return text_format("no rank");
    const int *items = ranks->items;
    qsort(ranks->items, (size_t)ranks->count, sizeof *items, compare_ints);
    char *text = text_format("rank%s", items[0] == items[ranks->count - 1] ? "" : "s");
    for (int first = 0, last, ranges = 0; first < ranks->count; first = last + 1) {
        for (last = first; last + 1 < ranks->count && items[last + 1] - items[last] <= 1;)
            last++;
        if (ranges++ == RANGES_NAMED) {
            text_append(&text, " and %d more", ranks->count - first);
            break;
        }
        text_append(&text, "%s %d", first ? "," : "", items[first]);
        if (items[last] > items[first])
            text_append(&text, "-%d", items[last]);
    }
    return text;
}

static void name_ranks(struct need *need, const char *before, struct ranks *ranks)
{
    char *list = ranks_words(ranks);
    text_append(&need->words, "%s%s", before, list);
    free(list);
}

static void name_absent(struct need *need, struct ranks *absent, const char *deed)
{
    if (absent->count)
        name_ranks(need, "", absent);
    text_append(&need->words, absent->count ? " to %s" : "the other ranks", deed);
}

static const struct fact *facts_of(const struct asker *asker, int64_t rank)
{
    return rank >= 0 && rank < asker->scene->size ? asker->scene->ranks[rank] : NULL;
}

static int channel_of(int64_t context)
{
    return (int)((uint64_t)context % CHANNEL_COUNT);
}

static bool is_in(const struct fact *thread, const char *calls)
{
    return text_among(thread->text, strlen(thread->text), calls);
}

static bool is_under_way(const struct asker *asker, int64_t peer)
{
    const struct fact *there = FACT_FIND(facts_of(asker, peer), FACT_counts, asker->rank),
                      *here = FACT_FIND(asker->thread, FACT_counts, peer);
    return facts_of(asker, peer) && (there ? there->counts.sent : 0) != (here ? here->counts.received : 0);
}

/* Any of those ranks may end the wait. Without a communicator, any at all. */
static void need_any(const struct asker *asker, const struct fact *comm, struct need *need)
{
    const int count = comm ? fact_group_size(comm) : (int)asker->thread->thread.peers;
    for (int i = 0; i < count; i++)
        ranks_add(&need->any, comm ? fact_member(comm, i) : i);
    for (int i = 0; i < need->any.count; i++)
        if (is_under_way(asker, need->any.items[i]))
            need->any.count = 0;
}

/* The peer must post a receive, or send. */
static void need_peer(const struct asker *asker, const struct fact *it, struct need *need)
{
    const int64_t peer = it->transfer.peer;
    bool needed = it->transfer.pending && it->transfer.detail && !is_under_way(asker, peer);
    if (it->transfer.role == ROLE_SENDS)
        needed = FACT_FIND(facts_of(asker, peer), FACT_message, asker->rank, it->transfer.context,
                           (uint32_t)it->transfer.tag, it->transfer.detail);
    if (needed)
        ranks_add(&need->all, (int)peer);
}

static void name_comm(const struct fact *comm, struct need *need)
{
    if (comm && *comm->text)
        text_append(&need->words, " on %s", comm->text);
    else if (comm)
        text_append(&need->words, " on a communicator of %d", fact_group_size(comm));
}

/* A wrong tag or communicator is a common cause. */
static void name_near_misses(const struct asker *asker, int64_t source, struct need *need)
{
    int named = 0;
    EACH_FACT(it, asker->thread, FACT_message)
    {
        if (channel_of(it->message.context) || (source >= 0 && it->message.peer != source) ||
            named++ >= MESSAGES_NAMED)
            continue;
        text_append(&need->words, "%sone from rank %d with tag %d", named == 1 ? " (unreceived: " : "; ",
                    (int)it->message.peer, (int)it->message.tag);
        name_comm(FACT_FIND(asker->thread, FACT_comm, it->message.context), need);
    }
    if (named)
        text_append(&need->words, ")");
}

static void need_message(const struct asker *asker, const struct fact *it, struct need *need)
{
    const struct fact *comm = FACT_FIND(asker->thread, FACT_comm, it->transfer.context),
                      *at = fact_next(asker->thread, FACT_at);
    const int peer = (int)it->transfer.peer;
    const bool sends = it->transfer.role == ROLE_SENDS;
    if (peer >= 0) {
        need_peer(asker, it, need);
        char *who = text_format(peer < asker->scene->size ? "rank %d" : "a rank of another job", peer);
        text_append(&need->words, sends ? "%s to receive its message" : "a message from %s", who);
        free(who);
    } else {
        if (it->transfer.pending && it->transfer.detail)
            need_any(asker, comm, need);
        text_append(&need->words, "a message from any rank");
    }
    text_append(&need->words, it->transfer.tag < 0 ? " with any tag" : " with tag %d", (int)it->transfer.tag);
    name_comm(comm, need);
    if (*it->text && at && strcmp(it->text, at->text) != 0 && !strstr(it->text, "+0x"))
        text_append(&need->words, ", begun at %s", it->text);
    if (!sends)
        name_near_misses(asker, peer, need);
    need->excusable = sends && !it->transfer.pending;
}

static bool is_in_collective(const struct fact *thread, int64_t context)
{
    const struct fact *it = fact_next(thread, FACT_transfer);
    return it && it->transfer.context == context && it->transfer.tag == TAG_BLOCKING;
}

/* A blocking collective needs the peer of its current step. The steps of another kind go on while a member
 * waits for something else, so it needs those who have not begun it, and any member may yet end it. */
static void need_collective(const struct asker *asker, const struct fact *it, struct need *need)
{
    const int64_t context = it->transfer.context - CHANNEL_COLLECTIVES, tag = (uint32_t)it->transfer.tag;
    const struct fact *comm = FACT_FIND(asker->thread, FACT_comm, context);
    struct ranks absent = {0};
    for (int i = 0; comm && i < fact_group_size(comm); i++) {
        const int member = fact_member(comm, i);
        const struct fact *there = facts_of(asker, member), *its = FACT_FIND(there, FACT_comm, context);
        const bool begun = tag == TAG_BLOCKING ? is_in_collective(there, it->transfer.context) &&
                                                     !strcmp(there->text, asker->thread->text)
                                               : !its || its->comm.started > tag / TAG_FORMS;
        if (!begun && member != asker->rank)
            ranks_add(&absent, member);
    }
    if (absent.count && absent.items[absent.count - 1] >= asker->scene->size)
        text_append(&need->words, "ranks of another job");
    else
        name_absent(need, &absent, tag == TAG_BLOCKING ? "call it" : "begin a collective");
    name_comm(comm, need);
    if (tag == TAG_BLOCKING) {
        need_peer(asker, it, need);
    } else if (absent.count) {
        need->all = absent;
        return;
    } else {
        need_peer(asker, it, need);
        const bool stalled = need->all.count;
        need->all.count = 0;
        if (stalled)
            need_any(asker, NULL, need);
    }
    free(absent.items);
}

static void name_window(const struct fact *window, struct need *need)
{
    const bool phrase =
        text_starts(window->text, "the window made") || text_starts(window->text, "window \"");
    text_append(&need->words,
                phrase          ? " in %s"
                : *window->text ? " in window \"%s\""
                                : " in a window%s",
                window->text);
}

static const struct fact *window_at(const struct asker *asker, const struct fact *window, int rank)
{
    return FACT_FIND(facts_of(asker, rank), FACT_window, window->window.name);
}

static void need_meeting(const struct asker *asker, const struct fact *window, struct need *need)
{
    for (int i = 0; i < fact_group_size(window); i++) {
        const int member = fact_member(window, i);
        const struct fact *there = window_at(asker, window, member);
        if (there ? there->window.meetings < window->window.meetings : !facts_of(asker, member))
            ranks_add(&need->all, member);
    }
    name_absent(need, &need->all, "call it");
    name_window(window, need);
}

static void need_epoch(const struct asker *asker, const struct fact *window, bool posts, struct need *need)
{
    for (const struct fact *it = window; (it = fact_next_target(it));) {
        const struct fact *there = fact_target(window_at(asker, window, (int)it->target.peer), asker->rank);
        if (posts ? it->target.starts > it->target.completes &&
                        it->target.starts > (there ? there->target.posts : 0)
                  : it->target.exposed && it->target.posts > (there ? there->target.completes : 0))
            ranks_add(&need->all, (int)it->target.peer);
    }
    name_absent(need, &need->all, posts ? "call MPI_Win_post" : "call MPI_Win_complete");
    name_window(window, need);
}

/* A reader behind a waiting writer gets in after a time, so only holders count. */
static void need_lock(const struct asker *asker, const struct fact *window, const struct fact *wanted,
                      struct need *need)
{
    struct ranks holders = {0};
    for (int i = 0; i < fact_group_size(window); i++) {
        const int member = fact_member(window, i);
        const struct fact *it = fact_target(window_at(asker, window, member), (int)wanted->target.peer);
        if (it && it->target.held && it->target.lock <= LOCK_EXCLUSIVE &&
            (it->target.lock == LOCK_EXCLUSIVE || wanted->target.lock == LOCK_EXCLUSIVE)) {
            ranks_add(&holders, member);
            ranks_add(&need->all, member);
        }
    }
    text_append(&need->words, "%s%s lock on rank %d", need->words ? " and " : "",
                wanted->target.lock == LOCK_EXCLUSIVE ? "an exclusive" : "a shared",
                (int)wanted->target.peer);
    name_window(window, need);
    if (holders.count)
        name_ranks(need, ", held by ", &holders);
    free(holders.items);
}

/* A rank that goes on with a session after MPI_Finalize has no MPI_COMM_WORLD. */
static void need_finish(const struct asker *asker, struct need *need)
{
    const bool ended = !FACT_FIND(asker->thread, FACT_comm, 0);
    for (int rank = 0; rank < asker->scene->size; rank++) {
        const struct fact *there = facts_of(asker, rank);
        if (!there || (!is_in(there, "MPI_Finalize") && (ended || FACT_FIND(there, FACT_comm, 0))))
            ranks_add(&need->all, rank);
    }
    name_absent(need, &need->all, "call it");
}

/* For a wait that has no request. */
static void need_by_call(const struct asker *asker, struct need *need)
{
    const struct fact *thread = asker->thread;
    EACH_FACT(window, thread, FACT_window)
    {
        if (window->window.current && is_in(thread, "MPI_Win_fence MPI_Win_free"))
            need_meeting(asker, window, need);
        else if (window->window.current && is_in(thread, "MPI_Win_start MPI_Win_complete MPI_Win_wait"))
            need_epoch(asker, window, !is_in(thread, "MPI_Win_wait"), need);
    }
    if (need->words ||
        !text_matches(thread->text, "MPI?(X)_@(Win_|?(R)put|?(R)get|?(R)accumulate|Fetch|Compare)*"))
        return;
    EACH_FACT(window, thread, FACT_window)
    for (const struct fact *it = window; (it = fact_next_target(it));)
        if (it->target.wanted)
            need_lock(asker, window, it, need);
}

struct needs needs_of(const struct scene *scene, int rank, const struct fact *thread)
{
    const struct asker asker = {scene, rank, thread};
    struct needs needs = {0};
    for (const struct fact *it = thread + 1;
         it->kind == FACT_transfer || it->kind == FACT_other || !needs.count; it++) {
        needs.items = grow(needs.items, needs.count, sizeof *needs.items);
        struct need *need = &needs.items[needs.count++];
        if (is_in(thread, "MPI_Finalize")) {
            need_finish(&asker, need);
            break;
        }
        if (it->kind != FACT_transfer && it->kind != FACT_other) {
            need_by_call(&asker, need);
            break;
        }
        if (it->kind == FACT_other)
            continue;
        if (channel_of(it->transfer.context) == CHANNEL_MESSAGES) {
            need_message(&asker, it, need);
        } else if (channel_of(it->transfer.context) == CHANNEL_COLLECTIVES) {
            need_collective(&asker, it, need);
        } else if (it == thread + 1 && !is_in(thread, "MPI_Wait MPI_Waitall MPI_Waitany MPI_Waitsome")) {
            need_peer(&asker, it, need);
            text_append(&need->words, "rank %d", (int)it->transfer.peer);
        }
    }
    return needs;
}

void needs_free(struct needs *needs)
{
    for (int i = 0; i < needs->count; i++) {
        free(needs->items[i].all.items);
        free(needs->items[i].any.items);
        free(needs->items[i].words);
    }
    free(needs->items);
}
