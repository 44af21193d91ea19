#!/usr/bin/env bash
# The checker says nothing about correct programs, and finds the race in random ones that lack a synchronisation.
# seconds: 300
# repeats tests
. test/launch/common.sh
tests=("$top/test/run" --kinds mpi --launcher 'mpiexec --check' --without 'beyond the standard' --slow 2 --jobs 1)
"${tests[@]}" --paths mixed --cflags --check mpi/rma/ || complain 'a report on an RMA test'
"${tests[@]}" --paths node mpi/core/ mpi/p2p/requests mpi/coll/pending mpi/processes/spawn || complain 'a report on another test'

mpicc -O1 -g -I"$top" "$top"/test/mpi/rma/random*.c -o random -lm && mpicc -I"$top" "$top/test/lab/long_run.c" -o long_run || exit
for seed in {1..20}; do
    ORIEL_NODE_SIZE=$((seed % 10 ? 0 : 2)) run mpiexec --check -n 4 ./random --race --seed "$seed" --programs 1
    same "seed $seed: $status $(grep -c 'data race' err)" "seed $seed: 66 1"
done
prints '' mpiexec --check -n 2 ./long_run
