/* Handles as integers. The integer is the handle's slot, so a predefined handle keeps its value. */
#include "mpi/core/api.h"

/* mpi.h has these inline, but a configure script links them without it. */
#define SYMBOL(name, function, ...)                         \
    __attribute__((visibility("default"), alias(#function), \
                   __VA_ARGS__)) __typeof__(function) name##_ __asm__(#name);
#define ALSO_AS(name, function) SYMBOL(MPI_##name, function, weak) SYMBOL(PMPI_##name, function, )

#define CONVERSIONS(Name, Handle)                 \
    API_AS(int, Name##_toint, (Handle handle))    \
    {                                             \
        return handle_to_int(handle);             \
    }                                             \
    API_AS(Handle, Name##_fromint, (int integer)) \
    {                                             \
        return handle_from_int(integer);          \
    }                                             \
    ALSO_AS(Name##_c2f, PMPI_##Name##_toint)      \
    ALSO_AS(Name##_f2c, PMPI_##Name##_fromint)

CONVERSIONS(Comm, MPI_Comm)
CONVERSIONS(Errhandler, MPI_Errhandler)
CONVERSIONS(File, MPI_File)
CONVERSIONS(Group, MPI_Group)
CONVERSIONS(Info, MPI_Info)
CONVERSIONS(Message, MPI_Message)
CONVERSIONS(Op, MPI_Op)
CONVERSIONS(Request, MPI_Request)
CONVERSIONS(Session, MPI_Session)
CONVERSIONS(Type, MPI_Datatype)
CONVERSIONS(Win, MPI_Win)

/* A status has the same bytes in every language. */
static int copy_status(const void *source, void *result)
{
    if (!source || !result)
        return MPI_ERR_ARG;
    memcpy(result, source, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

ALSO_AS(Status_c2f, copy_status)
ALSO_AS(Status_f2c, copy_status)
ALSO_AS(Status_c2f08, copy_status)
ALSO_AS(Status_f082c, copy_status)
ALSO_AS(Status_f2f08, copy_status)
ALSO_AS(Status_f082f, copy_status)

/* Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE: a COMMON block, as those of mpi/fortran/convert.c. */
__attribute__((aligned(64))) MPI_Fint oriel_private_statuses_[2 * MPI_F_STATUS_SIZE] = {-1};
