! Checks notified RMA in each of the three bindings, with a section and a large count in mpi_f08.
! sources: expect.f90
! ranks: 2
! beyond the standard
program notify
  use expectations
  use mpi_f08
  implicit none
  integer, asynchronous :: exposed(4), mine(8)
  integer :: rank, count, i
  integer(MPI_COUNT_KIND) :: value
  type(MPI_Win) :: win
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  mine = [(10 * rank + i, i = 1, 8)]
  call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
  call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
  call MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 3 + rank)
  call MPIX_Win_get_num_notify(win, 1 - rank, count)
  call expect(count == 4 - rank, 'the number of counters')
  call MPI_Win_lock_all(0, win)
  call MPIX_Rput_notify(mine(1:4:2), 2_MPI_COUNT_KIND, MPI_INTEGER, 1 - rank, 0_MPI_ADDRESS_KIND, 2_MPI_COUNT_KIND, &
                        MPI_INTEGER, 0, win, request)
  call with_module(win%MPI_VAL, 1 - rank, mine(5))
  call MPIX_Put_notify(mine(6), 1, MPI_INTEGER, 1 - rank, 3_MPI_ADDRESS_KIND, 1, MPI_INTEGER, 2, win)
  call with_header(win%MPI_VAL)
  do i = 0, 2
    value = 0
    do while (value == 0)
      call MPIX_Win_reset_notify_value(win, i, value)
    end do
    call expect(value == 1, 'one notification in each counter')
  end do
  call expect(all(exposed == 10 * (1 - rank) + [1, 3, 5, 6]), 'the data')
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Win_unlock_all(win)
  call MPI_Win_free(win)
  call MPI_Finalize()
end program

subroutine with_module(win, target, number)
  use mpi
  implicit none
  integer :: win, target, number, ierror
  call MPIX_Accumulate_notify(number, 1, MPI_INTEGER, target, 2_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_REPLACE, 1, win, ierror)
end subroutine

subroutine with_header(win)
  use expectations
  implicit none
  include 'mpif.h'
  integer :: win, ierror
  integer(MPI_COUNT_KIND) :: value
  call PMPIX_Win_get_notify_value(win, 4, value, ierror)
  call expect(ierror == MPIX_ERR_RMA_NOTIFICATION, 'the error class')
end subroutine
