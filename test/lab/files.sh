#!/usr/bin/env bash
# The tools neither see nor disturb the window inside a file.
. test/launch/common.sh
mpicc -I"$top" "$top/test/mpi/io/concurrent.c" -o concurrent -pthread || exit
ORIEL_NODE_SIZE=2 prints '' mpiexec --check --trace=trace.json -n 3 ./concurrent
! grep -E 'MPI_(Win|Put|Get|Fetch)|"(lock|put|get)' trace.json || complain 'the trace shows the window of a file'
run mpiexec --weak=1 --separate -n 3 ./concurrent
same "$status $err" '0 mpiexec: weak mode, seed 1'
