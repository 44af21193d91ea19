/* Positions in a type signature: between the bytes in a status and the elements that a program counts. */
#include "mpi/core/status.h"
#include "mpi/datatype/object.h"

const struct datatype_member *signature_member_at(const struct datatype *type, enum measure measure,
                                                  size_t position)
{
    const struct datatype_member *first = datatype_object(type)->members;
    for (size_t count = datatype_object(type)->member_count; count > 1; count -= count / 2)
        if (first[count / 2].before[measure] <= position)
            first += count / 2;
    return first;
}

/* A position in copies of the type, in the other measure. MPI_UNDEFINED if it lies within a scalar. */
static wide convert(const struct datatype *type, enum measure from, size_t position)
{
    const enum measure to = from == IN_BYTES ? IN_SCALARS : IN_BYTES;
    wide converted = 0;
    while (position) {
        const struct datatype_object *object = datatype_object(type);
        const size_t whole[MEASURES] = {[IN_BYTES] = type->size, [IN_SCALARS] = object->scalars};
        if (!type->size || (!object->member_count && position % whole[from]))
            return MPI_UNDEFINED;
        converted += (wide)(position / whole[from]) * whole[to];
        position %= whole[from];
        if (position) {
            const struct datatype_member *member = signature_member_at(type, from, position);
            converted += member->before[to];
            position -= member->before[from];
            type = member->type;
        }
    }
    return converted;
}

static int count_in(const MPI_Status *status, MPI_Datatype datatype, bool elements, void *count, size_t width)
{
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(datatype);
    REQUIRE(status);
    const MPI_Count bytes = status_bytes(status), size = (MPI_Count)object->type.size;
    if (elements)
        return number_store(count, width, convert(&object->type, IN_BYTES, (size_t)bytes));
    return number_store(count, width, !bytes ? 0 : !size || bytes % size ? MPI_UNDEFINED : bytes / size);
}

static int status_set_elements(MPI_Status *status, MPI_Datatype datatype, MPI_Count count)
{
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(datatype);
    REQUIRE(status);
    TRY(count_check("the count", count));
    const wide bytes = convert(&object->type, IN_SCALARS, (size_t)count);
    if (bytes < 0 || bytes > INT64_MAX)
        return error_set(MPI_ERR_COUNT, "no message of this datatype has %lld elements", (long long)count);
    status_set_bytes(status, (MPI_Count)bytes);
    return MPI_SUCCESS;
}

#define GET_PARAMETERS(count_t, ...) const MPI_Status *status, MPI_Datatype datatype, count_t *count
#define SET_PARAMETERS(count_t, ...) MPI_Status *status, MPI_Datatype datatype, count_t count
API_COUNTED(Get_count, ON_SELF, GET_PARAMETERS, count_in(status, datatype, false, count, sizeof *count))
API_COUNTED(Get_elements, ON_SELF, GET_PARAMETERS, count_in(status, datatype, true, count, sizeof *count))
API(Get_elements_x, ON_SELF, (GET_PARAMETERS(MPI_Count, MPI_Aint)),
    count_in(status, datatype, true, count, sizeof *count))
API_COUNTED(Status_set_elements, ON_SELF, SET_PARAMETERS, status_set_elements(status, datatype, count))
API(Status_set_elements_x, ON_SELF, (SET_PARAMETERS(MPI_Count, MPI_Aint)),
    status_set_elements(status, datatype, count))
