/* The private part of MPI_Status: a 64-bit count of bytes, copied since a status is only int-aligned, and
 * the cancelled flag. */
#pragma once

#include "mpi/core/api.h"

enum { STATUS_BYTES = 0, STATUS_CANCELLED = 2 };

static inline MPI_Count status_bytes(const MPI_Status *status)
{
    MPI_Count bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES], sizeof bytes);
    return bytes;
}

static inline void status_set_bytes(MPI_Status *status, MPI_Count bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES], &bytes, sizeof bytes);
}

static inline bool status_cancelled(const MPI_Status *status)
{
    return status->MPI_internal[STATUS_CANCELLED] != 0;
}

static inline void status_set_cancelled(MPI_Status *status, bool cancelled)
{
    status->MPI_internal[STATUS_CANCELLED] = cancelled;
}

/* Takes MPI_STATUS_IGNORE too. MPI_ERROR is left alone, as the standard asks of most calls. */
static inline void status_fill(MPI_Status *status, int source, int tag, MPI_Count bytes)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    status_set_bytes(status, bytes);
    status_set_cancelled(status, false);
}
