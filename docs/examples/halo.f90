! Heat spreads over a plate whose rows are shared out among the ranks. In each step a rank puts its first and last
! row into its neighbours' halos. A row is an array section with gaps, and goes to MPI_Put as it is.
program halo
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use mpi_f08
  implicit none
  integer, parameter :: rows = 8, columns = 16, steps = 100
  real(8), pointer, asynchronous :: plate(:, :)
  real(8) :: own(rows, columns), heat, hottest
  type(c_ptr) :: memory
  type(MPI_Datatype) :: row
  type(MPI_Win) :: win
  integer :: rank, ranks, above, below, step

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  above = modulo(rank - 1, ranks)
  below = modulo(rank + 1, ranks)

  ! Rows 0 and rows + 1 are the halos.
  call MPI_Win_allocate(8_MPI_ADDRESS_KIND * (rows + 2) * columns, 8, MPI_INFO_NULL, MPI_COMM_WORLD, memory, win)
  call c_f_pointer(memory, plate, [rows + 2, columns])
  plate(0:, 1:) => plate
  plate = 0
  if (rank == 0) plate(1, 1) = 1000
  call MPI_Type_vector(columns, 1, rows + 2, MPI_REAL8, row)
  call MPI_Type_commit(row)

  do step = 1, steps
    call MPI_Win_fence(MPI_MODE_NOPRECEDE, win)
    call MPI_Put(plate(1, :), columns, MPI_REAL8, above, rows + 1_MPI_ADDRESS_KIND, 1, row, win)
    call MPI_Put(plate(rows, :), columns, MPI_REAL8, below, 0_MPI_ADDRESS_KIND, 1, row, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    own = plate(1:rows, :)
    plate(1:rows, :) = (own + plate(:rows - 1, :) + plate(2:, :) + cshift(own, 1, 2) + cshift(own, -1, 2)) / 5
  end do

  call MPI_Reduce(sum(plate(1:rows, :)), heat, 1, MPI_REAL8, MPI_SUM, 0, MPI_COMM_WORLD)
  call MPI_Reduce(maxval(plate(1:rows, :)), hottest, 1, MPI_REAL8, MPI_MAX, 0, MPI_COMM_WORLD)
  if (rank == 0) print '(a,f0.3,a,f0.3)', 'heat ', heat, ', at most ', hottest
  call MPI_Type_free(row)
  call MPI_Win_free(win)
  call MPI_Finalize()
end program
