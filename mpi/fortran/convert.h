/* Fortran's arguments as C takes them (NAME_from), and C's results as Fortran does (NAME_back). */
#pragma once

#include "mpi/init/binding.h"

#define EXPORTED __attribute__((visibility("default")))

/* So an error handler or a reduction written in Fortran can be called as C's are. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a handle's first bytes must be its integer");

/* The COMMON blocks of shared.inc. That of the statuses is in the main library. */
EXPORTED extern int oriel_buffers_[3], oriel_lists_[3];
EXPORTED extern char oriel_arguments_[2];

#define LIES_IN(address, block) ((uintptr_t)(address) - (uintptr_t)(block) < sizeof(block))

static inline bool is_bottom(const void *buffer)
{
    return buffer == oriel_buffers_;
}

static inline MPI_Status *status_from(MPI_Status *status)
{
    return LIES_IN(status, oriel_private_statuses_) ? MPI_STATUS_IGNORE : status;
}

void *buffer_from(void *buffer);
void *buffer_back(void *buffer);
int *list_from(int *list);

static inline bool is_predefined(int handle)
{
    return (unsigned)handle < HANDLE_FIRST_USER_SLOT;
}

/* For a predefined handle or a window's, which have no generation. */
static inline void *as_handle(int handle)
{
    return (void *)(uintptr_t)(unsigned)handle;
}

/* It stores only a change, since the program may have passed a constant. */
static inline void handle_back(int *integer, const void *handle)
{
    if (*integer != handle_to_int(handle))
        *integer = handle_to_int(handle);
}

static inline void error_back(int *ierror, int code)
{
    if (ierror)
        *ierror = code;
}

/* Zeroed. Ends the job if there is no memory. */
void *allocate(MPI_Count count, size_t size);

/* The caller frees what these give. With no integers, the handles are for a call to fill. */
void *handles_from(const int *integers, MPI_Count count);
MPI_Aint *addresses_from(const int *integers, int count);
char *string_from(const char *text, size_t length, bool keeps_leading_blanks);

void handles_back(int *integers, void *const *handles, MPI_Count count);
void indices_back(int *indices, int count);

/* Room for any string that a call gives. string_back frees it, and leaves the text alone if the call did. */
char *string_room(size_t length);
void string_back(char *text, size_t length, char *room);

static inline int room_from(int length)
{
    return length > 0 && length < INT32_MAX ? length + 1 : length;
}

/* From what C's call gave. */
MPI_Aint attribute_from(enum handle_kind kind, int object, int keyval, const void *value);
