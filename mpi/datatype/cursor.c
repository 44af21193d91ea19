/* Walks a layout run by run, and copies along the way. */
#include "mpi/datatype/cursor.h"

#include "mpi/datatype/object.h"
#include "transport/node/copy.h"

static const struct datatype_piece *piece_at(const struct datatype *type, size_t position)
{
    const struct datatype_piece *first = type->pieces;
    for (size_t count = type->piece_count; count > 1; count -= count / 2)
        if (first[count / 2].before <= position)
            first += count / 2;
    return first;
}

/* Goes down to the blocks that hold that position within a piece, whose list lies at cursor->origin. */
static void descend(struct datatype_cursor *cursor, const struct datatype_piece *piece, size_t position)
{
    for (;;) {
        const struct datatype_run *run = &piece->run;
        const size_t skipped = position ? position / run->length : 0;
        const MPI_Aint offset = cursor->origin + run->offset + (MPI_Aint)skipped * run->stride;
        position -= skipped * run->length;
        if (!piece->inner) {
            cursor->run = (struct datatype_run){offset, run->stride, run->length, run->count - skipped};
            cursor->used = position;
            return;
        }
        cursor->list = piece->inner;
        cursor->origin = offset;
        cursor->step = run->stride;
        cursor->copies = run->count - skipped - 1;
        for (const struct datatype_shortcut *way;
             UNLIKELY(shortcut_leads_to(way = &datatype_object(cursor->list)->through_pieces, position));) {
            cursor->list = way->to;
            cursor->origin += way->offset;
            cursor->copies = 0;
            position -= way->before;
        }
        piece = piece_at(cursor->list, position);
        cursor->next = (size_t)(piece - cursor->list->pieces) + 1;
        position -= piece->before;
    }
}

static void enter(struct datatype_cursor *cursor, size_t count, size_t position)
{
    cursor->left = cursor->total - position;
    if (!cursor->left)
        return;
    const struct datatype_piece root = datatype_repeat(cursor->type, count, cursor->type->extent);
    cursor->origin = 0;
    descend(cursor, &root, position);
}

void cursor_start_at(struct datatype_cursor *cursor, const struct datatype *type, size_t count,
                     size_t position)
{
    cursor->type = type;
    cursor->total = count * type->size;
    enter(cursor, count, position);
}

void cursor_seek(struct datatype_cursor *cursor, size_t position)
{
    if (cursor->total)
        enter(cursor, cursor->total / cursor->type->size, position);
}

/* After the last block of a piece, when more is to come. */
static ALWAYS_INLINED void next_piece(struct datatype_cursor *cursor)
{
    if (cursor->next == cursor->list->piece_count) {
        if (!cursor->copies) {
            cursor_seek(cursor, cursor->total - cursor->left);
            return;
        }
        cursor->copies--;
        cursor->origin += cursor->step;
        cursor->next = 0;
    }
    const struct datatype_piece *piece = &cursor->list->pieces[cursor->next++];
    if (UNLIKELY(piece->inner)) {
        descend(cursor, piece, 0);
        return;
    }
    cursor->run = piece->run;
    cursor->run.offset += cursor->origin;
}

static ALWAYS_INLINED struct datatype_run take_run(struct datatype_cursor *cursor, size_t most)
{
    struct datatype_run run = cursor->run;
    size_t finished = run.count;
    if (UNLIKELY(cursor->used || run.length > most)) {
        const size_t rest = run.length - cursor->used;
        finished = rest <= most;
        run.offset += (MPI_Aint)cursor->used;
        run.length = finished ? rest : most;
        run.count = 1;
        cursor->used = finished ? 0 : cursor->used + most;
    } else if (UNLIKELY(run.length * run.count > most)) {
        finished = run.count = most / run.length;
    }
    cursor->left -= run.length * run.count;
    if (finished < cursor->run.count) {
        cursor->run.count -= finished;
        cursor->run.offset += (MPI_Aint)finished * run.stride;
    } else if (cursor->left) {
        next_piece(cursor);
    }
    return run;
}

bool cursor_next(struct datatype_cursor *cursor, size_t most, struct datatype_run *run)
{
    if (!cursor->left)
        return false;
    *run = take_run(cursor, most);
    return true;
}

/* A short block is two moves that may overlap, which costs less than a call. */
static ALWAYS_INLINED void copy_block(char *to, const char *from, size_t length)
{
    if (length > 32 || length < 4) {
        node_copy(to, from, length);
    } else if (length >= 16) {
        memcpy(to, from, 16);
        memcpy(to + length - 16, from + length - 16, 16);
    } else if (length >= 8) {
        memcpy(to, from, 8);
        memcpy(to + length - 8, from + length - 8, 8);
    } else {
        memcpy(to, from, 4);
        memcpy(to + length - 4, from + length - 4, 4);
    }
}

static ALWAYS_INLINED void copy_fixed(char *to, MPI_Aint to_stride, const char *from, MPI_Aint from_stride,
                                      size_t length, size_t count)
{
    enum { AHEAD = 16, FITS_IN_CACHE = 256 };
    const bool long_scatter = count > FITS_IN_CACHE && to_stride != (MPI_Aint)length;
    for (; count >= 4; count -= 4) {
        if (long_scatter && count >= AHEAD + 4) { /* stores that miss would fetch their lines one by one */
            __builtin_prefetch(to + AHEAD * to_stride);
            __builtin_prefetch(to + (AHEAD + 1) * to_stride);
            __builtin_prefetch(to + (AHEAD + 2) * to_stride);
            __builtin_prefetch(to + (AHEAD + 3) * to_stride);
        }
        memcpy(to, from, length);
        memcpy(to + to_stride, from + from_stride, length);
        memcpy(to + 2 * to_stride, from + 2 * from_stride, length);
        memcpy(to + 3 * to_stride, from + 3 * from_stride, length);
        to = datatype_address(to, 4 * to_stride);
        from = datatype_address(from, 4 * from_stride);
    }
    for (MPI_Aint i = 0; i < (MPI_Aint)count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, length);
}

static void copy_strided(char *to, MPI_Aint to_stride, const char *from, MPI_Aint from_stride, size_t length,
                         size_t count)
{
    if (length == 8)
        copy_fixed(to, to_stride, from, from_stride, 8, count);
    else if (length == 4)
        copy_fixed(to, to_stride, from, from_stride, 4, count);
    else if (length == 16)
        copy_fixed(to, to_stride, from, from_stride, 16, count);
    else if (length == 2)
        copy_fixed(to, to_stride, from, from_stride, 2, count);
    else if (length == 1)
        copy_fixed(to, to_stride, from, from_stride, 1, count);
    else
        for (MPI_Aint i = 0; i < (MPI_Aint)count; i++)
            copy_block(to + i * to_stride, from + i * from_stride, length);
}

void run_gather(const struct datatype_run *run, const void *base, void *packed)
{
    copy_strided(packed, (MPI_Aint)run->length, datatype_address(base, run->offset), run->stride, run->length,
                 run->count);
}

void run_scatter(const struct datatype_run *run, void *base, const void *packed)
{
    copy_strided(datatype_address(base, run->offset), run->stride, packed, (MPI_Aint)run->length, run->length,
                 run->count);
}

static ALWAYS_INLINED size_t move(struct datatype_cursor *cursor, const void *base, char *packed, size_t most,
                                  bool packing)
{
    const size_t bytes = MIN(most, cursor->left);
    for (size_t rest = bytes; rest;) {
        const struct datatype_run run = take_run(cursor, rest);
        char *const blocks = datatype_address(base, run.offset);
        if (run.count == 1)
            copy_block(packing ? packed : blocks, packing ? blocks : packed, run.length);
        else if (packing)
            copy_strided(packed, (MPI_Aint)run.length, blocks, run.stride, run.length, run.count);
        else
            copy_strided(blocks, run.stride, packed, (MPI_Aint)run.length, run.length, run.count);
        packed += run.length * run.count;
        rest -= run.length * run.count;
    }
    return bytes;
}

size_t cursor_pack(struct datatype_cursor *cursor, const void *base, void *packed, size_t most)
{
    return move(cursor, base, packed, most, true);
}

size_t cursor_unpack(struct datatype_cursor *cursor, void *base, const void *packed, size_t most)
{
    return move(cursor, base, (char *)packed, most, false);
}

/* Moves some of the bytes that both walks have left. Long blocks, and runs of equal blocks, go straight
 * across. The rest passes through a buffer that stays in the first-level cache. */
static void copy_some(void *to, struct datatype_cursor *writer, const void *from,
                      struct datatype_cursor *reader)
{
    enum { LONG_BLOCK = 256, LONG_RUN = 16, BUFFER = 4096 };
    struct datatype_run out, in;
    const size_t to_block = writer->run.length - writer->used, from_block = reader->run.length - reader->used;
    const size_t blocks = MIN(writer->run.count, reader->run.count);
    if (!writer->used && !reader->used && to_block == from_block && blocks >= LONG_RUN) {
        if (cursor_next(writer, blocks * to_block, &out) && cursor_next(reader, blocks * to_block, &in))
            copy_strided(datatype_address(to, out.offset), out.stride, datatype_address(from, in.offset),
                         in.stride, to_block, blocks);
    } else if (to_block >= from_block && to_block >= LONG_BLOCK) {
        if (cursor_next(writer, to_block, &out))
            cursor_pack(reader, from, datatype_address(to, out.offset), to_block);
    } else if (from_block >= LONG_BLOCK) {
        if (cursor_next(reader, from_block, &in))
            cursor_unpack(writer, to, datatype_address(from, in.offset), from_block);
    } else {
        char buffer[BUFFER];
        cursor_unpack(writer, to, buffer, cursor_pack(reader, from, buffer, smaller(writer->left, BUFFER)));
    }
}

void datatype_copy(void *to, size_t to_count, const struct datatype *to_type, const void *from,
                   size_t from_count, const struct datatype *from_type)
{
    const size_t to_bytes = to_count * to_type->size, from_bytes = from_count * from_type->size;
    struct datatype_cursor writer, reader;
    if (!to_bytes || !from_bytes)
        return;
    if (to_type->dense && from_type->dense) {
        node_copy(datatype_address(to, to_type->true_lb), datatype_address(from, from_type->true_lb),
                  to_bytes < from_bytes ? to_bytes : from_bytes);
    } else if (from_type->dense) {
        cursor_start(&writer, to_type, to_count);
        cursor_unpack(&writer, to, datatype_address(from, from_type->true_lb), from_bytes);
    } else if (to_type->dense) {
        cursor_start(&reader, from_type, from_count);
        cursor_pack(&reader, from, datatype_address(to, to_type->true_lb), to_bytes);
    } else {
        cursor_start(&writer, to_type, to_count);
        cursor_start(&reader, from_type, from_count);
        while (writer.left && reader.left)
            copy_some(to, &writer, from, &reader);
    }
}
