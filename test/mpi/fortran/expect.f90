! What every Fortran test shares. A failed expectation ends the job.
module expectations
  use mpi_f08, only: MPI_Abort, MPI_Comm_rank, MPI_COMM_WORLD
  implicit none
  private
  public :: expect
contains
  subroutine expect(good, what)
    logical, intent(in) :: good
    character(*), intent(in) :: what
    integer :: rank
    if (good) return
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    write (0, '(a,i0,2a)') 'rank ', rank, ': ', what
    call MPI_Abort(MPI_COMM_WORLD, 1)
  end subroutine
end module
