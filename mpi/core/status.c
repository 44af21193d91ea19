/* The getters and setters of a status. Those that count elements are in mpi/datatype/. */
#include "mpi/core/status.h"

#include "mpi/core/error.h"

enum field { SOURCE, TAG, ERROR, CANCELLED };

static int get(const MPI_Status *status, enum field field, int *value)
{
    REQUIRE(status);
    return ANSWER(value, field == SOURCE  ? status->MPI_SOURCE
                         : field == TAG   ? status->MPI_TAG
                         : field == ERROR ? status->MPI_ERROR
                                          : status_cancelled(status));
}

static int set(MPI_Status *status, enum field field, int value)
{
    REQUIRE(status);
    if (field == SOURCE)
        status->MPI_SOURCE = value;
    else if (field == TAG)
        status->MPI_TAG = value;
    else if (field == ERROR)
        status->MPI_ERROR = value;
    else
        status_set_cancelled(status, value);
    return MPI_SUCCESS;
}

API(Status_get_source, ON_SELF, (const MPI_Status *status, int *source), get(status, SOURCE, source))
API(Status_get_tag, ON_SELF, (const MPI_Status *status, int *tag), get(status, TAG, tag))
API(Status_get_error, ON_SELF, (const MPI_Status *status, int *error), get(status, ERROR, error))
API(Test_cancelled, ON_SELF, (const MPI_Status *status, int *flag), get(status, CANCELLED, flag))
API(Status_set_source, ON_SELF, (MPI_Status * status, int source), set(status, SOURCE, source))
API(Status_set_tag, ON_SELF, (MPI_Status * status, int tag), set(status, TAG, tag))
API(Status_set_error, ON_SELF, (MPI_Status * status, int error), set(status, ERROR, error))
API(Status_set_cancelled, ON_SELF, (MPI_Status * status, int flag), set(status, CANCELLED, flag))
