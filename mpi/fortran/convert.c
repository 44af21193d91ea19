/* Sentinels, arrays, strings and attributes, between Fortran and C. */
#include "mpi/fortran/convert.h"

/* Initialised, so that a program's own COMMON blocks yield to them, and aligned as strictly as any. */
#define COMMON __attribute__((aligned(64)))
COMMON int oriel_buffers_[3] = {-1, -1, -1}, oriel_lists_[3] = {-1, -1, -1};
COMMON char oriel_arguments_[2] = {' ', ' '};

static void *const c_buffers[] = {MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC};

void *buffer_from(void *buffer)
{
    return LIES_IN(buffer, oriel_buffers_) ? c_buffers[(int *)buffer - oriel_buffers_] : buffer;
}

void *buffer_back(void *buffer)
{
    return buffer == MPI_BUFFER_AUTOMATIC ? &oriel_buffers_[2] : buffer;
}

int *list_from(int *list)
{
    int *const c_lists[] = {MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, MPI_ERRCODES_IGNORE};
    return LIES_IN(list, oriel_lists_) ? c_lists[list - oriel_lists_] : list;
}

void *allocate(MPI_Count count, size_t size)
{
    void *memory = calloc(count > 0 ? (size_t)count : 1, size);
    if (memory)
        return memory;
    (void)fprintf(stderr, "oriel: no memory for %lld times %zu bytes of a Fortran argument\n",
                  (long long)count, size);
    PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    abort();
}

void *handles_from(const int *integers, MPI_Count count)
{
    void **handles = allocate(count, sizeof *handles);
    for (MPI_Count i = 0; integers && i < count; i++)
        handles[i] = PMPI_Request_fromint(integers[i]); /* all kinds share one table */
    return handles;
}

void handles_back(int *integers, void *const *handles, MPI_Count count)
{
    for (MPI_Count i = 0; i < count; i++)
        if (handles[i])
            integers[i] = handle_to_int(handles[i]);
}

MPI_Aint *addresses_from(const int *integers, int count)
{
    MPI_Aint *addresses = allocate(count, sizeof *addresses);
    for (int i = 0; i < count; i++)
        addresses[i] = integers[i];
    return addresses;
}

void indices_back(int *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] != MPI_UNDEFINED;
}

char *string_from(const char *text, size_t length, bool keeps_leading_blanks)
{
    while (length && text[length - 1] == ' ')
        length--;
    for (; length && *text == ' ' && !keeps_leading_blanks; length--)
        text++;
    return memcpy(allocate(1, length + 1), text, length);
}

static const char unwritten[] = "\xff";

char *string_room(size_t length)
{
    return memcpy(allocate(1, length + MPI_MAX_LIBRARY_VERSION_STRING), unwritten, sizeof unwritten);
}

void string_back(char *text, size_t length, char *room)
{
    if (strcmp(room, unwritten) != 0) {
        const size_t used = strnlen(room, length);
        memcpy(text, room, used);
        memset(text + used, ' ', length - used);
    }
    free(room);
}

MPI_Aint attribute_from(enum handle_kind kind, int object, int keyval, const void *value)
{
    if (keyval == MPI_WIN_BASE)
        return (MPI_Aint)value;
    if (keyval != MPI_WIN_SIZE && keyval <= MPI_WIN_MODEL) /* the other predefined ones */
        return *(const int *)value;
    const bool is_integer =
        keyval == MPI_WIN_SIZE || oriel_private_holds_integer(kind, object, keyval, false);
    return is_integer ? *(const MPI_Aint *)value : (MPI_Aint)value;
}
