#!/usr/bin/env bash
# A put and flush costs at most 100 instructions, beside the 10 or more that pass their arguments, and from Fortran
# at most 60 more. Prints what each binding adds.
# needs: valgrind:valgrind
# seconds: 120
source test/build/common.bash
require_fortran
require valgrind
grep -qx 'CFLAGS = -g -O2' "$TEST_BUILD/Makefile" || { echo "this is not the default optimisation" && exit 77; }

cat >main.c <<'END'
#include <mpi.h>
void loop_mpi(long *, int *), loop_mpi_f08(long *, int *);
__attribute__((noipa)) static void loop_c(long *x, MPI_Win win)
{
    for (int i = 0; i < 100000; i++) {
        MPI_Put(x, 1, MPI_INTEGER8, 0, 0, 1, MPI_INTEGER8, win);
        MPI_Win_flush(0, win);
    }
}
int main(void)
{
    long x = 1, *base;
    MPI_Win win;
    MPI_Init(0, 0);
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_lock_all(0, win);
    loop_c(&x, win);
    loop_mpi(&x, &(int){MPI_Win_c2f(win)});
    loop_mpi_f08(&x, &(int){MPI_Win_c2f(win)});
    MPI_Win_unlock_all(win);
    return MPI_Finalize();
}
END
# loop MODULE WINDOW'S-TYPE LAST-ARGUMENT
loop() {
    cat <<END
subroutine loop_$1(x, win) bind(C)
  use $1
  integer(8) :: x(1, 1)
  $2 :: win
  do i = 1, 100000
    call MPI_Put(x, 1, MPI_INTEGER8, 0, 0_8, 1, MPI_INTEGER8, win$3)
    call MPI_Win_flush(0, win$3)
  end do
end subroutine
END
}
{ loop mpi integer ', ierror' && loop mpi_f08 'type(MPI_Win)' ''; } >loops.f90
mpicc -O2 -c main.c
mpifort -O2 main.o loops.f90 -o loops
valgrind -q --tool=callgrind --callgrind-out-file=count --collect-atstart=no --toggle-collect='loop_*' \
    --dump-after=loop_{c,mpi,mpi_f08} ./loops
awk '/^totals:/ { count[++n] = $2 / 100000 } END {
    printf "C %.0f, mpi +%.0f, mpi_f08 +%.0f\n", count[1], count[2] - count[1], count[3] - count[1]
    exit !(n == 3 && count[1] > 10 && count[1] <= 110 && count[2] - count[1] <= 60 && count[3] - count[1] <= 60) }' count.[123]
