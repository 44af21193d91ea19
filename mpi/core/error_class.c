/* The calls that find a code's class, and that add and remove classes, codes and strings. */
#include "mpi/core/error.h"
#include "mpi/core/error_code.h"

API_BODY(Error_class, ON_SELF, (int code, int *errorclass), (code, errorclass))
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
    error_added = runtime_realloc(error_added, (size_t)error_added_count + 1, sizeof *error_added);
    error_added[error_added_count] = (struct added_code){.class = class};
    return ERROR_FIRST_ADDED + error_added_count++;
}

API_BODY(Add_error_code, ON_SELF, (int class, int *errorcode), (class, errorcode))
{
    REQUIRE(errorcode);
    if (class <= MPI_SUCCESS || error_class_of(class) != class)
        return error_set(MPI_ERR_ARG, "%d is not an error class", class);
    *errorcode = append(class);
    return MPI_SUCCESS;
}

static int check_added(int code, struct added_code **entry)
{
    *entry = error_find_added(code);
    return *entry ? MPI_SUCCESS
                  : error_set(MPI_ERR_ARG, "%d is not an error class or code that the program added", code);
}

API_BODY(Add_error_string, ON_SELF, (int code, const char *string), (code, string))
{
    struct added_code *entry = REQUIRE_OBJECT(struct added_code, check_added, code);
    REQUIRE(string);
    const size_t length = strlen(string);
    if (length > MPI_MAX_ERROR_STRING)
        return error_set(MPI_ERR_ARG, "the string has %zu characters; the limit is %d", length,
                         MPI_MAX_ERROR_STRING);
    entry->text = memcpy(runtime_realloc(entry->text, length + 1, 1), string, length + 1);
    return MPI_SUCCESS;
}

API_BODY(Remove_error_string, ON_SELF, (int code), (code))
{
    struct added_code *entry = REQUIRE_OBJECT(struct added_code, check_added, code);
    if (!entry->text)
        return error_set(MPI_ERR_ARG, "error code %d has no string", code);
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}

static int remove_code(int code, bool is_class)
{
    struct added_code *entry = REQUIRE_OBJECT(struct added_code, check_added, code);
    if ((entry->class == code) != is_class)
        return error_set(MPI_ERR_ARG, "%d is an error %s", code, is_class ? "code, not a class" : "class");
    if (entry->text)
        return error_set(MPI_ERR_ARG, "%d still has a string: remove that first", code);
    for (int i = code - ERROR_FIRST_ADDED + 1; is_class && i < error_added_count; i++)
        if (error_added[i].class == code)
            return error_set(MPI_ERR_ARG, "class %d still has the code %d", code, ERROR_FIRST_ADDED + i);

    entry->class = ERROR_REMOVED;
    while (error_added_count > 0 && error_added[error_added_count - 1].class == ERROR_REMOVED)
        error_added_count--;
    if (error_added_count == 0) {
        free(error_added);
        error_added = NULL;
    }
    while (error_class_of(error_last_class) != error_last_class)
        error_last_class--;
    return MPI_SUCCESS;
}

API(Add_error_class, ON_SELF, (int *errorclass),
    ANSWER(errorclass, error_last_class = append(ERROR_FIRST_ADDED + error_added_count)))
API(Remove_error_class, ON_SELF, (int errorclass), remove_code(errorclass, true))
API(Remove_error_code, ON_SELF, (int errorcode), remove_code(errorcode, false))
