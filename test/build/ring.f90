! A ring for other build systems to compile. The tests put the other two bindings in place of this one.
program ring
  use mpi
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: rank, ranks, length, cell, ierror
  call MPI_Init(ierror)
  call MPI_Get_library_version(library, length, ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call MPI_Sendrecv(100 + rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), 0, cell, 1, MPI_INTEGER, &
                    modulo(rank - 1, ranks), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
  if (rank == 0) print '(2a,i0,a,i0)', library(:5), ': rank 0 of ', ranks, ' holds ', cell
  call MPI_Finalize(ierror)
end program
