/* Dynamic windows. An origin asks the target about an address that it does not know, and remembers the
 * region. The target remembers who asked, and a detach tells them before it returns, so no key or mapping
 * goes stale. */
#include <inttypes.h>
#include <stdlib.h>

#include "mpi/rma/messages.h"
#include "mpi/rma/operation.h"
#include "mpi/rma/sync.h"
#include "runtime/runtime.h"

struct attachment {
    struct rma_region region;
    size_t asker_count;
    int *askers;
};

/* Any number of empty regions may start at one address, also inside another region. */
struct empty_attachment {
    struct span span;
    size_t count;
};

/* All three messages: the receiver's window, the sender's rank in it, and a region or just its start. */
struct region_message {
    uint64_t window, question;
    int64_t rank;
    struct rma_region region;
};

static void tell(const struct window *win, int rank, unsigned kind, uint64_t question,
                 const struct rma_region *region)
{
    const struct region_message message = {win->peers[rank].window, question, win->rank, *region};
    am_send(win->peers[rank].world, kind, &message, sizeof message, NULL, 0);
}

static struct window *window_of(const struct region_message *message)
{
    return (struct window *)(uintptr_t)message->window;
}

void dynamic_on_locate(int peer, const void *bytes, size_t size)
{
    (void)size;
    const struct region_message *message = bytes;
    struct window *win = window_of(message);
    struct attachment *found = (void *)span_holding(&win->attachments, message->region.span.start, 1);
    if (found) {
        const size_t count = found->asker_count++;
        if ((count & (count - 1)) == 0)
            found->askers = runtime_realloc(found->askers, count ? 2 * count : 1, sizeof *found->askers);
        found->askers[count] = (int)message->rank;
        tell(win, (int)message->rank, AM_RMA_LOCATED, 0, &found->region);
    }
    rma_answer_value(peer, message->question, found != NULL);
}

/* The handler does the remembering, so that it is in order with the news of a detach. */
void dynamic_on_located(int peer, const void *bytes, size_t size)
{
    (void)size;
    const struct region_message *message = bytes;
    struct rma_region *region = runtime_alloc(1, sizeof *region);
    *region = message->region;
    if (span_insert(&window_of(message)->peers[message->rank].known_regions, &region->span))
        region_reach(region, peer);
    else
        free(region); /* two threads asked */
}

static void forget(struct rma_peer *peer, struct rma_region *region)
{
    if (peer->latest_region == region)
        peer->latest_region = NULL;
    span_remove(&peer->known_regions, &region->span);
    region_forget(region);
    free(region);
}

void dynamic_on_detached(int sender, const void *bytes, size_t size)
{
    (void)sender, (void)size;
    const struct region_message *message = bytes;
    struct rma_peer *peer = &window_of(message)->peers[message->rank];
    struct rma_region *region = (void *)span_holding(&peer->known_regions, message->region.span.start, 1);
    if (region)
        forget(peer, region);
}

static const struct rma_region *find(struct window *win, struct rma_peer *peer, uint64_t address)
{
    if (peer_rank(win, peer) == win->rank)
        return (void *)span_holding(&win->attachments, address, 1);
    if (LIKELY(peer->latest_region && span_holds(&peer->latest_region->span, address, 1)))
        return peer->latest_region;
    if (!span_holding(&peer->known_regions, address, 1)) {
        struct rma_value answer = {0};
        tell(win, peer_rank(win, peer), AM_RMA_LOCATE, (uintptr_t)&answer,
             &(struct rma_region){.span = {address}});
        rma_await_value(peer->world, &answer);
    }
    peer->latest_region = (void *)span_holding(&peer->known_regions, address, 1);
    return peer->latest_region;
}

bool dynamic_locate(struct window *win, struct rma_peer *peer, uint64_t address, struct rma_region *region)
{
    const struct rma_region *found = find(win, peer, address);
    if (found)
        *region = *found;
    return found;
}

static int check_dynamic(MPI_Win handle, struct window **win)
{
    TRY(window_check(handle, win));
    if ((*win)->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "the window was not made by MPI_Win_create_dynamic");
    return MPI_SUCCESS;
}

static void attach_empty(struct window *win, const void *base)
{
    struct empty_attachment *empty = (void *)span_holding(&win->empty_attachments, (uintptr_t)base, 1);
    if (!empty) {
        empty = runtime_alloc(1, sizeof *empty);
        empty->span = (struct span){(uintptr_t)base, 1};
        span_insert(&win->empty_attachments, &empty->span);
    }
    empty->count++;
}

static int attach(MPI_Win handle, void *base, MPI_Aint size)
{
    struct window *win;
    TRY(check_dynamic(handle, &win));
    if (size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", size);
    if (size == 0) {
        attach_empty(win, base);
        return MPI_SUCCESS;
    }
    if (!base || (uintptr_t)base + (size_t)size < (uintptr_t)base)
        return error_set(MPI_ERR_RMA_ATTACH, "%" PRIdPTR " bytes at %p are not memory", size, base);
    struct attachment *attachment = runtime_alloc(1, sizeof *attachment);
    attachment->region.span = (struct span){(uintptr_t)base, (size_t)size};
    if (!span_insert(&win->attachments, &attachment->region.span)) {
        free(attachment);
        return error_set(MPI_ERR_RMA_ATTACH,
                         "%" PRIdPTR " bytes at %p overlap memory that is attached already", size, base);
    }
    struct rma_region *region = &attachment->region;
    window_expose(win, region, base, (size_t)size);
    region->shift = region->span.start - (uintptr_t)base;
    region->span.start = (uintptr_t)base;
    return MPI_SUCCESS;
}

static void destroy(struct window *win, struct attachment *attachment)
{
    HOOK(memory_withdrawn, win, (void *)attachment->region.span.start, attachment->region.span.size);
    region_withdraw(&attachment->region);
    free(attachment->askers);
    free(attachment);
}

static void drop_empty(struct window *win, struct empty_attachment *empty)
{
    span_remove(&win->empty_attachments, &empty->span);
    free(empty);
}

static int detach(MPI_Win handle, const void *base)
{
    struct window *win;
    TRY(check_dynamic(handle, &win));
    /* An empty one goes first: what stays reachable for longer harms no valid program. */
    struct empty_attachment *empty = (void *)span_holding(&win->empty_attachments, (uintptr_t)base, 1);
    if (empty) {
        if (--empty->count == 0)
            drop_empty(win, empty);
        return MPI_SUCCESS;
    }
    struct attachment *attachment = (void *)span_holding(&win->attachments, (uintptr_t)base, 1);
    if (!attachment || attachment->region.span.start != (uintptr_t)base)
        return error_set(MPI_ERR_RMA_ATTACH, "no attached region starts at %p", base);
    span_remove(&win->attachments, &attachment->region.span);
    for (size_t i = 0; i < attachment->asker_count; i++) {
        tell(win, attachment->askers[i], AM_RMA_DETACHED, 0, &attachment->region);
        transport_mark(win->peers[attachment->askers[i]].world);
    }
    for (size_t i = 0; i < attachment->asker_count; i++) {
        const int asker = win->peers[attachment->askers[i]].world;
        const uint64_t mark = transport_mark(asker);
        PROGRESS_UNTIL(am_reached(asker, mark));
    }
    destroy(win, attachment);
    return MPI_SUCCESS;
}

void dynamic_clear(struct window *win)
{
    for (struct span *span; (span = span_any(&win->attachments));) {
        span_remove(&win->attachments, span);
        destroy(win, (struct attachment *)span);
    }
    for (struct span *span; (span = span_any(&win->empty_attachments));)
        drop_empty(win, (struct empty_attachment *)span);
    for (struct rma_peer *peer = win->peers; peer < win->peers + win->size; peer++)
        for (struct span *span; (span = span_any(&peer->known_regions));)
            forget(peer, (struct rma_region *)span);
}

API(Win_attach, ON_WIN(win), (MPI_Win win, void *base, MPI_Aint size), attach(win, base, size))
API(Win_detach, ON_WIN(win), (MPI_Win win, const void *base), detach(win, base))
