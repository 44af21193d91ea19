/* The boundary of every MPI call: its MPI_ and PMPI_ names, the progress lock, and the way of an error to its
 * handler. A body is an ordinary function that returns MPI_SUCCESS or the value of error_set():
 *
 *     API(Comm_free, ON_COMM(*comm), (MPI_Comm *comm), destroy(comm, false))
 *     API_BODY(File_sync, ON_FILE(file), (MPI_File file), (file)) { ... }
 *
 *     #define SEND_PARAMETERS(count_t, displacement_t) const void *buffer, count_t count, ...
 *     API_COUNTED(Send, ON_COMM(comm), SEND_PARAMETERS, send_blocking(buffer, count, ...))
 */
#pragma once

#include <mpi-ext.h>

#include "mpi/core/handle.h"
#include "transport/progress.h"

/* Keeps the cause for this thread's next error_raise. */
void error_describe(int class, const char *format, ...) __attribute__((cold, format(printf, 2, 3)));
/* Gives the class back. The words name the value and the limit; the boundary adds the call. */
#define error_set(class, ...) (error_describe(class, __VA_ARGS__), (class))
/* Calls the handler of that object, or MPI_COMM_SELF's if there is none. Returns the code for the caller. */
int error_raise(enum handle_kind kind, const void *handle, const char *call, int code) __attribute__((cold));

#define ON_COMM(handle) HANDLE_COMM, (handle)
#define ON_WIN(handle) HANDLE_WIN, (handle)
#define ON_FILE(handle) HANDLE_FILE, (handle)
#define ON_SESSION(handle) HANDLE_SESSION, (handle)
#define ON_SELF HANDLE_COMM, MPI_COMM_SELF

/* Returns from the enclosing function if the call failed. */
#define TRY(call)                   \
    do {                            \
        const int status_ = (call); \
        if (UNLIKELY(status_))      \
            return status_;         \
    } while (0)

/* The MPI call that this thread is in, and where the program made it. */
struct api_call {
    const char *name;
    const void *caller;
};
extern THREAD_LOCAL struct api_call api_call;

/* Only for an MPI function itself, or what is always inlined into it. */
static ALWAYS_INLINED void api_enter(const char *name)
{
    api_call = (struct api_call){name, __builtin_return_address(0)};
}

static inline int api_result(enum handle_kind kind, const void *handle, const char *name, int code)
{
    return LIKELY(code == MPI_SUCCESS) ? code : error_raise(kind, handle, name, code);
}

/* Aligned, so that a short path's speed does not change with the length of the code before it. */
#define API_PUBLIC __attribute__((visibility("default"), aligned(CACHE_LINE)))

/* The head of a definition with both names. MPI_ is weak, so that a profiling library can replace it. */
#define API_AS(type, name, parameters)                                                             \
    __attribute__((visibility("default"), weak, alias("PMPI_" #name))) type MPI_##name parameters; \
    API_PUBLIC type PMPI_##name parameters

/* Under -fexceptions, a callback that throws takes the lock again as it unwinds. The block gives it up. */
#define API_RUN(name, caller, body, ...)                \
    LOCK_THIS_BLOCK();                                  \
    api_call = (struct api_call){"MPI_" #name, caller}; \
    const int code_ = (body);                           \
    return UNLIKELY(code_) ? error_raise(__VA_ARGS__, "MPI_" #name, code_) : MPI_SUCCESS

#define API_DEFINE(name, parameters, body, ...)                        \
    API_AS(int, name, parameters)                                      \
    {                                                                  \
        API_RUN(name, __builtin_return_address(0), body, __VA_ARGS__); \
    }

/* The body runs under the progress lock. The owner is evaluated after it, and only if it failed. */
#define API(name, owner, parameters, body) API_DEFINE(name, parameters, body, owner)

/* The same for a body that serves this call alone, and follows in braces. */
#define API_BODY(name, owner, parameters, arguments)              \
    static int body_of_##name parameters;                         \
    API_DEFINE(name, parameters, body_of_##name arguments, owner) \
    static int body_of_##name parameters

/* For a body that takes the progress lock itself, where it needs it. */
#define API_UNLOCKED(name, owner, parameters, body)   \
    API_AS(int, name, parameters)                     \
    {                                                 \
        api_enter("MPI_" #name);                      \
        return api_result(owner, "MPI_" #name, body); \
    }

/* An MPI function can also be written out under its PMPI_ name, and use api_enter and api_result itself. */
#define API_ALIAS(name) API_PUBLIC __attribute__((weak, alias("P" #name))) __typeof__(P##name) name;

/* Further names for such a body, which is always inlined and takes the call's name first. */
#define API_NAMED(name, parameters, body, ...)  \
    API_AS(int, name, parameters)               \
    {                                           \
        return body("MPI_" #name, __VA_ARGS__); \
    }
#define API_NAMED_COUNTED(name, PARAMETERS, body, ...)    \
    API_NAMED(name, (PARAMETERS(int)), body, __VA_ARGS__) \
    API_NAMED(name##_c, (PARAMETERS(MPI_Count)), body, __VA_ARGS__)

#define SUCCEED_IF(condition) \
    if (LIKELY(condition))    \
    return MPI_SUCCESS

/* Tries a short path first: a statement that may return, and runs with no lock. The rest is a function apart,
 * so that the short path saves no registers for it. */
#define API_SHORT(name, owner, parameters, arguments, short_path, body) \
    API_DEFINE_SHORT(name, parameters, arguments, short_path, body, owner)

#define API_DEFINE_SHORT(name, parameters, arguments, short_path, body, ...) \
    static __attribute__((noinline)) int long_##name parameters              \
    {                                                                        \
        API_RUN(name, api_call.caller, body, __VA_ARGS__);                   \
    }                                                                        \
    API_AS(int, name, parameters)                                            \
    {                                                                        \
        short_path;                                                          \
        api_call.caller = __builtin_return_address(0);                       \
        return long_##name arguments;                                        \
    }

/* The int form and the _c form of one 64-bit body. PARAMETERS gets the types of counts and displacements. */
#define API_COUNTED(name, owner, PARAMETERS, body)        \
    API_DEFINE(name, (PARAMETERS(int, int)), body, owner) \
    API_DEFINE(name##_c, (PARAMETERS(MPI_Count, MPI_Aint)), body, owner)
