/* A function that is not built raises its error through the right handler, and the message names it. */
/* ranks: 1 */
#include <string.h>

#include "test/mpi/expect.h"

static void *raised_on;

static void note_comm(MPI_Comm *comm, int *code, ...)
{
    raised_on = *comm;
}

static void expect_refusal(int code, const char *name, void *owner)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    EXPECT_ERROR(code, MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_Error_string(code, text, &length);
    EXPECT(strstr(text, name), "'%s' does not name %s", text, name);
    EXPECT(raised_on == owner, "%s went to the handler of %p, not %p", name, raised_on, owner);
    raised_on = NULL;
}

#define EXPECT_REFUSAL(owner, function, ...) expect_refusal(function(__VA_ARGS__), #function, owner)

int main(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm, other;
    char port[MPI_MAX_PORT_NAME];
    test_start(MPI_THREAD_SINGLE);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(note_comm, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    EXPECT_REFUSAL(comm, MPI_Comm_spawn, "true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, comm, &other,
                   MPI_ERRCODES_IGNORE);
    EXPECT_REFUSAL(MPI_COMM_SELF, MPI_Open_port, MPI_INFO_NULL, port);

    MPI_Comm_free(&comm);
    return test_finish();
}
