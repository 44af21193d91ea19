/* Datatypes, as the floors above see them: sizes, bounds, what they are made of, and how long they live. */
#pragma once

#include "mpi/core/error.h"

/* The C type behind a predefined datatype. The first ten are in the order of enum fabric_type. */
enum element {
    ELEMENT_INT8,
    ELEMENT_UINT8,
    ELEMENT_INT16,
    ELEMENT_UINT16,
    ELEMENT_INT32,
    ELEMENT_UINT32,
    ELEMENT_INT64,
    ELEMENT_UINT64,
    ELEMENT_FLOAT,
    ELEMENT_DOUBLE,
    ELEMENT_INT128,
    ELEMENT_LONG_DOUBLE,
    ELEMENT_QUAD,
    ELEMENT_FLOAT_COMPLEX,
    ELEMENT_DOUBLE_COMPLEX,
    ELEMENT_LONG_DOUBLE_COMPLEX,
    ELEMENT_QUAD_COMPLEX,
    ELEMENT_SHORT_INT, /* this and the rest are pairs of a value and an index */
    ELEMENT_INT_INT,
    ELEMENT_LONG_INT,
    ELEMENT_FLOAT_INT,
    ELEMENT_DOUBLE_INT,
    ELEMENT_LONG_DOUBLE_INT,
    ELEMENT_FLOAT_FLOAT,
    ELEMENT_DOUBLE_DOUBLE,
    ELEMENTS,
};

/* count blocks of length bytes; block i begins at offset + i * stride. */
struct datatype_run {
    MPI_Aint offset, stride;
    size_t length, count;
};

/* A layout is a list of pieces in type-map order. */
struct datatype_piece {
    struct datatype_run run;
    const struct datatype *inner; /* if set, each "block" is one of these, and length is its size */
    size_t before;                /* bytes in the pieces before this one */
};

struct datatype {
    MPI_Datatype handle;
    size_t size;
    MPI_Aint lb, extent, true_lb, true_extent;
    bool predefined, committed;
    bool dense; /* any count of it is one block of count * size bytes, in type-map order, from true_lb */
    /* The one predefined type that it is made of (a pair type counts as one); NULL if several. */
    const struct datatype *basic;
    const struct datatype_piece *pieces;
    size_t piece_count;

    /* Predefined types only. */
    enum element element;
    uint32_t
        operations;  /* bit (op - MPI_OP_NULL) for each predefined op that it takes, REPLACE and NO_OP too */
    bool comparable; /* compare-and-swap takes it */
};

/* Indexed by handle - DATATYPE_FIRST, for the short paths that take no lock. Constant once the library is
 * loaded. The size is 0 unless the type is predefined, dense and supported. */
enum { DATATYPE_FIRST = 0x200, DATATYPE_PREDEFINED = 256 };
extern uint8_t datatype_dense_size[DATATYPE_PREDEFINED] HIDDEN;
extern const struct datatype *datatype_predefined[DATATYPE_PREDEFINED] HIDDEN;

/* NULL where there is no such type. */
static inline const struct datatype *datatype_of_predefined(size_t index)
{
    return datatype_predefined[index];
}

/* For a handle that is known to be predefined, such as MPI_BYTE. */
static inline const struct datatype *datatype_named(MPI_Datatype predefined)
{
    return datatype_predefined[(uintptr_t)predefined - DATATYPE_FIRST];
}

/* For any handle: 0 unless it is a predefined type without padding. */
static inline uint8_t datatype_plain_size(MPI_Datatype handle)
{
    const size_t index = (uintptr_t)handle - DATATYPE_FIRST;
    return index < DATATYPE_PREDEFINED ? datatype_dense_size[index] : 0;
}

int datatype_check_fully(MPI_Datatype handle, MPI_Count count, const struct datatype **type);

/* The type is live and committed, count >= 0, and neither count * size nor the span overflows. Lock-free. */
static inline int datatype_check(MPI_Datatype handle, MPI_Count count, const struct datatype **type)
{
    if (LIKELY(datatype_plain_size(handle) && (uint64_t)count >> 56 == 0)) {
        *type = datatype_named(handle);
        return MPI_SUCCESS;
    }
    return datatype_check_fully(handle, count, type);
}
#define REQUIRE_COMMITTED_TYPE(handle, count) \
    REQUIRE_OBJECT(const struct datatype, datatype_check, handle, count)

void datatype_retain_derived(const struct datatype *type);
void datatype_release_derived(const struct datatype *type);

/* Both need the progress lock, and take NULL. */
static inline void datatype_retain(const struct datatype *type)
{
    if (UNLIKELY(type && !type->predefined))
        datatype_retain_derived(type);
}

/* May run on a helper thread, so it runs no user callback. */
static inline void datatype_release(const struct datatype *type)
{
    if (UNLIKELY(type && !type->predefined))
        datatype_release_derived(type);
}

/* The lowest offset and one past the highest that count >= 1 elements touch. */
static inline void datatype_span(const struct datatype *type, size_t count, MPI_Aint *low, MPI_Aint *high)
{
    const MPI_Aint last = (MPI_Aint)(count - 1) * type->extent;
    *low = type->true_lb + (last < 0 ? last : 0);
    *high = type->true_lb + type->true_extent + (last > 0 ? last : 0);
}

/* base + offset, also where base is MPI_BOTTOM or the sum leaves the object that base is in. */
static inline void *datatype_address(const void *base, MPI_Aint offset)
{
    return (void *)((uintptr_t)base + (uintptr_t)offset);
}
