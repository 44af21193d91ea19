! The strings of spawn and of names: arrays that end with a blank one, which only the root need give.
! ranks: 2
! sources: expect.f90
program spawn
  use expectations
  use mpi_f08
  implicit none
  character(4096) :: self
  character(MPI_MAX_PORT_NAME) :: port, found
  character(8) :: words(2, 3), word
  type(MPI_Comm) :: parent, children
  integer :: rank, codes(2), i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_parent(parent)
  call get_command_argument(0, self)
  if (parent /= MPI_COMM_NULL) then
    found = ''
    do i = 1, command_argument_count()
      call get_command_argument(i, word)
      found = trim(found) // '[' // trim(word) // ']'
    end do
    call MPI_Send(found, len(found), MPI_CHARACTER, 0, 0, parent)
    call MPI_Comm_disconnect(parent)
  else
    words(1, :) = [' a b    ', '12345678', '        ']
    words(2, :) = ['c       ', '        ', 'unused  ']
    if (rank /= 0) words = 'no end'
    call MPI_Comm_spawn_multiple(2, [self, self], words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, &
                                 children, codes)
    call expect(all(codes == MPI_SUCCESS), 'the codes of the children')
    call hear(['[a b][12345678]', '[c]            '])
    call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
    call hear([' '])
    if (rank == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port)
      call MPI_Publish_name(' service  ', MPI_INFO_NULL, port)
      call MPI_Lookup_name('service', MPI_INFO_NULL, found)
      call expect(found == port .and. port /= '', 'a published port')
      call MPI_Unpublish_name('service', MPI_INFO_NULL, port)
      call MPI_Close_port(port)
    end if
  end if
  call MPI_Finalize()

contains

  subroutine hear(arguments)
    character(*), intent(in) :: arguments(:)
    do i = 1, merge(size(arguments), 0, rank == 0)
      call MPI_Recv(found, len(found), MPI_CHARACTER, i - 1, 0, children, MPI_STATUS_IGNORE)
      call expect(found == arguments(i), 'a child was given ' // trim(found))
    end do
    call MPI_Comm_disconnect(children)
  end subroutine
end program
