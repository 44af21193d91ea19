! What the modules mpi and mpi_f08 have in common, so that a program can use both.
module oriel_shared
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int, to_type, to_array
  include 'shared.inc'
  include 'types.inc'

  type, bind(C) :: MPI_Status
    integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer(c_int), private :: internal(5)
  end type

  interface MPI_Status_f2f08
    module procedure to_type
  end interface
  interface PMPI_Status_f2f08
    module procedure to_type
  end interface
  interface MPI_Status_f082f
    module procedure to_array
  end interface
  interface PMPI_Status_f082f
    module procedure to_array
  end interface

  interface MPI_Sizeof
    subroutine oriel_sizeof(x, size, ierror) bind(C)
      import
      type(*), intent(in) :: x(..)
      integer(c_int), intent(out) :: size
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface
  interface PMPI_Sizeof
    procedure oriel_sizeof
  end interface

contains

  include 'operators.inc'

  subroutine to_type(f_status, f08_status, ierror)
    integer(c_int), intent(in) :: f_status(MPI_STATUS_SIZE)
    type(MPI_Status), intent(out) :: f08_status
    integer(c_int), optional, intent(out) :: ierror
    f08_status = MPI_Status(f_status(MPI_SOURCE), f_status(MPI_TAG), f_status(MPI_ERROR), f_status(MPI_ERROR + 1:))
    if (present(ierror)) ierror = 0
  end subroutine

  subroutine to_array(f08_status, f_status, ierror)
    type(MPI_Status), intent(in) :: f08_status
    integer(c_int), intent(out) :: f_status(MPI_STATUS_SIZE)
    integer(c_int), optional, intent(out) :: ierror
    f_status = [f08_status%MPI_SOURCE, f08_status%MPI_TAG, f08_status%MPI_ERROR, f08_status%internal]
    if (present(ierror)) ierror = 0
  end subroutine
end module

module mpi
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_ptr
  use oriel_shared
  implicit none
  private :: c_double, c_int, c_int64_t, c_ptr
  include 'legacy.inc'
  include 'mpi.inc'
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_ptr
  use oriel_shared
  implicit none
  private :: c_double, c_int, c_int64_t, c_ptr
  type(MPI_Status), target :: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)
  common /oriel_private_statuses/ MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true., MPI_ASYNC_PROTECTS_NONBLOCKING = .true.
  include 'mpi_f08.inc'
end module

include 'sizeof.inc'
