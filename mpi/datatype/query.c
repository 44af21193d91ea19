/* What a program can ask of a datatype: sizes, bounds and how it was made. And addresses. */
#include "mpi/datatype/object.h"

static int type_size(MPI_Datatype datatype, void *size, size_t width)
{
    struct datatype_object *object = REQUIRE_ANY_TYPE(datatype);
    return number_store(size, width, object->unsupported ? MPI_UNDEFINED : (wide)object->type.size);
}

static int type_get_extent(MPI_Datatype datatype, bool of_data, MPI_Count *lb, MPI_Count *extent)
{
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(datatype);
    REQUIRE(lb);
    REQUIRE(extent);
    *lb = of_data ? object->type.true_lb : object->type.lb;
    *extent = of_data ? object->type.true_extent : object->type.extent;
    return MPI_SUCCESS;
}

API_BODY(Type_ub, ON_SELF, (MPI_Datatype datatype, MPI_Aint *ub), (datatype, ub))
{
    MPI_Count lb;
    TRY(type_get_extent(datatype, false, &lb, ub));
    *ub += lb;
    return MPI_SUCCESS;
}

/* width is that of the caller's counts. */
static int recipe_lookup(MPI_Datatype datatype, size_t width, const struct datatype_recipe **recipe)
{
    struct datatype_object *object = REQUIRE_ANY_TYPE(datatype);
    *recipe = &object->recipe;
    if (width == sizeof(int) && (object->recipe.large || object->recipe.int_count > INT_MAX))
        return error_set(MPI_ERR_TYPE, "the datatype has large counts, which only the _c form can return");
    return MPI_SUCCESS;
}

static int type_get_envelope(MPI_Datatype datatype, size_t width, void *ints, void *addresses,
                             void *large_counts, void *types, int *combiner)
{
    const struct datatype_recipe *recipe;
    TRY(recipe_lookup(datatype, width, &recipe));
    REQUIRE(combiner);
    *combiner = recipe->combiner;
    TRY(number_store(ints, width, recipe->int_count));
    TRY(number_store(addresses, width, recipe->large ? 0 : recipe->long_count));
    TRY(number_store(large_counts, width, recipe->large ? recipe->long_count : 0));
    return number_store(types, width, recipe->type_count);
}

static int check_room(const char *what, const void *array, MPI_Count room, size_t needed)
{
    if (needed && (!array || room < (MPI_Count)needed))
        return error_set(MPI_ERR_ARG, "the datatype has %zu %s, but there is room for %lld", needed, what,
                         array ? (long long)room : 0);
    return MPI_SUCCESS;
}

static int type_get_contents(MPI_Datatype datatype, size_t width, MPI_Count max_ints, MPI_Count max_addresses,
                             MPI_Count max_large_counts, MPI_Count max_types, int *ints, MPI_Aint *addresses,
                             MPI_Count *large_counts, MPI_Datatype *types)
{
    const struct datatype_recipe *recipe;
    TRY(recipe_lookup(datatype, width, &recipe));
    if (recipe->combiner == MPI_COMBINER_NAMED)
        return error_set(MPI_ERR_TYPE, "a named datatype has no contents");
    TRY(check_room("integers", ints, max_ints, recipe->int_count));
    TRY(recipe->large ? check_room("large counts", large_counts, max_large_counts, recipe->long_count)
                      : check_room("addresses", addresses, max_addresses, recipe->long_count));
    TRY(check_room("datatypes", types, max_types, recipe->type_count));
    for (size_t i = 0; i < recipe->int_count; i++)
        ints[i] = recipe->ints[i];
    for (size_t i = 0; i < recipe->long_count; i++)
        (recipe->large ? large_counts : addresses)[i] = recipe->longs[i];
    for (size_t i = 0; i < recipe->type_count; i++)
        types[i] = datatype_open_handle(recipe->types[i]);
    return MPI_SUCCESS;
}

/* Programs ask for sizes in their inner loops. */
#define SIZE_API(name, count_t)                                                         \
    API_SHORT(name, ON_SELF, (MPI_Datatype datatype, count_t * size), (datatype, size), \
              SUCCEED_IF(size != NULL && datatype_plain_size(datatype) &&               \
                         (*size = datatype_plain_size(datatype))),                      \
              type_size(datatype, size, sizeof *size))
#define EXTENT_API(name, count_t, of_data)                                      \
    API(name, ON_SELF, (MPI_Datatype datatype, count_t * lb, count_t * extent), \
        type_get_extent(datatype, of_data, lb, extent))

// clang-format off
SIZE_API(Type_size, int)
SIZE_API(Type_size_c, MPI_Count)
SIZE_API(Type_size_x, MPI_Count)
EXTENT_API(Type_get_extent, MPI_Aint, false)
EXTENT_API(Type_get_extent_c, MPI_Count, false)
EXTENT_API(Type_get_extent_x, MPI_Count, false)
EXTENT_API(Type_get_true_extent, MPI_Aint, true)
EXTENT_API(Type_get_true_extent_c, MPI_Count, true)
EXTENT_API(Type_get_true_extent_x, MPI_Count, true)

API(Type_get_envelope, ON_SELF, (MPI_Datatype datatype, int *ints, int *addresses, int *types, int *combiner),
    type_get_envelope(datatype, sizeof(int), ints, addresses, &(int){0}, types, combiner))
API(Type_get_envelope_c, ON_SELF,
    (MPI_Datatype datatype, MPI_Count *ints, MPI_Count *addresses, MPI_Count *large_counts, MPI_Count *types,
     int *combiner),
    type_get_envelope(datatype, sizeof(MPI_Count), ints, addresses, large_counts, types, combiner))
API(Type_get_contents, ON_SELF,
    (MPI_Datatype datatype, int max_ints, int max_addresses, int max_types, int ints[], MPI_Aint addresses[],
     MPI_Datatype types[]),
    type_get_contents(datatype, sizeof(int), max_ints, max_addresses, 0, max_types, ints, addresses, NULL, types))
API(Type_get_contents_c, ON_SELF,
    (MPI_Datatype datatype, MPI_Count max_ints, MPI_Count max_addresses, MPI_Count max_large_counts,
     MPI_Count max_types, int ints[], MPI_Aint addresses[], MPI_Count large_counts[], MPI_Datatype types[]),
    type_get_contents(datatype, sizeof(MPI_Count), max_ints, max_addresses, max_large_counts, max_types, ints,
                      addresses, large_counts, types))

API(Get_address, ON_SELF, (const void *location, MPI_Aint *address),
    number_store(address, sizeof *address, (MPI_Aint)location))

/* The calls of MPI-1. */
API(Address, ON_SELF, (void *location, MPI_Aint *address), number_store(address, sizeof *address, (MPI_Aint)location))
API(Type_extent, ON_SELF, (MPI_Datatype datatype, MPI_Aint *extent),
    type_get_extent(datatype, false, &(MPI_Count){0}, extent))
API(Type_lb, ON_SELF, (MPI_Datatype datatype, MPI_Aint *lb), type_get_extent(datatype, false, lb, &(MPI_Count){0}))
// clang-format on

API_AS(MPI_Aint, Aint_add, (MPI_Aint base, MPI_Aint displacement))
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)displacement);
}

API_AS(MPI_Aint, Aint_diff, (MPI_Aint first, MPI_Aint second))
{
    return (MPI_Aint)((uintptr_t)first - (uintptr_t)second);
}
