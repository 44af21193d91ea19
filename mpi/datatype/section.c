/* Lays a datatype over an array section. */
#include "mpi/datatype/section.h"

#include "mpi/datatype/cursor.h"
#include "mpi/datatype/object.h"

/* Level 0 is one unit, level 1 a block of them, and each further one more dimension, up to the whole. */
struct level {
    const struct datatype *type;
    MPI_Aint bytes;  /* that it stands for in the packed copy */
    MPI_Aint stride; /* to the next of its kind */
};

/* Appends that range of the packed copy: whole pieces of this level, between ragged ends from those below. */
static void add_range(struct builder *builder, const struct level *level, wide offset, MPI_Aint from,
                      MPI_Aint to)
{
    while (from < to) {
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a range is whole units, so level 0 is the last
        const wide start = offset + (wide)(from / level->bytes) * level->stride;
        const MPI_Aint within = from % level->bytes, whole = within ? 0 : (to - from) / level->bytes;
        const MPI_Aint part = to - from < level->bytes - within ? to - from : level->bytes - within;
        if (whole)
            builder_add(builder, level->type, start, whole, level->stride);
        else
            add_range(builder, level - 1, start, within, within + part);
        from += whole ? whole * level->bytes : part;
    }
}

/* The largest part of the type that no gap cuts through. Accumulates and files need more than bytes. */
static const struct datatype *unit_of(const struct datatype *type, MPI_Count count, MPI_Aint block)
{
    if (type->extent > 0 && block % type->extent == 0 && type->true_lb >= 0 &&
        type->true_lb + type->true_extent <= type->extent)
        return type;
    const struct datatype *basic = type->basic;
    bool fits = basic && basic->dense && block % basic->extent == 0;
    struct datatype_cursor cursor;
    struct datatype_run run;
    for (cursor_start(&cursor, type, (size_t)count); fits && cursor_next(&cursor, SIZE_MAX, &run);)
        fits = run.offset % basic->extent == 0 && (run.count == 1 || run.stride % basic->extent == 0);
    return fits ? basic : datatype_named(MPI_BYTE);
}

static int check_reach(const struct section *section, int partitions, MPI_Count count,
                       const struct datatype *type)
{
    MPI_Aint slab = section->block, low, high;
    for (int i = 0; i < section->rank - 1; i++)
        slab *= section->dimensions[i].count;
    const MPI_Aint bytes = slab * section->dimensions[section->rank - 1].count;
    datatype_span(type, (size_t)count, &low, &high);
    const wide step = (wide)count * type->extent, last = (partitions - 1) * step;
    if (low + (last < 0 ? last : 0) < 0 || high + (last > 0 ? last : 0) > bytes)
        return error_set(MPI_ERR_COUNT,
                         "%lld elements of extent %lld reach outside an array section of %lld bytes",
                         (long long)count, (long long)type->extent, (long long)bytes);
    if (partitions > 1 && step % slab)
        return error_set(MPI_ERR_BUFFER,
                         "each partition of this array section must take a multiple of %lld bytes",
                         (long long)slab);
    return MPI_SUCCESS;
}

int section_make_type(const struct section *section, int partitions, MPI_Count count, MPI_Datatype datatype,
                      MPI_Datatype *result)
{
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    if (!type->size)
        return MPI_SUCCESS;
    TRY(check_reach(section, partitions, count, type));

    const struct datatype *unit = unit_of(type, count, section->block);
    struct level levels[SECTION_RANK_MOST + 1] = {{unit, unit->extent, unit->extent}}, *top = levels;
    struct builder builder = {0};
    for (int i = 0; i < section->rank; i++, top++) {
        const MPI_Aint copies = i ? section->dimensions[i - 1].count : section->block / unit->extent;
        builder_add(&builder, top->type, 0, copies, top->stride);
        top[1] = (struct level){&builder_finish(&builder)->type, copies * top->bytes,
                                section->dimensions[i].stride};
    }

    if (unit == type) {
        add_range(&builder, top, 0, 0, count * type->extent);
    } else {
        struct datatype_cursor cursor;
        struct datatype_run run;
        for (cursor_start(&cursor, type, (size_t)count); cursor_next(&cursor, SIZE_MAX, &run);)
            for (size_t i = 0; i < run.count; i++, run.offset += run.stride)
                add_range(&builder, top, 0, run.offset, run.offset + (MPI_Aint)run.length);
    }
    if (partitions > 1)
        builder_resize(&builder, 0, (wide)(count * type->extent / top->bytes) * top->stride);
    struct datatype *made = &builder_finish(&builder)->type;
    made->committed = true;
    *result = datatype_open_handle(made);
    datatype_release(made);
    for (; top > levels; top--)
        datatype_release(top->type);
    return MPI_SUCCESS;
}
