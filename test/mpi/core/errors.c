/* Error handlers, classes, codes and strings. */
/* ranks: 1 */
/* paths: node */
#include <string.h>

#include "test/mpi/expect.h"

static int calls, last_code;
static MPI_Comm last_comm;

static void record(MPI_Comm *comm, int *code, ...)
{
    calls++;
    last_comm = *comm;
    last_code = *code;
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

static void expect_string(int code, const char *part)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    EXPECT_EQUAL(MPI_Error_string(code, text, &length), MPI_SUCCESS);
    EXPECT_EQUAL(length, strlen(text));
    EXPECT(*part ? strstr(text, part) != NULL : length == 0, "\"%s\" lacks \"%s\"", text, part);
}

static void errors_without_an_object(void)
{
    int size;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EXPECT_EQUAL(MPI_Comm_size(MPI_COMM_NULL, &size), MPI_ERR_COMM);
    expect_string(MPI_ERR_COMM, "MPI_Comm_size: the communicator is MPI_COMM_NULL");

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(record, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    EXPECT_EQUAL(MPI_Group_size(MPI_GROUP_NULL, &size), MPI_ERR_GROUP);
    EXPECT(calls == 1 && last_comm == MPI_COMM_SELF && last_code == MPI_ERR_GROUP, "wrong handler");
    expect_string(MPI_ERR_COMM, "MPI_Comm_size");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static void bad_handles(void)
{
    MPI_Comm comm, world = MPI_COMM_WORLD;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm stale = comm;
    EXPECT(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm, "the integer names another communicator");
    EXPECT_EQUAL(MPI_Comm_toint(MPI_COMM_WORLD), 0x101);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int size;
    EXPECT_ERROR(MPI_Comm_size(stale, &size), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Comm_size((MPI_Comm)&size, &size), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Comm_size((MPI_Comm)MPI_GROUP_EMPTY, &size), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Comm_size(comm, NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Comm_free(NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Comm_free(&world), MPI_ERR_COMM);
    EXPECT_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    MPI_Comm_free(&comm);
}

static void inherited_handlers(void)
{
    MPI_Errhandler handler, got;
    MPI_Comm parent, child;
    MPI_Comm_create_errhandler(record, &handler);
    MPI_Errhandler stale = handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &parent);
    MPI_Comm_set_errhandler(parent, handler);
    MPI_Errhandler_free(&handler);
    got = stale;
    EXPECT_ERROR(MPI_Errhandler_free(&got), MPI_ERR_ERRHANDLER);
    MPI_Comm_split(parent, 0, 0, &child);
    MPI_Comm_free(&parent);

    calls = 0;
    EXPECT_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_TAG), MPI_SUCCESS);
    EXPECT(calls == 1 && last_comm == child && last_code == MPI_ERR_TAG, "wrong handler");
    MPI_Comm_get_errhandler(child, &got);
    EXPECT(got == stale, "another handler came back");
    MPI_Errhandler_free(&got);
    MPI_Comm_free(&child);
    EXPECT_ERROR(MPI_Comm_set_errhandler(MPI_COMM_WORLD, stale), MPI_ERR_ERRHANDLER);

    MPI_Session_create_errhandler((MPI_Session_errhandler_function *)record, &handler);
    EXPECT_ERROR(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler), MPI_ERR_ERRHANDLER);
    MPI_Errhandler_free(&handler);
}

static int last_used(void)
{
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &flag);
    return *value;
}

static void added_codes(void)
{
    for (int class = MPI_SUCCESS; class <= MPI_ERR_ABI; class ++)
        expect_string(class, "(MPI_");
    int class, code, got;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    EXPECT(class > MPI_ERR_LASTCODE && code != class, "class %d, code %d", class, code);
    EXPECT_EQUAL(last_used(), class);
    MPI_Error_class(code, &got);
    EXPECT_EQUAL(got, class);
    expect_string(code, "");
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "100%s sure");
    expect_string(code, "100%s sure");

    EXPECT_ERROR(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Add_error_code(code, &got), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Remove_error_code(code), MPI_ERR_ARG);
    EXPECT_EQUAL(MPI_Remove_error_string(code), MPI_SUCCESS);
    EXPECT_EQUAL(MPI_Remove_error_code(code), MPI_SUCCESS);
    EXPECT_EQUAL(MPI_Remove_error_class(class), MPI_SUCCESS);
    EXPECT_ERROR(MPI_Error_class(code, &got), MPI_ERR_ARG);
    EXPECT_EQUAL(last_used(), MPI_ERR_LASTCODE);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    errors_without_an_object();
    bad_handles();
    inherited_handlers();
    added_codes();
    return test_finish();
}
