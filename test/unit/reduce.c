/* Holds every reduction loop that this processor can run against one element at a time, computed another way.
 */
#include <stdlib.h>
#include <string.h>

#include "mpi/datatype/object.h"
#include "mpi/datatype/reduce.h"
#include "test/unit/suite.h"

typedef unsigned __int128 bits;

static unsigned state = 1;

static bits integer_result(MPI_Op op, bits a, bits b, bits sign)
{
    const bool less = (a ^ sign) < (b ^ sign);
    return op == MPI_SUM    ? a + b
           : op == MPI_PROD ? a * b
           : op == MPI_MIN  ? (less ? a : b)
           : op == MPI_MAX  ? (less ? b : a)
           : op == MPI_BAND ? a & b
           : op == MPI_BOR  ? a | b
           : op == MPI_BXOR ? a ^ b
           : op == MPI_LAND ? a && b
           : op == MPI_LOR  ? a || b
                            : !a != !b;
}

/* Random bits overflow often. Zeros are for the logical operations. */
static void make_integers(MPI_Op op, const struct datatype *type, char *in, char *inout, char *expected)
{
    const size_t size = type->size, skip = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof(bits) - size : 0;
    bits values[2] = {0, 0};
    for (int i = 0; i < 2; i++)
        for (size_t byte = rand_r(&state) % 4 ? 0 : size; byte < size; byte++)
            values[i] = values[i] << 8 | (unsigned char)rand_r(&state);
    const bool is_signed = type->element % 2 == 0;
    const bits result = integer_result(op, values[0], values[1], (bits)is_signed << (8 * size - 1) % 128);
    memcpy(in, (char *)&values[0] + skip, size);
    memcpy(inout, (char *)&values[1] + skip, size);
    memcpy(expected, (const char *)&result + skip, size);
}

#define STORE_AS(name, type)                                \
    do {                                                    \
        typedef type __attribute__((aligned(1))) unaligned; \
        if (element == ELEMENT_##name)                      \
            *(unaligned *)to = (type)value;                 \
    } while (0)

static void store(enum element element, char *to, int value)
{
    STORE_AS(INT16, short);
    STORE_AS(INT32, int);
    STORE_AS(INT64, long);
    STORE_AS(FLOAT, float);
    STORE_AS(DOUBLE, double);
    STORE_AS(LONG_DOUBLE, long double);
    STORE_AS(QUAD, quad);
}

/* Small whole numbers, for which every format is exact. None is 0, which has two signs. */
static void make_numbers(MPI_Op op, const struct datatype *type, char *in, char *inout, char *expected)
{
    const int a = rand_r(&state) % 4 * 2 - 3, b = rand_r(&state) % 4 * 2 - 3;
    const int x = rand_r(&state) % 9 + 1, y = rand_r(&state) % 9 + 1;
    const bool least = op == MPI_MIN || op == MPI_MINLOC, a_wins = a == b ? x < y : (a < b) == least;
    int first = op == MPI_SUM ? a + b : op == MPI_PROD ? a * b : a_wins ? a : b, second = a_wins ? x : y;
    enum element parts[2] = {type->element, ELEMENTS};
    size_t offset = 0;
    if (type->element >= ELEMENT_SHORT_INT) {
        const struct datatype_member *members = datatype_object(type)->members;
        const struct datatype *index = members[datatype_object(type)->member_count - 1].type;
        parts[0] = members[0].type->element;
        parts[1] = index->element;
        offset = type->true_extent - index->size;
    } else if (type->element >= ELEMENT_FLOAT_COMPLEX) {
        static const enum element reals[] = {ELEMENT_FLOAT, ELEMENT_DOUBLE, ELEMENT_LONG_DOUBLE,
                                             ELEMENT_QUAD};
        parts[0] = parts[1] = reals[type->element - ELEMENT_FLOAT_COMPLEX];
        offset = type->size / 2;
        first = op == MPI_SUM ? a + b : a * b - x * y;
        second = op == MPI_SUM ? x + y : a * y + x * b;
    }
    store(parts[0], in, a);
    store(parts[1], in + offset, x);
    store(parts[0], inout, b);
    store(parts[1], inout + offset, y);
    store(parts[0], expected, first);
    store(parts[1], expected + offset, second);
}

/* Whole buffers are compared, so a store to padding or past the end shows. */
static void check_kernel(MPI_Op op, const struct datatype *type, size_t count)
{
    static char in[4096], inout[4096], expected[4096];
    memset(in, 0x11, sizeof in);
    memset(inout, 0x22, sizeof inout);
    memset(expected, 0x22, sizeof expected);
    const size_t from = rand_r(&state) % 64, to = rand_r(&state) % 64;
    const bool integer = type->element <= ELEMENT_UINT64 || type->element == ELEMENT_INT128;
    for (size_t at = 0; at < count * type->extent; at += type->extent)
        (integer ? make_integers : make_numbers)(op, type, in + from + at, inout + to + at,
                                                 expected + to + at);
    reduce_kernel_for(op, type)(inout + to, in + from, count);
    if (memcmp(inout, expected, sizeof inout) != 0)
        ck_abort_msg("operation %p on %zu of %s, at level %d", (void *)op, count, datatype_object(type)->name,
                     reduce_level);
}

START_TEST(kernels_match)
{
    int combinations = 0;
    for (int level = reduce_level; level >= REDUCE_PORTABLE; level--) {
        reduce_level = level;
        for (size_t index = 0; index < DATATYPE_PREDEFINED; index++) {
            const struct datatype *type = datatype_of_predefined(index);
            for (uintptr_t op = (uintptr_t)MPI_SUM; type && op < (uintptr_t)MPI_REPLACE; op++) {
                if (!(type->operations >> (op - (uintptr_t)MPI_OP_NULL) & 1))
                    continue;
                for (size_t bytes = 0; bytes < 2000; bytes += 1 + bytes + rand_r(&state) % 64)
                    check_kernel((MPI_Op)op, type, bytes / type->extent);
                combinations++;
            }
        }
    }
    ck_assert_int_gt(combinations, 300);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("kernels");
    tcase_set_timeout(tests, 60);
    tcase_add_test(tests, kernels_match);
    return run_cases("reduce", tests);
}
