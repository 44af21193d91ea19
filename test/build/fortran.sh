#!/usr/bin/env bash
# The Fortran wrappers and library: what they find and refuse, the names that they export, and profiling.
source test/build/common.bash
require_fortran
sed 's/use mpi$/use mpi_f08/' ring.f90 >modern.f90
sed "/use mpi$/d; s/implicit none/&\n  include 'mpif.h'/" ring.f90 >legacy.f90

mpifort -std=f2018 -Wall -Werror modern.f90 -o modern
mpif90 ring.f90 -lmpi_usempif08 -lmpi_mpifh -lmpi -o ring
mpif77 -Wall -Werror legacy.f90 -o legacy
for program in modern ring legacy; do expect_ring ./$program; done
expect_output 'mpifort_abi mpi_abi' mpifort --showme:libs
expect_output "-I$TEST_PREFIX/include" mpifort --showme:compile
for setting in ORIEL_FC OMPI_FC MPICH_FC I_MPI_F90; do expect_output chosen env $setting=chosen mpif90 --showme:command; done
expect_output chosen env MPICH_FC=other MPICH_F77=chosen mpif77 --showme:command
expect_output chosen env OMPI_FC=other mpifort -fc=chosen --showme:command

# Old programs give one routine buffers of several types.
printf '      %s\n' "INCLUDE 'mpif.h'" 'CALL MPI_BCAST('{X,I}', 1, MPI_BYTE, 0, MPI_COMM_WORLD, I)' END >two.f
mpif77 -w -c two.f

# Wide integers are refused, unless the program only starts and ends MPI.
for source in modern ring; do expect_refusal 'take 4-byte integers' mpifort -fdefault-integer-8 -c $source.f90; done
mpifort -fdefault-integer-8 legacy.f90 -o wide
expect_refusal 'take 4-byte integers' mpiexec -n 1 ./wide
sed '/MPI_COMM_WORLD/d; /Sendrecv/d; /print/d' legacy.f90 >start_only.f90
mpifort -fdefault-integer-8 start_only.f90 -o start_only
mpiexec -n 1 ./start_only
mkdir other
zcat "$TEST_PREFIX/include/mpi.mod" | sed "1s/version '[0-9]*'/version '1'/" | gzip >other/mpi.mod
expect_refusal 'different version of GNU Fortran' env -C other mpifort -c ../ring.f90

# Every function has its names in each binding, with their twins.
nm -D --defined-only "$TEST_PREFIX/lib/libmpifort_abi.so.1" | awk '{ print tolower($3) }' | sed 's/ts_\?$/_/' >exported
grep -vE '^#|_function|^-' "$source_tree/mpi/fortran/functions.txt" | awk 'NF {
    name = tolower($1)
    if (name !~ /_c$/) print name "_\np" name "_"
    if (!/!old/) print name "_f08_\np" name "_f08_" }' | sed 's/ts_$/_/' >wanted
(($(wc -l <wanted) > 1500)) || fail "the table was not read"
! grep -vxFf exported wanted || fail "these names are missing"
! readelf -d "$TEST_PREFIX/lib/libmpi_abi.so.1" | grep fort || fail "the C library depends on Fortran"

# A profiler replaces a routine under the standard's name, and reaches Oriel's through its twin.
cat >profiler.f90 <<'END'
subroutine MPI_Comm_size_f08(comm, size, ierror)
  use mpi_f08, only: MPI_Comm, PMPI_Comm_size
  type(MPI_Comm), intent(in) :: comm
  integer, intent(out) :: size
  integer, optional, intent(out) :: ierror
  call PMPI_Comm_size(comm, size, ierror)
  print '(a)', 'seen'
end subroutine
END
mpifort modern.f90 profiler.f90 -o profiled
expect_output $'seen\nOriel: rank 0 of 1 holds 100' mpiexec -n 1 ./profiled

# A configure script links these without the header.
echo 'char MPI_Comm_c2f(void), MPI_Status_f2c(void); int main(void) { return MPI_Comm_c2f() + MPI_Status_f2c(); }' >probe.c
mpicc probe.c -o probe
