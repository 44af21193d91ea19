/* Handles as integers. The integer is the handle's slot, so a predefined handle keeps its value. */
#include "mpi/core/api.h"

#define CONVERSIONS(Name, Handle)                 \
    API_AS(int, Name##_toint, (Handle handle))    \
    {                                             \
        return handle_to_int(handle);             \
    }                                             \
    API_AS(Handle, Name##_fromint, (int integer)) \
    {                                             \
        return handle_from_int(integer);          \
    }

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
