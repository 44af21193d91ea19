/* Data representations: native, external32, and those that the program registers. */
#pragma once

#include "mpi/datatype/cursor.h"

struct datarep {
    char name[MPI_MAX_DATAREP_STRING];
    enum { DATAREP_NATIVE, DATAREP_EXTERNAL32, DATAREP_REGISTERED, DATAREP_REGISTERED_LARGE } kind;
    void (*read)(void), (*write)(void); /* conversion functions of that kind, or NULL */
    MPI_Datarep_extent_function *extent;
    void *state;
    const struct datarep *next;
};

int datarep_find(const char *name, const struct datarep **datarep);
/* The bytes that one copy of a type takes in a file. */
int datarep_size(const struct datarep *datarep, const struct datatype *type, size_t *size);
/* Gives a reference to the type as it lies in a file. */
int datarep_layout(const struct datarep *datarep, const struct datatype *type,
                   const struct datatype **layout);

/* The program's side of an access. */
struct conversion {
    const struct datarep *datarep;
    bool writes;
    void *buffer;
    struct datatype_cursor cursor;
    MPI_Offset scalars; /* converted so far */
};

/* Converts as many whole scalars as fit in *bytes of the file's form, and cuts *bytes to those. False if a
 * function of the program's failed. */
bool datarep_convert(struct conversion *conversion, void *data, size_t *bytes);
