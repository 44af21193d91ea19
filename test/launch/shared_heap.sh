#!/usr/bin/env bash
# mpiexec --shared-heap: the malloc family's large blocks are mapped, and behave as ever.
. test/launch/common.sh
# A sanitizer has an allocator of its own, which must come first.
! grep -qa '__[at]san_init' "$TEST_PREFIX/lib/libmpi_abi.so.1" || exit 77
mpicc -D_GNU_SOURCE -fno-builtin -I"$top" -I"$top/test/mpi" "$top/test/launch/heap_user.c" -o user || exit
ORIEL_CMA=0 prints '' mpiexec --shared-heap -n 2 ./user
ORIEL_SHARED_HEAP=1 prints '' mpiexec -n 2 sh -c './user threaded'
APART=1 prints '' mpiexec --shared-heap "${pretend[@]}" -host one,two ./user
prints '' mpiexec --shared-heap "${pretend[@]}" -host one:2 ./user
prints '' mpiexec --shared-heap -n 1 ./user spawns
run mpiexec -n 2 ./user
matches "$err" 'is not mapped'

# The user's own allocator still serves the rest.
cc -shared -fPIC -x c - -o own.so <<'EOF_C' || exit
#include <unistd.h>
void *__libc_malloc(size_t size);
void *malloc(size_t size)
{
    return size == 65535 && write(1, "own\n", 4) != 4 ? NULL : __libc_malloc(size);
}
EOF_C
prints 'own|own' mpiexec --shared-heap -x LD_PRELOAD="$PWD/own.so" -n 2 ./user
ORIEL_SHARED_HEAP=yes refuses 1 "ORIEL_SHARED_HEAP is 'yes'" mpiexec -n 1 true

[[ -e $TEST_PREFIX/include/mpif.h ]] || exit 0
cat >array.f90 <<'EOF_F'
use mpi
real(8), allocatable :: array(:)
integer :: win, unit, error
integer(MPI_ADDRESS_KIND) :: size, base
call MPI_Init(error)
allocate (array(8192))
call MPI_Win_create(array, 65536_MPI_ADDRESS_KIND, 8, MPI_INFO_NULL, MPI_COMM_WORLD, win, error)
call MPI_Win_shared_query(win, 0, size, unit, base, error)
print '(i0)', size
call MPI_Win_free(win, error)
call MPI_Finalize(error)
deallocate (array)
end
EOF_F
mpifort array.f90 -o array || exit
prints '65536|65536' mpiexec --shared-heap -n 2 ./array
