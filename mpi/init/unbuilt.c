/* The functions of unbuilt.txt, which all refuse, and the one part of MPI-IO that a refusal needs: the error
 * handler of MPI_FILE_NULL. No file ever opens, so every error of I/O goes there. */
#include "mpi/core/error.h"
#include "runtime/runtime.h"

#define ON_FILE HANDLE_FILE, known(MPI_FILE_NULL)

/* Gives the handle back, after making sure that MPI_FILE_NULL has its handler. */
static MPI_File known(MPI_File file)
{
    static struct error_owner owner;
    if (!owner.kind) {
        error_owner_start(&owner, HANDLE_FILE, MPI_FILE_NULL, NULL);
        handle_define(MPI_FILE_NULL, HANDLE_FILE, &owner);
        errhandler_set(HANDLE_FILE, MPI_FILE_NULL, MPI_ERRORS_RETURN);
    }
    return file;
}

static int refuse(const char *chapter)
{
    return error_set(MPI_ERR_UNSUPPORTED_OPERATION, "Oriel has no %s", chapter);
}

/* Errors of I/O are returned by default, and a program that ignores them would lose its output in silence. */
static int refuse_aloud(const char *chapter)
{
    static bool warned;
    if (!warned)
        runtime_warn("%s gives MPI_ERR_UNSUPPORTED_OPERATION: Oriel has no %s", api_call.name, chapter);
    warned = true;
    return refuse(chapter);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define UNBUILT(chapter, name, refusal, owner, parameters) \
    API_DEFINE(name, parameters, refusal(chapter), owner)
#include "mpi/init/unbuilt.inc"

API(File_create_errhandler, ON_SELF, (MPI_File_errhandler_function * function, MPI_Errhandler *errhandler),
    errhandler_create(HANDLE_FILE, (errhandler_function *)function, errhandler))
API(File_set_errhandler, ON_FILE, (MPI_File file, MPI_Errhandler errhandler),
    errhandler_set(HANDLE_FILE, known(file), errhandler))
API(File_get_errhandler, ON_FILE, (MPI_File file, MPI_Errhandler *errhandler),
    errhandler_get(HANDLE_FILE, known(file), errhandler))
API(File_call_errhandler, ON_FILE, (MPI_File file, int errorcode),
    errhandler_call(HANDLE_FILE, known(file), errorcode))
