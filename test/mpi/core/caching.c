/* Attributes, names and info objects. */
/* ranks: 2 */
/* paths: node */
#include <string.h>

#include "test/mpi/expect.h"

static char deleted[16];
static int refusal, victim = MPI_KEYVAL_INVALID;

/* Each value is a string of one letter. */
static int note_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
    if (refusal)
        return refusal;
    deleted[strlen(deleted)] = *(char *)value;
    if (victim != MPI_KEYVAL_INVALID)
        MPI_Comm_delete_attr(comm, victim);
    return MPI_SUCCESS;
}

static int copy_state(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *flag)
{
    *(void **)out = state;
    *flag = 1;
    return state ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static int use_mpi(MPI_Comm comm, int keyval, void *value, void *state)
{
    int finalized, sum;
    MPI_Finalized(&finalized);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(!finalized && sum == ranks, "MPI is gone");
    return note_deletion(comm, keyval, value, state);
}

static void expect_deleted(const char *letters)
{
    EXPECT(strcmp(deleted, letters) == 0, "\"%s\" were deleted, not \"%s\"", deleted, letters);
    memset(deleted, 0, sizeof deleted);
}

static void attributes(void)
{
    int same, never, other, failing, of_types, flag;
    char *value;
    MPI_Comm comm, copy;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &same, NULL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, note_deletion, &never, NULL);
    MPI_Comm_create_keyval(copy_state, note_deletion, &other, "z");
    MPI_Comm_create_keyval(copy_state, MPI_COMM_NULL_DELETE_FN, &failing, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_attr(comm, same, "x");
    MPI_Comm_set_attr(comm, same, "a");
    expect_deleted("x");
    MPI_Attr_put(comm, never, "b");
    MPI_Comm_set_attr(comm, other, "c");
    MPI_Comm_free_keyval(&other);

    MPI_Comm_dup(comm, &copy);
    MPI_Attr_get(copy, never, &value, &flag);
    EXPECT(!flag, "the null copy function copied");
    MPI_Comm_free(&copy);
    expect_deleted("za");

    MPI_Comm_set_attr(comm, failing, NULL);
    EXPECT_ERROR(MPI_Comm_dup(comm, &copy), MPI_ERR_NO_MEM);
    expect_deleted("za");
    MPI_Request request;
    EXPECT_ERROR(MPI_Comm_idup(comm, &copy, &request), MPI_ERR_NO_MEM);
    EXPECT(copy == MPI_COMM_NULL && request == MPI_REQUEST_NULL, "a failed call gave handles");
    expect_deleted("za");
    MPI_Barrier(comm);

    refusal = MPI_ERR_IO;
    EXPECT_ERROR(MPI_Comm_set_attr(comm, same, "y"), MPI_ERR_IO);
    EXPECT_ERROR(MPI_Comm_free(&comm), MPI_ERR_IO);
    MPI_Comm_get_attr(comm, same, &value, &flag);
    EXPECT(flag && *value == 'a', "a refused deletion took the value");
    refusal = MPI_SUCCESS;

    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &of_types, NULL);
    EXPECT_ERROR(MPI_Comm_set_attr(comm, of_types, NULL), MPI_ERR_KEYVAL);
    EXPECT_ERROR(MPI_Comm_set_attr(comm, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    EXPECT_ERROR(MPI_Comm_get_attr(comm, MPI_KEYVAL_INVALID, &value, &flag), MPI_ERR_KEYVAL);
    int *tag_ub;
    MPI_Comm_get_attr(comm, MPI_TAG_UB, &tag_ub, &flag);
    EXPECT(flag && *tag_ub >= 32767, "no tag bound");

    victim = same;
    MPI_Comm_free(&comm);
    expect_deleted("cab");
    victim = MPI_KEYVAL_INVALID;
    MPI_Type_free_keyval(&of_types);
    MPI_Comm_free_keyval(&failing);
    MPI_Keyval_free(&never);
    int stale = same;
    MPI_Comm_free_keyval(&same);
    EXPECT_ERROR(MPI_Comm_free_keyval(&stale), MPI_ERR_KEYVAL);
}

static void expect_value(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int flag;
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &flag);
    EXPECT(expected ? flag && strcmp(value, expected) == 0 : !flag, "%s is %s", key,
           flag ? value : "not set");
}

static void names_and_hints(void)
{
    char name[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    MPI_Info hints, used;
    MPI_Comm comm, copy;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_assert_no_any_tag", " True\r\n");
    MPI_Info_set(hints, "unheard_of", "1");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, hints, &comm);
    MPI_Info_free(&hints);
    MPI_Comm_get_info(comm, &used);
    expect_value(used, "mpi_assert_no_any_tag", "true");
    expect_value(used, "mpi_assert_no_any_source", "false");
    expect_value(used, "unheard_of", NULL);
    MPI_Info_free(&used);

    memset(name, 'n', sizeof name - 1);
    MPI_Comm_set_name(comm, name);
    MPI_Comm_get_name(comm, name, &length);
    EXPECT_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    MPI_Comm_set_name(comm, " halo  ");
    MPI_Comm_get_name(comm, name, &length);
    EXPECT(strcmp(name, " halo") == 0, "the name is \"%s\"", name);

    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_name(copy, name, &length);
    EXPECT_EQUAL(length, 0);
    MPI_Comm_get_info(copy, &used);
    expect_value(used, "mpi_assert_no_any_tag", "false");
    MPI_Info_free(&used);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
}

static void info_objects(MPI_Info early)
{
    MPI_Info info, environment = MPI_INFO_ENV;
    MPI_Info_dup(early, &info);
    MPI_Info_set(info, "second", "");
    MPI_Info_set(info, "third", "three");
    MPI_Info_delete(info, "second");
    MPI_Info_set(info, "first", "again");
    expect_value(early, "first", "one");
    char text[MPI_MAX_INFO_VAL + 2] = "";
    int count, flag, length = 3;
    MPI_Info_get_nkeys(info, &count);
    MPI_Info_get_nthkey(info, 1, text);
    EXPECT(count == 2 && strcmp(text, "third") == 0, "%d keys, the last %s", count, text);
    MPI_Info_get_string(info, "third", &length, text, &flag);
    EXPECT(flag && length == 6 && strcmp(text, "th") == 0, "got \"%s\" of %d", text, length);

    EXPECT_ERROR(MPI_Info_delete(info, "second"), MPI_ERR_INFO_NOKEY);
    EXPECT_ERROR(MPI_Info_get_nthkey(info, 2, text), MPI_ERR_ARG);
    memset(text, 'v', sizeof text - 1);
    EXPECT_ERROR(MPI_Info_set(info, text, "1"), MPI_ERR_INFO_KEY);
    EXPECT_ERROR(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    EXPECT_ERROR(MPI_Info_free(&environment), MPI_ERR_INFO);
    MPI_Info_free(&info);

    expect_value(MPI_INFO_ENV, "maxprocs", "2");
    MPI_Info_create_env(3, (char *[]){"program", "a", "b%s", NULL}, &info);
    expect_value(info, "command", "program");
    expect_value(info, "argv", "a b%s");
    MPI_Info_free(&info);
    MPI_Abi_get_info(&info);
    expect_value(info, "mpi_count_size", "8");
    MPI_Info_free(&info);
}

int main(void)
{
    MPI_Info early;
    MPI_Info_create(&early);
    MPI_Info_set(early, "first", "one");
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    attributes();
    names_and_hints();
    info_objects(early);

    for (int i = 0; i < 3; i++) {
        int keyval;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, use_mpi, &keyval, NULL);
        MPI_Comm_set_attr(i < 2 ? MPI_COMM_SELF : MPI_COMM_WORLD, keyval, &"stw"[i]);
        MPI_Comm_free_keyval(&keyval);
    }
    test_finish();
    expect_deleted("tsw");
    expect_value(early, "first", "one");
    return MPI_Info_free(&early);
}
