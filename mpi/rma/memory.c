/* MPI_Alloc_mem gives memory that the node's other ranks can map, so a window over it is as fast as an
 * allocated one. */
#include "mpi/rma/making.h"

int memory_alignment(const struct info *info, size_t *alignment)
{
    const int64_t asked = info_get_number(info, "mpi_minimum_memory_alignment", 1);
    if (asked < 0 || asked & (asked - 1))
        return error_set(MPI_ERR_INFO_VALUE,
                         "mpi_minimum_memory_alignment is %" PRId64 ", not a power of two", asked);
    *alignment = (size_t)asked;
    return MPI_SUCCESS;
}

int memory_refuse(uint64_t size)
{
    return error_set(MPI_ERR_NO_MEM, "cannot allocate %" PRIu64 " bytes: %s", size, arena_refusal);
}

int memory_allocate_part(struct window *win, size_t alignment)
{
    win->base = win->allocation = node_memory_alloc((size_t)win->bytes, alignment);
    return win->base ? MPI_SUCCESS : memory_refuse((uint64_t)win->bytes);
}

static bool reserve(MPI_Aint size, size_t alignment, void *baseptr)
{
    void *base = node_memory_reserve((size_t)size, alignment);
    if (base)
        memcpy(baseptr, &base, sizeof base);
    return base;
}

static int alloc_mem(MPI_Aint size, MPI_Info handle, void *baseptr)
{
    size_t alignment;
    REQUIRE(baseptr);
    if (!transport_has_started())
        return error_set(MPI_ERR_OTHER, "MPI has not been initialised");
    const struct info *info = REQUIRE_HINTS(handle);
    TRY(memory_alignment(info, &alignment));
    if (size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", size);
    return reserve(size, alignment, baseptr) ? MPI_SUCCESS : memory_refuse((uint64_t)size);
}

static int free_mem(void *base)
{
    HOOK(buffer_used, base, node_memory_size(base), NULL, USE_WRITES | USE_FREES);
    return base && !node_memory_free(base)
               ? error_set(MPI_ERR_BASE, "%p is not memory from MPI_Alloc_mem", base)
               : MPI_SUCCESS;
}

API_SHORT(Alloc_mem, ON_SELF, (MPI_Aint size, MPI_Info info, void *baseptr), (size, info, baseptr),
          SUCCEED_IF(info == MPI_INFO_NULL && size >= 0 && baseptr && arena_own && reserve(size, 1, baseptr)),
          alloc_mem(size, info, baseptr))
API_SHORT(Free_mem, ON_SELF, (void *base), (base), SUCCEED_IF(!hooks && node_memory_free(base)),
          free_mem(base))
