/* Old programs: the calls that MPI-3.0 removed, MPI_LB and MPI_UB, and a null 'provided'. */
/* ranks: 1 */
/* paths: node */
#include "test/mpi/expect.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static void expect_bounds(MPI_Datatype type, MPI_Aint lb, MPI_Aint ub)
{
    MPI_Aint value;
    MPI_Type_lb(type, &value);
    EXPECT_EQUAL(value, lb);
    MPI_Type_ub(type, &value);
    EXPECT_EQUAL(value, ub);
    MPI_Type_extent(type, &value);
    EXPECT_EQUAL(value, ub - lb);
}

static MPI_Datatype pair(MPI_Datatype first, MPI_Aint first_at, MPI_Datatype second, MPI_Aint second_at)
{
    MPI_Datatype type;
    MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){first_at, second_at}, (MPI_Datatype[]){first, second},
                    &type);
    return type;
}

static void markers(void)
{
    expect_bounds(MPI_UB, 0, 0);
    MPI_Datatype upper = pair(MPI_INT, 4, MPI_UB, 6), lower = pair(MPI_LB, -3, MPI_INT, 0);
    expect_bounds(upper, 4, 6);
    expect_bounds(lower, -3, 5); /* only an upper marker stops the padding */

    /* A marker holds in the types made of it, whatever data lies beyond, and only for its own side. */
    MPI_Datatype around = pair(upper, 0, MPI_DOUBLE, -16), beyond = pair(MPI_DOUBLE, 64, upper, 0);
    MPI_Datatype both = pair(upper, 0, lower, 8);
    expect_bounds(around, -16, 6);
    expect_bounds(beyond, 4, 6);
    expect_bounds(both, 5, 6);

    MPI_Datatype empty = pair(MPI_UB, 16, MPI_UB, 8); /* as in MPICH, it says nothing of the other bound */
    expect_bounds(empty, 0, 16);

    MPI_Datatype column = pair(MPI_INT, 0, MPI_UB, 2 * sizeof(int));
    MPI_Type_commit(&column);
    int got[3], elements;
    MPI_Status status;
    MPI_Sendrecv((int[]){1, 2, 3, 4, 5}, 3, column, 0, 0, got, 3, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    EXPECT(got[0] == 1 && got[1] == 3 && got[2] == 5, "a column is %d %d %d", got[0], got[1], got[2]);
    MPI_Get_elements(&status, column, &elements);
    EXPECT_EQUAL(elements, 3);

    MPI_Datatype members[2];
    MPI_Type_get_contents(column, 3, 2, 2, (int[3]){0}, (MPI_Aint[2]){0}, members);
    EXPECT(members[1] == MPI_UB, "decoding loses MPI_UB");
    EXPECT(MPI_Type_fromint(MPI_Type_toint(MPI_LB)) == MPI_LB, "MPI_LB has no integer");
    MPI_Datatype made[] = {upper, lower, around, beyond, both, empty, column};
    for (size_t i = 0; i < sizeof made / sizeof(MPI_Datatype); i++)
        MPI_Type_free(&made[i]);
}

static void constructors(void)
{
    int numbers[2];
    MPI_Aint first, second;
    MPI_Address(&numbers[0], &first);
    MPI_Address(&numbers[1], &second);
    EXPECT_EQUAL(second - first, sizeof(int));

    MPI_Datatype type;
    MPI_Type_hvector(3, 2, 20, MPI_INT, &type);
    expect_bounds(type, 0, 48);
    MPI_Type_free(&type);
    MPI_Type_hindexed(2, (int[]){1, 3}, (MPI_Aint[]){-8, 12}, MPI_INT, &type);
    expect_bounds(type, -8, 24);
    MPI_Type_free(&type);
}

static int errors;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    errors += *comm == MPI_COMM_SELF && *code == MPI_ERR_TYPE;
}

static void handlers(void)
{
    MPI_Handler_function *function = count_error;
    MPI_Errhandler made, found;
    MPI_Errhandler_create(function, &made);
    MPI_Errhandler_set(MPI_COMM_SELF, made);
    MPI_Errhandler_get(MPI_COMM_SELF, &found);
    EXPECT(found == made, "another handler is set");
    MPI_Type_ub(MPI_DATATYPE_NULL, &(MPI_Aint){0});
    MPI_Type_free(&(MPI_Datatype){MPI_UB});
    EXPECT_EQUAL(errors, 2);
    MPI_Errhandler_free(&made);
    MPI_Errhandler_free(&found);
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, NULL);
    MPI_Query_thread(&provided);
    EXPECT_EQUAL(provided, MPI_THREAD_FUNNELED);
    markers();
    constructors();
    handlers();
    return test_finish();
}
