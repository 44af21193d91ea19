/* Turns a constructor's blocks into a compact layout, a signature and bounds. */
#include "mpi/datatype/object.h"

/* A lone copy of a type with no more pieces than this is copied into its parent, where it can merge. */
enum { INLINED_PIECES_MOST = 8 };

static bool fits(wide value)
{
    return value >= INT64_MIN && value <= INT64_MAX;
}

/* Makes room for element number count. The capacity is the next power of two. */
static void *grown(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? array : runtime_realloc(array, count ? 2 * count : 1, size);
}

static void *trimmed(void *array, size_t count, size_t size)
{
    return count & (count - 1) ? runtime_realloc(array, count, size) : array;
}

/* Joins the last piece to the one before it, if together they are one run. */
static void fold_last_piece(struct builder *builder)
{
    if (builder->piece_count < 2)
        return;
    struct datatype_piece *pair = &builder->pieces[builder->piece_count - 2];
    struct datatype_run *first = &pair[0].run;
    const struct datatype_run *second = &pair[1].run;
    const wide distance = (wide)second->offset - first->offset;
    const wide stride = first->count > 1 ? first->stride : distance;
    if (pair[0].inner != pair[1].inner || first->length != second->length || !fits(stride) ||
        (wide)first->count * stride != distance || (second->count > 1 && second->stride != stride))
        return;
    first->stride = (MPI_Aint)stride;
    first->count += second->count;
    builder->piece_count--;
}

static bool is_block(const struct datatype_piece *piece)
{
    return !piece->inner && piece->run.count == 1;
}

/* The last piece is folded only once the next is known, as that may lengthen it instead. */
static void append_piece(struct builder *builder, struct datatype_piece piece, wide offset)
{
    builder->overflowed |= !fits(offset + piece.run.offset);
    piece.run.offset = (MPI_Aint)(offset + piece.run.offset);
    piece.before = 0;
    if (builder->piece_count) {
        struct datatype_piece *last = &builder->pieces[builder->piece_count - 1];
        if (is_block(last) && is_block(&piece) &&
            last->run.offset + (wide)last->run.length == piece.run.offset) {
            last->run.length += piece.run.length;
            return;
        }
        piece.before = last->before + last->run.length * last->run.count;
    }
    fold_last_piece(builder);
    builder->pieces = grown(builder->pieces, builder->piece_count, sizeof piece);
    builder->pieces[builder->piece_count++] = piece;
}

static void append_member(struct builder *builder, const struct datatype *type)
{
    if (builder->member_count && builder->members[builder->member_count - 1].type == type)
        return;
    datatype_retain(type);
    builder->members = grown(builder->members, builder->member_count, sizeof *builder->members);
    builder->members[builder->member_count++] =
        (struct datatype_member){type, {[IN_BYTES] = builder->size, [IN_SCALARS] = builder->scalars}};
}

/* outwards is -1 for a lower bound and 1 for an upper one. */
static void widen(wide *bound, enum bound_source *source, int outwards, wide other,
                  enum bound_source other_source)
{
    if (other_source > *source ||
        (other_source && other_source == *source && (other - *bound) * outwards > 0)) {
        *bound = other;
        *source = other_source;
    }
}

void builder_add(struct builder *builder, const struct datatype *type, wide offset, MPI_Count count,
                 wide stride)
{
    const struct datatype_object *object = datatype_object(type);
    if (!builder->size)
        builder->basic = type->basic;
    if (!count)
        return;
    if (count == 1)
        stride = 0;
    builder->overflowed |= !fits(offset) || !fits(stride) || !fits(builder->size + (wide)count * type->size);
    if (builder->overflowed)
        return;

    const wide last = (count - 1) * stride;
    const wide low = offset + (last < 0 ? last : 0), high = offset + (last > 0 ? last : 0);
    widen(&builder->lb, &builder->lb_source, -1, low + type->lb, object->lb_source);
    widen(&builder->ub, &builder->ub_source, 1, high + type->lb + type->extent, object->ub_source);
    if (!type->size)
        return;
    if (!builder->size || low + type->true_lb < builder->true_lb)
        builder->true_lb = low + type->true_lb;
    if (!builder->size || high + type->true_lb + type->true_extent > builder->true_ub)
        builder->true_ub = high + type->true_lb + type->true_extent;

    const struct datatype_piece piece = datatype_repeat(type, (size_t)count, (MPI_Aint)stride);
    if (count == 1 && type->piece_count <= INLINED_PIECES_MOST) {
        for (size_t i = 0; i < type->piece_count; i++)
            append_piece(builder, type->pieces[i], offset);
    } else {
        append_piece(builder, piece, offset);
    }

    append_member(builder, type);
    if (builder->basic != type->basic)
        builder->basic = NULL;
    builder->alignment = larger(builder->alignment, object->alignment);
    builder->size += (size_t)count * type->size;
    builder->scalars += (size_t)count * object->scalars;
    builder->external_size += (size_t)count * object->external_size;
}

void builder_add_blocks(struct builder *builder, const struct datatype *type, wide offset, MPI_Count count,
                        wide stride, MPI_Count length)
{
    if (length == 1 || !count) {
        builder_add(builder, type, offset, count, stride);
    } else if (count == 1) {
        builder_add(builder, type, offset, length, type->extent);
    } else {
        struct builder inner = {0};
        builder_add(&inner, type, 0, length, type->extent);
        const struct datatype *block = &builder_finish(&inner)->type;
        builder->overflowed |= inner.overflowed;
        builder_add(builder, block, offset, count, stride);
        datatype_release(block);
    }
}

void builder_resize(struct builder *builder, wide lb, wide extent)
{
    builder->lb_source = builder->ub_source = BOUND_BY_MARKER;
    builder->lb = lb;
    builder->ub = lb + extent;
}

/* One step down, and where the next two shortcuts are equally long, along both as well. */
static struct datatype_shortcut shortcut(const struct datatype *to, size_t before, MPI_Aint offset,
                                         bool of_pieces)
{
    struct datatype_shortcut ways[3] = {{to, 1, before, offset}};
    for (int i = 1; i < 3; i++) {
        const struct datatype_object *object = datatype_object(ways[i - 1].to);
        ways[i] = of_pieces ? object->through_pieces : object->through_members;
        if (!ways[i].levels || ways[i].levels != ways[1].levels)
            return ways[0];
    }
    return (struct datatype_shortcut){ways[2].to, 1 + 2 * ways[1].levels,
                                      before + ways[1].before + ways[2].before,
                                      (MPI_Aint)((wide)offset + ways[1].offset + ways[2].offset)};
}

/* A part whose type has more than half of the bytes is a lone copy, and the only such part. */
static void find_shortcuts(struct datatype_object *object)
{
    const struct datatype *type = &object->type;
    for (size_t i = 0; i < type->piece_count; i++) {
        const struct datatype_piece *piece = &type->pieces[i];
        if (piece->inner && piece->inner->size > type->size / 2)
            object->through_pieces = shortcut(piece->inner, piece->before, piece->run.offset, true);
    }
    for (size_t i = 0; i < object->member_count; i++) {
        const struct datatype_member *member = &object->members[i];
        if (member->type->size > type->size / 2)
            object->through_members = shortcut(member->type, member->before[IN_BYTES], 0, false);
    }
}

struct datatype_object *builder_finish(struct builder *builder)
{
    fold_last_piece(builder);
    const wide true_extent = builder->true_ub - builder->true_lb;
    if (builder->ub_source == BOUND_BY_DATA && builder->size) /* padded as a C compiler pads a structure */
        builder->ub += (builder->lb - builder->ub) & (builder->alignment - 1);
    const wide extent = builder->ub - builder->lb;
    const bool overflowed = builder->overflowed || !fits(builder->lb) || !fits(builder->ub) ||
                            !fits(extent) || !fits(builder->true_lb) || !fits(builder->true_ub) ||
                            !fits(true_extent);

    /* Not by calloc, which passes over the thread's cache of freed blocks. */
    struct datatype_object *object = runtime_realloc(NULL, 1, sizeof *object);
    *object = (struct datatype_object){
        .references = 1,
        .alignment = builder->alignment,
        .scalars = builder->scalars,
        .external_size = builder->external_size,
        .lb_source = builder->lb_source,
        .ub_source = builder->ub_source,
        .members = trimmed(builder->members, builder->member_count, sizeof *builder->members),
        .member_count = builder->member_count,
    };
    object->type = (struct datatype){
        .handle = MPI_DATATYPE_NULL,
        .size = builder->size,
        .lb = (MPI_Aint)builder->lb,
        .extent = (MPI_Aint)extent,
        .true_lb = (MPI_Aint)builder->true_lb,
        .true_extent = (MPI_Aint)true_extent,
        .dense = extent == builder->size &&
                 (!builder->piece_count || (builder->piece_count == 1 && is_block(builder->pieces))),
        .basic = builder->basic,
        .pieces = trimmed(builder->pieces, builder->piece_count, sizeof *builder->pieces),
        .piece_count = builder->piece_count,
    };
    find_shortcuts(object);
    *builder = (struct builder){.overflowed = overflowed};
    return object;
}
