/* What only this directory knows of a datatype: its signature, how it was made, and how one is built. */
#pragma once

#include <float.h>

#include "mpi/core/attribute.h"
#include "mpi/datatype/datatype.h"

/* Holds any product of two counts or addresses. */
typedef __int128 wide;

/* IEEE binary128: Fortran's REAL*16, and the long double of external32. */
#if LDBL_MANT_DIG == 113 || !defined(__SIZEOF_FLOAT128__)
typedef long double quad;
#else
typedef __float128 quad;
#endif

enum measure { IN_BYTES, IN_SCALARS, MEASURES };

/* What set a type's lower or upper bound. A marker (a resize, MPI_LB or MPI_UB) overrides all data. */
enum bound_source { BOUND_UNSET, BOUND_BY_DATA, BOUND_BY_MARKER };

/* A signature is a list of members, each some copies of one type. A scalar or an empty type has none. */
struct datatype_member {
    const struct datatype *type;
    size_t before[MEASURES];
};

/* The constructor's arguments, for MPI_Type_get_contents. */
struct datatype_recipe {
    int combiner;
    bool large; /* the 64-bit numbers are the large counts of a _c form, not addresses */
    size_t int_count, long_count, type_count;
    int *ints;
    MPI_Count *longs;
    const struct datatype **types;
    /* How the numbers fall into arguments: a bit for each that is 64 bits wide, and for each that is an
     * array. */
    uint16_t long_arguments, array_arguments;
    MPI_Count array_length;
};

/* A lone copy of a type that lies `levels` down the nesting, and where it lies. Each type keeps one towards
 * its largest part. Their lengths are those of skew-binary numbers, so that a search takes a logarithm of
 * steps to any depth: all other nesting at least halves the size. */
struct datatype_shortcut {
    const struct datatype *to;
    size_t levels, before; /* bytes in type-map order */
    MPI_Aint offset;
};

struct datatype_object {
    struct datatype type;
    /* The handle is one reference. It lasts until the user has freed each copy that was handed out. */
    size_t references, handle_copies;
    size_t alignment, scalars, external_size;
    enum bound_source lb_source, ub_source;
    bool unsupported;
    struct datatype_member *members; /* they also keep the inner types of the pieces alive */
    size_t member_count;
    struct datatype_shortcut through_pieces, through_members;
    struct datatype_recipe recipe;
    struct datatype_object *next; /* among the dying, or among the parameterised Fortran types */
    struct attribute_list attributes;
    char name[MPI_MAX_OBJECT_NAME];
};

static inline struct datatype_object *datatype_object(const struct datatype *type)
{
    return (struct datatype_object *)type;
}

/* Whether the shortcut saves a step towards that byte of one copy of its type. */
static inline bool shortcut_leads_to(const struct datatype_shortcut *shortcut, size_t position)
{
    return shortcut->levels > 1 && position - shortcut->before < shortcut->to->size;
}

/* Any live type, committed or not. */
#define REQUIRE_ANY_TYPE(handle) ((struct datatype_object *)REQUIRE_HANDLE(handle, HANDLE_DATATYPE))
/* The same, less the optional types that this library lacks. */
int datatype_lookup_supported(MPI_Datatype handle, struct datatype_object **object);
#define REQUIRE_SUPPORTED_TYPE(handle) \
    REQUIRE_OBJECT(struct datatype_object, datatype_lookup_supported, handle)
/* One more copy of the type's handle, which is made anew if the user has freed the last. */
MPI_Datatype datatype_open_handle(const struct datatype *type);
int datatype_close_handle(const struct datatype *type);

/* Gathers a type map. Starts zeroed. */
struct builder {
    struct datatype_piece *pieces;
    struct datatype_member *members;
    size_t piece_count, member_count;
    const struct datatype *basic;
    size_t size, scalars, external_size, alignment;
    wide true_lb, true_ub, lb, ub;
    enum bound_source lb_source, ub_source;
    bool overflowed;
};

/* Appends count copies of a type, at offset + i * stride. */
void builder_add(struct builder *builder, const struct datatype *type, wide offset, MPI_Count count,
                 wide stride);
/* The same with count blocks, each of length copies side by side. */
void builder_add_blocks(struct builder *builder, const struct datatype *type, wide offset, MPI_Count count,
                        wide stride, MPI_Count length);
void builder_resize(struct builder *builder, wide lb, wide extent);
/* A type with one reference and no handle. The builder is empty again, but remembers an overflow: the type
 * is then of no use, except to be released. */
struct datatype_object *builder_finish(struct builder *builder);

/* count > 0 copies of a type that is not empty, stride apart, as one piece with the least nesting. */
static inline struct datatype_piece datatype_repeat(const struct datatype *type, size_t count,
                                                    MPI_Aint stride)
{
    if (type->piece_count == 1) {
        struct datatype_piece piece = type->pieces[0];
        struct datatype_run *run = &piece.run;
        if (count == 1)
            return piece;
        if (run->count == 1 && !piece.inner && stride == (MPI_Aint)run->length) {
            run->length *= count;
            return piece;
        }
        if (run->count == 1)
            run->stride = stride;
        if ((wide)run->count * run->stride == stride) {
            run->count *= count;
            return piece;
        }
    }
    return (struct datatype_piece){.run = {0, stride, type->size, count}, .inner = type};
}

/* The member that holds that position within one copy of the type. */
const struct datatype_member *signature_member_at(const struct datatype *type, enum measure measure,
                                                  size_t position);

/* The scalar type at that position of the packed stream. *bytes is cut to what follows of that type. */
const struct datatype *datatype_scalars_at(const struct datatype *type, size_t position, size_t *bytes);

/* Gives a reference to the layout that a type's constructors make of predefined types with other sizes and no
 * alignment. Displacements that were given in bytes stay as they are. The depth starts at 0. */
typedef int datatype_sizer(const void *state, const struct datatype *predefined, size_t *size);
int datatype_rescale(const struct datatype *type, datatype_sizer *size_of, const void *state, unsigned depth,
                     const struct datatype **layout);

/* An argument that is an int in one form of a call and 64 bits wide in another. */
static inline MPI_Count number_load(const void *numbers, size_t width, size_t index)
{
    return width == sizeof(int) ? ((const int *)numbers)[index] : ((const MPI_Count *)numbers)[index];
}

/* Stores MPI_UNDEFINED if the value does not fit. */
static inline int number_store(void *result, size_t width, wide value)
{
    REQUIRE(result);
    if (width == sizeof(int))
        *(int *)result = value > INT_MAX ? MPI_UNDEFINED : (int)value;
    else
        *(MPI_Count *)result = value > INT64_MAX ? MPI_UNDEFINED : (MPI_Count)value;
    return MPI_SUCCESS;
}

/* A null buffer is MPI_BOTTOM, which only a type of absolute addresses can use. */
static inline int datatype_check_buffer(const void *buffer, MPI_Count count, const struct datatype *type)
{
    if (buffer == MPI_IN_PLACE)
        return error_set(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed here");
    if (!buffer && count && type->size && !type->true_lb)
        return error_set(MPI_ERR_BUFFER, "the buffer of %lld elements is a null pointer", (long long)count);
    return MPI_SUCCESS;
}
