/* Replays each rank's collectives and messages. A rank stays at a blocking collective until all members have
 * come to it, and at a blocking receive until the send. */
#include "tools/mpiexec/order.h"

#include "tools/mpiexec/needs.h"
#include "tools/mpiexec/support.h"

#include <stdlib.h>
#include <string.h>

struct meeting {
    int absent, unpassed;
    struct ranks waiting;
};

struct call {
    struct call *next;
    struct meeting *meeting;
    bool blocking, begun;
    char *text;
};

struct order {
    int size;
    struct {
        struct call *first, *last;
    } ranks[];
};

struct order *order_make(int size)
{
    struct order *order = allocate(1, sizeof *order + (size_t)size * sizeof *order->ranks);
    order->size = size;
    return order;
}

struct meeting *order_meeting(int members)
{
    struct meeting *meeting = allocate(1, sizeof *meeting);
    meeting->absent = meeting->unpassed = members;
    return meeting;
}

static void pass(struct order *order, int rank)
{
    struct call *call = order->ranks[rank].first;
    order->ranks[rank].first = call->next;
    if (--call->meeting->unpassed == 0) {
        free(call->meeting->waiting.items);
        free(call->meeting);
    }
    free(call->text);
    free(call);
}

/* Adds the ranks that it releases. */
static void advance(struct order *order, int rank, struct ranks *released)
{
    for (struct call *call; (call = order->ranks[rank].first); pass(order, rank)) {
        struct meeting *meeting = call->meeting;
        const bool arrives = !call->begun;
        call->begun = true;
        meeting->absent -= arrives;
        for (int i = 0; arrives && !meeting->absent && i < meeting->waiting.count; i++)
            ranks_add(released, meeting->waiting.items[i]);
        if (!call->blocking || !meeting->absent)
            continue;
        if (arrives)
            ranks_add(&meeting->waiting, rank);
        return;
    }
}

void order_add(struct order *order, int rank, struct meeting *meeting, bool blocking, const char *text)
{
    struct call *call = allocate(1, sizeof *call);
    *call = (struct call){.meeting = meeting, .blocking = blocking, .text = text_format("%s", text)};
    *(order->ranks[rank].first ? &order->ranks[rank].last->next : &order->ranks[rank].first) = call;
    order->ranks[rank].last = call;
    struct ranks released = {0};
    advance(order, rank, &released);
    for (int i = 0; i < released.count; i++)
        advance(order, released.items[i], &released);
    free(released.items);
}

/* A rank that comes to this one's meeting only after another, or -1. */
static int latecomer(const struct order *order, int rank)
{
    const struct call *awaited = rank < 0 ? NULL : order->ranks[rank].first;
    for (int other = 0; awaited && other < order->size; other++)
        for (const struct call *call = order->ranks[other].first; call; call = call->next)
            if (call->meeting == awaited->meeting && !call->begun)
                return other;
    return -1;
}

static void report_cycle(const struct order *order, int rank, finding_handler *found, void *context)
{
    char *text = text_format(": MPI lets each wait for all ranks");
    const char *where[2] = {"", ""};
    for (int at = rank, step = 0; !step || at != rank; at = latecomer(order, at)) {
        const char *call = order->ranks[at].first->text;
        const int length = (int)strcspn(call, " ");
        where[step++ > 0] = call + length + !!call[length];
        text_append(&text, "\n  rank %d: %.*s at %s: rank %d does its part later", at, length, call,
                    where[step > 1], latecomer(order, at));
    }
    text_append(&text, "\n  fix: give all ranks one order of collectives, and of the messages between them");
    found(context, &(struct finding){"deadlock if collectives wait", {where[0], where[1]}, text, false});
    free(text);
}

void order_conclude(struct order *order, finding_handler *found, void *context)
{
    int rank = 0;
    while (rank < order->size && latecomer(order, rank) < 0)
        rank++;
    for (int step = 0; step < order->size && rank < order->size; step++)
        rank = latecomer(order, rank);
    if (rank >= 0 && rank < order->size)
        report_cycle(order, rank, found, context);
    for (rank = 0; rank < order->size; rank++)
        while (order->ranks[rank].first)
            pass(order, rank);
}
