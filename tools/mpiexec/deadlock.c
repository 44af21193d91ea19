/* A rank that is not blocked is free, and so is one with a need that free ranks can meet. The rest are stuck.
 */
#include "tools/mpiexec/deadlock.h"

#include "tools/mpiexec/describe.h"
#include "tools/mpiexec/support.h"

#include <stdlib.h>

enum { CYCLE_NAMED = 16, TEXT_MOST = 3000 };

struct graph {
    int size, count;
    struct blocked *waits;
    const struct blocked **stuck; /* by rank: one of its waits, or NULL if it is free */
};

/* A peer of another job is free, for all we know. */
static bool is_stuck(const struct graph *graph, int rank)
{
    return rank >= 0 && rank < graph->size && graph->stuck[rank];
}

/* A stuck rank that keeps the need from being met, if possible not the waiter itself; or -1. */
static int obstacle(const struct graph *graph, const struct need *need, int waiter)
{
    for (int i = 0; i < need->all.count; i++)
        if (is_stuck(graph, need->all.items[i]))
            return need->all.items[i];
    int found = -1;
    for (int i = 0; i < need->any.count; i++) {
        if (!is_stuck(graph, need->any.items[i]))
            return -1;
        if (found < 0 || found == waiter)
            found = need->any.items[i];
    }
    return found;
}

static bool is_buffered(const struct blocked *wait)
{
    return wait->needs.count == 1 && wait->needs.items->excusable;
}

static bool can_end(const struct graph *graph, const struct blocked *wait)
{
    for (int i = 0; i < wait->needs.count; i++)
        if (obstacle(graph, &wait->needs.items[i], wait->rank) < 0)
            return true;
    return false;
}

/* Gives a wait that is stuck, if possible a buffered send; or NULL. Sweeps go both ways, to follow a chain.
 */
static const struct blocked *reduce(struct graph *graph, bool buffering)
{
    for (int i = 0; i < graph->count; i++)
        graph->stuck[graph->waits[i].rank] = &graph->waits[i];
    for (bool changed = true, backwards = false; changed; backwards = !backwards) {
        changed = false;
        for (int i = 0; i < graph->count; i++) {
            const struct blocked *wait = &graph->waits[backwards ? graph->count - 1 - i : i];
            if (graph->stuck[wait->rank] && ((buffering && is_buffered(wait)) || can_end(graph, wait))) {
                graph->stuck[wait->rank] = NULL;
                changed = true;
            }
        }
    }
    const struct blocked *found = NULL;
    for (int i = 0; i < graph->count; i++) {
        const struct blocked *wait = &graph->waits[i];
        if (graph->stuck[wait->rank] && is_buffered(wait))
            graph->stuck[wait->rank] = wait;
        if (graph->stuck[wait->rank] && (!found || is_buffered(wait) > is_buffered(found)))
            found = wait;
    }
    return found;
}

static int successor(const struct graph *graph, int rank)
{
    return obstacle(graph, graph->stuck[rank]->needs.items, rank);
}

/* It starts at its lowest rank with a buffered send, or else at its lowest. */
static struct ranks cycle_from(const struct graph *graph, int rank)
{
    for (int step = 0; step < graph->size; step++)
        rank = successor(graph, rank);
    int first = rank;
    for (int at = successor(graph, rank); at != rank; at = successor(graph, at)) {
        const int better = is_buffered(graph->stuck[at]) - is_buffered(graph->stuck[first]);
        first = better > 0 || (!better && at < first) ? at : first;
    }
    struct ranks cycle = {0};
    for (int at = first; !cycle.count || at != first; at = successor(graph, at))
        ranks_add(&cycle, at);
    return cycle;
}

static char *describe(const struct graph *graph, const struct ranks *cycle, bool buffered)
{
    char *text = text_format(": %srank %d waits", buffered ? "without it there is a deadlock, in which " : "",
                             *cycle->items);
    for (int i = 1; i < cycle->count && i < CYCLE_NAMED; i++)
        text_append(&text, " for %d, which waits", cycle->items[i]);
    if (cycle->count > CYCLE_NAMED)
        text_append(&text, " through %d more", cycle->count - CYCLE_NAMED);
    text_append(&text, cycle->count > 1 ? " for %d" : " for itself", *cycle->items);
    struct listing listing = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (const struct blocked *it = graph->waits; it < graph->waits + graph->count; it++)
            if (graph->stuck[it->rank] && ranks_have(cycle, it->rank) == !pass)
                listing_add(&listing, it->rank, describe_wait(it->thread, &it->needs));
    }
    listing_append(&listing, &text, TEXT_MOST);
    if (buffered)
        text_append(&text, "\n  fix: post the receive first, or use MPI_Sendrecv, MPI_Isend or MPI_Bsend");
    return text;
}

static const char *where(const struct blocked *wait)
{
    const struct fact *at = fact_next(wait->thread, FACT_at);
    return at ? at->text : "";
}

bool deadlock_find(const struct scene *scene, struct blocked *waits, int count, finding_handler *found,
                   void *context)
{
    struct graph graph = {scene->size, count, waits,
                          (const struct blocked **)allocate((size_t)scene->size, sizeof(void *))};
    for (int i = 0; i < count; i++)
        waits[i].needs = needs_of(scene, waits[i].rank, waits[i].thread);
    const struct blocked *start = reduce(&graph, true);
    const bool buffered = !start;
    if (buffered)
        start = reduce(&graph, false);
    if (start && found) {
        struct ranks cycle = cycle_from(&graph, start->rank);
        const struct blocked *first = graph.stuck[cycle.items[0]],
                             *second = graph.stuck[cycle.items[1 % cycle.count]];
        char *text = describe(&graph, &cycle, buffered);
        found(context, &(struct finding){buffered ? "send that relies on buffering" : "deadlock",
                                         {where(first), where(second)},
                                         text,
                                         !buffered});
        for (const struct blocked *it = waits; buffered && it < waits + count; it++)
            *it->excused |=
                is_buffered(it) && (is_buffered(first) ? ranks_have(&cycle, it->rank) : it == start);
        free(text);
        free(cycle.items);
    }
    for (int i = 0; i < count; i++)
        needs_free(&waits[i].needs);
    free((void *)graph.stuck);
    return start;
}
