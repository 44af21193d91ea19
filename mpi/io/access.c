/* Checks an access, stages its data, and moves it independently. */
#include "mpi/io/access.h"

#include "mpi/core/hooks.h"
#include "mpi/datatype/object.h"

int access_check(struct access *access, struct file *file, bool writes, const void *buffer, MPI_Count count,
                 MPI_Datatype datatype)
{
    const struct view *view = &file->view;
    size_t size, bytes;
    *access = (struct access){.file = file, .memory = {view->datarep, writes, (void *)buffer}};
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    TRY(datatype_check_buffer(buffer, count, type));
    TRY(writes ? FILE_CHECK_WRITABLE(file) : FILE_REFUSE(file, MPI_MODE_WRONLY, MPI_ERR_ACCESS));
    datatype_retain(type);
    cursor_start(&access->memory.cursor, type, (size_t)count);
    TRY(datarep_size(view->datarep, type, &size));
    if (__builtin_mul_overflow(size, count, &bytes) || bytes > FILE_MOST_BYTES)
        return error_set(MPI_ERR_COUNT, "%lld elements of %zu bytes exceed 2^62", (long long)count, size);
    if (bytes % view->unit)
        return error_set(MPI_ERR_TYPE, "%zu bytes are no whole number of etypes of %zu", bytes, view->unit);
    HOOK(buffer_used, buffer, (size_t)count, type, writes ? USE_READS : USE_WRITES);
    access->end = writes || view->tile->size ? bytes : 0; /* an empty view is at its end */
    return MPI_SUCCESS;
}

int access_place(struct access *access, wide position)
{
    const struct file *file = access->file;
    const struct datatype *type = access->memory.cursor.type;
    const size_t bytes = access->end;
    access->end = 0;
    TRY(view_check_range(&file->view, position, bytes));
    access->start = access->position = (size_t)position;
    access->end = access->start + bytes;
    if (!bytes)
        return MPI_SUCCESS;
    access->footprint = view_footprint(&file->view, access->start, access->end);
    if (type->dense && file->view.datarep->kind == DATAREP_NATIVE) {
        access->at = datatype_address(access->memory.buffer, type->true_lb);
        access->room = bytes;
    } else {
        access->stage_size = smaller(bytes, larger(FILE_STAGE_BYTES, file->storage.block));
        access->at = access->stage = runtime_realloc(NULL, access->stage_size, 1);
    }
    return MPI_SUCCESS;
}

/* A read may have brought part of a scalar, which stays for the next turn. */
void access_turn(struct access *access)
{
    if (!access->stage || access->fault)
        return;
    const bool writes = access->memory.writes;
    const size_t given = writes ? access->stage_size : (size_t)(access->at - access->stage);
    size_t converted = given;
    const bool good = datarep_convert(&access->memory, access->stage, &converted);
    const size_t kept = writes ? 0 : given - converted;
    memmove(access->stage, access->stage + converted, kept);
    access->at = access->stage + kept;
    access->room = writes ? converted : access->stage_size - kept;
    if (!good || (!access->room && access->position < access->end))
        access->fault = fault_of_class(MPI_ERR_CONVERSION);
}

MPI_Count access_finish(struct access *access)
{
    const struct datatype_cursor *cursor = &access->memory.cursor;
    const size_t bytes = access->stage ? cursor->total - cursor->left : access->position - access->start;
    free(access->stage);
    datatype_release(cursor->type);
    return access->fault ? 0 : (MPI_Count)bytes;
}

bool access_is_fine_grained(const struct access *access, MPI_Offset span, wide blocks)
{
    const size_t pitch = access->memory.writes ? FILE_WRITE_PITCH : FILE_READ_PITCH;
    return span < blocks * larger(pitch, access->file->storage.block);
}

/* How many bytes may move next, up to that position: 0 there, and after a fault. */
static size_t next_part(struct access *access, size_t end)
{
    if (!access->room && access->position < end)
        access_turn(access);
    return access->fault ? 0 : smaller(access->room, end - access->position);
}

/* A call for each block. So a write leaves the holes alone, and needs no lock. */
static void move_blocks(struct access *access, struct datatype_cursor *place)
{
    struct file *file = access->file;
    struct datatype_run run;
    for (size_t most; (most = next_part(access, access->end)) && cursor_next(place, most, &run);) {
        for (size_t block = 0, moved = run.length; block < run.count; block++) {
            const MPI_Offset offset = file->view.displacement + run.offset + (MPI_Offset)block * run.stride;
            access->fault = access->memory.writes
                                ? storage_write(&file->storage, access->at, run.length, offset)
                                : storage_read(&file->storage, access->at, run.length, offset, &moved);
            access_advance(access, moved);
            if (access->fault || moved < run.length)
                return;
        }
    }
}

/* Reads the holes too, and picks the blocks out. */
static void sieve(struct access *access, struct datatype_cursor *place)
{
    const struct file *file = access->file;
    const struct footprint *footprint = &access->footprint;
    const size_t size =
        smaller((size_t)file->hints[HINT_SIEVE_SIZE], (size_t)(footprint->high - footprint->low));
    char *buffer = runtime_realloc(NULL, size, 1);
    for (size_t wanted = 0, got = 0; got == wanted && !access->fault && access->position < access->end;) {
        const MPI_Offset offset = view_offset(&file->view, access->position);
        wanted = smaller(size, (size_t)(footprint->high - offset));
        access->fault = storage_read(&file->storage, buffer, wanted, offset, &got);
        const size_t end =
            view_position(&file->view, offset + (MPI_Offset)got, access->position, access->end);
        const void *base = datatype_address(buffer, file->view.displacement - offset);
        for (size_t most; (most = next_part(access, end));)
            access_advance(access, cursor_pack(place, base, access->at, most));
    }
    free(buffer);
}

void access_move(struct access *access)
{
    if (access->position == access->end)
        return;
    struct file *file = access->file;
    const struct footprint *footprint = &access->footprint;
    const bool writes = access->memory.writes, atomic = file->atomic;
    struct datatype_cursor place;
    view_walk(&file->view, access->position, access->end, &place);
    if (atomic)
        file_lock(file, writes);
    if (!writes && footprint->ascends && footprint->blocks > 1 &&
        access_is_fine_grained(access, footprint->high - footprint->low, footprint->blocks))
        sieve(access, &place);
    else
        move_blocks(access, &place);
    if (atomic)
        file_unlock(file);
    if (!writes)
        access_turn(access);
}
