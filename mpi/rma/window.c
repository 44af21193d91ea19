/* Makes and frees windows. Making one takes a single exchange, which also tells every rank of any rank's
 * failure. */
#include "mpi/rma/window.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mpi/coll/coll.h"
#include "mpi/core/comm.h"
#include "mpi/core/info.h"
#include "mpi/rma/operation.h"
#include "mpi/rma/sync.h"
#include "runtime/runtime.h"
#include "transport/transport.h"

/* What each rank tells the others. */
struct offer {
    struct rma_region memory, control;
    uint64_t window, unit, shared_offset;
    int64_t error;
};

/* A constructor's arguments. */
struct wish {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    MPI_Info info;
    MPI_Comm comm;
    void *baseptr;
    MPI_Win *handle;
};

static struct window *window_new(struct comm *comm, const struct wish *wish)
{
    const size_t size = (size_t)comm->size, head = sizeof(struct window) + size * sizeof(struct rma_peer);
    const size_t bytes = head + (2 * size * sizeof(int) / CACHE_LINE + 1) * CACHE_LINE;
    struct window *win = aligned_alloc(CACHE_LINE, bytes);
    if (!win)
        runtime_fatal("out of memory");
    memset(win, 0, bytes);
    win->size = comm->size;
    win->rank = comm->rank;
    win->group = group_retain(comm->group);
    win->opened.ranks = (int *)((char *)win + head);
    win->pending.ranks = win->opened.ranks + size;
    win->flavor = wish->flavor;
    win->model = MPI_WIN_UNIFIED;
    win->loads_expected = wish->flavor == MPI_WIN_FLAVOR_SHARED;
    win->base = wish->base;
    win->bytes = wish->size;
    win->unit = wish->unit > INT_MAX ? MPI_UNDEFINED : (int)wish->unit;
    win->one_node = true;
    for (int rank = 0; rank < win->size; rank++) {
        win->peers[rank].world = comm_world_rank(comm, rank);
        win->one_node &= transport_is_local(win->peers[rank].world);
    }
    win->short_atomics = win->one_node && !progress_threaded && !hooks;
    return win;
}

static void window_destroy(struct window *win)
{
    dynamic_clear(win);
    if (win->peers[win->rank].memory.span.size)
        HOOK(memory_withdrawn, win, win->base, (size_t)win->bytes);
    HOOK(window_closing, win);
    for (int rank = 0; rank < win->size; rank++) {
        void (*leave)(struct rma_region *) = rank == win->rank ? region_withdraw : region_forget;
        leave(&win->peers[rank].memory);
        leave(&win->peers[rank].control_region);
    }
    if (win->shared.segment)
        node_memory_unmap(&win->shared);
    node_memory_free(win->allocation);
    node_memory_free(win->control);
    if (win->hints)
        info_free(win->hints);
    group_release(win->group);
    free(win);
}

static int check_wish(const struct wish *wish, const struct info **info, size_t *alignment)
{
    TRY(info_check(wish->info, info));
    TRY(memory_alignment(*info, alignment));
    if (!wish->handle || (!wish->baseptr &&
                          (wish->flavor == MPI_WIN_FLAVOR_ALLOCATE || wish->flavor == MPI_WIN_FLAVOR_SHARED)))
        return error_set(MPI_ERR_ARG, "%s is a null pointer", wish->handle ? "baseptr" : "win");
    if (wish->size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", wish->size);
    if (wish->unit < 1)
        return error_set(MPI_ERR_DISP, "the displacement unit is %" PRIdPTR ", below 1", wish->unit);
    if (wish->flavor == MPI_WIN_FLAVOR_CREATE && !wish->base && wish->size)
        return error_set(MPI_ERR_BASE, "the base of %" PRIdPTR " bytes is a null pointer", wish->size);
    return MPI_SUCCESS;
}

int window_allocate(struct window *win, size_t alignment)
{
    win->base = win->allocation = node_memory_alloc((size_t)win->bytes, alignment);
    if (!win->base)
        return error_set(MPI_ERR_NO_MEM, "this host does not have %" PRIdPTR " bytes free", win->bytes);
    return MPI_SUCCESS;
}

void window_expose(struct window *win, struct rma_region *region, void *base, size_t size)
{
    region_expose(region, UNLIKELY(hooks) && size ? hooks->memory_exposed(win, base, size) : base, size,
                  !win->one_node);
}

static void meet(struct window *win, int rank, const struct offer *offer)
{
    struct rma_peer *peer = &win->peers[rank];
    peer->window = offer->window;
    peer->unit = offer->unit;
    if (rank != win->rank) {
        peer->memory = offer->memory;
        peer->control_region = offer->control;
        region_reach(&peer->memory, peer->world);
        peer->control_region.mapped = NULL;
        if (win->one_node)
            region_reach(&peer->control_region, peer->world);
    }
    if (win->one_node && !(peer->control = (struct rma_control *)peer->control_region.mapped))
        runtime_fatal(
            "cannot map rank %d's part of a window: the process has no address space or mappings left",
            peer->world);
    peer->base = peer->memory.mapped;
    if (win->shared.segment) /* an empty part has an address too, between its neighbours */
        peer->base = (char *)win->base + (offer->shared_offset - win->shared_offset);
    peer->end = (uintptr_t)peer->base + peer->memory.span.size;
    if (peer->base && peer->memory.span.size && !hooks)
        peer->short_limit = (peer->memory.span.size - 1) / peer->unit + 1;
    if (progress_threaded || win->loads_expected)
        peer_always_fence(peer);
    peer_change(peer, !win->one_node || runtime_job.oversubscribed || hooks ? PEER_POLLS : 0, 0);
}

static int exchange(struct window *win, struct comm *comm, MPI_Aint unit, int error)
{
    struct rma_peer *self = &win->peers[win->rank];
    const size_t control_size = sizeof *win->control + (size_t)win->size * sizeof *win->control->posts;
    if (!error && !(win->control = node_memory_alloc(control_size, 1)))
        error = error_set(MPI_ERR_NO_MEM, "this host has no memory for the window's control block");
    if (!error) {
        region_expose(&self->control_region, win->control, control_size, !win->one_node);
        window_expose(win, &self->memory, win->base, (size_t)win->bytes);
    }
    const struct offer mine = {self->memory,   self->control_region, (uintptr_t)win,
                               (uint64_t)unit, win->shared_offset,   error};
    struct offer *offers = runtime_alloc((size_t)win->size, sizeof *offers);
    const int exchanged = coll_allgather_bytes(comm, &mine, offers, sizeof mine);
    error = error ? error : exchanged;
    for (int rank = 0; rank < win->size && !error; rank++)
        if (offers[rank].error)
            error = error_set((int)offers[rank].error, "rank %d could not make its part of the window", rank);
    for (int rank = 0; rank < win->size && !error; rank++)
        meet(win, rank, &offers[rank]);
    free(offers);
    return error;
}

static int make_window(const struct wish *wish)
{
    struct comm *comm;
    TRY(comm_check_intra(wish->comm, &comm));
    struct window *win = window_new(comm, wish);
    const struct info *info = NULL;
    size_t alignment = 1;
    int error = check_wish(wish, &info, &alignment);
    window_take_hints(win, info);
    HOOK(window_opening, win);
    if (wish->flavor == MPI_WIN_FLAVOR_SHARED)
        error = shared_allocate(win, comm, alignment, error);
    else if (wish->flavor == MPI_WIN_FLAVOR_ALLOCATE && !error)
        error = window_allocate(win, alignment);
    error = exchange(win, comm, wish->unit, error);
    if (error) {
        window_destroy(win);
        if (wish->handle)
            *wish->handle = MPI_WIN_NULL;
        return error;
    }
    if (wish->baseptr)
        memcpy(wish->baseptr, &win->base, sizeof win->base);
    error_owner_start(&win->owner, HANDLE_WIN, handle_create(HANDLE_WIN, win), NULL);
    *wish->handle = win->owner.handle;
    HOOK(window_made, win);
    return MPI_SUCCESS;
}

static int free_window(MPI_Win *handle)
{
    struct window *win;
    REQUIRE(handle);
    TRY(window_check(*handle, &win));
    TRY(epoch_refuse(win, EPOCH_ANY));
    TRY(attribute_delete_all(&win->attributes, *handle));
    TRY(SYNCHRONISE(SYNC_FREE, fence_farewell, .rank = ALL_RANKS));
    handle_destroy(*handle);
    error_owner_finish(&win->owner);
    window_destroy(win);
    *handle = MPI_WIN_NULL;
    return MPI_SUCCESS;
}

#define CREATE(unused, unit_t) \
    void *base, MPI_Aint size, unit_t unit, MPI_Info info, MPI_Comm comm, MPI_Win *win
#define ALLOCATE(unused, unit_t) \
    MPI_Aint size, unit_t unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win
#define WISH(...) make_window(&(struct wish){__VA_ARGS__})

API_COUNTED(Win_create, ON_COMM(comm), CREATE,
            WISH(MPI_WIN_FLAVOR_CREATE, base, size, unit, info, comm, NULL, win))
API_COUNTED(Win_allocate, ON_COMM(comm), ALLOCATE,
            WISH(MPI_WIN_FLAVOR_ALLOCATE, NULL, size, unit, info, comm, baseptr, win))
API_COUNTED(Win_allocate_shared, ON_COMM(comm), ALLOCATE,
            WISH(MPI_WIN_FLAVOR_SHARED, NULL, size, unit, info, comm, baseptr, win))
API(Win_create_dynamic, ON_COMM(comm), (MPI_Info info, MPI_Comm comm, MPI_Win *win),
    WISH(MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, NULL, win))
API(Win_free, ON_WIN(win ? *win : MPI_WIN_NULL), (MPI_Win * win), free_window(win))
