/* The life of a datatype: its handle, its references, and the names and attributes that users give it. */
#include "mpi/datatype/object.h"

int datatype_lookup_supported(MPI_Datatype handle, struct datatype_object **object)
{
    TRY(HANDLE_CHECK(handle, HANDLE_DATATYPE, object));
    if (UNLIKELY((*object)->unsupported))
        return error_set(MPI_ERR_TYPE, "the optional datatype %s is not supported", (*object)->name);
    return MPI_SUCCESS;
}

int datatype_check_fully(MPI_Datatype handle, MPI_Count count, const struct datatype **type)
{
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(handle);
    const struct datatype *found = *type = &object->type;
    if (UNLIKELY(!found->committed))
        return error_set(MPI_ERR_TYPE, "the datatype is not committed");
    TRY(count_check("the count", count));
    MPI_Aint bytes, last, end;
    if (UNLIKELY(__builtin_mul_overflow(count, found->size, &bytes) ||
                 __builtin_mul_overflow(count, found->extent, &last) ||
                 __builtin_add_overflow(last, found->true_lb + (last > 0 ? found->true_extent : 0), &end)))
        return error_set(MPI_ERR_COUNT, "%lld elements of size %zu and extent %lld overflow 63 bits",
                         (long long)count, found->size, (long long)found->extent);
    return MPI_SUCCESS;
}

void datatype_retain_derived(const struct datatype *type)
{
    datatype_object(type)->references++;
}

static void drop_reference(const struct datatype *type, struct datatype_object **dying)
{
    struct datatype_object *object = datatype_object(type);
    if (type->predefined || --object->references)
        return;
    object->next = *dying;
    *dying = object;
}

/* With a list and not by recursion, since types nest to any depth. */
void datatype_release_derived(const struct datatype *type)
{
    struct datatype_object *dying = NULL;
    drop_reference(type, &dying);
    while (dying) {
        struct datatype_object *object = dying;
        dying = object->next;
        for (size_t i = 0; i < object->member_count; i++)
            drop_reference(object->members[i].type, &dying);
        for (size_t i = 0; i < object->recipe.type_count; i++)
            drop_reference(object->recipe.types[i], &dying);
        free((void *)object->type.pieces);
        free(object->members);
        free(object->recipe.ints);
        free(object->recipe.longs);
        free(object->recipe.types);
        free(object);
    }
}

MPI_Datatype datatype_open_handle(const struct datatype *type)
{
    struct datatype_object *object = datatype_object(type);
    if (!type->predefined && object->handle_copies++ == 0) {
        object->references++;
        object->type.handle = handle_create(HANDLE_DATATYPE, object);
    }
    return type->handle;
}

int datatype_close_handle(const struct datatype *type)
{
    struct datatype_object *object = datatype_object(type);
    if (type->predefined)
        return MPI_SUCCESS;
    if (object->handle_copies == 1)
        TRY(attribute_delete_all(&object->attributes, type->handle));
    if (--object->handle_copies == 0) {
        handle_destroy(type->handle);
        object->type.handle = MPI_DATATYPE_NULL;
        datatype_release_derived(type);
    }
    return MPI_SUCCESS;
}

/* The layout was finished by the constructor. */
API_BODY(Type_commit, ON_SELF, (MPI_Datatype * datatype), (datatype))
{
    REQUIRE(datatype);
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(*datatype);
    if (!object->type.committed) /* other threads may be reading it without the lock */
        object->type.committed = true;
    return MPI_SUCCESS;
}

API_BODY(Type_free, ON_SELF, (MPI_Datatype * datatype), (datatype))
{
    REQUIRE(datatype);
    struct datatype_object *object = REQUIRE_ANY_TYPE(*datatype);
    if (object->type.predefined)
        return error_set(MPI_ERR_TYPE, "the predefined datatype %s cannot be freed", object->name);
    TRY(datatype_close_handle(&object->type));
    *datatype = MPI_DATATYPE_NULL;
    return MPI_SUCCESS;
}

static const struct annotated types = ANNOTATED(DATATYPE, struct datatype_object, NULL);

ATTRIBUTE_CALLS(types, ON_SELF, MPI_Datatype, MPI_Type, Type_create_keyval, Type_free_keyval, Type_set_attr,
                Type_get_attr, Type_delete_attr)
API(Type_set_name, ON_SELF, (MPI_Datatype type, const char *name), object_set_name(&types, type, name))
API(Type_get_name, ON_SELF, (MPI_Datatype type, char *name, int *length),
    object_get_name(&types, type, name, length))
