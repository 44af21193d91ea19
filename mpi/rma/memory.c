/* MPI_Alloc_mem gives memory that the node's other ranks can map, so a window over it is as fast as an
 * allocated one. */
#include "mpi/rma/memory.h"

#include <inttypes.h>
#include <string.h>

#include "mpi/core/info.h"

int memory_alignment(const struct info *info, size_t *alignment)
{
    const int64_t asked = info_get_number(info, "mpi_minimum_memory_alignment", 1);
    if (asked < 0 || asked & (asked - 1))
        return error_set(MPI_ERR_INFO_VALUE,
                         "mpi_minimum_memory_alignment is %" PRId64 ", not a power of two", asked);
    *alignment = (size_t)asked;
    return MPI_SUCCESS;
}

static int allocate(MPI_Aint size, size_t alignment, void **base)
{
    *base = node_memory_alloc((size_t)size, alignment);
    if (!*base)
        return error_set(MPI_ERR_NO_MEM, "this host does not have %" PRIdPTR " bytes free", size);
    return MPI_SUCCESS;
}

int memory_allocate_part(struct window *win, size_t alignment)
{
    TRY(allocate(win->bytes, alignment, &win->allocation));
    win->base = win->allocation;
    return MPI_SUCCESS;
}

static int alloc_mem(MPI_Aint size, MPI_Info handle, void *baseptr)
{
    const struct info *info;
    size_t alignment;
    REQUIRE(baseptr);
    if (!transport_has_started())
        return error_set(MPI_ERR_OTHER, "MPI has not been initialised");
    TRY(info_check(handle, &info));
    TRY(memory_alignment(info, &alignment));
    if (size < 0)
        return error_set(MPI_ERR_SIZE, "the size is %" PRIdPTR ", below 0", size);
    void *base;
    TRY(allocate(size, alignment, &base));
    memcpy(baseptr, &base, sizeof base);
    return MPI_SUCCESS;
}

static int free_mem(void *base)
{
    if (base && !node_memory_free(base))
        return error_set(MPI_ERR_BASE, "%p is not memory from MPI_Alloc_mem", base);
    return MPI_SUCCESS;
}

API(Alloc_mem, ON_SELF, (MPI_Aint size, MPI_Info info, void *baseptr), alloc_mem(size, info, baseptr))
API(Free_mem, ON_SELF, (void *base), free_mem(base))
