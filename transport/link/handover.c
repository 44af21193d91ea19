/* No processor may update a location until every rank's adapter has done with it. The ranks form a tree:
 * PAUSE spreads over it from whoever begins, QUIET is gathered at the root, and MOVED comes back down. A set
 * is
 *
 *     HANDOVER_NOT_BEGUN   data atomics go to the adapter
 *     HANDOVER_EARLY       a PAUSE has come before the set was connected, so it cannot be passed on yet
 *     HANDOVER_PAUSED      no data atomic leaves, and those updates wait in their links' queues
 *     HANDOVER_DONE        all ranks have paused and their atomics have landed; processors apply the updates
 *
 * The progress lock guards it, and all steps are handlers', so a rank that computes takes part. It holds
 * that:
 *
 *   - `unquiet` counts data atomics in flight, children that have yet to say QUIET, and one until we pause;
 *   - a rank sends its PAUSEs first and messages keep their order, so none reaches a rank that is done.
 */
#include "transport/link/handover.h"

#include "transport/link/wire.h"
#include "transport/progress.h"

enum news { PAUSE, QUIET, MOVED };
enum { NOBODY = -1 };

struct handover_message {
    uint64_t control;
    int32_t sender, news;
};

static link_finder *find_link;

static struct runtime_tree tree_of(const struct link_set *set)
{
    return runtime_tree(set->rank, set->size);
}

static void tell(struct link_set *set, int rank, enum news news)
{
    const struct link *link = find_link(set, rank);
    const struct handover_message message = {link_name(link), set->rank, (int32_t)news};
    am_send(link->peer, WIRE_HANDOVER, &message, sizeof message, NULL, 0);
    am_push(link->peer);
    am_wake(link->peer);
}

static void tell_children(struct link_set *set, enum news news, int except)
{
    for (int child = tree_of(set).first_child, end = child + tree_of(set).children; child < end; child++)
        if (child != except)
            tell(set, child, news);
}

static void pause_atomics(struct link_set *set, int told_by)
{
    set->handover.stage = HANDOVER_PAUSED;
    if (set->rank && tree_of(set).parent != told_by)
        tell(set, tree_of(set).parent, PAUSE);
    tell_children(set, PAUSE, told_by);
    link_client_release(&set->handover.unquiet);
}

static void move(struct link_set *set)
{
    INVARIANT(set->handover.stage == HANDOVER_PAUSED && !set->handover.unquiet.pending);
    set->handover.stage = HANDOVER_DONE;
    tell_children(set, MOVED, NOBODY);
}

static void report_quiet(struct link_client *unquiet)
{
    struct link_set *set = CONTAINER_OF(unquiet, struct link_set, handover.unquiet);
    if (set->rank)
        tell(set, tree_of(set).parent, QUIET);
    else
        move(set);
}

AM_HANDLER(WIRE_HANDOVER, const struct handover_message *message)
{
    struct link_set *set = link_set_named(message->control);
    INVARIANT(set->handover.stage != HANDOVER_DONE);
    if (message->news == MOVED)
        move(set);
    else if (message->news == QUIET)
        link_client_release(&set->handover.unquiet);
    else if (!set->connected)
        set->handover.stage = HANDOVER_EARLY;
    else if (set->handover.stage == HANDOVER_NOT_BEGUN)
        pause_atomics(set, message->sender);
}

void handover_start(link_finder *finder)
{
    find_link = finder;
}

void handover_prepare(struct link_set *set)
{
    set->handover.unquiet =
        (struct link_client){.pending = 1 + (size_t)tree_of(set).children, .finished = report_quiet};
}

void handover_resume_early(struct link_set *set)
{
    if (set->handover.stage == HANDOVER_EARLY)
        pause_atomics(set, NOBODY);
}

void handover_begin(struct link_set *set)
{
    if (set->handover.stage == HANDOVER_NOT_BEGUN)
        pause_atomics(set, NOBODY);
}

void link_await_handover(const struct link_set *set)
{
    PROGRESS_UNTIL(set->handover.stage != HANDOVER_PAUSED);
}
