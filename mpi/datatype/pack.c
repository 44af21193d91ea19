/* MPI_Pack and MPI_Unpack, in the native form (the data's bytes and nothing else) and in external32. */
#include "mpi/core/comm.h"
#include "mpi/core/hooks.h"
#include "mpi/datatype/cursor.h"
#include "mpi/datatype/object.h"

/* One real number or integer, between its native bytes and its big-endian ones, which may be fewer. */
static void convert_number(enum direction direction, enum element element, unsigned char *native, size_t size,
                           unsigned char *external, size_t external_size)
{
    const bool extended = element == ELEMENT_LONG_DOUBLE || element == ELEMENT_LONG_DOUBLE_COMPLEX;
    union {
        unsigned char bytes[sizeof(quad)];
        long double extended;
        quad binary128;
    } number;
    const bool little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    if (direction == PACK) {
        memcpy(&number, native, size);
        if (extended)
            number.binary128 = (quad)number.extended;
        for (size_t i = 0; i < external_size; i++)
            external[external_size - 1 - i] = number.bytes[little ? i : size - 1 - i];
        return;
    }
    memset(&number, element == ELEMENT_INT64 && external[0] & 0x80 ? 0xff : 0, sizeof number);
    for (size_t i = 0; i < external_size; i++)
        number.bytes[little ? i : size - 1 - i] = external[external_size - 1 - i];
    if (extended)
        number.extended = (long double)number.binary128;
    memcpy(native, &number, size);
}

const struct datatype *datatype_scalars_at(const struct datatype *type, size_t position, size_t *bytes)
{
    while (!type->basic || datatype_object(type->basic)->member_count) {
        const struct datatype_object *object = datatype_object(type);
        position %= type->size;
        if (shortcut_leads_to(&object->through_members, position)) {
            position -= object->through_members.before;
            type = object->through_members.to;
            *bytes = type->size - position < *bytes ? type->size - position : *bytes;
            continue;
        }
        const struct datatype_member *member = signature_member_at(type, IN_BYTES, position);
        const bool last = member + 1 == object->members + object->member_count;
        *bytes = smaller(*bytes, (last ? type->size : member[1].before[IN_BYTES]) - position);
        position -= member->before[IN_BYTES];
        type = member->type;
    }
    return type->basic;
}

void cursor_convert(enum direction direction, struct datatype_cursor *cursor, void *buffer, void *packed,
                    size_t native_bytes)
{
    unsigned char native[1024], *external = packed;
    for (size_t bytes; native_bytes; native_bytes -= bytes) {
        bytes = smaller(native_bytes, sizeof native);
        const struct datatype *scalar =
            datatype_scalars_at(cursor->type, cursor->total - cursor->left, &bytes);
        bytes -= bytes % scalar->size;
        const size_t parts = scalar->element >= ELEMENT_FLOAT_COMPLEX ? 2 : 1;
        const size_t size = scalar->size / parts,
                     external_size = datatype_object(scalar)->external_size / parts;
        if (direction == PACK)
            cursor_pack(cursor, buffer, native, bytes);
        for (size_t done = 0; done < bytes; done += size, external += external_size)
            convert_number(direction, scalar->element, native + done, size, external, external_size);
        if (direction == UNPACK)
            cursor_unpack(cursor, buffer, native, bytes);
    }
}

/* The form of packed data is given by a communicator or, in the external calls, by a name. */
struct form {
    bool external;
    MPI_Comm comm;
    const char *datarep;
};

#define NATIVE ((struct form){.comm = comm})
#define EXTERNAL ((struct form){.external = true, .datarep = datarep})

static int form_check(struct form form)
{
    struct comm *comm;
    if (!form.external)
        return comm_check(form.comm, &comm);
    const char *datarep = form.datarep;
    REQUIRE(datarep);
    if (strcmp(datarep, "external32") != 0)
        return error_set(MPI_ERR_UNSUPPORTED_DATAREP, "the representation is \"%.64s\", not \"external32\"",
                         datarep);
    return MPI_SUCCESS;
}

static wide packed_size(struct form form, MPI_Count count, const struct datatype *type)
{
    return (wide)count * (form.external ? datatype_object(type)->external_size : type->size);
}

static int transfer(enum direction direction, struct form form, const void *buffer, MPI_Count count,
                    MPI_Datatype datatype, const void *packed, MPI_Count size, void *position, size_t width)
{
    TRY(form_check(form));
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    TRY(datatype_check_buffer(buffer, count, type));
    TRY(count_check("the packed buffer's size", size));
    REQUIRE(position);
    const MPI_Count start = number_load(position, width, 0),
                    bytes = (MPI_Count)packed_size(form, count, type);
    if (start < 0 || start > size)
        return error_set(MPI_ERR_ARG, "position %lld is outside a buffer of %lld bytes", (long long)start,
                         (long long)size);
    if (bytes > size - start)
        return error_set(MPI_ERR_TRUNCATE, "%lld bytes at position %lld overrun a buffer of %lld",
                         (long long)bytes, (long long)start, (long long)size);
    if (bytes && !packed)
        return error_set(MPI_ERR_BUFFER, "the packed buffer is a null pointer");

    struct datatype_cursor cursor;
    cursor_start(&cursor, type, (size_t)count);
    void *const here = datatype_address(packed, start);
    HOOK(buffer_used, buffer, (size_t)count, type, direction == PACK ? USE_READS : USE_WRITES);
    HOOK(buffer_used, here, (size_t)bytes, NULL, direction == PACK ? USE_WRITES : USE_READS);
    if (form.external)
        cursor_convert(direction, &cursor, (void *)buffer, here, cursor.total);
    else if (direction == PACK)
        cursor_pack(&cursor, buffer, here, (size_t)bytes);
    else
        cursor_unpack(&cursor, (void *)buffer, here, (size_t)bytes);
    return number_store(position, width, start + bytes);
}

static int pack_size(struct form form, MPI_Count count, MPI_Datatype datatype, void *size, size_t width)
{
    TRY(form_check(form));
    struct datatype_object *object = REQUIRE_SUPPORTED_TYPE(datatype);
    TRY(count_check("the count", count));
    return number_store(size, width, packed_size(form, count, &object->type));
}

#define PACK_LIST(count_t, bytes_t) \
    const void *buffer, count_t count, MPI_Datatype datatype, void *packed, bytes_t size, bytes_t *position
#define UNPACK_LIST(count_t, bytes_t) \
    const void *packed, bytes_t size, bytes_t *position, void *buffer, count_t count, MPI_Datatype datatype
#define TRANSFER(direction, form) \
    transfer(direction, form, buffer, count, datatype, packed, size, position, sizeof *position)

#define PACK_PARAMETERS(count_t, ...) PACK_LIST(count_t, count_t), MPI_Comm comm
#define UNPACK_PARAMETERS(count_t, ...) UNPACK_LIST(count_t, count_t), MPI_Comm comm
#define SIZE_PARAMETERS(count_t, ...) count_t count, MPI_Datatype datatype, MPI_Comm comm, count_t *size
API_COUNTED(Pack, ON_COMM(comm), PACK_PARAMETERS, TRANSFER(PACK, NATIVE))
API_COUNTED(Unpack, ON_COMM(comm), UNPACK_PARAMETERS, TRANSFER(UNPACK, NATIVE))
API_COUNTED(Pack_size, ON_COMM(comm), SIZE_PARAMETERS, pack_size(NATIVE, count, datatype, size, sizeof *size))

#define PACK_EXTERNAL_PARAMETERS(count_t, ...) const char *datarep, PACK_LIST(count_t, MPI_Aint)
#define UNPACK_EXTERNAL_PARAMETERS(count_t, ...) const char datarep[], UNPACK_LIST(count_t, MPI_Aint)
#define EXTERNAL_SIZE_PARAMETERS(count_t, ...) \
    const char *datarep, count_t count, MPI_Datatype datatype, MPI_Aint *size
API_COUNTED(Pack_external, ON_SELF, PACK_EXTERNAL_PARAMETERS, TRANSFER(PACK, EXTERNAL))
API_COUNTED(Unpack_external, ON_SELF, UNPACK_EXTERNAL_PARAMETERS, TRANSFER(UNPACK, EXTERNAL))
API_COUNTED(Pack_external_size, ON_SELF, EXTERNAL_SIZE_PARAMETERS,
            pack_size(EXTERNAL, count, datatype, size, sizeof *size))
