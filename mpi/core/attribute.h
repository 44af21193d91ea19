/* What users hang on communicators, datatypes and windows: attributes and names.
 * The kind is HANDLE_COMM, HANDLE_DATATYPE or HANDLE_WIN, and object is the handle that callbacks are given.
 * Whatever runs a callback gives up the progress lock meanwhile. */
#pragma once

#include "mpi/core/error.h"

/* Empty when zeroed. */
struct attribute_list {
    LIST_HEAD(, attribute) newest;
    void *by_keyval; /* a set of spans */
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

/* For a dup, into an empty list. After a failure, the caller deletes what was copied. */
int attribute_copy_all(const struct attribute_list *from, void *from_object, struct attribute_list *to);
/* Newest first, while the object's handle is still live. Stops at a callback that fails. */
int attribute_delete_all(struct attribute_list *list, void *object);
/* Runs no callback. */
void attribute_discard_all(struct attribute_list *list);

int name_set(char name[MPI_MAX_OBJECT_NAME], const char *text);

/* A kind of object that has attributes and a name. */
struct annotated {
    enum handle_kind kind;
    size_t attributes, name; /* their offsets in the object */
    const void *null;
    const char *null_name;
    /* True, with the value, if the keyval is one of the standard's for this kind. May be NULL. */
    bool (*predefined)(const void *object, int keyval, const void **value);
};
#define ANNOTATED(KIND, type, predefined)                                                                   \
    ((struct annotated){HANDLE_##KIND, offsetof(type, attributes), offsetof(type, name), MPI_##KIND##_NULL, \
                        "MPI_" #KIND "_NULL", predefined})

/* The bodies of MPI_*_set_attr, _get_attr, _delete_attr, _set_name and _get_name. They check the handle. */
int attribute_set(const struct annotated *of, void *object, int keyval, void *value);
int attribute_get(const struct annotated *of, void *object, int keyval, void *value, int *flag);
int attribute_delete(const struct annotated *of, void *object, int keyval);
int object_set_name(const struct annotated *of, void *object, const char *text);
int object_get_name(const struct annotated *of, void *object, char *text, int *length);

/* The owner is as for API, in terms of `object`. Kind begins the names of the callbacks' types. */
#define ATTRIBUTE_CALLS(of, owner, Handle, Kind, Create, Free, Set, Get, Delete)                           \
    API(Create, ON_SELF,                                                                                   \
        (Kind##_copy_attr_function * copy, Kind##_delete_attr_function * erase, int *keyval, void *state), \
        keyval_create((of).kind, (keyval_function *)copy, (keyval_function *)erase, keyval, state))        \
    API(Free, ON_SELF, (int *keyval), keyval_free((of).kind, keyval))                                      \
    API_DEFINE(Set, (Handle object, int keyval, void *value), attribute_set(&(of), object, keyval, value), \
               owner)                                                                                      \
    API_DEFINE(Get, (Handle object, int keyval, void *value, int *flag),                                   \
               attribute_get(&(of), object, keyval, value, flag), owner)                                   \
    API_DEFINE(Delete, (Handle object, int keyval), attribute_delete(&(of), object, keyval), owner)
