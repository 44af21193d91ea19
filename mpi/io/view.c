/* Checks a view, and translates between its positions and the file's offsets. */
#include "mpi/io/view.h"

#include "mpi/datatype/object.h"

/* Fills in the blocks, the bits and the overlaps. MPI_ERR_IO is the class that programs know from ROMIO. */
static int survey(struct view *view, const struct datatype *type, const char *role, bool writable)
{
    struct datatype_cursor cursor;
    struct datatype_run run;
    MPI_Aint latest = 0, end = 0;
    view->blocks = 0;
    view->bits = (uint64_t)type->extent;
    view->overlaps = false;
    for (cursor_start(&cursor, type, 1); cursor_next(&cursor, SIZE_MAX, &run);) {
        const MPI_Aint stride = run.count > 1 ? run.stride : (MPI_Aint)run.length;
        if (run.offset < latest || stride < 0)
            return error_set(MPI_ERR_IO, "the %s has a displacement that %s, near byte %lld", role,
                             run.offset < 0 ? "is negative" : "decreases", (long long)run.offset);
        view->overlaps |= run.offset < end || stride < (MPI_Aint)run.length;
        if (view->overlaps && writable)
            return error_set(MPI_ERR_IO,
                             "the %s overlaps itself near byte %lld, and the file is open for writing", role,
                             (long long)run.offset);
        latest = run.offset + (MPI_Aint)(run.count - 1) * stride;
        end = latest + (MPI_Aint)run.length;
        view->blocks += run.count;
        view->bits |= (uint64_t)(run.offset | stride) | run.length;
    }
    return MPI_SUCCESS;
}

static int hold_type(MPI_Datatype handle, const struct datatype **held)
{
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(handle, 1);
    datatype_retain(*held = type);
    return MPI_SUCCESS;
}

int view_make(struct view *view, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep,
              bool writable)
{
    TRY(hold_type(etype, &view->etype));
    TRY(hold_type(filetype, &view->filetype));
    TRY(datarep_find(datarep, &view->datarep));
    TRY(datarep_size(view->datarep, view->etype, &view->unit));
    TRY(datarep_layout(view->datarep, view->filetype, &view->tile));
    if (view->unit ? view->tile->size % view->unit : view->tile->size)
        return error_set(MPI_ERR_TYPE, "a filetype of %zu bytes is not made of etypes of %zu",
                         view->tile->size, view->unit);
    view->unit += !view->unit; /* a rank with no data may give an empty type as both */
    TRY(survey(view, view->etype, "etype", writable));
    return survey(view, view->tile, "filetype", writable);
}

void view_release(struct view *view)
{
    datatype_release(view->etype);
    datatype_release(view->filetype);
    datatype_release(view->tile);
}

static size_t tiles_up_to(const struct view *view, size_t end)
{
    return end ? (end - 1) / view->tile->size + 1 : 0;
}

int view_check_range(const struct view *view, wide position, size_t bytes)
{
    const struct datatype *tile = view->tile;
    if (position < 0)
        return error_set(MPI_ERR_ARG, "the offset is negative");
    if (bytes && (!tile->size || (tile->extent <= 0 && position + bytes > tile->size)))
        return error_set(MPI_ERR_TYPE, "the access goes beyond a filetype of size %zu and extent %lld",
                         tile->size, (long long)tile->extent);
    if (position + bytes > FILE_MOST_BYTES ||
        (bytes && view->displacement +
                          (wide)(tiles_up_to(view, (size_t)position + bytes) - 1) * tile->extent +
                          tile->true_lb + tile->true_extent >
                      FILE_MOST_BYTES))
        return error_set(MPI_ERR_ARG, "the offset lies beyond 2^62 bytes");
    return MPI_SUCCESS;
}

void view_walk(const struct view *view, size_t start, size_t end, struct datatype_cursor *cursor)
{
    cursor_start_at(cursor, view->tile, tiles_up_to(view, end), start);
}

MPI_Offset view_offset(const struct view *view, size_t position)
{
    if (!view->tile->size)
        return view->displacement;
    if (view->tile->dense)
        return view->displacement + view->tile->true_lb + (MPI_Offset)position;
    struct datatype_cursor cursor;
    view_walk(view, position, position + 1, &cursor);
    return view->displacement + cursor.run.offset + (MPI_Offset)cursor.used;
}

size_t view_position(const struct view *view, MPI_Offset offset, size_t start, size_t end)
{
    while (start < end) {
        const size_t middle = start + (end - start) / 2;
        if (view_offset(view, middle) < offset)
            start = middle + 1;
        else
            end = middle;
    }
    return start;
}

size_t view_end(const struct view *view, MPI_Offset size)
{
    const struct datatype *tile = view->tile;
    const wide most = (wide)(tile->extent > 0 ? size / tile->extent + 1 : 1) * tile->size;
    const size_t end = view_position(view, size, 0, most < FILE_MOST_BYTES ? (size_t)most : FILE_MOST_BYTES);
    return (end + view->unit - 1) / view->unit * view->unit;
}

struct footprint view_footprint(const struct view *view, size_t start, size_t end)
{
    const struct datatype *tile = view->tile;
    const MPI_Offset low = view_offset(view, start), high = view_offset(view, end - 1) + 1;
    const bool ascends = !view->overlaps &&
                         (tile->extent >= tile->true_extent || start / tile->size == (end - 1) / tile->size);
    const bool solid = ascends && (size_t)(high - low) == end - start;
    const uint64_t bits =
        tile->dense ? (uint64_t)(low | high) : view->bits | (uint64_t)view->displacement | start | end;
    const size_t blocks = solid ? 1 : (size_t)((wide)(end - start) * view->blocks / tile->size) + 2;
    return (struct footprint){low, high, blocks, bits & -bits, ascends};
}
