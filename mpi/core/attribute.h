/* What users hang on communicators, datatypes and windows: attributes and names.
 * The kind is HANDLE_COMM, HANDLE_DATATYPE or HANDLE_WIN, and object is the handle that callbacks are given.
 * Whatever runs a callback gives up the progress lock meanwhile. */
#ifndef ORIEL_ATTRIBUTE_H
#define ORIEL_ATTRIBUTE_H

#include "mpi/core/error.h"

/* Empty when zeroed. */
struct attribute_list {
    struct attribute *newest;
    void *by_keyval; /* a search tree */
};

/* Cast a user's callback to this. The *_NULL_COPY_FN, *_DUP_FN and *_NULL_DELETE_FN sentinels are known. */
typedef void keyval_function(void);
int keyval_create(enum handle_kind kind, keyval_function *copy, keyval_function *delete, int *keyval,
                  void *extra_state);
int keyval_free(enum handle_kind kind, int *keyval);
/* Its callbacks are Fortran's, and take values and state as integers of that width. */
void keyval_pass_by_reference(int keyval, size_t width);
/* Whether Fortran set the attribute, which it says with `from_now`. C then gets the address of the value. */
bool attribute_holds_integer(const struct attribute_list *list, int keyval, bool from_now);

int attribute_set(struct attribute_list *list, enum handle_kind kind, void *object, int keyval, void *value);
/* Predefined keyvals are refused here, as everywhere: the caller answers its own first. */
int attribute_get(const struct attribute_list *list, enum handle_kind kind, int keyval, void *value,
                  int *flag);
int attribute_delete(struct attribute_list *list, enum handle_kind kind, void *object, int keyval);
/* For a dup, into an empty list. After a failure, the caller deletes what was copied. */
int attribute_copy_all(const struct attribute_list *from, void *from_object, struct attribute_list *to);
/* Newest first, while the object's handle is still live. Stops at a callback that fails. */
int attribute_delete_all(struct attribute_list *list, void *object);
/* Runs no callback. */
void attribute_discard_all(struct attribute_list *list);

/* The bodies of MPI_*_set_name and _get_name. */
int name_set(char name[MPI_MAX_OBJECT_NAME], const char *text);
int name_get(const char name[MPI_MAX_OBJECT_NAME], char *text, int *length);

#endif
