/* Error classes and codes, with their texts. */
#pragma once

#include <mpi-ext.h>

enum { ERROR_CLASSES = MPIX_ERR_RMA_NOTIFICATION + 1 };

/* What the program has added, by code from the first. */
enum { ERROR_FIRST_ADDED = MPI_ERR_LASTCODE + 2, ERROR_REMOVED = MPI_SUCCESS };
extern struct added_code {
    int class; /* a class is its own */
    char *text;
} * error_added;
extern int error_added_count;
/* NULL if the program has no such code. */
struct added_code *error_find_added(int code);

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int error_last_class;

/* MPI_UNDEFINED if that is no error code. */
int error_class_of(int code);
/* NULL if that is no error code. */
const char *error_text_of(int code);
