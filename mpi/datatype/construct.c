/* The datatype constructors. Each hands its arguments over as a list, in the order of MPI_Type_get_contents,
 * so that one body checks and records them for all. */
#include "mpi/datatype/object.h"

/* A number or an array of numbers, of either width. A list of these ends with a width of 0, and with values
 * that are not null, since the analyser cannot tell which arguments a combiner has. */
struct argument {
    const void *values;
    size_t width;
    MPI_Count count;
    const char *name;
};

#define ONE(number) ((struct argument){&(number), sizeof(number), 1, #number})
#define MANY(array, count) ((struct argument){array, sizeof *(array), count, #array})
#define ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__, {.values = ""}})

/* A lone number stands for every element of an array. */
static MPI_Count at(const struct argument *argument, MPI_Count index)
{
    return number_load(argument->values, argument->width, argument->count == 1 ? 0 : (size_t)index);
}

static int check_range(const struct argument *argument, MPI_Count index, MPI_Count least, MPI_Count most)
{
    const MPI_Count value = at(argument, index);
    if (value >= least && value <= most)
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ARG, "%s[%lld] is %lld, %s than %lld", argument->name, (long long)index,
                     (long long)value, value < least ? "less" : "more",
                     (long long)(value < least ? least : most));
}

/* The indexed types and structures. */
static int add_listed(struct builder *builder, const struct argument *arguments,
                      const struct datatype_recipe *recipe, bool in_bytes)
{
    const struct argument *lengths = &arguments[1], *displacements = &arguments[2];
    for (MPI_Count i = 0; i < lengths->count; i++)
        TRY(check_range(lengths, i, 0, INT64_MAX));
    for (MPI_Count i = 0; i < displacements->count; i++) {
        const struct datatype *type = recipe->types[recipe->type_count == 1 ? 0 : i];
        builder_add(builder, type, (wide)at(displacements, i) * (in_bytes ? 1 : type->extent), at(lengths, i),
                    type->extent);
    }
    return MPI_SUCCESS;
}

/* In an array dimension of that size: a block of that length in each period, from start up to end. */
struct dimension {
    MPI_Count size, end, length;
    wide start, period;
};

static int subarray_dimension(const struct argument *arguments, MPI_Count index, struct dimension *dimension)
{
    const struct argument *sizes = &arguments[1], *subsizes = &arguments[2], *starts = &arguments[3];
    const MPI_Count size = at(sizes, index), length = at(subsizes, index), start = at(starts, index);
    TRY(check_range(sizes, index, 1, INT64_MAX));
    TRY(check_range(subsizes, index, 0, size));
    TRY(check_range(starts, index, 0, size - length));
    *dimension = (struct dimension){size, start + length, size, start, size};
    return MPI_SUCCESS;
}

static int check_grid(const struct argument *arguments)
{
    const struct argument *grid = &arguments[6];
    const MPI_Count size = at(&arguments[0], 0), rank = at(&arguments[1], 0);
    MPI_Count processes = 1;
    for (MPI_Count i = 0; i < grid->count && processes <= INT_MAX; i++) {
        TRY(check_range(grid, i, 1, INT_MAX));
        processes *= at(grid, i);
    }
    if (processes != size)
        return error_set(MPI_ERR_ARG, "the process grid holds %lld, but size is %lld", (long long)processes,
                         (long long)size);
    if (rank < 0 || rank >= size)
        return error_set(MPI_ERR_RANK, "rank %lld is not in a grid of %lld", (long long)rank,
                         (long long)size);
    return MPI_SUCCESS;
}

static int darray_dimension(const struct argument *arguments, MPI_Count index, struct dimension *dimension)
{
    const struct argument *sizes = &arguments[3], *blocks = &arguments[5], *grid = &arguments[6];
    const MPI_Count size = at(sizes, index), distribution = at(&arguments[4], index),
                    processes = at(grid, index);
    TRY(check_range(sizes, index, 0, INT64_MAX));
    MPI_Count length = size ? size : 1;
    if (distribution == MPI_DISTRIBUTE_BLOCK || distribution == MPI_DISTRIBUTE_CYCLIC) {
        length = distribution == MPI_DISTRIBUTE_BLOCK ? (length - 1) / processes + 1 : 1;
        if (at(blocks, index) != MPI_DISTRIBUTE_DFLT_DARG) {
            TRY(check_range(blocks, index, length, INT_MAX));
            length = at(blocks, index);
        }
    } else if (distribution != MPI_DISTRIBUTE_NONE) {
        return error_set(MPI_ERR_ARG, "distributions[%lld] is %lld, which is no MPI_DISTRIBUTE_ constant",
                         (long long)index, (long long)distribution);
    }
    /* The process grid is in row-major order, whatever the array's. */
    MPI_Count rank = at(&arguments[1], 0);
    for (MPI_Count i = grid->count - 1; i > index; i--)
        rank /= at(grid, i);
    *dimension =
        (struct dimension){size, size, length, (wide)(rank % processes) * length, (wide)processes * length};
    return MPI_SUCCESS;
}

static void add_dimension(struct builder *builder, const struct datatype *type, const struct dimension *of)
{
    const wide room = of->end - of->start - of->length;
    const MPI_Count whole = room < 0 ? 0 : (MPI_Count)(room / of->period + 1);
    const wide rest = of->start + whole * of->period;
    builder_add_blocks(builder, type, whole ? of->start * type->extent : 0, whole,
                       whole > 1 ? of->period * type->extent : 0, of->length);
    if (rest < of->end)
        builder_add(builder, type, rest * type->extent, (MPI_Count)(of->end - rest), type->extent);
    builder_resize(builder, 0, (wide)of->size * type->extent);
}

/* From the dimension that varies fastest outwards, each a type made of the one before. */
static int add_array(struct builder *builder, const struct argument *arguments, const struct datatype *type,
                     bool distributed)
{
    const MPI_Count count = arguments[3].count, order = at(&arguments[distributed ? 7 : 4], 0);
    if (count < 1)
        return error_set(MPI_ERR_DIMS, "an array cannot have %lld dimensions", (long long)count);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return error_set(MPI_ERR_ARG, "order %lld is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN",
                         (long long)order);
    if (distributed)
        TRY(check_grid(arguments));
    for (MPI_Count i = 0; i < count; i++) {
        struct dimension dimension;
        const MPI_Count index = order == MPI_ORDER_C ? count - 1 - i : i;
        TRY((distributed ? darray_dimension : subarray_dimension)(arguments, index, &dimension));
        const struct datatype *row = i ? &builder_finish(builder)->type : type;
        add_dimension(builder, row, &dimension);
        if (i)
            datatype_release(row);
    }
    return MPI_SUCCESS;
}

static int add_all(struct builder *builder, const struct argument *arguments,
                   const struct datatype_recipe *recipe)
{
    const int combiner = recipe->combiner;
    if (combiner == MPI_COMBINER_STRUCT)
        return add_listed(builder, arguments, recipe, true);
    const struct datatype *type = recipe->types[0];
    builder->basic = type->basic;
    switch (combiner) {
    case MPI_COMBINER_DUP:
        builder_add(builder, type, 0, 1, 0);
        return MPI_SUCCESS;
    case MPI_COMBINER_RESIZED:
        builder_add(builder, type, 0, 1, 0);
        builder_resize(builder, at(&arguments[0], 0), at(&arguments[1], 0));
        return MPI_SUCCESS;
    case MPI_COMBINER_CONTIGUOUS:
        TRY(count_check("count", at(&arguments[0], 0)));
        builder_add(builder, type, 0, at(&arguments[0], 0), type->extent);
        return MPI_SUCCESS;
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        TRY(count_check("count", at(&arguments[0], 0)));
        TRY(check_range(&arguments[1], 0, 0, INT64_MAX));
        builder_add_blocks(builder, type, 0, at(&arguments[0], 0),
                           (wide)at(&arguments[2], 0) * (combiner == MPI_COMBINER_VECTOR ? type->extent : 1),
                           at(&arguments[1], 0));
        return MPI_SUCCESS;
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return add_array(builder, arguments, type, combiner == MPI_COMBINER_DARRAY);
    default:
        return add_listed(builder, arguments, recipe,
                          combiner == MPI_COMBINER_HINDEXED || combiner == MPI_COMBINER_HINDEXED_BLOCK);
    }
}

/* All the arguments of that width, end to end. */
static void *record_numbers(const struct argument *arguments, size_t width, size_t *count)
{
    for (const struct argument *argument = arguments; argument->width; argument++)
        *count += argument->width == width ? (size_t)argument->count : 0;
    char *numbers = *count ? runtime_realloc(NULL, *count, width) : NULL, *next = numbers;
    for (const struct argument *argument = arguments; numbers && argument->width; argument++)
        if (argument->width == width && argument->count)
            next = mempcpy(next, argument->values, (size_t)argument->count * width);
    return numbers;
}

static void record_shapes(struct datatype_recipe *recipe, const struct argument *arguments)
{
    for (const struct argument *argument = arguments; argument->width; argument++) {
        const uint16_t bit = (uint16_t)(1 << (argument - arguments));
        recipe->long_arguments |= argument->width == sizeof(MPI_Count) ? bit : 0;
        recipe->array_arguments |= argument->count != 1 ? bit : 0;
        recipe->array_length = argument->count != 1 ? argument->count : recipe->array_length;
    }
}

static int record_types(struct datatype_recipe *recipe, const MPI_Datatype *types, size_t count)
{
    if (!count)
        return MPI_SUCCESS;
    REQUIRE(types);
    recipe->types = runtime_realloc(NULL, count, sizeof *recipe->types);
    for (size_t i = 0; i < count; i++) {
        struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(types[i]);
        datatype_retain(&object->type);
        recipe->types[recipe->type_count++] = &object->type;
    }
    return MPI_SUCCESS;
}

static int construct(int combiner, bool large, const struct argument *arguments, const MPI_Datatype *types,
                     MPI_Datatype *newtype)
{
    REQUIRE(newtype);
    for (const struct argument *argument = arguments; argument->width; argument++) {
        if (argument->count < 0)
            return error_set(MPI_ERR_COUNT, "%s cannot have %lld elements", argument->name,
                             (long long)argument->count);
        if (argument->count && !argument->values)
            return error_set(MPI_ERR_ARG, "%s is a null pointer", argument->name);
    }
    struct datatype_recipe recipe = {.combiner = combiner, .large = large};
    struct builder builder = {0};
    int code = record_types(&recipe, types, combiner == MPI_COMBINER_STRUCT ? (size_t)arguments[2].count : 1);
    if (!code)
        code = add_all(&builder, arguments, &recipe);
    struct datatype_object *object = builder_finish(&builder);
    object->recipe = recipe;
    if (!code && builder.overflowed)
        code = error_set(MPI_ERR_ARG, "the datatype's size or bounds overflow 63 bits");
    if (!code) {
        object->recipe.ints = record_numbers(arguments, sizeof(int), &object->recipe.int_count);
        object->recipe.longs = record_numbers(arguments, sizeof(MPI_Count), &object->recipe.long_count);
        record_shapes(&object->recipe, arguments);
        *newtype = datatype_open_handle(&object->type);
    }
    datatype_release(&object->type);
    return code;
}

API_BODY(Type_dup, ON_SELF, (MPI_Datatype oldtype, MPI_Datatype *newtype), (oldtype, newtype))
{
    struct datatype_object *old = REQUIRE_ANY_TYPE(oldtype);
    TRY(construct(MPI_COMBINER_DUP, false, &(struct argument){0}, &oldtype, newtype));
    struct datatype_object *copy = REQUIRE_ANY_TYPE(*newtype);
    copy->type.committed = old->type.committed;
    const int code = attribute_copy_all(&old->attributes, oldtype, &copy->attributes);
    if (code) {
        attribute_delete_all(&copy->attributes, *newtype);
        attribute_discard_all(&copy->attributes);
        datatype_close_handle(&copy->type);
        *newtype = MPI_DATATYPE_NULL;
    }
    return code;
}

/* The constructor's call again, with the recipe's types. */
static int add_recorded(struct builder *builder, const struct datatype_recipe *recipe)
{
    enum { MOST_ARGUMENTS = 8 };
    struct argument arguments[MOST_ARGUMENTS]; /* add_all reads only those that its combiner has */
    const void *next[] = {recipe->ints, recipe->longs};
    for (size_t i = 0; i < MOST_ARGUMENTS; i++) {
        const bool is_long = recipe->long_arguments >> i & 1;
        arguments[i] = (struct argument){next[is_long], is_long ? sizeof(MPI_Count) : sizeof(int),
                                         recipe->array_arguments >> i & 1 ? recipe->array_length : 1, ""};
        next[is_long] = datatype_address(next[is_long], arguments[i].count * (MPI_Aint)arguments[i].width);
    }
    return add_all(builder, arguments, recipe);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
int datatype_rescale(const struct datatype *type, datatype_sizer *size_of, const void *state, unsigned depth,
                     const struct datatype **layout)
{
    enum { MOST_DEPTH = 1000 };
    if (depth > MOST_DEPTH)
        return error_set(MPI_ERR_TYPE, "in this data representation, types nest at most %d deep", MOST_DEPTH);
    if (type->predefined && !type->size) { /* MPI_LB or MPI_UB */
        *layout = type;
        return MPI_SUCCESS;
    }
    struct datatype_recipe recipe = datatype_object(type)->recipe;
    const struct datatype **given = recipe.types;
    struct builder builder = {0};
    size_t size, done = 0;
    int code = MPI_SUCCESS;
    recipe.types = runtime_alloc(recipe.type_count + 1, sizeof *recipe.types);
    for (; !code && done < recipe.type_count; done += !code)
        code = datatype_rescale(given[done], size_of, state, depth + 1, &recipe.types[done]);
    if (!code)
        code = type->predefined ? size_of(state, type, &size) : add_recorded(&builder, &recipe);
    if (!code && type->predefined)
        builder_add(&builder, datatype_named(MPI_BYTE), 0, (MPI_Count)size, 1);
    const struct datatype *made = &builder_finish(&builder)->type;
    while (done)
        datatype_release(recipe.types[--done]);
    free(recipe.types);
    if (!code && builder.overflowed)
        code = error_set(MPI_ERR_TYPE, "in this data representation the datatype overflows 63 bits");
    if (code)
        datatype_release(made);
    else
        *layout = made;
    return code;
}

/* Both forms of the constructor whose parameters and combiner have that name. */
#define CONSTRUCTOR(function, NAME, types, ...)                                                   \
    API(function, ON_SELF, (NAME##_PARAMETERS(int, MPI_Aint), MPI_Datatype * newtype),            \
        construct(MPI_COMBINER_##NAME, false, ARGUMENTS(__VA_ARGS__), types, newtype))            \
    API(function##_c, ON_SELF, (NAME##_PARAMETERS(MPI_Count, MPI_Count), MPI_Datatype * newtype), \
        construct(MPI_COMBINER_##NAME, true, ARGUMENTS(__VA_ARGS__), types, newtype))

// clang-format off
#define CONTIGUOUS_PARAMETERS(count_t, bytes_t) count_t count, MPI_Datatype type
CONSTRUCTOR(Type_contiguous, CONTIGUOUS, &type, ONE(count))

#define VECTOR_PARAMETERS(count_t, bytes_t) count_t count, count_t blocklength, count_t stride, MPI_Datatype type
CONSTRUCTOR(Type_vector, VECTOR, &type, ONE(count), ONE(blocklength), ONE(stride))

#define HVECTOR_PARAMETERS(count_t, bytes_t) count_t count, count_t blocklength, bytes_t stride, MPI_Datatype type
CONSTRUCTOR(Type_create_hvector, HVECTOR, &type, ONE(count), ONE(blocklength), ONE(stride))

#define INDEXED_PARAMETERS(count_t, bytes_t) HINDEXED_PARAMETERS(count_t, count_t)
#define HINDEXED_PARAMETERS(count_t, bytes_t) \
    count_t count, const count_t blocklengths[], const bytes_t displacements[], MPI_Datatype type
CONSTRUCTOR(Type_indexed, INDEXED, &type, ONE(count), MANY(blocklengths, count), MANY(displacements, count))
CONSTRUCTOR(Type_create_hindexed, HINDEXED, &type,
            ONE(count), MANY(blocklengths, count), MANY(displacements, count))

#define INDEXED_BLOCK_PARAMETERS(count_t, bytes_t) HINDEXED_BLOCK_PARAMETERS(count_t, count_t)
#define HINDEXED_BLOCK_PARAMETERS(count_t, bytes_t) \
    count_t count, count_t blocklength, const bytes_t displacements[], MPI_Datatype type
CONSTRUCTOR(Type_create_indexed_block, INDEXED_BLOCK, &type,
            ONE(count), ONE(blocklength), MANY(displacements, count))
CONSTRUCTOR(Type_create_hindexed_block, HINDEXED_BLOCK, &type,
            ONE(count), ONE(blocklength), MANY(displacements, count))

#define STRUCT_PARAMETERS(count_t, bytes_t) \
    count_t count, const count_t blocklengths[], const bytes_t displacements[], const MPI_Datatype types[]
CONSTRUCTOR(Type_create_struct, STRUCT, types, ONE(count), MANY(blocklengths, count), MANY(displacements, count))

#define SUBARRAY_PARAMETERS(count_t, bytes_t) \
    int ndims, const count_t sizes[], const count_t subsizes[], const count_t starts[], int order, MPI_Datatype type
CONSTRUCTOR(Type_create_subarray, SUBARRAY, &type,
            ONE(ndims), MANY(sizes, ndims), MANY(subsizes, ndims), MANY(starts, ndims), ONE(order))

#define DARRAY_PARAMETERS(count_t, bytes_t)                                                             \
    int size, int rank, int ndims, const count_t gsizes[], const int distributions[], const int dargs[], \
    const int psizes[], int order, MPI_Datatype type
CONSTRUCTOR(Type_create_darray, DARRAY, &type, ONE(size), ONE(rank), ONE(ndims), MANY(gsizes, ndims),
            MANY(distributions, ndims), MANY(dargs, ndims), MANY(psizes, ndims), ONE(order))

#define RESIZED_PARAMETERS(count_t, bytes_t) MPI_Datatype type, bytes_t lb, bytes_t extent
CONSTRUCTOR(Type_create_resized, RESIZED, &type, ONE(lb), ONE(extent))

/* The names of MPI-1. */
API(Type_hvector, ON_SELF, (HVECTOR_PARAMETERS(int, MPI_Aint), MPI_Datatype *newtype),
    construct(MPI_COMBINER_HVECTOR, false, ARGUMENTS(ONE(count), ONE(blocklength), ONE(stride)), &type, newtype))
#define LISTS_PARAMETERS int count, int blocklengths[], MPI_Aint displacements[]
#define LISTS ARGUMENTS(ONE(count), MANY(blocklengths, count), MANY(displacements, count))
API(Type_hindexed, ON_SELF, (LISTS_PARAMETERS, MPI_Datatype type, MPI_Datatype *newtype),
    construct(MPI_COMBINER_HINDEXED, false, LISTS, &type, newtype))
API(Type_struct, ON_SELF, (LISTS_PARAMETERS, MPI_Datatype types[], MPI_Datatype *newtype),
    construct(MPI_COMBINER_STRUCT, false, LISTS, types, newtype))
// clang-format on
