/* Error classes and codes, with their texts. */
#ifndef ORIEL_ERROR_CODE_H
#define ORIEL_ERROR_CODE_H

#include "mpi/core/error.h"

enum { ERROR_CLASSES = MPI_ERR_ABI + 1 };

/* The value of the attribute MPI_LASTUSEDCODE. */
extern int error_last_class;

/* MPI_UNDEFINED if that is no error code. */
int error_class_of(int code);
/* NULL if that is no error code. */
const char *error_text_of(int code);

#endif
