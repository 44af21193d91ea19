! Procedures that MPI calls: any number of operations and error handlers, attributes, generalised requests and data
! representations. Those of mpi_f08 must fit its abstract interfaces.
! ranks: 1
! sources: expect.f90
module procedures
  use, intrinsic :: iso_c_binding
  use expectations
  use mpi_f08
  implicit none
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer(ak), parameter :: large = 2_ak**40
  integer :: heard = 0
  integer(ak) :: deleted = 0
  type(MPI_Comm) :: comm
  type(MPI_Datatype) :: pair
contains
  subroutine add_pairs(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    call expect(datatype == pair, 'the datatype of an operation')
    call c_f_pointer(invec, a, [2 * len])
    call c_f_pointer(inoutvec, b, [2 * len])
    b = a + b
  end subroutine

  subroutine add_many_pairs(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    call add_pairs(invec, inoutvec, int(len), datatype)
  end subroutine

  subroutine hear(object, code)
    type(MPI_Comm) :: object
    integer :: code
    if (object == comm .and. code == MPI_ERR_RANK) heard = heard + 1
  end subroutine

  subroutine add_state(object, keyval, state, value_in, value_out, flag, ierror)
    type(MPI_Comm) :: object
    integer :: keyval, ierror
    integer(ak) :: state, value_in, value_out
    logical :: flag
    value_out = value_in + state
    flag = object == comm .and. keyval /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(object, keyval, value, state, ierror)
    type(MPI_Comm) :: object
    integer :: keyval, ierror
    integer(ak) :: value, state
    if (object /= MPI_COMM_NULL .and. keyval /= MPI_KEYVAL_INVALID) deleted = value - state
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, ierror)
    integer(ak) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine release(state, ierror)
    integer(ak) :: state
    integer :: ierror
    deleted = state
    if (state == 7) state = 8
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(ak) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) heard = int(state)
    ierror = MPI_SUCCESS
  end subroutine

  subroutine add_to_file(user, datatype, count, file, position, state, ierror)
    type(c_ptr), value :: user, file
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(ak) :: state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(user, from, [position + count])
    call c_f_pointer(file, to, [count])
    to = from(position + 1:) + int(state)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER)
  end subroutine

  subroutine measure(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(ak) :: extent, state
    integer :: ierror
    extent = 4
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, datatype == MPI_INTEGER .and. state == 100)
  end subroutine
end module

program callbacks
  use procedures
  implicit none
  integer, parameter :: many = 300
  type(MPI_Op) :: ops(many)
  type(MPI_Errhandler) :: handlers(many)
  type(MPI_Comm) :: twin
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  type(MPI_File) :: file
  integer :: sums(2), i, code, key, plain_key
  integer(ak) :: value
  integer(ak), target :: state
  logical :: found
  character(4096) :: directory

  call MPI_Init()
  ! Slots that have been used before have a generation, which Fortran's integers lack.
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Type_dup(MPI_INTEGER, pair)
  call MPI_Comm_free(comm)
  call MPI_Type_free(pair)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Type_contiguous(2, MPI_INTEGER, pair)
  call MPI_Type_commit(pair)

  sums = 0
  do i = 1, many
    if (i > 1) call MPI_Op_create(add_pairs, .true., ops(i))
    if (i == 1) call MPI_Op_create_c(add_many_pairs, .true., ops(i))
    call MPI_Comm_create_errhandler(hear, handlers(i))
  end do
  do i = 1, many
    call MPI_Reduce_local([1, 2], sums, 1, pair, ops(i))
    call MPI_Comm_set_errhandler(comm, handlers(i))
    call MPI_Send(sums, 1, pair, 99, 0, comm, code)
    call MPI_Op_free(ops(i))
    call MPI_Errhandler_free(handlers(i))
  end do
  call expect(all(sums == [many, 2 * many]) .and. heard == many .and. code == MPI_ERR_RANK, 'operations and handlers')

  call MPI_Comm_create_keyval(add_state, note_deletion, key, large)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, plain_key, 0_ak)
  call MPI_Comm_set_attr(comm, key, -5_ak)
  call MPI_Comm_set_attr(comm, plain_key, -large)
  call MPI_Comm_dup(comm, twin)
  call MPI_Comm_get_attr(twin, key, value, found)
  call expect(found .and. value == large - 5, 'a copied attribute')
  call MPI_Comm_get_attr(twin, plain_key, value, found)
  call expect(found .and. value == -large, 'MPI_COMM_DUP_FN')
  call MPI_Comm_get_attr(twin, MPI_HOST, value, found)
  call expect(found .and. value == MPI_PROC_NULL, 'a predefined attribute')
  call MPI_Comm_free(twin)
  call expect(deleted == -5, 'a deleted attribute')
  call MPI_Comm_free_keyval(key)
  call MPI_Comm_free_keyval(plain_key)

  state = 42
  call MPI_Grequest_start(query, release, cancel, state, request)
  state = 7
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call expect(heard == 42 .and. status%MPI_TAG == 42 .and. deleted == 42, 'a generalised request')
  call expect(state == 7, 'a state that no callback changed')
  call MPI_Grequest_start(query, release, cancel, state, request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call MPI_F_sync_reg(state)
  call expect(state == 8, 'a state that a callback changed')

  call get_environment_variable('TEST_TMP', directory)
  call MPI_Register_datarep('plus 100  ', MPI_CONVERSION_FN_NULL, add_to_file, measure, 100_ak)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
  call MPI_File_open(comm, trim(directory) // '/file   ', MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
  call MPI_File_set_view(file, 0_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'plus 100', MPI_INFO_NULL)
  call MPI_File_write(file, [1, 2], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, sums(2:1:-1), 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call expect(all(sums == [102, 101]), 'a data representation')
  call MPI_File_close(file)

  call MPI_Type_free(pair)
  call MPI_Comm_free(comm)
  call MPI_Finalize()
end program
