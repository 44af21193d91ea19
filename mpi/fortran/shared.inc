! Oriel's constants for all three bindings, in both source forms.
! The library takes 4-byte integers. With 8-byte ones this marks some
! handles, such as MPI_COMM_WORLD, and a call that gets one says so.
! A program that only starts and ends MPI for a C library still runs.
      INTEGER(4), PARAMETER :: ORIEL_WIDE = (4 - KIND(0)) * 2**28
      INTEGER(4), PARAMETER :: MPI_INTEGER_KIND = 4
      INTEGER(4), PARAMETER :: MPI_STATUS_SIZE = 8, MPI_SOURCE = 1
      INTEGER(4), PARAMETER :: MPI_TAG = 2, MPI_ERROR = 3
! The library knows these by their addresses.
      INTEGER(4), TARGET :: MPI_BOTTOM, MPI_IN_PLACE
      INTEGER(4), TARGET :: MPI_BUFFER_AUTOMATIC
      COMMON /ORIEL_BUFFERS/ MPI_BOTTOM, MPI_IN_PLACE
      COMMON /ORIEL_BUFFERS/ MPI_BUFFER_AUTOMATIC
      INTEGER(4) MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      INTEGER(4) MPI_ERRCODES_IGNORE(1)
      COMMON /ORIEL_LISTS/ MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY
      COMMON /ORIEL_LISTS/ MPI_ERRCODES_IGNORE
      CHARACTER MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
      COMMON /ORIEL_ARGUMENTS/ MPI_ARGV_NULL, MPI_ARGVS_NULL
      INTEGER(4), PARAMETER :: MPI_ADDRESS_KIND = 8
      INTEGER(4), PARAMETER :: MPI_OFFSET_KIND = 8, MPI_COUNT_KIND = 8
