/* Finds the gaps in a buffer, and gets a call past them: by a datatype, or by a packed copy. */
#include "mpi/fortran/choice.h"

static void start(struct choice *choice, void *base, size_t element)
{
    choice->address = buffer_from(base);
    choice->has_type = false;
    choice->stage = NULL;
    choice->section.block = (MPI_Aint)element;
    choice->section.rank = 0;
}

/* False if it turns out to be empty or of assumed size, which both count as having no gaps. */
static bool add_dimension(struct section *section, MPI_Aint count, MPI_Aint stride)
{
    if (count <= 0 || !section->block) {
        section->rank = 0;
        return false;
    }
    if (!section->rank && stride == section->block) {
        section->block *= count;
    } else if (count > 1) {
        section->dimensions[section->rank].count = count;
        section->dimensions[section->rank++].stride = stride;
    }
    return true;
}

/* gfortran 12 multiplies these strides by a field that it leaves unset where an assignment such as
 * `a = reshape(...)` allocates. That is only ever a whole array, and no real section has such a step. */
static bool has_unset_strides(const struct cfi *buffer)
{
    const ptrdiff_t step = buffer->dimensions[0].stride, least = (ptrdiff_t)buffer->element, most = 1LL << 40;
    return (step > -least && step < least) || step < -most || step > most;
}

void choice_from_cfi(struct choice *choice, const struct cfi *buffer)
{
    start(choice, buffer->base, buffer->element);
    if (buffer->rank && has_unset_strides(buffer))
        return;
    for (int i = 0; i < buffer->rank; i++)
        if (!add_dimension(&choice->section, buffer->dimensions[i].count, buffer->dimensions[i].stride))
            break;
}

void choice_from_gfc(struct choice *choice, const struct gfc *buffer)
{
    start(choice, buffer->base, buffer->element);
    for (int i = 0; i < buffer->rank; i++) {
        const MPI_Aint count = buffer->dimensions[i].upper_bound - buffer->dimensions[i].lower_bound + 1;
        if (!add_dimension(&choice->section, count, buffer->dimensions[i].stride * buffer->span))
            break;
    }
}

int choice_check_whole(const struct choice *choice)
{
    return choice->section.rank ? oriel_private_refuse(MPI_ERR_BUFFER, "the array section has gaps")
                                : MPI_SUCCESS;
}

int choice_check_single(const struct choice *choice, int datatype)
{
    MPI_Aint lb, extent = 0;
    if (choice->section.rank)
        PMPI_Type_get_extent(PMPI_Type_fromint(datatype), &lb, &extent);
    return extent > choice->section.block ? choice_check_whole(choice) : MPI_SUCCESS;
}

int choice_make_type(struct choice *choice, int partitions, MPI_Count count, int datatype)
{
    const MPI_Datatype given = choice->datatype = PMPI_Type_fromint(datatype);
    if (!choice->section.rank || partitions <= 0 || count <= 0)
        return MPI_SUCCESS;
    const int code =
        oriel_private_section_type(&choice->section, partitions, count, given, &choice->datatype);
    choice->has_type = choice->datatype != given;
    return code;
}

void choice_drop_type(struct choice *choice)
{
    if (choice->has_type)
        PMPI_Type_free(&choice->datatype);
}

/* The packed copy. Only what the call has changed goes back: the program may be using the rest. */
struct stage {
    struct section section;
    char *base;
    size_t bytes;
    bool is_written;
    _Alignas(max_align_t) char packed[]; /* if it is written, followed by what it held before */
};

static void unpack_block(char *block, const char *packed, char *before, size_t bytes)
{
    if (memcmp(block, before, bytes) == 0)
        memcpy(block, packed, bytes);
    else
        for (size_t i = 0; i < bytes; i++)
            if (packed[i] != before[i])
                block[i] = packed[i];
    memcpy(before, packed, bytes);
}

/* Copies the dimensions below `rank`, and gives the next place in the packed copy. */
static char *copy(struct stage *stage, int rank, char *place, char *packed, bool packs)
{
    const size_t block = (size_t)stage->section.block;
    for (MPI_Aint i = 0; rank && i < stage->section.dimensions[rank - 1].count; i++)
        packed = copy(stage, rank - 1, place + i * stage->section.dimensions[rank - 1].stride, packed, packs);
    if (rank)
        return packed;
    if (packs)
        memcpy(packed, place, block);
    else if (memcmp(packed, packed + stage->bytes, block) != 0)
        unpack_block(place, packed, packed + stage->bytes, block);
    return packed + block;
}

static void follow(void *argument, enum request_event event)
{
    struct stage *stage = argument;
    if (event == REQUEST_IS_GONE)
        free(stage);
    else if (event == REQUEST_STARTS || stage->is_written)
        copy(stage, stage->section.rank, stage->base, stage->packed, event == REQUEST_STARTS);
    if (event == REQUEST_STARTS && stage->is_written)
        memcpy(stage->packed + stage->bytes, stage->packed, stage->bytes);
}

void choice_stage(struct choice *choice, bool is_written)
{
    if (!choice->section.rank || choice->has_type)
        return;
    size_t bytes = (size_t)choice->section.block;
    for (int i = 0; i < choice->section.rank; i++)
        bytes *= (size_t)choice->section.dimensions[i].count;
    choice->stage = allocate(1, sizeof *choice->stage + (is_written ? 2 : 1) * bytes);
    *choice->stage = (struct stage){choice->section, choice->address, bytes, is_written};
    choice->address = choice->stage->packed;
    follow(choice->stage, REQUEST_STARTS);
}

void choice_unstage(const struct choice *choice, MPI_Request request)
{
    if (choice->stage && request != MPI_REQUEST_NULL) {
        oriel_private_follow(request, follow, choice->stage);
    } else if (choice->stage) {
        follow(choice->stage, REQUEST_ENDS);
        follow(choice->stage, REQUEST_IS_GONE);
    }
}

/* MPI_Sizeof. */
EXPORTED void oriel_sizeof(const struct cfi *x, int *size, int *ierror)
{
    *size = (int)x->element;
    error_back(ierror, MPI_SUCCESS);
}
