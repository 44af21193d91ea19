! While threads set, read and copy one attribute, each sees some value that was set, and never its address.
! ranks: 1
! threads
! sources: expect.f90 attribute_threads_half.c
module attribute_work
  use expectations
  use mpi_f08
  implicit none
  integer :: key
contains
  subroutine work(thread) bind(C)
    use, intrinsic :: iso_c_binding, only: c_int
    integer(c_int), value :: thread
    integer(MPI_ADDRESS_KIND) :: value
    type(MPI_Datatype) :: copy
    integer :: round
    logical :: found
    do round = 1, 30000
      call MPI_Type_set_attr(MPI_REAL, key, int(thread, MPI_ADDRESS_KIND))
      call MPI_Type_get_attr(MPI_REAL, key, value, found)
      call expect(found .and. value >= 1 .and. value <= 3, 'an attribute that another thread sets')
      call MPI_Type_dup(MPI_REAL, copy)
      call MPI_Type_get_attr(copy, key, value, found)
      if (found) call expect(value >= 1 .and. value <= 3, 'the copy of such an attribute')
      call MPI_Type_free(copy)
    end do
  end subroutine
end module

program attribute_threads
  use attribute_work
  implicit none
  interface
    subroutine c_runs_threads() bind(C)
    end subroutine
  end interface
  integer :: provided
  call MPI_Init_thread(MPI_THREAD_MULTIPLE, provided)
  call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
  call c_runs_threads()
  call MPI_Type_delete_attr(MPI_REAL, key)
  call MPI_Type_free_keyval(key)
  call MPI_Finalize()
end program
