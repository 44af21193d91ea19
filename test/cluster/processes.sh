#!/usr/bin/env bash
# Spawn and connect between real hosts, over ssh or in an allocation of two tasks on each of h1 and h2.
. test/launch/common.sh
mpicc -I"$top" "$top/test/launch/meeting.c" -o meeting || exit
hosts=(-host 'h1:2,h2:2')
[[ ${in_allocation:-} ]] && hosts=()

# The parent's fabric opens late; then its children's does; then neither's.
prints 'high 0 h1 2|high 1 h2 2|high 2 h2 2|low 0 h1 2' mpiexec "${hosts[@]}" -n 1 ./meeting spawn 3 - 'work part' work part
prints 'high 0 h2 3|high 1 h2 3|low 0 h1 1|low 1 h2 3' mpiexec -host h1:1,h2:1 ./meeting spawn 2 h2 work work
prints 'high 0 h1 1|low 0 h2 2|low 1 h2 2' mpiexec -host h2 -n 2 ./meeting spawn 1 h1 work work
# A grandchild comes back to the first host.
prints 'high 0 h1 1|high 0 h2 1|low 0 h1 1|low 0 h2 1' \
    mpiexec -host h1 -n 1 ./meeting spawn 1 h2 'work spawn 1 h1 work work' work
refuses 137 '^mpiexec: rank 1 of spawned job 1 \(./meeting\) on h2 was killed by signal 9' \
    mpiexec -host h1 -n 1 ./meeting spawn 2 h2 die wait

mpiexec -host h2 -n 2 ./meeting serve port work part >served 2>&1 &
prints 'high 0 h1 2|high 1 h1 2' mpiexec -host h1 -n 2 ./meeting call port work part
wait $!
same "$? $(sort served | paste -sd'|')" '0 low 0 h2 2|low 1 h2 2'

if [[ ${in_allocation:-} ]]; then
    run srun --mpi=pmix -n 1 ./meeting spawn 1 - work
    matches "$status $err" '^[1-9].*MPI_ERR_SPAWN.*by another launcher'
fi
