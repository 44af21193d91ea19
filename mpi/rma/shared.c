/* Windows that the program reaches by loads and stores: their one block, and MPI_Win_shared_query. */

#include "mpi/coll/coll.h"
#include "mpi/datatype/object.h"
#include "mpi/rma/making.h"
#include "mpi/rma/sync.h"

/* The columns of what each rank says of its part. The last is alloc_shared_noncontig. */
enum { PART_SIZE, PART_ALIGNMENT, PART_APART };

struct layout {
    uint64_t total, own_offset, alignment;
    int owner; /* the first rank with a part: only its address must have the alignment */
};

/* The parts lie end to end unless every rank allows gaps. The total stops growing where no host could give
 * it. */
static struct layout lay_out(const struct window *win, const struct link_address *all)
{
    struct layout layout = {.alignment = 1, .owner = -1};
    bool apart = true;
    for (int rank = 0; rank < win->size; rank++) {
        const uint64_t *part = all[rank].far.words;
        apart &= part[PART_APART] != 0;
        if (layout.owner < 0 && part[PART_SIZE])
            layout.owner = rank;
        if (rank == win->rank)
            layout.own_offset = layout.total;
        if (layout.total <= PTRDIFF_MAX)
            layout.total += part[PART_SIZE];
        layout.alignment = MAX(layout.alignment, part[PART_ALIGNMENT]);
    }
    layout.owner = apart ? -1 : layout.owner < 0 ? 0 : layout.owner;
    return layout;
}

int shared_allocate(struct window *win, struct comm *comm, size_t alignment, int *own_error)
{
    if (win->set.spans_nodes && !*own_error)
        *own_error = error_set(MPI_ERR_RMA_SHARED, "the communicator's ranks are on more than one node");
    struct link_address *all,
        mine = {.far.words = {(uint64_t)win->bytes, alignment,
                              info_get_bool(win->hints, "alloc_shared_noncontig", false)}};
    TRY(gather_addresses(win, comm, &mine, *own_error, &all));
    const struct layout layout = lay_out(win, all);
    free(all);
    if (layout.owner < 0) { /* an empty part that has no neighbours has no address */
        *own_error = win->bytes ? memory_allocate_part(win, alignment) : MPI_SUCCESS;
        return MPI_SUCCESS;
    }

    struct node_place place = {0};
    if (win->rank == layout.owner && (win->allocation = node_memory_alloc(layout.total, layout.alignment)))
        place = node_memory_find(win->allocation, layout.total);
    TRY(coll_bcast_bytes(comm, &place, sizeof place, layout.owner));
    char *block = node_memory_map(&place);
    if (block) {
        win->shared = place;
        win->shared_offset = layout.own_offset;
        win->base = block + layout.own_offset;
    } else if (place.segment || win->rank == layout.owner) {
        *own_error = memory_refuse(layout.total);
    } else {
        *own_error =
            error_set(MPI_ERR_NO_MEM, "rank %d could not allocate the window's memory", layout.owner);
    }
    return MPI_SUCCESS;
}

static int shared_query(MPI_Win handle, int rank, MPI_Aint *size, void *unit, size_t unit_size, void *baseptr)
{
    struct window *win = REQUIRE_WINDOW(handle);
    REQUIRE(size);
    REQUIRE(unit);
    REQUIRE(baseptr);
    if (win->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return error_set(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to ask about");
    if (rank == MPI_PROC_NULL) {
        rank = 0;
        while (rank < win->size && !window_link(win, rank)->card.memory.span.size)
            rank++;
        rank %= win->size;
    }
    TRY(window_check_rank(win, rank));
    const struct rma_target *target = window_target(win, rank);
    if (unit_size == sizeof(int) && target->unit > INT_MAX)
        return error_set(MPI_ERR_VALUE_TOO_LARGE, "the displacement unit %" PRIu64 " is no int",
                         target->unit);
    number_store(unit, unit_size, target->unit);
    *size = target->base && win->model == MPI_WIN_UNIFIED ? (MPI_Aint)target->link.card.memory.span.size : 0;
    memcpy(baseptr, &target->base, sizeof target->base);
    /* From now on the program may reach its peers' memory with no call that would take a lock or note a
     * store. */
    if (!atomic_exchange(&win->loads_expected, true)) {
        lock_mapped_targets(win);
        for (struct link *link = win->set.opened; link; link = link->next_opened)
            ((struct rma_target *)link)->flush_is_fence = false;
    }
    return MPI_SUCCESS;
}

#define QUERY(unused, unit_t) MPI_Win win, int rank, MPI_Aint *size, unit_t *unit, void *baseptr
API_COUNTED(Win_shared_query, ON_WIN(win), QUERY, shared_query(win, rank, size, unit, sizeof *unit, baseptr))
