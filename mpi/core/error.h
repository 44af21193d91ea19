/* Error handlers, and the objects that have one. error_set and error_raise are in api.h. */
#pragma once

#include "mpi/core/api.h"

/* The error for a parameter that is null, with its name. */
#define NULL_POINTER(pointer) error_set(MPI_ERR_ARG, "%s is a null pointer", #pointer)
/* Returns that from the enclosing function, if it is. */
#define REQUIRE(pointer)                  \
    do {                                  \
        if (UNLIKELY(!(pointer)))         \
            return NULL_POINTER(pointer); \
    } while (0)

/* The same unless that is a list of so many values. */
#define REQUIRE_LIST(list, length)                                                     \
    do {                                                                               \
        if ((length) < 0)                                                              \
            return error_set(MPI_ERR_ARG, "%s is %lld", #length, (long long)(length)); \
        if ((length) > 0)                                                              \
            REQUIRE(list);                                                             \
    } while (0)

/* The value is what `check` finds for those arguments. If it fails, this returns its error as TRY does. */
#define REQUIRE_OBJECT(type, check, ...)   \
    __extension__({                        \
        type *object_;                     \
        TRY(check(__VA_ARGS__, &object_)); \
        object_;                           \
    })

/* Stores a call's one result. For a null place it gives REQUIRE's error, and does not evaluate the value. */
#define ANSWER(place, value) ((place) ? (*(place) = (value), MPI_SUCCESS) : NULL_POINTER(place))

/* A call that only answers a question: `*result` gets the value, in which `it` is the object. */
#define API_QUERY(name, owner, parameters, object, result, value) \
    static int body_of_##name parameters                          \
    {                                                             \
        const __auto_type it = (object);                          \
        return ANSWER(result, value);                             \
    }                                                             \
    API_DEFINE(name, parameters, body_of_##name(handle, result), owner)

/* Whether MPI_Init and MPI_Finalize were called, which a message about a bad handle has to tell. */
enum world_state { WORLD_UNSTARTED, WORLD_RUNNING, WORLD_FINISHED };
extern _Atomic enum world_state world_state;

/* The words of this thread's latest error_set. */
const char *error_cause(void);

struct errhandler;

/* The first member of every object in the handle table that can have an error handler. */
struct error_owner {
    enum handle_kind kind;
    void *handle;
    struct errhandler *handler; /* NULL until one is set, which means MPI_ERRORS_ARE_FATAL */
};

/* The handler is the parent's, or MPI_ERRORS_ARE_FATAL if that is NULL. */
void error_owner_start(struct error_owner *owner, enum handle_kind kind, void *handle,
                       const struct error_owner *parent);
void error_owner_finish(struct error_owner *owner);
int error_owner_set(struct error_owner *owner, MPI_Errhandler errhandler);

/* Sends this thread's next error_raise to that owner's handler, whatever object the call names; NULL does
 * nothing. For a request's error: call it only when an error will be returned. The owner is copied, so its
 * handle may be freed already and its memory may be freed next. */
void error_redirect(const struct error_owner *owner) __attribute__((cold));

/* The bodies of MPI_*_create_errhandler, _set_errhandler, _get_errhandler and _call_errhandler. They check
 * the object's handle themselves. */
typedef void errhandler_function(void);
int errhandler_create(enum handle_kind kind, errhandler_function *function, MPI_Errhandler *errhandler);
int errhandler_set(enum handle_kind kind, const void *object, MPI_Errhandler errhandler);
int errhandler_get(enum handle_kind kind, const void *object, MPI_Errhandler *errhandler);
int errhandler_call(enum handle_kind kind, const void *object, int code);

#define ERRHANDLER_CALLS(kind, Handle, Create, Set, Get)                                                    \
    API(Create, ON_SELF, (Handle##_errhandler_function * function, MPI_Errhandler * errhandler),            \
        errhandler_create(kind, (errhandler_function *)function, errhandler))                               \
    API_DEFINE(Set, (Handle object, MPI_Errhandler errhandler), errhandler_set(kind, object, errhandler),   \
               kind, object)                                                                                \
    API_DEFINE(Get, (Handle object, MPI_Errhandler * errhandler), errhandler_get(kind, object, errhandler), \
               kind, object)

/* error_set for a handle that handle_lookup refused: gives the kind's class, and says whether the handle is
 * the null one, is not live, or was used while MPI is not running. */
int error_bad_handle(enum handle_kind kind, const void *handle) __attribute__((cold));

static inline int handle_outcome(const void *found, enum handle_kind kind, const void *handle)
{
    const int code = LIKELY(found) ? MPI_SUCCESS : error_bad_handle(kind, handle);
    if (!found && code == MPI_SUCCESS)
        __builtin_unreachable();
    return code;
}

/* Looks the handle up into *object, and gives that error if it names no live object of the kind. */
#define HANDLE_CHECK(handle, kind, object) \
    handle_outcome(*(object) = handle_lookup(handle, kind), kind, handle)
/* The same as a value, with TRY's way out. */
#define REQUIRE_HANDLE(handle, kind) REQUIRE_OBJECT(void, HANDLE_CHECK, handle, kind)

static inline int count_check(const char *what, MPI_Count count)
{
    return count < 0 ? error_set(MPI_ERR_COUNT, "%s %lld is negative", what, (long long)count) : MPI_SUCCESS;
}
