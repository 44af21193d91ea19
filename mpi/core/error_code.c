/* The predefined error classes, and the classes, codes and strings that a program adds. */
#include "mpi/core/error_code.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/runtime.h"

#define CLASS(name, words) [name] = words " (" #name ")"

static const char *const class_texts[ERROR_CLASSES] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid operation"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "message truncated"),
    CLASS(MPI_ERR_OTHER, "other error"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_PENDING, "request still pending"),
    CLASS(MPI_ERR_IN_STATUS, "the error is in a status"),
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid access mode"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_CONVERSION, "data conversion failed"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_DUP_DATAREP, "data representation already defined"),
    CLASS(MPI_ERR_FILE_EXISTS, "file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "file in use"),
    CLASS(MPI_ERR_FILE, "invalid file"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO, "invalid info object"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_NAME, "no such service name"),
    CLASS(MPI_ERR_NO_MEM, "out of memory"),
    CLASS(MPI_ERR_NOT_SAME, "arguments differ between ranks"),
    CLASS(MPI_ERR_NO_SPACE, "no space left"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "file is read-only"),
    CLASS(MPI_ERR_RMA_ATTACH, "memory cannot be attached"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    CLASS(MPI_ERR_RMA_RANGE, "access outside the window"),
    CLASS(MPI_ERR_RMA_SHARED, "memory cannot be shared"),
    CLASS(MPI_ERR_RMA_SYNC, "wrong RMA synchronisation"),
    CLASS(MPI_ERR_SERVICE, "invalid service name"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_SPAWN, "processes cannot be spawned"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_RMA_FLAVOR, "wrong kind of window"),
    CLASS(MPI_ERR_PROC_ABORTED, "a peer has aborted"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "value too large"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    CLASS(MPI_ERR_ABI, "ABI property already set"),
};

enum { FIRST_ADDED = MPI_ERR_LASTCODE + 2, REMOVED = MPI_SUCCESS };

static struct added_code {
    int class; /* a class is its own */
    char *text;
} * added;
static int added_count;

int error_last_class = MPI_ERR_LASTCODE;

static struct added_code *find_added(int code)
{
    if (code < FIRST_ADDED || code - FIRST_ADDED >= added_count || added[code - FIRST_ADDED].class == REMOVED)
        return NULL;
    return &added[code - FIRST_ADDED];
}

int error_class_of(int code)
{
    if ((code >= 0 && code < ERROR_CLASSES) || code == MPI_ERR_LASTCODE ||
        (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC))
        return code;
    const struct added_code *entry = find_added(code);
    return entry ? entry->class : MPI_UNDEFINED;
}

const char *error_text_of(int code)
{
    if (error_class_of(code) == MPI_UNDEFINED)
        return NULL;
    if (code < ERROR_CLASSES)
        return class_texts[code];
    if (code == MPI_ERR_LASTCODE)
        return "the last predefined error code (MPI_ERR_LASTCODE)";
    if (code < FIRST_ADDED)
        return "the tool information interface refused the call";
    const char *text = find_added(code)->text;
    return text ? text : "";
}

static int get_class(int code, int *errorclass)
{
    REQUIRE(errorclass);
    const int class = error_class_of(code);
    if (class == MPI_UNDEFINED)
        return error_set(MPI_ERR_ARG, "%d is not an error code", code);
    *errorclass = class;
    return MPI_SUCCESS;
}

static int append(int class)
{
    added = runtime_realloc(added, (size_t)added_count + 1, sizeof *added);
    added[added_count] = (struct added_code){.class = class};
    return FIRST_ADDED + added_count++;
}

static int add_class(int *errorclass)
{
    REQUIRE(errorclass);
    *errorclass = error_last_class = append(FIRST_ADDED + added_count);
    return MPI_SUCCESS;
}

static int add_code(int class, int *errorcode)
{
    REQUIRE(errorcode);
    if (class <= MPI_SUCCESS || error_class_of(class) != class)
        return error_set(MPI_ERR_ARG, "%d is not an error class", class);
    *errorcode = append(class);
    return MPI_SUCCESS;
}

static int check_added(int code, struct added_code **entry)
{
    *entry = find_added(code);
    return *entry ? MPI_SUCCESS
                  : error_set(MPI_ERR_ARG, "%d is not an error class or code that the program added", code);
}

static int add_string(int code, const char *string)
{
    struct added_code *entry;
    TRY(check_added(code, &entry));
    REQUIRE(string);
    const size_t length = strlen(string);
    if (length > MPI_MAX_ERROR_STRING)
        return error_set(MPI_ERR_ARG, "the string has %zu characters; the limit is %d", length,
                         MPI_MAX_ERROR_STRING);
    entry->text = memcpy(runtime_realloc(entry->text, length + 1, 1), string, length + 1);
    return MPI_SUCCESS;
}

static int remove_string(int code)
{
    struct added_code *entry;
    TRY(check_added(code, &entry));
    if (!entry->text)
        return error_set(MPI_ERR_ARG, "error code %d has no string", code);
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}

static int remove_code(int code, bool is_class)
{
    struct added_code *entry;
    TRY(check_added(code, &entry));
    if ((entry->class == code) != is_class)
        return error_set(MPI_ERR_ARG, "%d is an error %s", code, is_class ? "code, not a class" : "class");
    if (entry->text)
        return error_set(MPI_ERR_ARG, "%d still has a string: remove that first", code);
    for (int i = code - FIRST_ADDED + 1; is_class && i < added_count; i++)
        if (added[i].class == code)
            return error_set(MPI_ERR_ARG, "class %d still has the code %d", code, FIRST_ADDED + i);

    entry->class = REMOVED;
    while (added_count > 0 && added[added_count - 1].class == REMOVED)
        added_count--;
    if (added_count == 0) {
        free(added);
        added = NULL;
    }
    while (error_class_of(error_last_class) != error_last_class)
        error_last_class--;
    return MPI_SUCCESS;
}

API(Error_class, ON_SELF, (int errorcode, int *errorclass), get_class(errorcode, errorclass))
API(Add_error_class, ON_SELF, (int *errorclass), add_class(errorclass))
API(Add_error_code, ON_SELF, (int errorclass, int *errorcode), add_code(errorclass, errorcode))
API(Add_error_string, ON_SELF, (int errorcode, const char *string), add_string(errorcode, string))
API(Remove_error_class, ON_SELF, (int errorclass), remove_code(errorclass, true))
API(Remove_error_code, ON_SELF, (int errorcode), remove_code(errorcode, false))
API(Remove_error_string, ON_SELF, (int errorcode), remove_string(errorcode))
