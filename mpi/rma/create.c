/* Makes and frees windows. Making one takes a single exchange, which also tells every rank of any rank's
 * failure. */
#include "mpi/rma/rma.h"

#include "mpi/rma/making.h"
#include "mpi/rma/rwlock.h"
#include "mpi/rma/sync.h"

struct arguments {
    int flavor;
    void *base;
    MPI_Aint size, unit;
    MPI_Info info;
    MPI_Comm comm;
    void *baseptr;
    MPI_Win *handle;
};

/* Lists this node's ranks by their world ranks, and behind them the leaders by their ranks. Only one rank is
 * in both lists. */
static void survey_nodes(struct window *win, int *lists)
{
    int count = 0;
    for (int rank = 0; rank < win->size; rank++)
        if (transport_is_local(group_world_rank(win->group, rank)))
            lists[count++] = group_world_rank(win->group, rank);
    win->set.neighbours = (struct gate_users){count, lists};
    win->set.spans_nodes = count < win->size;
    win->leaders = lists + count;
    win->node_count = !win->set.spans_nodes;
    if (!win->set.spans_nodes)
        return;
    bool *has_leader = runtime_alloc((size_t)runtime_job.node_count, sizeof *has_leader);
    for (int rank = 0; rank < win->size; rank++) {
        const int node = runtime_job.node_of[group_world_rank(win->group, rank)];
        if (has_leader[node])
            continue;
        has_leader[node] = true;
        if (node == runtime_job.node_of[runtime_job.rank])
            win->node = win->node_count;
        win->leaders[win->node_count++] = rank;
    }
    free(has_leader);
}

static struct window *window_new(struct comm *comm, const struct arguments *given)
{
    const size_t size = (size_t)comm->size;
    const size_t bytes = sizeof(struct window) + size * sizeof(struct link *) + (size + 1) * sizeof(int);
    struct window *win = memset(runtime_realloc(NULL, 1, bytes), 0, bytes);
    for (size_t rank = 0; rank < size; rank++)
        atomic_init(&win->links[rank], &window_unused_target.link);
    win->size = comm->size;
    win->rank = comm->rank;
    win->group = group_retain(comm->group);
    win->flavor = given->flavor;
    win->model = MPI_WIN_UNIFIED;
    atomic_init(&win->loads_expected, given->flavor == MPI_WIN_FLAVOR_SHARED);
    win->base = given->base;
    win->bytes = given->size;
    win->unit = given->unit > INT_MAX ? MPI_UNDEFINED : (int)given->unit;
    win->lock_slots = rwlock_slots(win->size);
    win->first_mail_word = rwlock_end_word(win->lock_slots);
    win->set = (struct link_set){.rank = win->rank,
                                 .size = win->size,
                                 .dynamic = given->flavor == MPI_WIN_FLAVOR_DYNAMIC,
                                 .links = win->links,
                                 .mutex = PTHREAD_MUTEX_INITIALIZER};
    survey_nodes(win, (int *)(win->links + size));
    return win;
}

static void window_destroy(struct window *win)
{
    dynamic_detach_all(win);
    if (win->set.control && win->set.control->card.memory.span.size)
        HOOK(memory_withdrawn, win, win->base, (size_t)win->bytes);
    if (win->lab)
        HOOK(window_closing, win);
    for (struct link *link = win->set.opened; link; link = link->next_opened) {
        free(((struct rma_target *)link)->leaving);
        free(((struct rma_target *)link)->proxy);
    }
    link_set_close(&win->set);
    arrivals_return(&win->arrivals);
    if (win->shared.segment)
        node_memory_unmap(&win->shared);
    node_memory_free(win->allocation);
    info_free(win->hints);
    group_release(win->group);
    free(win);
}

static int check_arguments(const struct arguments *given, const struct info **info, size_t *alignment)
{
    TRY(info_check(given->info, info));
    TRY(memory_alignment(*info, alignment));
    if (!given->handle || (!given->baseptr && (given->flavor == MPI_WIN_FLAVOR_ALLOCATE ||
                                               given->flavor == MPI_WIN_FLAVOR_SHARED)))
        return error_set(MPI_ERR_ARG, "%s is a null pointer", given->handle ? "baseptr" : "win");
    if (given->size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", given->size);
    if (given->unit < 1)
        return error_set(MPI_ERR_DISP, "the displacement unit is %" PRIdPTR ", below 1", given->unit);
    if (given->flavor == MPI_WIN_FLAVOR_CREATE && !given->base && given->size)
        return error_set(MPI_ERR_BASE, "the base of %" PRIdPTR " bytes is a null pointer", given->size);
    return MPI_SUCCESS;
}

/* A link maps its target at first use, when no call could fail. So under a limit on address space all ranks
 * map now, and meet again. */
static int map_under_limit(struct window *win, struct comm *comm, const struct link_address *all)
{
    bool limited = false;
    for (int rank = 0; rank < win->size; rank++)
        limited |= all[rank].above.limited;
    if (!limited)
        return MPI_SUCCESS;
    int error = MPI_SUCCESS;
    if (all[win->rank].above.limited &&
        !(win->arrivals.word &&
          link_set_map_neighbours(&win->set, all, win->flavor == MPI_WIN_FLAVOR_SHARED) &&
          node_memory_has_slack()))
        error = error_set(MPI_ERR_NO_MEM, "cannot map the other ranks' parts: %s", arena_refusal);
    struct link_address *again;
    TRY(gather_addresses(win, comm, &(struct link_address){0}, error, &again));
    free(again);
    return MPI_SUCCESS;
}

static int exchange(struct window *win, struct comm *comm, MPI_Aint unit, size_t words, int error)
{
    struct link_address *all, mine = {.context = comm_context_new()};
    const int leader = win->leaders[win->node];
    if (!error && (!link_set_open(&win->set, words ? words : win->first_mail_word + (size_t)win->size) ||
                   (leader == win->rank && !arrivals_lend(&win->arrivals, win->set.neighbours.count))))
        error = error_set(MPI_ERR_NO_MEM, "cannot allocate the window's control block: %s", arena_refusal);
    if (!error)
        link_set_expose(&win->set, memory_to_expose(win, win->base, (size_t)win->bytes), (size_t)win->bytes,
                        (uint64_t)unit, win->shared_offset, &mine);
    mine.arrivals = win->arrivals.place;
    mine.above.limited = node_memory_is_limited;
    TRY(gather_addresses(win, comm, &mine, error, &all));
    win->context = all->context;
    if (leader != win->rank && !arrivals_borrow(&win->arrivals, &all[leader].arrivals) && !mine.above.limited)
        runtime_fatal("cannot map rank %d's part of a window: %s", all[leader].peer, arena_refusal);
    error = map_under_limit(win, comm, all);
    if (!error)
        link_set_connect(&win->set, all);
    free(all);
    return error;
}

static int make_window(const struct arguments *given)
{
    struct comm *comm = REQUIRE_INTRACOMM(given->comm);
    if (comm->size > RWLOCK_MOST_RANKS)
        return error_set(MPI_ERR_COMM, "a window has at most %d ranks, not %d", RWLOCK_MOST_RANKS,
                         comm->size);
    struct window *win = window_new(comm, given);
    const struct info *info = NULL;
    size_t alignment = 1;
    int error = check_arguments(given, &info, &alignment);
    window_take_hints(win, info);
    HOOK(window_opening, win);
    int common_error = MPI_SUCCESS;
    if (given->flavor == MPI_WIN_FLAVOR_SHARED)
        common_error = shared_allocate(win, comm, alignment, &error);
    else if (given->flavor == MPI_WIN_FLAVOR_ALLOCATE && !error)
        error = memory_allocate_part(win, alignment);
    error = common_error ? common_error : exchange(win, comm, given->unit, 0, error);
    if (error) {
        window_destroy(win);
        if (given->handle)
            *given->handle = MPI_WIN_NULL;
        return error;
    }
    if (given->baseptr)
        memcpy(given->baseptr, &win->base, sizeof win->base);
    error_owner_start(&win->owner, HANDLE_WIN, handle_create(HANDLE_WIN, win), NULL);
    *given->handle = win->owner.handle;
    HOOK(window_made, win);
    return MPI_SUCCESS;
}

static void shut_down(const struct rma_sync *sync)
{
    lock_await_releases(sync->win);
    link_complete_all(&sync->win->set, LINK_WHOLLY);
    link_await_handover(&sync->win->set);
    fence_barrier(sync->win);
    link_await_handover(&sync->win->set);
}

static int free_window(MPI_Win *handle)
{
    REQUIRE(handle);
    struct window *win = REQUIRE_WINDOW(*handle);
    TRY(epoch_refuse(win, EPOCH_ANY));
    TRY(attribute_delete_all(&win->attributes, *handle));
    TRY(SYNCHRONISE(SYNC_FREE, shut_down, .rank = ALL_RANKS));
    window_free_internal(win->counters);
    handle_destroy(*handle);
    error_owner_finish(&win->owner);
    window_destroy(win);
    *handle = MPI_WIN_NULL;
    return MPI_SUCCESS;
}

int window_make_internal(struct comm *comm, size_t words, int unit, int error, struct window **made)
{
    struct window *win = window_new(comm, &(struct arguments){.flavor = MPI_WIN_FLAVOR_DYNAMIC});
    error = exchange(win, comm, unit, words, error);
    if (error)
        window_destroy(win);
    *made = error ? NULL : win;
    return error;
}

void window_free_internal(struct window *win)
{
    if (!win)
        return;
    shut_down(&(struct rma_sync){.win = win});
    window_destroy(win);
}

#define CREATE(unused, unit_t) \
    void *base, MPI_Aint size, unit_t unit, MPI_Info info, MPI_Comm comm, MPI_Win *win
#define ALLOCATE(unused, unit_t) \
    MPI_Aint size, unit_t unit, MPI_Info info, MPI_Comm comm, void *baseptr, MPI_Win *win
#define MAKE(...) make_window(&(struct arguments){__VA_ARGS__})

API_COUNTED(Win_create, ON_COMM(comm), CREATE,
            MAKE(MPI_WIN_FLAVOR_CREATE, base, size, unit, info, comm, NULL, win))
API_COUNTED(Win_allocate, ON_COMM(comm), ALLOCATE,
            MAKE(MPI_WIN_FLAVOR_ALLOCATE, NULL, size, unit, info, comm, baseptr, win))
API_COUNTED(Win_allocate_shared, ON_COMM(comm), ALLOCATE,
            MAKE(MPI_WIN_FLAVOR_SHARED, NULL, size, unit, info, comm, baseptr, win))
API(Win_create_dynamic, ON_COMM(comm), (MPI_Info info, MPI_Comm comm, MPI_Win *win),
    MAKE(MPI_WIN_FLAVOR_DYNAMIC, MPI_BOTTOM, 0, 1, info, comm, NULL, win))
API(Win_free, ON_WIN(win ? *win : MPI_WIN_NULL), (MPI_Win * win), free_window(win))
