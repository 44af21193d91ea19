/* The predefined datatypes, and the calls that choose among them. Fortran's have gfortran's default sizes. */
#include "mpi/datatype/object.h"

uint8_t datatype_dense_size[DATATYPE_PREDEFINED];
const struct datatype *datatype_predefined[DATATYPE_PREDEFINED];

/* The standard's groups of types, by the operations that they take. */
enum family { OPAQUE, INTEGER, FLOATING, COMPLEX, LOGICAL, BYTE, PAIR, UNSUPPORTED };

#define BIT(op) (UINT32_C(1) << ((uintptr_t)(op) - (uintptr_t)MPI_OP_NULL))

static uint32_t operations_of(enum family family)
{
    const uint32_t arithmetic = BIT(MPI_SUM) | BIT(MPI_PROD), ordering = BIT(MPI_MIN) | BIT(MPI_MAX),
                   logical = BIT(MPI_LAND) | BIT(MPI_LOR) | BIT(MPI_LXOR),
                   bitwise = BIT(MPI_BAND) | BIT(MPI_BOR) | BIT(MPI_BXOR);
    const uint32_t operations[UNSUPPORTED + 1] = {
        [INTEGER] = arithmetic | ordering | logical | bitwise,
        [FLOATING] = arithmetic | ordering,
        [COMPLEX] = arithmetic,
        [LOGICAL] = logical,
        [BYTE] = bitwise,
        [PAIR] = BIT(MPI_MINLOC) | BIT(MPI_MAXLOC),
    };
    return operations[family] | BIT(MPI_REPLACE) | BIT(MPI_NO_OP);
}

_Static_assert(sizeof(short) == 2 && sizeof(int) == 4 && sizeof(long) == 8 && sizeof(wchar_t) == 4,
               "the table's elements are those of LP64");

/* The last argument is the size in external32. */
#define SCALAR(name, c_type, element, family, external)                                                 \
    {                                                                                                   \
        MPI_##name, "MPI_" #name, sizeof(c_type), _Alignof(c_type), ELEMENT_##element, family, external \
    }

#define ELEMENT_CHAR (CHAR_MIN < 0 ? ELEMENT_INT8 : ELEMENT_UINT8)

static const struct scalar {
    MPI_Datatype handle;
    char name[28];
    uint8_t size, alignment, element, family, external_size;
} scalars[] = {
    // clang-format off
    SCALAR(PACKED,                  char,           UINT8,               OPAQUE,       1),
    SCALAR(WCHAR,                   wchar_t,        UINT32,              OPAQUE,       2),
    SCALAR(BYTE,                    char,           UINT8,               BYTE,         1),
    SCALAR(CHAR,                    char,           CHAR,                INTEGER,      1),
    SCALAR(CHARACTER,               char,           INT8,                INTEGER,      1),
    SCALAR(SIGNED_CHAR,             char,           INT8,                INTEGER,      1),
    SCALAR(UNSIGNED_CHAR,           char,           UINT8,               INTEGER,      1),
    SCALAR(SHORT,                   short,          INT16,               INTEGER,      2),
    SCALAR(UNSIGNED_SHORT,          short,          UINT16,              INTEGER,      2),
    SCALAR(INT,                     int,            INT32,               INTEGER,      4),
    SCALAR(UNSIGNED,                int,            UINT32,              INTEGER,      4),
    SCALAR(LONG,                    long,           INT64,               INTEGER,      4),
    SCALAR(UNSIGNED_LONG,           long,           UINT64,              INTEGER,      4),
    SCALAR(LONG_LONG_INT,           long long,      INT64,               INTEGER,      8),
    SCALAR(UNSIGNED_LONG_LONG,      long long,      UINT64,              INTEGER,      8),
    SCALAR(INT8_T,                  int8_t,         INT8,                INTEGER,      1),
    SCALAR(UINT8_T,                 int8_t,         UINT8,               INTEGER,      1),
    SCALAR(INT16_T,                 int16_t,        INT16,               INTEGER,      2),
    SCALAR(UINT16_T,                int16_t,        UINT16,              INTEGER,      2),
    SCALAR(INT32_T,                 int32_t,        INT32,               INTEGER,      4),
    SCALAR(UINT32_T,                int32_t,        UINT32,              INTEGER,      4),
    SCALAR(INT64_T,                 int64_t,        INT64,               INTEGER,      8),
    SCALAR(UINT64_T,                int64_t,        UINT64,              INTEGER,      8),
    SCALAR(AINT,                    MPI_Aint,       INT64,               INTEGER,      8),
    SCALAR(COUNT,                   MPI_Count,      INT64,               INTEGER,      8),
    SCALAR(OFFSET,                  MPI_Offset,     INT64,               INTEGER,      8),
    SCALAR(INTEGER,                 int32_t,        INT32,               INTEGER,      4),
    SCALAR(INTEGER1,                int8_t,         INT8,                INTEGER,      1),
    SCALAR(INTEGER2,                int16_t,        INT16,               INTEGER,      2),
    SCALAR(INTEGER4,                int32_t,        INT32,               INTEGER,      4),
    SCALAR(INTEGER8,                int64_t,        INT64,               INTEGER,      8),
    SCALAR(INTEGER16,               wide,           INT128,              INTEGER,     16),
    SCALAR(C_BOOL,                  bool,           UINT8,               LOGICAL,      1),
    SCALAR(CXX_BOOL,                bool,           UINT8,               LOGICAL,      1),
    SCALAR(LOGICAL,                 int32_t,        INT32,               LOGICAL,      4),
    SCALAR(LOGICAL1,                int8_t,         INT8,                LOGICAL,      1),
    SCALAR(LOGICAL2,                int16_t,        INT16,               LOGICAL,      2),
    SCALAR(LOGICAL4,                int32_t,        INT32,               LOGICAL,      4),
    SCALAR(LOGICAL8,                int64_t,        INT64,               LOGICAL,      8),
    SCALAR(LOGICAL16,               wide,           INT128,              LOGICAL,     16),
    SCALAR(FLOAT,                   float,          FLOAT,               FLOATING,     4),
    SCALAR(DOUBLE,                  double,         DOUBLE,              FLOATING,     8),
    SCALAR(LONG_DOUBLE,             long double,    LONG_DOUBLE,         FLOATING,    16),
    SCALAR(REAL,                    float,          FLOAT,               FLOATING,     4),
    SCALAR(DOUBLE_PRECISION,        double,         DOUBLE,              FLOATING,     8),
    SCALAR(REAL4,                   float,          FLOAT,               FLOATING,     4),
    SCALAR(REAL8,                   double,         DOUBLE,              FLOATING,     8),
    SCALAR(REAL16,                  quad,           QUAD,                FLOATING,    16),
    SCALAR(C_COMPLEX,               float[2],       FLOAT_COMPLEX,       COMPLEX,      8),
    SCALAR(C_DOUBLE_COMPLEX,        double[2],      DOUBLE_COMPLEX,      COMPLEX,     16),
    SCALAR(C_LONG_DOUBLE_COMPLEX,   long double[2], LONG_DOUBLE_COMPLEX, COMPLEX,     32),
    SCALAR(CXX_FLOAT_COMPLEX,       float[2],       FLOAT_COMPLEX,       COMPLEX,      8),
    SCALAR(CXX_DOUBLE_COMPLEX,      double[2],      DOUBLE_COMPLEX,      COMPLEX,     16),
    SCALAR(CXX_LONG_DOUBLE_COMPLEX, long double[2], LONG_DOUBLE_COMPLEX, COMPLEX,     32),
    SCALAR(COMPLEX,                 float[2],       FLOAT_COMPLEX,       COMPLEX,      8),
    SCALAR(DOUBLE_COMPLEX,          double[2],      DOUBLE_COMPLEX,      COMPLEX,     16),
    SCALAR(COMPLEX8,                float[2],       FLOAT_COMPLEX,       COMPLEX,      8),
    SCALAR(COMPLEX16,               double[2],      DOUBLE_COMPLEX,      COMPLEX,     16),
    SCALAR(COMPLEX32,               quad[2],        QUAD_COMPLEX,        COMPLEX,     32),
    SCALAR(REAL2,                   int16_t,        UINT16,              UNSUPPORTED,  2),
    SCALAR(COMPLEX4,                int16_t[2],     UINT32,              UNSUPPORTED,  4),
    // clang-format on
};

static const struct pair {
    MPI_Datatype handle, value, index;
    char name[28];
    enum element element;
} pairs[] = {
    {MPI_SHORT_INT, MPI_SHORT, MPI_INT, "MPI_SHORT_INT", ELEMENT_SHORT_INT},
    {MPI_2INT, MPI_INT, MPI_INT, "MPI_2INT", ELEMENT_INT_INT},
    {MPI_LONG_INT, MPI_LONG, MPI_INT, "MPI_LONG_INT", ELEMENT_LONG_INT},
    {MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, "MPI_FLOAT_INT", ELEMENT_FLOAT_INT},
    {MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, "MPI_DOUBLE_INT", ELEMENT_DOUBLE_INT},
    {MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, "MPI_LONG_DOUBLE_INT", ELEMENT_LONG_DOUBLE_INT},
    {MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER, "MPI_2INTEGER", ELEMENT_INT_INT},
    {MPI_2REAL, MPI_REAL, MPI_REAL, "MPI_2REAL", ELEMENT_FLOAT_FLOAT},
    {MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION",
     ELEMENT_DOUBLE_DOUBLE},
};

enum { SCALARS = COUNT_OF(scalars), PAIRS = COUNT_OF(pairs) };

static void define(struct datatype_object *object, MPI_Datatype handle, const char *name,
                   enum element element, enum family family)
{
    struct datatype *type = &object->type;
    type->handle = handle;
    type->predefined = type->committed = true;
    type->basic = type;
    type->element = element;
    type->operations = operations_of(family);
    type->comparable = family == INTEGER || family == LOGICAL || family == BYTE;
    object->unsupported = family == UNSUPPORTED;
    object->recipe.combiner = MPI_COMBINER_NAMED;
    strcpy(object->name, name);
    handle_define(handle, HANDLE_DATATYPE, object);
    if (object->unsupported || !type->size)
        return;
    const size_t index = (uintptr_t)handle - DATATYPE_FIRST;
    datatype_predefined[index] = type;
    datatype_dense_size[index] = type->dense ? (uint8_t)type->size : 0;
}

/* MPI_LB and MPI_UB hold no data, and only move a bound of the structure that they are in. */
static void define_marker(MPI_Datatype handle, const char *name)
{
    struct datatype_object *object = builder_finish(&(struct builder){0});
    *(handle == MPI_LB ? &object->lb_source : &object->ub_source) = BOUND_BY_MARKER;
    define(object, handle, name, ELEMENT_UINT8, OPAQUE);
    object->type.basic = datatype_named(MPI_BYTE);
}

__attribute__((constructor)) static void define_datatypes(void)
{
    static struct datatype_object objects[SCALARS];
    static struct datatype_piece pieces[SCALARS];
    for (size_t i = 0; i < SCALARS; i++) {
        const struct scalar *scalar = &scalars[i];
        const uint8_t size = scalar->size;
        struct datatype_object *object = &objects[i];
        pieces[i].run = (struct datatype_run){0, size, size, 1};
        object->type = (struct datatype){.size = size,
                                         .extent = size,
                                         .true_extent = size,
                                         .dense = true,
                                         .pieces = &pieces[i],
                                         .piece_count = 1};
        object->alignment = scalar->alignment;
        object->scalars = 1;
        object->lb_source = object->ub_source = BOUND_BY_DATA;
        object->external_size = scalar->external_size;
        define(object, scalar->handle, scalar->name, scalar->element, scalar->family);
    }
    for (const struct pair *pair = pairs; pair < pairs + PAIRS; pair++) {
        const struct datatype *value = datatype_named(pair->value), *index = datatype_named(pair->index);
        struct builder builder = {0};
        builder_add(&builder, value, 0, 1, 0);
        builder_add(&builder, index, value->size > index->size ? value->size : index->size, 1, 0);
        define(builder_finish(&builder), pair->handle, pair->name, pair->element, PAIR);
    }
    define_marker(MPI_LB, "MPI_LB");
    define_marker(MPI_UB, "MPI_UB");
}

API_BODY(Type_get_value_index, ON_SELF, (MPI_Datatype value, MPI_Datatype index, MPI_Datatype *pair_type),
         (value, index, pair_type))
{
    (void)REQUIRE_ANY_TYPE(value);
    (void)REQUIRE_ANY_TYPE(index);
    REQUIRE(pair_type);
    *pair_type = MPI_DATATYPE_NULL;
    for (const struct pair *pair = pairs; pair < pairs + PAIRS; pair++)
        if (pair->value == value && pair->index == index)
            *pair_type = pair->handle;
    return MPI_SUCCESS;
}

/* Fortran's kinds, smallest first, with their decimal precision and exponent range. */
static const struct kind {
    int class, precision, range;
    MPI_Datatype handle;
} kinds[] = {
    {MPI_TYPECLASS_INTEGER, 0, 2, MPI_INTEGER1},
    {MPI_TYPECLASS_INTEGER, 0, 4, MPI_INTEGER2},
    {MPI_TYPECLASS_INTEGER, 0, 9, MPI_INTEGER4},
    {MPI_TYPECLASS_INTEGER, 0, 18, MPI_INTEGER8},
    {MPI_TYPECLASS_INTEGER, 0, 38, MPI_INTEGER16},
    {MPI_TYPECLASS_REAL, 6, 37, MPI_REAL4},
    {MPI_TYPECLASS_REAL, 15, 307, MPI_REAL8},
    {MPI_TYPECLASS_REAL, LDBL_DIG, -LDBL_MIN_10_EXP, MPI_LONG_DOUBLE},
    {MPI_TYPECLASS_REAL, 33, 4931, MPI_REAL16},
    {MPI_TYPECLASS_COMPLEX, 6, 37, MPI_COMPLEX8},
    {MPI_TYPECLASS_COMPLEX, 15, 307, MPI_COMPLEX16},
    {MPI_TYPECLASS_COMPLEX, LDBL_DIG, -LDBL_MIN_10_EXP, MPI_C_LONG_DOUBLE_COMPLEX},
    {MPI_TYPECLASS_COMPLEX, 33, 4931, MPI_COMPLEX32},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL1},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL2},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL4},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL8},
    {MPIX_TYPECLASS_LOGICAL, 0, 0, MPI_LOGICAL16},
};

enum { KINDS = COUNT_OF(kinds) };

/* From the end, since REAL*16 is the later of two kinds of that size. */
API_BODY(Type_match_size, ON_SELF, (int class, int size, MPI_Datatype *datatype), (class, size, datatype))
{
    REQUIRE(datatype);
    for (size_t i = KINDS; i--;) {
        if (kinds[i].class == class && datatype_named(kinds[i].handle)->size == (size_t)size) {
            *datatype = kinds[i].handle;
            return MPI_SUCCESS;
        }
    }
    return error_set(MPI_ERR_ARG, "there is no datatype of class %d and size %d", class, size);
}

/* These count as predefined: the same arguments give the same handle, which is never freed. */
static int type_create_f90(int combiner, int class, int precision, int range, MPI_Datatype *newtype)
{
    static struct datatype_object *made;
    REQUIRE(newtype);
    const struct kind *kind = kinds;
    while (kind < kinds + KINDS &&
           (kind->class != class || kind->precision < precision || kind->range < range))
        kind++;
    if (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)
        return error_set(MPI_ERR_ARG, "neither a precision nor a range is given");
    if (kind == kinds + KINDS)
        return error_set(MPI_ERR_ARG, "no Fortran kind has %d digits and a range of %d",
                         precision < 0 ? 0 : precision, range < 0 ? 0 : range);

    const int arguments[] = {range, precision, range};
    const size_t count = class == MPI_TYPECLASS_INTEGER ? 1 : 2, bytes = count * sizeof(int);
    const int *ints = arguments + count - 1;
    struct datatype_object *object = made;
    while (object && (object->recipe.combiner != combiner || memcmp(object->recipe.ints, ints, bytes) != 0))
        object = object->next;
    if (!object) {
        object = runtime_alloc(1, sizeof *object);
        *object = *datatype_object(datatype_named(kind->handle));
        object->type.handle = handle_create(HANDLE_DATATYPE, object);
        object->recipe = (struct datatype_recipe){
            .combiner = combiner, .int_count = count, .ints = memcpy(runtime_alloc(1, bytes), ints, bytes)};
        object->attributes = (struct attribute_list){0};
        object->name[0] = '\0';
        object->next = made;
        made = object;
    }
    *newtype = object->type.handle;
    return MPI_SUCCESS;
}

API(Type_create_f90_integer, ON_SELF, (int range, MPI_Datatype *newtype),
    type_create_f90(MPI_COMBINER_F90_INTEGER, MPI_TYPECLASS_INTEGER, MPI_UNDEFINED, range, newtype))
API(Type_create_f90_real, ON_SELF, (int precision, int range, MPI_Datatype *newtype),
    type_create_f90(MPI_COMBINER_F90_REAL, MPI_TYPECLASS_REAL, precision, range, newtype))
API(Type_create_f90_complex, ON_SELF, (int precision, int range, MPI_Datatype *newtype),
    type_create_f90(MPI_COMBINER_F90_COMPLEX, MPI_TYPECLASS_COMPLEX, precision, range, newtype))
