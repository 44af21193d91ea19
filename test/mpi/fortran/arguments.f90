! Each kind of argument that the mpi module converts: memory, sentinels, arrays of handles, indices, strings, and the
! default integers of MPI-1.
! ranks: 2
! sources: expect.f90
program arguments
  use, intrinsic :: iso_c_binding
  use expectations
  use mpi
  implicit none
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer :: rank, other, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  other = 1 - rank
  call memory()
  call dynamic_window()
  call lists()
  call completions()
  call partitions()
  call strings()
  call old_calls()
  call MPI_Finalize(ierr)

contains

  subroutine memory()
    type(c_ptr) :: pointer
    integer(ak) :: address, value
    integer :: win, stale, i, bytes, untouched(2)
    logical :: found
    stale = MPI_WIN_NULL
    ! Past the point where the handles of freed windows are used again.
    do i = 1, 1100
      call MPI_Win_allocate(24_ak, 8, MPI_INFO_NULL, MPI_COMM_SELF, address, win, ierr)
      call MPI_Win_get_attr(win, MPI_WIN_BASE, value, found, ierr)
      call expect(found .and. value == address .and. win /= stale, 'an integer for the memory')
      stale = win
      call MPI_Win_free(win, ierr)
    end do
    call MPI_Win_allocate_shared(24_ak, 8, MPI_INFO_NULL, MPI_COMM_SELF, pointer, win, ierr)
    call MPI_Win_shared_query(win, 0, value, i, address, ierr)
    call expect(transfer(pointer, address) == address, 'a pointer for the memory')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierr)
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, address, found, ierr)
    call expect(value == 24 .and. address == 8, 'the attributes of a window')
    call MPI_Win_free(win, ierr)

    untouched = 7
    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, ierr)
    call MPI_Bsend(untouched, 2, MPI_INTEGER, other, 0, MPI_COMM_WORLD, ierr)
    call MPI_Recv(untouched, 2, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    call MPI_Buffer_detach(untouched, bytes, ierr)
    call expect(all(untouched == 7), 'a detached buffer')
    call MPI_Sizeof(reshape([(0d0, 0d0)], [1, 1]), bytes, ierr)
    call expect(bytes == 16, 'MPI_Sizeof')
  end subroutine

  subroutine dynamic_window()
    integer :: cells(2), win, absolute
    integer(ak) :: mine(1), theirs, bottom
    cells = [rank + 10, -1]
    call MPI_Get_address(MPI_BOTTOM, bottom, ierr)
    call MPI_Get_address(cells, mine(1), ierr)
    call expect(bottom == 0, 'the address of MPI_BOTTOM')
    call MPI_Sendrecv(mine, 1, MPI_AINT, other, 0, theirs, 1, MPI_AINT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    call MPI_Type_create_hindexed(1, [1], mine, MPI_INTEGER, absolute, ierr)
    call MPI_Type_commit(absolute, ierr)
    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win, ierr)
    call MPI_Win_attach(win, cells, 8_ak, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Put(MPI_BOTTOM, 1, absolute, other, MPI_Aint_add(theirs, 4_ak), 1, MPI_INTEGER, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_F_sync_reg(cells)
    call expect(cells(2) == other + 10, 'a put from MPI_BOTTOM')
    call MPI_Win_free(win, ierr)
    call MPI_Type_free(absolute, ierr)
  end subroutine

  subroutine lists()
    integer :: graph, incoming, outgoing, numbers(2), types(3), no_integers(2), one
    integer(ak) :: addresses(1)
    logical :: weighted
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [other], MPI_UNWEIGHTED, 1, [other], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, ierr)
    call MPI_Dist_graph_neighbors_count(graph, incoming, outgoing, weighted, ierr)
    call expect(.not. weighted, 'MPI_UNWEIGHTED')
    call MPI_Type_create_struct(1, [1], [0_ak], [MPI_INTEGER], one, ierr)
    call MPI_Type_commit(one, ierr)
    call MPI_Neighbor_alltoallw(rank, [1], [0_ak], [one], incoming, [1], [0_ak], [MPI_INTEGER], graph, ierr)
    numbers = [0, 1] + 10 * rank
    call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], numbers, [1, 1], [0, 4], [one, MPI_INTEGER], graph, ierr)
    call expect(incoming == other .and. all(numbers == [0, 10] + rank), 'arrays of datatypes')
    types = -1
    call MPI_Type_get_contents(one, 2, 1, 3, no_integers, addresses, types, ierr)
    call expect(all(types == [MPI_INTEGER, -1, -1]), 'the contents of a datatype')
    call MPI_Type_free(one, ierr)
    call MPI_Comm_free(graph, ierr)
  end subroutine

  subroutine completions()
    integer :: requests(3), indices(3), statuses(MPI_STATUS_SIZE, 3), back(MPI_STATUS_SIZE), done, got
    type(MPI_Status) :: status
    requests = MPI_REQUEST_NULL
    got = -1
    call MPI_Irecv(got, 1, MPI_INTEGER, other, 9, MPI_COMM_WORLD, requests(3), ierr)
    call MPI_Send(rank, 1, MPI_INTEGER, other, 9, MPI_COMM_WORLD, ierr)
    call MPI_Waitsome(3, requests, done, indices, statuses, ierr)
    call expect(done == 1 .and. indices(1) == 3 .and. all(requests == MPI_REQUEST_NULL), 'indices')
    call expect(got == other, 'the compiler must not keep a receive buffer in a register')
    call MPI_Status_f2f08(statuses(:, 1), status, ierr)
    call MPI_Status_f082f(status, back, ierr)
    call expect(status%MPI_TAG == 9 .and. all(back == statuses(:, 1)), 'a status in both forms')
    call MPI_Status_set_error(back, err=MPI_ERR_TAG, ierror=ierr)
    call MPI_Status_get_error(back, err=got, ierror=ierr)
    call expect(got == MPI_ERR_TAG, 'the standard''s keywords')
    call MPI_Waitsome(3, requests, done, indices, MPI_STATUSES_IGNORE, ierr)
    call expect(done == MPI_UNDEFINED .and. indices(1) == 3, 'no active request')
  end subroutine

  subroutine partitions()
    integer :: sent(4), got(4), requests(2)
    sent = rank + [1, 2, 3, 4]
    got = 0
    call MPI_Psend_init(sent, 2, 2_MPI_COUNT_KIND, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1), ierr)
    call MPI_Precv_init(got, 1, 4, MPI_INTEGER, other, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2), ierr)
    call MPI_Startall(2, requests, ierr)
    call MPI_Pready_range(0, 1, requests(1), ierr)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
    call expect(all(got == other + [1, 2, 3, 4]), 'partitions with both kinds of count')
    call MPI_Request_free(requests(1), ierr)
    call MPI_Request_free(requests(2), ierr)
  end subroutine

  subroutine strings()
    character(8) :: text
    integer :: info, length
    logical :: found
    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, 'key', 'abcdef', ierr)
    text = 'as is'
    length = 0
    call MPI_Info_get_string(info, 'key', length, text, found, ierr)
    call expect(found .and. length == 6 .and. text == 'as is', 'the length of a value')
    call MPI_Info_get_string(info, 'other', length, text, found, ierr)
    call expect(.not. found .and. length == 6 .and. text == 'as is', 'a missing key')
    length = 3
    call MPI_Info_get_string(info, ' key', length, text, found, ierr)
    call expect(length == 6 .and. text == 'abc', 'a value cut short')
    call MPI_Info_free(info, ierr)
    call MPI_Comm_set_name(MPI_COMM_SELF, ' me ', ierr)
    call MPI_Comm_get_name(MPI_COMM_SELF, text, length, ierr)
    call expect(text == ' me' .and. length == 3, 'a name keeps leading blanks')
  end subroutine

  subroutine old_calls()
    integer :: cells(8), places(2), datatype, lb, ub, extent, key, twin, value
    logical :: found
    cells = 0
    call MPI_Address(cells(2), places(1), ierr)
    call MPI_Address(cells(7), places(2), ierr)
    call MPI_Type_struct(2, [1, 1], [-4, places(2) - places(1)], [MPI_INTEGER, MPI_UB], datatype, ierr)
    call MPI_Type_lb(datatype, lb, ierr)
    call MPI_Type_ub(datatype, ub, ierr)
    call MPI_Type_extent(datatype, extent, ierr)
    call expect(lb == -4 .and. ub == 20 .and. extent == 24, 'displacements as default integers')
    call MPI_Type_free(datatype, ierr)
    call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, ierr)
    call MPI_Attr_put(MPI_COMM_SELF, key, -3, ierr)
    call MPI_Comm_dup(MPI_COMM_SELF, twin, ierr)
    call MPI_Attr_get(twin, key, value, found, ierr)
    call expect(found .and. value == -3, 'an attribute as a default integer')
    call MPI_Comm_free(twin, ierr)
    call MPI_Keyval_free(key, ierr)
  end subroutine
end program
