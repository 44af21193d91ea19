/* Sizes and conversions in each data representation, and MPI_Register_datarep. */
#include "mpi/io/datarep.h"

#include "mpi/datatype/object.h"

static const struct datarep external32 = {"external32", DATAREP_EXTERNAL32, .next = NULL},
                            internal = {"internal", DATAREP_NATIVE, .next = &external32},
                            native = {"native", DATAREP_NATIVE, .next = &internal}, *datareps = &native;

static const struct datarep *look_up(const char *name)
{
    const struct datarep *datarep = datareps;
    while (datarep && strcmp(datarep->name, name) != 0)
        datarep = datarep->next;
    return datarep;
}

int datarep_find(const char *name, const struct datarep **datarep)
{
    REQUIRE(name);
    *datarep = look_up(name);
    if (!*datarep)
        return error_set(MPI_ERR_UNSUPPORTED_DATAREP,
                         "\"%.128s\" is not native, internal or external32, and was not registered", name);
    return MPI_SUCCESS;
}

static int scalar_size(const struct datarep *datarep, const struct datatype *scalar, size_t *size)
{
    *size = datatype_object(scalar)->external_size;
    if (datarep->kind == DATAREP_EXTERNAL32)
        return MPI_SUCCESS;
    MPI_Aint extent = 0;
    const int code = WITHOUT_LOCK(datarep->extent(scalar->handle, &extent, datarep->state));
    *size = (size_t)extent;
    if (code || extent < 1 || extent > FILE_STAGE_BYTES)
        return error_set(!code && extent == MPI_UNDEFINED ? MPI_ERR_VALUE_TOO_LARGE : MPI_ERR_CONVERSION,
                         "the extent function of \"%s\" returned %d for %s, with an extent of %lld (1 to %d)",
                         datarep->name, code, datatype_object(scalar)->name, (long long)extent,
                         FILE_STAGE_BYTES);
    return MPI_SUCCESS;
}

struct stretch {
    size_t scalars, memory_bytes, file_bytes;
};

/* The longest stretch of scalars from the cursor's position that takes at most so many bytes in a file. */
static int measure(const struct datarep *datarep, const struct datatype_cursor *cursor, size_t most,
                   struct stretch *stretch)
{
    *stretch = (struct stretch){0};
    for (size_t count = 1, size; count && stretch->memory_bytes < cursor->left;) {
        size_t bytes = cursor->left - stretch->memory_bytes;
        const struct datatype *scalar = datatype_scalars_at(cursor->type, cursor->total - bytes, &bytes);
        TRY(scalar_size(datarep, scalar, &size));
        count = smaller(bytes / scalar->size, (most - stretch->file_bytes) / size);
        stretch->scalars += count;
        stretch->memory_bytes += count * scalar->size;
        stretch->file_bytes += count * size;
    }
    return MPI_SUCCESS;
}

int datarep_size(const struct datarep *datarep, const struct datatype *type, size_t *size)
{
    *size = datarep->kind == DATAREP_NATIVE ? type->size : datatype_object(type)->external_size;
    if (datarep->kind < DATAREP_REGISTERED)
        return MPI_SUCCESS;
    struct datatype_cursor cursor;
    struct stretch all;
    cursor_start(&cursor, type, 1);
    TRY(measure(datarep, &cursor, INT64_MAX, &all));
    *size = all.file_bytes;
    return MPI_SUCCESS;
}

static int predefined_size(const void *datarep, const struct datatype *type, size_t *size)
{
    return datarep_size(datarep, type, size);
}

int datarep_layout(const struct datarep *datarep, const struct datatype *type, const struct datatype **layout)
{
    if (datarep->kind != DATAREP_NATIVE)
        return datatype_rescale(type, predefined_size, datarep, 0, layout);
    datatype_retain(*layout = type);
    return MPI_SUCCESS;
}

static bool convert_by(void (*function)(void), struct conversion *conversion, void *data, struct stretch next)
{
    struct datatype_cursor *cursor = &conversion->cursor;
    const struct datarep *datarep = conversion->datarep;
    MPI_Datatype handle = datatype_open_handle(cursor->type); /* the program may have freed its own */
    const int code = WITHOUT_LOCK(
        datarep->kind == DATAREP_REGISTERED_LARGE
            ? ((MPI_Datarep_conversion_function_c *)function)(conversion->buffer, handle,
                                                              (MPI_Count)next.scalars, data,
                                                              conversion->scalars, datarep->state)
            : ((MPI_Datarep_conversion_function *)function)(conversion->buffer, handle, (int)next.scalars,
                                                            data, conversion->scalars, datarep->state));
    conversion->scalars += (MPI_Offset)next.scalars;
    cursor_seek(cursor, cursor->total - cursor->left + next.memory_bytes);
    return !datatype_close_handle(cursor->type) && !code;
}

bool datarep_convert(struct conversion *conversion, void *data, size_t *bytes)
{
    const struct datarep *datarep = conversion->datarep;
    struct datatype_cursor *cursor = &conversion->cursor;
    struct stretch next = {1, *bytes, *bytes};
    if (datarep->kind != DATAREP_NATIVE && measure(datarep, cursor, *bytes, &next))
        return false;
    *bytes = next.file_bytes;
    void (*const function)(void) = conversion->writes ? datarep->write : datarep->read;
    if (function)
        return !next.scalars || convert_by(function, conversion, data, next);
    if (datarep->kind == DATAREP_EXTERNAL32)
        cursor_convert(conversion->writes ? PACK : UNPACK, cursor, conversion->buffer, data,
                       next.memory_bytes);
    else if (next.memory_bytes != next.file_bytes) /* MPI_CONVERSION_FN_NULL, but not the native sizes */
        return false;
    else if (conversion->writes)
        *bytes = cursor_pack(cursor, conversion->buffer, data, *bytes);
    else
        *bytes = cursor_unpack(cursor, conversion->buffer, data, *bytes);
    return true;
}

static int register_datarep(const char *name, struct datarep given)
{
    REQUIRE(name);
    REQUIRE(given.extent);
    const size_t length = strlen(name);
    if (!length || length >= sizeof given.name)
        return error_set(MPI_ERR_ARG, "the name has %zu characters, not 1 to %zu", length,
                         sizeof given.name - 1);
    if (look_up(name))
        return error_set(MPI_ERR_DUP_DATAREP, "\"%s\" is defined already", name);
    memcpy(given.name, name, length + 1);
    given.next = datareps;
    datareps = memcpy(runtime_alloc(1, sizeof given), &given, sizeof given);
    return MPI_SUCCESS;
}

#define REGISTER(function, function_t, KIND)                                                           \
    API(function, ON_FILE(MPI_FILE_NULL),                                                              \
        (const char *name, function_t *read, function_t *write, MPI_Datarep_extent_function *extent,   \
         void *state),                                                                                 \
        register_datarep(name, (struct datarep){"", KIND, (void (*)(void))read, (void (*)(void))write, \
                                                extent, state, NULL}))
REGISTER(Register_datarep, MPI_Datarep_conversion_function, DATAREP_REGISTERED)
REGISTER(Register_datarep_c, MPI_Datarep_conversion_function_c, DATAREP_REGISTERED_LARGE)
