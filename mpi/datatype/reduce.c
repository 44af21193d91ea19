/* The loops of the predefined operations. The common ones use the compiler's vector types, so that their
 * speed does not depend on its optimiser: 16 bytes wide everywhere, and wider with AVX2 and AVX-512. */
#include "mpi/datatype/reduce.h"

#include "mpi/datatype/object.h"

/* Each operation, for scalars and for vectors, whose comparisons give lanes of all ones or all zeros. PROD is
 * for unsigned integers, and keeps narrow ones from becoming an int, which could overflow. */
#define SCALAR_SUM(a, b) ((a) + (b))
#define SCALAR_PROD(a, b) (1U * (a) * (b))
#define SCALAR_TIMES(a, b) ((a) * (b))
#define SCALAR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SCALAR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SCALAR_BAND(a, b) ((a) & (b))
#define SCALAR_BOR(a, b) ((a) | (b))
#define SCALAR_BXOR(a, b) ((a) ^ (b))
#define SCALAR_LAND(a, b) ((a) && (b))
#define SCALAR_LOR(a, b) ((a) || (b))
#define SCALAR_LXOR(a, b) (!(a) != !(b))

#define SELECT(mask, a, b) (((mask) & (__typeof__(mask))(a)) | (~(mask) & (__typeof__(mask))(b)))
#define VECTOR_SUM SCALAR_SUM
#define VECTOR_PROD SCALAR_TIMES
#define VECTOR_TIMES SCALAR_TIMES
#define VECTOR_MIN(a, b) SELECT((a) < (b), a, b)
#define VECTOR_MAX(a, b) SELECT((a) > (b), a, b)
#define VECTOR_BAND SCALAR_BAND
#define VECTOR_BOR SCALAR_BOR
#define VECTOR_BXOR SCALAR_BXOR
#define VECTOR_LAND(a, b) -(((a) != 0) & ((b) != 0))
#define VECTOR_LOR(a, b) -(((a) | (b)) != 0)
#define VECTOR_LXOR(a, b) -(((a) != 0) ^ ((b) != 0))

#define ANYWHERE __attribute__((aligned(1), may_alias))
#define KERNEL(name) static void name(void *inout, const void *in, size_t count)

/* Combines the unit (an element or a vector) that is number i from the buffers' starts. */
#define STEP(unit, combine, i)                                              \
    do {                                                                    \
        const unit a = ((const unit *)in)[i], b = ((const unit *)inout)[i]; \
        ((unit *)inout)[i] = (unit)(combine(a, b));                         \
    } while (0)

#define ADVANCE(elements, type)                                                                            \
    (inout = (char *)inout + (elements) * sizeof(type), in = (const char *)in + (elements) * sizeof(type), \
     count -= (elements))

#define PLAIN(op, name, type)              \
    KERNEL(op##_##name)                    \
    {                                      \
        typedef type ANYWHERE element;     \
        for (size_t i = 0; i < count; i++) \
            STEP(element, SCALAR_##op, i); \
    }

#define PORTABLE(op, name, type)                                             \
    __attribute__((noinline)) KERNEL(op##_##name)                            \
    {                                                                        \
        typedef type ANYWHERE element;                                       \
        typedef type __attribute__((vector_size(16))) ANYWHERE vector;       \
        for (; count >= 16 / sizeof(type); ADVANCE(16 / sizeof(type), type)) \
            STEP(vector, VECTOR_##op, 0);                                    \
        for (; count; ADVANCE(1, type))                                      \
            STEP(element, SCALAR_##op, 0);                                   \
    }

/* The portable loop takes the ends, so that in a long run no wide store straddles a cache line. */
#define WIDE(op, name, type, bytes, features)                                                       \
    __attribute__((target(features))) KERNEL(op##_##name##_##bytes)                                 \
    {                                                                                               \
        typedef type __attribute__((vector_size(bytes))) ANYWHERE vector;                           \
        const size_t lanes = bytes / sizeof(type), head = -(uintptr_t)inout % bytes / sizeof(type); \
        if (head && count >= 16 * lanes) {                                                          \
            op##_##name(inout, in, head);                                                           \
            ADVANCE(head, type);                                                                    \
        }                                                                                           \
        for (; count >= 4 * lanes; ADVANCE(4 * lanes, type)) {                                      \
            STEP(vector, VECTOR_##op, 0);                                                           \
            STEP(vector, VECTOR_##op, 1);                                                           \
            STEP(vector, VECTOR_##op, 2);                                                           \
            STEP(vector, VECTOR_##op, 3);                                                           \
        }                                                                                           \
        for (; count >= lanes; ADVANCE(lanes, type))                                                \
            STEP(vector, VECTOR_##op, 0);                                                           \
        if (count)                                                                                  \
            op##_##name(inout, in, count);                                                          \
    }

// clang-format off
/* A family of loops has one of three forms. LEVELS_ lists its members, by enum reduce_level. */
#ifdef __x86_64__
#define VECTORISED(op, name, type)   \
    PORTABLE(op, name, type)         \
    WIDE(op, name, type, 32, "avx2") \
    WIDE(op, name, type, 64, "avx512f,avx512bw,avx512dq")
#define LEVELS_VECTORISED(kernel) kernel, kernel##_32, kernel##_64
#else
#define VECTORISED PORTABLE
#define LEVELS_VECTORISED(kernel) kernel
#endif
#define LEVELS_PORTABLE(kernel) kernel
#define LEVELS_PLAIN(kernel) kernel

/* Unsigned arithmetic wraps, and gives the bits that signed arithmetic would, so both share these loops. */
#define EITHER_SIGN(X, form, logical_form, bits)                \
    X(form, SUM, bits) X(form, PROD, bits)                      \
    X(form, BAND, bits) X(form, BOR, bits) X(form, BXOR, bits)  \
    X(logical_form, LAND, bits) X(logical_form, LOR, bits) X(logical_form, LXOR, bits)
#define DEFINE_UNSIGNED(form, op, bits) form(op, UINT##bits, uint##bits##_t)
#define ORDERED(form, name, type) form(MIN, name, type) form(MAX, name, type)
#define INTEGERS(bits)                                       \
    EITHER_SIGN(DEFINE_UNSIGNED, VECTORISED, PORTABLE, bits) \
    ORDERED(VECTORISED, INT##bits, int##bits##_t)            \
    ORDERED(VECTORISED, UINT##bits, uint##bits##_t)
#define REALS(form, name, type) form(SUM, name, type) form(TIMES, name, type) ORDERED(form, name, type)
// clang-format on

#define COMPLEX_SUM(name, real_kernel)     \
    KERNEL(SUM_##name)                     \
    {                                      \
        real_kernel(inout, in, 2 * count); \
    }

/* The lower index wins a tie. */
#define LOCATION(op, name, value_t, index_t, wins)                           \
    KERNEL(op##_##name)                                                      \
    {                                                                        \
        typedef struct {                                                     \
            value_t value;                                                   \
            index_t index;                                                   \
        } pair;                                                              \
        typedef value_t ANYWHERE value;                                      \
        typedef index_t ANYWHERE index;                                      \
        for (; count; ADVANCE(1, pair)) {                                    \
            const value a = *(const value *)in, b = *(const value *)inout;   \
            const index *from = datatype_address(in, offsetof(pair, index)); \
            index *to = datatype_address(inout, offsetof(pair, index));      \
            if (a wins b || (a == b && *from < *to)) {                       \
                *(value *)inout = a;                                         \
                *to = *from;                                                 \
            }                                                                \
        }                                                                    \
    }
#define LOCATIONS(name, value_t, index_t) \
    LOCATION(MINLOC, name, value_t, index_t, <) LOCATION(MAXLOC, name, value_t, index_t, >)

typedef unsigned __int128 uint128_t;

// clang-format off
INTEGERS(8)
INTEGERS(16)
INTEGERS(32)
INTEGERS(64)
EITHER_SIGN(DEFINE_UNSIGNED, PLAIN, PLAIN, 128)
ORDERED(PLAIN, INT128, wide)
REALS(VECTORISED, FLOAT, float)
REALS(VECTORISED, DOUBLE, double)
REALS(PLAIN, LONG_DOUBLE, long double)
REALS(PLAIN, QUAD, quad)
COMPLEX_SUM(FLOAT_COMPLEX, reduce_kernel_for(MPI_SUM, datatype_named(MPI_FLOAT)))
COMPLEX_SUM(DOUBLE_COMPLEX, reduce_kernel_for(MPI_SUM, datatype_named(MPI_DOUBLE)))
COMPLEX_SUM(LONG_DOUBLE_COMPLEX, SUM_LONG_DOUBLE)
COMPLEX_SUM(QUAD_COMPLEX, SUM_QUAD)
PLAIN(TIMES, FLOAT_COMPLEX, float _Complex)
PLAIN(TIMES, DOUBLE_COMPLEX, double _Complex)
PLAIN(TIMES, LONG_DOUBLE_COMPLEX, long double _Complex)
LOCATIONS(SHORT_INT, short, int)
LOCATIONS(INT_INT, int, int)
LOCATIONS(LONG_INT, long, int)
LOCATIONS(FLOAT_INT, float, int)
LOCATIONS(DOUBLE_INT, double, int)
LOCATIONS(LONG_DOUBLE_INT, long double, int)
LOCATIONS(FLOAT_FLOAT, float, float)
LOCATIONS(DOUBLE_DOUBLE, double, double)
// clang-format on

/* C has no complex type for it. */
KERNEL(TIMES_QUAD_COMPLEX)
{
    typedef quad ANYWHERE part;
    const part *a = in;
    for (part *b = inout; count; count--, a += 2, b += 2) {
        const quad real = a[0] * b[0] - a[1] * b[1];
        b[1] = a[0] * b[1] + a[1] * b[0];
        b[0] = real;
    }
}

enum column { SUM, PROD, MIN, MAX, BAND, BOR, BXOR, LAND, LOR, LXOR, COLUMNS };
enum { TIMES = PROD, MINLOC = MIN, MAXLOC = MAX };

/* By handle - MPI_OP_NULL. */
static const uint8_t columns[32] = {
    [0x01] = SUM,  [0x02] = MIN,  [0x03] = MAX, [0x04] = PROD, [0x08] = BAND,   [0x09] = BOR,
    [0x0a] = BXOR, [0x10] = LAND, [0x11] = LOR, [0x12] = LXOR, [0x18] = MINLOC, [0x19] = MAXLOC,
};

// clang-format off
#define CELL(form, op, name) [op] = {LEVELS_##form(op##_##name)},
#define UNSIGNED_CELL(form, op, bits) CELL(form, op, UINT##bits)
#define ORDERED_CELLS(form, name) CELL(form, MIN, name) CELL(form, MAX, name)
#define INTEGER_ROW(form, logical_form, name, bits) \
    [ELEMENT_##name] = {EITHER_SIGN(UNSIGNED_CELL, form, logical_form, bits) ORDERED_CELLS(form, name)}
#define INTEGER_ROWS(bits) \
    INTEGER_ROW(VECTORISED, PORTABLE, INT##bits, bits), INTEGER_ROW(VECTORISED, PORTABLE, UINT##bits, bits)
#define REAL_ROW(form, name) \
    [ELEMENT_##name] = {CELL(form, SUM, name) CELL(form, TIMES, name) ORDERED_CELLS(form, name)}
#define COMPLEX_ROW(name) [ELEMENT_##name] = {CELL(PLAIN, SUM, name) CELL(PLAIN, TIMES, name)}
#define PAIR_ROW(name) [ELEMENT_##name] = {CELL(PLAIN, MINLOC, name) CELL(PLAIN, MAXLOC, name)}
// clang-format on

static reduce_kernel *const kernels[ELEMENTS][COLUMNS][REDUCE_LEVELS] = {
    INTEGER_ROWS(8),
    INTEGER_ROWS(16),
    INTEGER_ROWS(32),
    INTEGER_ROWS(64),
    INTEGER_ROW(PLAIN, PLAIN, INT128, 128),
    REAL_ROW(VECTORISED, FLOAT),
    REAL_ROW(VECTORISED, DOUBLE),
    REAL_ROW(PLAIN, LONG_DOUBLE),
    REAL_ROW(PLAIN, QUAD),
    COMPLEX_ROW(FLOAT_COMPLEX),
    COMPLEX_ROW(DOUBLE_COMPLEX),
    COMPLEX_ROW(LONG_DOUBLE_COMPLEX),
    COMPLEX_ROW(QUAD_COMPLEX),
    PAIR_ROW(SHORT_INT),
    PAIR_ROW(INT_INT),
    PAIR_ROW(LONG_INT),
    PAIR_ROW(FLOAT_INT),
    PAIR_ROW(DOUBLE_INT),
    PAIR_ROW(LONG_DOUBLE_INT),
    PAIR_ROW(FLOAT_FLOAT),
    PAIR_ROW(DOUBLE_DOUBLE),
};

enum reduce_level reduce_level;

#ifdef __x86_64__
__attribute__((constructor)) static void choose_level(void)
{
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        reduce_level = REDUCE_AVX512;
    else if (__builtin_cpu_supports("avx2"))
        reduce_level = REDUCE_AVX2;
}
#endif

reduce_kernel *reduce_kernel_for(MPI_Op op, const struct datatype *basic)
{
    reduce_kernel *const *levels = kernels[basic->element][columns[(uintptr_t)op - (uintptr_t)MPI_OP_NULL]];
    return levels[reduce_level] ? levels[reduce_level] : levels[REDUCE_PORTABLE];
}
