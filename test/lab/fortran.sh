#!/usr/bin/env bash
# The Fortran example is right on each path and under the lab's tools, and the checker names Fortran's lines.
. test/launch/common.sh
[[ -e $TEST_PREFIX/include/mpif.h ]] || exit 77
source=$top/docs/examples/halo.f90 answer='heat 1000.000, at most 4.299'
mpifort --check -O2 -Wall -Werror "$source" -o halo || exit
for size in 0 1 2; do ORIEL_NODE_SIZE=$size prints "$answer" mpiexec -n 3 ./halo; done
prints "$answer" mpiexec --check -n 3 ./halo
run mpiexec --weak=1 -n 3 ./halo
same "$status $out" "0 $answer"

# The plate is changed before the fence that ends the puts.
sed '/MPI_MODE_NOSUCCEED/{h;d}; /cshift/G; s/steps = 100/steps = 1/' "$source" >early.f90
mpifort --check early.f90 -o early || exit
run mpiexec --check -n 3 ./early
same "$status" 66
matches "$err" "MPI_Put at [^ ]*early.f90:$(grep -n -m1 'call MPI_Put' early.f90 | cut -d: -f1)\b"
matches "$err" "a store at [^ ]*early.f90:$(grep -n cshift early.f90 | cut -d: -f1)\b"
