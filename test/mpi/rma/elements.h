/* The predefined datatypes and a naive model of the operations on them, one element at a time. */
#ifndef ORIEL_TEST_ELEMENTS_H
#define ORIEL_TEST_ELEMENTS_H

#include "window.h"

#include <stddef.h>

enum op { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC, REPLACE, NO_OP, OPS };
static const struct {
    const char *name;
    MPI_Op handle;
} ops[OPS] = {{"sum", MPI_SUM},         {"prod", MPI_PROD},  {"min", MPI_MIN},       {"max", MPI_MAX},
              {"land", MPI_LAND},       {"lor", MPI_LOR},    {"lxor", MPI_LXOR},     {"band", MPI_BAND},
              {"bor", MPI_BOR},         {"bxor", MPI_BXOR},  {"minloc", MPI_MINLOC}, {"maxloc", MPI_MAXLOC},
              {"replace", MPI_REPLACE}, {"no_op", MPI_NO_OP}};

/* Sets of operations that the standard allows on a type. */
enum {
    ARITHMETIC = 1 << SUM | 1 << PROD,
    ORDERING = 1 << MIN | 1 << MAX,
    LOGICAL = 1 << LAND | 1 << LOR | 1 << LXOR,
    BITWISE = 1 << BAND | 1 << BOR | 1 << BXOR,
    LOCATING = 1 << MINLOC | 1 << MAXLOC,
    INTEGRAL = ARITHMETIC | ORDERING | LOGICAL | BITWISE
};

enum scalar { SIGNED, UNSIGNED, REAL };

/* A scalar of `width` bytes. A complex number's imaginary part, or a pair's index, lies at `second`. */
struct element {
    const char *name;
    MPI_Datatype type;
    unsigned ops;
    enum scalar scalar;
    size_t width, second, extent;
};

#define SCALAR(type, c_type, scalar, ops)                           \
    {                                                               \
#type, type, ops, scalar, sizeof(c_type), 0, sizeof(c_type) \
    }
#define COMPLEX(type, part)                                                         \
    {                                                                               \
#type, type, ARITHMETIC, REAL, sizeof(part), sizeof(part), 2 * sizeof(part) \
    }
#define PAIR_OF(c_type) \
    struct {            \
        c_type value;   \
        int index;      \
    }
#define PAIR(type, c_type, scalar)                                                       \
    {                                                                                    \
#type, type, LOCATING, scalar, sizeof(c_type), offsetof(PAIR_OF(c_type), index), \
            sizeof(PAIR_OF(c_type))                                                      \
    }

/* The first INTEGER_WIDTHS entries have every integer width, with and without a sign. */
enum { INTEGER_WIDTHS = 8, LARGEST_ELEMENT = 2 * sizeof(long double) };
static const struct element elements[] = {
    SCALAR(MPI_INT8_T, int8_t, SIGNED, INTEGRAL),
    SCALAR(MPI_UINT8_T, uint8_t, UNSIGNED, INTEGRAL),
    SCALAR(MPI_INT16_T, int16_t, SIGNED, INTEGRAL),
    SCALAR(MPI_UINT16_T, uint16_t, UNSIGNED, INTEGRAL),
    SCALAR(MPI_INT32_T, int32_t, SIGNED, INTEGRAL),
    SCALAR(MPI_UINT32_T, uint32_t, UNSIGNED, INTEGRAL),
    SCALAR(MPI_INT64_T, int64_t, SIGNED, INTEGRAL),
    SCALAR(MPI_UINT64_T, uint64_t, UNSIGNED, INTEGRAL),
    SCALAR(MPI_SIGNED_CHAR, signed char, SIGNED, INTEGRAL),
    SCALAR(MPI_UNSIGNED_CHAR, unsigned char, UNSIGNED, INTEGRAL),
    SCALAR(MPI_SHORT, short, SIGNED, INTEGRAL),
    SCALAR(MPI_UNSIGNED_SHORT, unsigned short, UNSIGNED, INTEGRAL),
    SCALAR(MPI_INT, int, SIGNED, INTEGRAL),
    SCALAR(MPI_UNSIGNED, unsigned, UNSIGNED, INTEGRAL),
    SCALAR(MPI_LONG, long, SIGNED, INTEGRAL),
    SCALAR(MPI_UNSIGNED_LONG, unsigned long, UNSIGNED, INTEGRAL),
    SCALAR(MPI_LONG_LONG, long long, SIGNED, INTEGRAL),
    SCALAR(MPI_UNSIGNED_LONG_LONG, unsigned long long, UNSIGNED, INTEGRAL),
    SCALAR(MPI_AINT, MPI_Aint, SIGNED, INTEGRAL - LOGICAL),
    SCALAR(MPI_OFFSET, MPI_Offset, SIGNED, INTEGRAL - LOGICAL),
    SCALAR(MPI_COUNT, MPI_Count, SIGNED, INTEGRAL - LOGICAL),
    SCALAR(MPI_BYTE, unsigned char, UNSIGNED, BITWISE),
    SCALAR(MPI_C_BOOL, bool, UNSIGNED, LOGICAL),
    SCALAR(MPI_FLOAT, float, REAL, ARITHMETIC | ORDERING),
    SCALAR(MPI_DOUBLE, double, REAL, ARITHMETIC | ORDERING),
    SCALAR(MPI_LONG_DOUBLE, long double, REAL, ARITHMETIC | ORDERING),
    COMPLEX(MPI_C_FLOAT_COMPLEX, float),
    COMPLEX(MPI_C_DOUBLE_COMPLEX, double),
    COMPLEX(MPI_C_LONG_DOUBLE_COMPLEX, long double),
    PAIR(MPI_2INT, int, SIGNED),
    PAIR(MPI_SHORT_INT, short, SIGNED),
    PAIR(MPI_LONG_INT, long, SIGNED),
    PAIR(MPI_FLOAT_INT, float, REAL),
    PAIR(MPI_DOUBLE_INT, double, REAL),
    PAIR(MPI_LONG_DOUBLE_INT, long double, REAL),
};

static inline bool element_allows(const struct element *e, enum op op)
{
    return op >= REPLACE || e->ops & 1U << op;
}

/* Whether compare-and-swap takes the type. */
static inline bool element_is_integer(const struct element *e)
{
    return e->scalar != REAL && !e->second;
}

/* Scalars go through this union, so that they may lie at any address. */
union scalar_bytes {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f;
    double d;
    long double l;
};

/* Extends the sign of a signed type. */
static inline uint64_t integer_load(const struct element *e, const void *at)
{
    union scalar_bytes s = {0};
    memcpy(&s, at, e->width);
    const uint64_t bits = e->width == 1 ? s.u8 : e->width == 2 ? s.u16 : e->width == 4 ? s.u32 : s.u64;
    const uint64_t sign = e->scalar == SIGNED ? UINT64_C(1) << (8 * e->width - 1) : 0;
    return (bits ^ sign) - sign;
}

static inline void integer_store(const struct element *e, void *at, uint64_t bits)
{
    union scalar_bytes s = {.u64 = bits};
    if (e->width == 1)
        s.u8 = (uint8_t)bits;
    else if (e->width == 2)
        s.u16 = (uint16_t)bits;
    else if (e->width == 4)
        s.u32 = (uint32_t)bits;
    memcpy(at, &s, e->width);
}

static inline long double number_load(const struct element *e, const void *at)
{
    if (e->scalar != REAL)
        return (long double)(int64_t)integer_load(e, at);
    union scalar_bytes s = {0};
    memcpy(&s, at, e->width);
    return e->width == sizeof s.f ? s.f : e->width == sizeof s.d ? s.d : s.l;
}

static inline void real_store(const struct element *e, void *at, long double value)
{
    union scalar_bytes s;
    memset(&s, 0, sizeof s);
    if (e->width == sizeof s.f)
        s.f = (float)value;
    else if (e->width == sizeof s.d)
        s.d = (double)value;
    else
        s.l = value;
    memcpy(at, &s, e->width);
}

static inline long double second_load(const struct element *e, const char *at)
{
    int index;
    if (e->ops != LOCATING)
        return e->second ? number_load(e, at + e->second) : 0;
    memcpy(&index, at + e->second, sizeof index);
    return index;
}

/* Makes a value of random bits. Reals are small whole numbers, so their sums are exact in any order.
 * Pairs often tie, and integers are often 0, which the logical operations need. */
static inline void element_set(const struct element *e, char *at, uint64_t bits)
{
    const int small = (int)(bits >> 8 & 7) - 3, other = (int)(bits >> 16 & 15) - 7;
    if (e->scalar == REAL)
        real_store(e, at, small);
    else if (e->ops == LOGICAL)
        integer_store(e, at, bits & 1);
    else
        integer_store(e, at, e->second || bits >> 63 ? (uint64_t)(small / 2) : bits * 3);
    if (e->ops == LOCATING)
        memcpy(at + e->second, &(int){other * 100003}, sizeof(int));
    else if (e->second)
        real_store(e, at + e->second, other);
}

static inline void elements_set(const struct element *e, char *at, size_t count, uint64_t seed)
{
    seed = scramble(seed);
    for (size_t i = 0; i < count; i++)
        element_set(e, at + i * e->extent, scramble(seed + i));
}

/* Padding is not compared. */
static inline bool element_equal(const struct element *e, const char *a, const char *b)
{
    if (element_is_integer(e))
        return memcmp(a, b, e->width) == 0;
    return number_load(e, a) == number_load(e, b) && second_load(e, a) == second_load(e, b);
}

/* The index of the first element that differs, or the count. */
static inline size_t elements_mismatch(const struct element *e, const char *a, const char *b, size_t count)
{
    size_t i = memcmp(a, b, count * e->extent) == 0 ? count : 0;
    while (i < count && element_equal(e, a + i * e->extent, b + i * e->extent))
        i++;
    return i;
}

static inline uint64_t integer_combine(enum op op, bool is_signed, uint64_t a, uint64_t b)
{
    const bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    const uint64_t results[] = {
        [SUM] = a + b,  [PROD] = a * b,    [MIN] = less ? a : b, [MAX] = less ? b : a, [LAND] = a && b,
        [LOR] = a || b, [LXOR] = !a != !b, [BAND] = a & b,       [BOR] = a | b,        [BXOR] = a ^ b};
    return results[op];
}

static inline void element_apply(const struct element *e, enum op op, char *target, const char *origin)
{
    if (op == NO_OP)
        return;
    bool replace = op == REPLACE;
    if (!replace && element_is_integer(e)) {
        const uint64_t a = integer_load(e, target), b = integer_load(e, origin);
        integer_store(e, target, integer_combine(op, e->scalar == SIGNED, a, b));
    } else if (!replace) {
        const long double a = number_load(e, target), a2 = second_load(e, target);
        const long double b = number_load(e, origin), b2 = second_load(e, origin);
        if (op == SUM || op == PROD) {
            real_store(e, target, op == SUM ? a + b : a * b - a2 * b2);
            if (e->second)
                real_store(e, target + e->second, op == SUM ? a2 + b2 : a * b2 + a2 * b);
        } else {
            replace = a == b ? b2 < a2 : (b < a) == (op == MIN || op == MINLOC);
        }
    }
    if (replace)
        memcpy(target, origin, e->extent);
}

#endif
