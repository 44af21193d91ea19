/* The calls on a file's view and its two pointers. */
#include "mpi/comm/construct.h"
#include "mpi/datatype/object.h"
#include "mpi/io/hints.h"

static int check_displacement(const struct file *file, MPI_Offset displacement)
{
    if (file->amode & MPI_MODE_SEQUENTIAL && displacement != MPI_DISPLACEMENT_CURRENT)
        return error_set(MPI_ERR_ARG,
                         "under MPI_MODE_SEQUENTIAL the displacement must be MPI_DISPLACEMENT_CURRENT");
    if (!(file->amode & MPI_MODE_SEQUENTIAL) && (displacement < 0 || displacement > FILE_MOST_BYTES))
        return error_set(MPI_ERR_ARG, "the displacement is %lld, not from 0 to 2^62",
                         (long long)displacement);
    return MPI_SUCCESS;
}

/* Collective, after an agreement. Gives where the shared pointer was. */
static size_t rewind_shared(struct file *file)
{
    int64_t before = 0;
    if (file->comm->rank == 0)
        before = file_move_shared(file, -file_move_shared(file, 0));
    comm_agreed(coll_bcast_bytes(file->comm, &before, sizeof before, 0));
    file->shared_moved = false;
    return (size_t)before;
}

API_BODY(File_set_view, ON_FILE(handle),
         (MPI_File handle, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype,
          const char *datarep, MPI_Info given),
         (handle, displacement, etype, filetype, datarep, given))
{
    enum { KIND, SHARED_MOVED, HINTS, VALUES = HINTS + FILE_HINTS };
    const struct info *info = NULL;
    struct view view = {.displacement = displacement};
    struct file *file = REQUIRE_FILE(handle);
    int error = info_check(given, &info);
    error = error ? error : check_displacement(file, displacement);
    error = error ? error : view_make(&view, etype, filetype, datarep, !(file->amode & MPI_MODE_RDONLY));
    int64_t values[VALUES] = {
        [KIND] = view.datarep ? view.datarep->kind : 0, [SHARED_MOVED] = file->shared_moved};
    hints_propose(file, info, values + HINTS);
    error = FILE_AGREE(file, .error = error, .values = values, .count = VALUES, .same = 1,
                       .what = "the data representation");
    if (error) {
        view_release(&view);
        return error;
    }
    const size_t shared = values[SHARED_MOVED] ? rewind_shared(file) : 0;
    if (displacement == MPI_DISPLACEMENT_CURRENT)
        view.displacement = view_offset(&file->view, shared);
    view_release(&file->view);
    file->view = view;
    file->position = 0;
    hints_take(file, values + HINTS);
    return MPI_SUCCESS;
}

API_BODY(File_get_view, ON_FILE(handle),
         (MPI_File handle, MPI_Offset *disp, MPI_Datatype *etype, MPI_Datatype *filetype, char *datarep),
         (handle, disp, etype, filetype, datarep))
{
    struct file *file = REQUIRE_FILE(handle);
    REQUIRE(disp);
    REQUIRE(etype);
    REQUIRE(filetype);
    REQUIRE(datarep);
    *disp = file->view.displacement;
    *etype = datatype_open_handle(file->view.etype);
    *filetype = datatype_open_handle(file->view.filetype);
    memcpy(datarep, file->view.datarep->name, strlen(file->view.datarep->name) + 1);
    return MPI_SUCCESS;
}

static int get_type_extent(MPI_File handle, MPI_Datatype datatype, void *extent, size_t width)
{
    const struct datatype *layout;
    struct file *file = REQUIRE_FILE(handle);
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(datatype);
    TRY(datarep_layout(file->view.datarep, &object->type, &layout));
    const MPI_Aint bytes = layout->extent;
    datatype_release(layout);
    return number_store(extent, width, bytes);
}

API_BODY(File_get_byte_offset, ON_FILE(handle), (MPI_File handle, MPI_Offset offset, MPI_Offset *disp),
         (handle, offset, disp))
{
    struct file *file = REQUIRE_FILE(handle);
    REQUIRE(disp);
    const wide position = (wide)offset * file->view.unit;
    TRY(view_check_range(&file->view, position, file->view.tile->size != 0));
    *disp = view_offset(&file->view, (size_t)position);
    return MPI_SUCCESS;
}

/* Where a seek leads from that position. */
static int aim(struct file *file, MPI_Offset offset, int whence, size_t *position)
{
    MPI_Offset size = 0;
    TRY(FILE_CHECK_SEEKABLE(file));
    if (whence != MPI_SEEK_SET && whence != MPI_SEEK_CUR && whence != MPI_SEEK_END)
        return error_set(MPI_ERR_ARG, "%d is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
    if (whence == MPI_SEEK_END)
        TRY(fault_report(storage_size(&file->storage, &size), &file->label));
    const wide target =
        (wide)offset * file->view.unit + (whence == MPI_SEEK_CUR ? *position : view_end(&file->view, size));
    TRY(view_check_range(&file->view, target, 0));
    *position = (size_t)target;
    return MPI_SUCCESS;
}

API_BODY(File_seek, ON_FILE(handle), (MPI_File handle, MPI_Offset offset, int whence),
         (handle, offset, whence))
{
    struct file *file = REQUIRE_FILE(handle);
    return aim(file, offset, whence, &file->position);
}

API_BODY(File_seek_shared, ON_FILE(handle), (MPI_File handle, MPI_Offset offset, int whence),
         (handle, offset, whence))
{
    struct file *file = REQUIRE_FILE(handle);
    TRY(FILE_AGREE(file, .values = (int64_t[]){offset, whence}, .count = 2, .same = 2,
                   .what = "offset or whence"));
    int error = MPI_SUCCESS;
    if (file->comm->rank == 0) {
        const int64_t before = file_move_shared(file, 0);
        size_t position = (size_t)before;
        error = aim(file, offset, whence, &position);
        file_move_shared(file, (int64_t)position - before);
    }
    return FILE_AGREE(file, .error = error);
}

#define EXTENT_PARAMETERS(count_t, ...) MPI_File file, MPI_Datatype datatype, MPI_Aint *extent
API_COUNTED(File_get_type_extent, ON_FILE(file), EXTENT_PARAMETERS,
            get_type_extent(file, datatype, extent, sizeof *extent))
API_QUERY(File_get_position, ON_FILE(handle), (MPI_File handle, MPI_Offset *offset), REQUIRE_FILE(handle),
          offset, (MPI_Offset)(it->position / it->view.unit))
API_QUERY(File_get_position_shared, ON_FILE(handle), (MPI_File handle, MPI_Offset *offset),
          REQUIRE_FILE(handle), offset, (MPI_Offset)((size_t)file_move_shared(it, 0) / it->view.unit))
