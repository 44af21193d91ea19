/* The predefined callbacks, and the callbacks whose extra state can carry a Fortran procedure. */
#include "mpi/fortran/adapter.h"
#include "mpi/fortran/convert.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ATTRIBUTE_CALLBACKS(prefix, value_t)                                                                 \
    EXPORTED void prefix##null_copy_fn_(int *object, int *keyval, value_t *state, value_t *in, value_t *out, \
                                        int *flag, int *ierror)                                              \
    {                                                                                                        \
        (void)object, (void)keyval, (void)state, (void)in, (void)out;                                        \
        *flag = false, *ierror = MPI_SUCCESS;                                                                \
    }                                                                                                        \
    EXPORTED void prefix##dup_fn_(int *object, int *keyval, value_t *state, value_t *in, value_t *out,       \
                                  int *flag, int *ierror)                                                    \
    {                                                                                                        \
        (void)object, (void)keyval, (void)state;                                                             \
        *out = *in, *flag = true, *ierror = MPI_SUCCESS;                                                     \
    }                                                                                                        \
    EXPORTED void prefix##null_delete_fn_(int *object, int *keyval, value_t *value, value_t *state,          \
                                          int *ierror)                                                       \
    {                                                                                                        \
        (void)object, (void)keyval, (void)value, (void)state;                                                \
        *ierror = MPI_SUCCESS;                                                                               \
    }
// NOLINTEND(bugprone-macro-parentheses)

ATTRIBUTE_CALLBACKS(mpi_, int)
ATTRIBUTE_CALLBACKS(mpi_comm_, MPI_Aint)
ATTRIBUTE_CALLBACKS(mpi_type_, MPI_Aint)
ATTRIBUTE_CALLBACKS(mpi_win_, MPI_Aint)

/* Only their addresses count. */
EXPORTED void mpi_conversion_fn_null_(void)
{
}
EXPORTED void mpi_conversion_fn_null_c_(void)
{
}

typedef void procedure(void);

/* The callbacks get a copy of the state, since the argument may have been a temporary. */
struct grequest {
    void (*query)(MPI_Aint *state, MPI_Status *status, int *ierror);
    void (*release)(MPI_Aint *state, int *ierror);
    void (*cancel)(MPI_Aint *state, int *complete, int *ierror);
    MPI_Aint state, shared, *argument;
};

/* Other MPI libraries pass the argument itself, and programs count on seeing what a callback stores in it. */
static int share_change(struct grequest *it, int code)
{
    if (it->state != it->shared)
        *it->argument = it->shared = it->state;
    return code;
}

static int query(void *argument, MPI_Status *status)
{
    struct grequest *it = argument;
    int code = MPI_SUCCESS;
    it->query(&it->state, status, &code);
    return share_change(it, code);
}

static int release(void *argument)
{
    struct grequest *it = argument;
    int code = MPI_SUCCESS;
    it->release(&it->state, &code);
    share_change(it, code);
    free(it);
    return code;
}

static int cancel(void *argument, int complete)
{
    struct grequest *it = argument;
    int code = MPI_SUCCESS;
    it->cancel(&it->state, &complete, &code);
    return share_change(it, code);
}

#define AS(member, function) ((__typeof__(member))(procedure *)(function))

int fortran_Grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                           MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *request)
{
    struct grequest *it = allocate(1, sizeof *it);
    *it = (struct grequest){AS(it->query, query_fn),  AS(it->release, free_fn), AS(it->cancel, cancel_fn),
                            *(MPI_Aint *)extra_state, *(MPI_Aint *)extra_state, extra_state};
    return PMPI_Grequest_start(query, release, cancel, it, request);
}

/* A count of either width is read from the same place. A representation lasts as long as the process. */
struct datarep {
    void (*convert[2])(void *user, MPI_Datatype *type, MPI_Count *count, void *file, MPI_Offset *position,
                       MPI_Aint *state, int *ierror);
    void (*extent)(MPI_Datatype *type, MPI_Aint *extent, MPI_Aint *state, int *ierror);
    MPI_Aint state;
};

#define CONVERSION(name, which, count_t)                                                           \
    static int name(void *user, MPI_Datatype type, count_t count, void *file, MPI_Offset position, \
                    void *argument)                                                                \
    {                                                                                              \
        struct datarep *it = argument;                                                             \
        int code = MPI_SUCCESS;                                                                    \
        it->convert[which](user, &type, &(MPI_Count){count}, file, &position, &it->state, &code);  \
        return code;                                                                               \
    }

static int extent(MPI_Datatype type, MPI_Aint *result, void *argument)
{
    struct datarep *it = argument;
    int code = MPI_SUCCESS;
    it->extent(&type, result, &it->state, &code);
    return code;
}

#define REGISTER(form, count_t)                                                                            \
    CONVERSION(from_file##form, 0, count_t)                                                                \
    CONVERSION(to_file##form, 1, count_t)                                                                  \
    int fortran_Register_datarep##form(const char *datarep, MPI_Datarep_conversion_function##form *reader, \
                                       MPI_Datarep_conversion_function##form *writer,                      \
                                       MPI_Datarep_extent_function *measurer, void *extra_state)           \
    {                                                                                                      \
        struct datarep *it = allocate(1, sizeof *it);                                                      \
        *it = (struct datarep){{AS(*it->convert, reader), AS(*it->convert, writer)},                       \
                               AS(it->extent, measurer),                                                   \
                               *(MPI_Aint *)extra_state};                                                  \
        const int code = PMPI_Register_datarep##form(                                                      \
            datarep, (procedure *)reader == mpi_conversion_fn_null##form##_ ? NULL : from_file##form,      \
            (procedure *)writer == mpi_conversion_fn_null##form##_ ? NULL : to_file##form, extent, it);    \
        if (code)                                                                                          \
            free(it);                                                                                      \
        return code;                                                                                       \
    }

REGISTER(, int)
REGISTER(_c, MPI_Count)
