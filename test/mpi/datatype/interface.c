/* The datatype and operation calls as a program sees them: decoding, lifetimes, packing, and their errors. */
/* ranks: 2 */
#include <float.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../expect.h"

static void expect_layout(MPI_Datatype type, MPI_Count size, MPI_Count lb, MPI_Count extent)
{
    MPI_Count actual[3];
    MPI_Type_size_c(type, &actual[0]);
    MPI_Type_get_extent_c(type, &actual[1], &actual[2]);
    EXPECT_EQUAL(actual[0], size);
    EXPECT_EQUAL(actual[1], lb);
    EXPECT_EQUAL(actual[2], extent);
}

static void test_predefined(void)
{
    expect_layout(MPI_DOUBLE_INT, 12, 0, 16);
    expect_layout(MPI_SHORT_INT, 6, 0, 8);
    expect_layout(MPI_LONG_DOUBLE_INT, 20, 0, 32);
    int size, length;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(MPI_CXX_BOOL, name, &length);
    EXPECT(length == 12 && strcmp(name, "MPI_CXX_BOOL") == 0, "the name is %s", name);
    MPI_Type_get_name(MPI_LONG_LONG, name, &length);
    EXPECT(strcmp(name, "MPI_LONG_LONG_INT") == 0, "a synonym names the type: %s", name);
    MPI_Type_get_name(MPI_C_FLOAT_COMPLEX, name, &length);
    EXPECT(strcmp(name, "MPI_C_COMPLEX") == 0, "a synonym names the type: %s", name);
    MPI_Type_size(MPI_REAL2, &size);
    EXPECT_EQUAL(size, MPI_UNDEFINED);

    MPI_Datatype type, again;
    EXPECT_ERROR(MPI_Type_contiguous(1, MPI_REAL2, &type), MPI_ERR_TYPE);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    EXPECT(type == MPI_DOUBLE_INT, "the pair is not MPI_DOUBLE_INT");
    MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &type);
    EXPECT(type == MPI_DATATYPE_NULL, "there is a pair of a byte and a float");
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 16, &type);
    EXPECT(type == MPI_REAL16, "the match is not MPI_REAL16");
    EXPECT_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);

    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    EXPECT(type == again, "the same kind has two handles");
    int arguments[2];
    MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
    EXPECT(arguments[0] == 10 && arguments[1] == MPI_UNDEFINED, "the kind's arguments are lost");
    double sum = 1.5;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, type, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(sum == 1.5 * ranks, "the sum is %g", sum);
    EXPECT_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);

    /* POWER's long double has more digits than a double, but no more range. */
    const MPI_Datatype far_reaching = LDBL_MAX_10_EXP > 4000 ? MPI_LONG_DOUBLE : MPI_REAL16;
    const unsigned char external[16] = {0x3f, 0xff, 0x80};
    unsigned char native[16], packed[16];
    MPI_Unpack_external("external32", external, 16, &(MPI_Aint){0}, native, 1, far_reaching);
    MPI_Type_create_f90_real(18, 4000, &type);
    MPI_Pack_external("external32", native, 1, type, packed, 16, &(MPI_Aint){0});
    EXPECT(memcmp(packed, external, 16) == 0, "the kind has too small a range");
}

/* NumPy's types, as mpi4py makes them, need each inner type to lie whole within the outer one's extent. */
static void test_padding(void)
{
    MPI_Datatype inner, outer;
    MPI_Type_create_hvector(2, 1, 5, MPI_INT, &inner);
    expect_layout(inner, 8, 0, 12);
    MPI_Type_create_hvector(2, 1, 13, inner, &outer);
    expect_layout(outer, 16, 0, 28);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
}

static void test_decoding(void)
{
    MPI_Datatype inner, outer, types[1];
    MPI_Type_create_hvector(3, 2, 40, MPI_INT, &inner);
    MPI_Type_create_subarray_c(1, (MPI_Count[]){1LL << 33}, (MPI_Count[]){1LL << 32}, (MPI_Count[]){5},
                               MPI_ORDER_C, inner, &outer);
    MPI_Type_free(&inner);
    expect_layout(outer, 24LL << 32, 0, 88LL << 33);
    int ints[3], combiner;
    MPI_Type_size(outer, ints);
    EXPECT_EQUAL(ints[0], MPI_UNDEFINED);
    EXPECT_ERROR(MPI_Type_get_envelope(outer, &ints[0], &ints[1], &ints[2], &combiner), MPI_ERR_TYPE);

    MPI_Count counts[4];
    MPI_Type_get_envelope_c(outer, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
    EXPECT(memcmp(counts, (MPI_Count[]){2, 0, 3, 1}, sizeof counts) == 0, "the envelope is wrong");
    EXPECT_EQUAL(combiner, MPI_COMBINER_SUBARRAY);
    EXPECT_ERROR(MPI_Type_get_contents_c(outer, 2, 0, 2, 1, ints, NULL, counts, types), MPI_ERR_ARG);
    MPI_Type_get_contents_c(outer, 2, 0, 3, 1, ints, NULL, counts, types);
    EXPECT(ints[0] == 1 && ints[1] == MPI_ORDER_C && counts[1] == 1LL << 32 && counts[2] == 5,
           "wrong contents");
    MPI_Type_free(&outer);

    MPI_Aint stride;
    MPI_Type_get_contents(types[0], 2, 1, 1, ints, &stride, &inner);
    EXPECT(ints[0] == 3 && ints[1] == 2 && stride == 40 && inner == MPI_INT, "wrong inner contents");
    MPI_Type_free(types);
}

static int count_deletion(MPI_Datatype type, int keyval, void *value, void *state)
{
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void test_attributes(void)
{
    int keyval, deletions = 0, flag, *value;
    MPI_Datatype type, copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, count_deletion, &keyval, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, keyval, &deletions);
    MPI_Type_dup(type, &copy);
    MPI_Type_get_attr(copy, keyval, &value, &flag);
    EXPECT(flag && value == &deletions, "the attribute was not copied");
    MPI_Type_free_keyval(&keyval);
    MPI_Type_free(&type);
    EXPECT_EQUAL(deletions, 1);
    MPI_Type_free(&copy);
    EXPECT_EQUAL(deletions, 2);
}

static void test_messages(void)
{
    struct record {
        char letter;
        double numbers[2];
        short tail;
    } sent[2] = {{'a', {1, 2}, 3}, {'b', {4, 5}, 6}}, received[2] = {0};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 2, 1},
                           (MPI_Aint[]){0, offsetof(struct record, numbers), offsetof(struct record, tail)},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &type);
    MPI_Type_commit(&type);
    expect_layout(type, 19, 0, sizeof *sent);

    char packed[38];
    int position = 0, count;
    MPI_Pack_size(2, type, MPI_COMM_WORLD, &count);
    EXPECT_EQUAL(count, sizeof packed);
    EXPECT_ERROR(MPI_Pack(sent, 2, type, packed, 37, &position, MPI_COMM_WORLD), MPI_ERR_TRUNCATE);
    MPI_Pack(sent, 2, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
    EXPECT_EQUAL(position, sizeof packed);

    MPI_Status status;
    MPI_Sendrecv(packed, 28, MPI_PACKED, 1 - rank, 0, received, 2, type, 1 - rank, 0, MPI_COMM_WORLD,
                 &status);
    EXPECT(received[0].tail == 3 && received[1].numbers[0] == 4 && received[1].numbers[1] == 0, "wrong data");
    MPI_Get_count(&status, type, &count);
    EXPECT_EQUAL(count, MPI_UNDEFINED);
    MPI_Get_elements(&status, type, &count);
    EXPECT_EQUAL(count, 6);
    MPI_Type_free(&type);

    MPI_Aint address;
    MPI_Get_address(received, &address);
    address = MPI_Aint_add(address, offsetof(struct record, tail));
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_SHORT, &type);
    MPI_Type_commit(&type);
    position = 36;
    MPI_Unpack(packed, sizeof packed, &position, MPI_BOTTOM, 1, type, MPI_COMM_WORLD);
    EXPECT_EQUAL(received[0].tail, 6);
    MPI_Type_free(&type);
}

static void expect_external(MPI_Datatype type, const void *value, const char *bytes, MPI_Aint size)
{
    char packed[32];
    long double back[2] = {0};
    MPI_Aint position = 0;
    MPI_Pack_external_size("external32", 1, type, &position);
    EXPECT_EQUAL(position, size);
    for (int pass = 0; pass < 2; pass++) {
        position = 0;
        MPI_Pack_external("external32", pass ? back : value, 1, type, packed, sizeof packed, &position);
        EXPECT(position == size && memcmp(packed, bytes, size) == 0, "wrong bytes in pass %d", pass);
        position = 0;
        MPI_Unpack_external("external32", packed, size, &position, back, 1, type);
    }
    EXPECT(type != MPI_LONG || memcmp(back, value, sizeof(long)) == 0, "a long lost its sign");
}

static void test_external32(void)
{
    expect_external(MPI_LONG, &(long){-2}, "\xff\xff\xff\xfe", 4);
    expect_external(MPI_WCHAR, L"\x20ac", "\x20\xac", 2);
    expect_external(MPI_C_FLOAT_COMPLEX, (float[]){1, -2}, "\x3f\x80\0\0\xc0\0\0\0", 8);
    expect_external(MPI_LONG_DOUBLE, &(long double){1.5L}, "\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
    MPI_Aint size;
    EXPECT_ERROR(MPI_Pack_external_size("native", 1, MPI_INT, &size), MPI_ERR_UNSUPPORTED_DATAREP);
}

static void append_digits(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    int size = 0;
    MPI_Type_size(*type, &size);
    for (MPI_Count i = 0; i < *count * size / (int)sizeof(int); i++)
        ((int *)inout)[i] += 10 * ((int *)in)[i];
}

static void test_operations(void)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    int sums[3] = {1, 2, INT_MAX}, commutes;
    MPI_Reduce_local((int[]){10, 20, 1}, sums, 1, type, MPI_SUM);
    EXPECT(sums[0] == 11 && sums[1] == 2 && sums[2] == INT_MIN, "wrong strided sum");
    MPI_Type_free(&type);

    char greatest = CHAR_MIN;
    MPI_Reduce_local(&(char){CHAR_MAX}, &greatest, 1, MPI_CHAR, MPI_MAX);
    EXPECT_EQUAL(greatest, CHAR_MAX);

    struct {
        short value;
        int index;
    } in[3] = {{5, 1}, {9, 1}, {2, 1}}, best[3] = {{5, 2}, {0, 2}, {1, 0}};
    MPI_Type_vector(2, 1, 2, MPI_SHORT_INT, &type);
    MPI_Type_commit(&type);
    MPI_Reduce_local(in, best, 1, type, MPI_MAXLOC);
    EXPECT(best[0].index == 1 && best[1].value == 0 && best[2].value == 2 && best[2].index == 1,
           "wrong maxima");
    MPI_Type_free(&type);

    /* The operation and the type are freed while the reduction is pending. */
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create_c(append_digits, 0, &op);
    MPI_Op_commutative(op, &commutes);
    EXPECT_EQUAL(commutes, 0);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_commit(&type);
    const int digits[2] = {1 + rank, 3 + rank};
    MPI_Iallreduce(digits, sums, 1, type, op, MPI_COMM_WORLD, &request);
    const MPI_Op freed = op;
    MPI_Op_free(&op);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(sums[0] == 12 && sums[1] == 34, "the results are %d and %d", sums[0], sums[1]);

    EXPECT_ERROR(MPI_Reduce_local(digits, sums, 1, MPI_INT, freed), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Reduce_local(digits, sums, 1, MPI_FLOAT, MPI_BAND), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Reduce_local(digits, sums, 1, MPI_INT, MPI_REPLACE), MPI_ERR_OP);
    EXPECT_ERROR(MPI_Reduce_local(sums, sums, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    EXPECT_ERROR(MPI_Op_free(&(MPI_Op){MPI_SUM}), MPI_ERR_OP);
}

static void test_errors(void)
{
    MPI_Datatype type, other;
    const int two[] = {2}, three[] = {3};
    EXPECT_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    EXPECT_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Type_contiguous(1, MPI_INT, NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_contiguous_c(INT64_MAX, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_vector_c(3, 1, INT64_MAX / 4, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_indexed(1, (int[]){-1}, two, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_indexed(1, two, NULL, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_create_subarray(1, three, two, two, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Type_create_darray(2, 0, 1, three, (int[]){MPI_DISTRIBUTE_BLOCK}, (int[]){1}, two,
                                        MPI_ORDER_C, MPI_INT, &type),
                 MPI_ERR_ARG);

    MPI_Type_contiguous(1 << 30, MPI_INT, &type);
    EXPECT_ERROR(MPI_Send(two, 1, type, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    EXPECT_ERROR(MPI_Send_c(two, 1LL << 31, type, MPI_PROC_NULL, 0, MPI_COMM_WORLD), MPI_ERR_COUNT);
    other = type;
    MPI_Type_free(&type);
    EXPECT(type == MPI_DATATYPE_NULL, "a freed handle is not null");
    EXPECT_ERROR(MPI_Type_free(&other), MPI_ERR_TYPE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    test_attributes();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    test_predefined();
    test_padding();
    test_decoding();
    test_messages();
    test_external32();
    test_operations();
    test_errors();
    return test_finish();
}
