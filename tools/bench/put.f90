! The loop of the row fortran-put. It includes mpif.h, since a library's modules serve only the compiler that made them.
subroutine bench_put_from_fortran(times, local, words, target, start, window) bind(C)
  use, intrinsic :: iso_c_binding
  implicit none
  include 'mpif.h'
  integer(c_long), value :: times
  integer(c_int64_t) :: local(*)
  integer(c_int), value :: words, target, window
  integer(c_intptr_t), value :: start
  integer(c_long) :: i
  integer :: ierror
  do i = 1, times
    call MPI_Put(local, words, MPI_INTEGER8, target, start, words, MPI_INTEGER8, window, ierror)
    call MPI_Win_flush(target, window, ierror)
  end do
end subroutine
