#!/usr/bin/env bash
# Under a batch system's limits a job runs, or says which limit stops it. It never hangs.
# shellcheck disable=SC2016
. test/launch/common.sh
mpicc -I"$top" "$top/test/launch/hello.c" -o hello || exit
mpicc -I"$top" -DTHREAD_LOCAL_BYTES=20000000 "$top/test/launch/hello.c" -o thread_locals || exit
under=(bash -c 'ulimit $0 && exec "$@"')

# Every thread's stack would be as large as the first limit.
if (ulimit -s 2000000 2>/dev/null); then
    for node_size in 0 1; do
        for program in ./hello ./thread_locals; do
            prints '0/2|1/2' "${under[@]}" '-s 2000000 -v 1500000' mpiexec -x ORIEL_NODE_SIZE=$node_size -n 2 $program
        done
    done
fi

# Where each limit begins to bite depends on the libraries. Under the lowest, mpiexec cannot even be loaded.
for ((kib = 8000; kib <= 100000; kib += 4000)); do
    run "${under[@]}" "-v $kib" mpiexec -n 2 ./hello
    [[ $status != 0 && $status != 124 && $err != *thread* ]] || break
done
matches "$status $err" "^1 .*cannot start a thread; raise 'ulimit -v'"

refuses 1 "too many open files: .*raise 'ulimit -n'" "${under[@]}" '-n 18' mpiexec -n 2 ./hello
# Here the pipes of 8 ranks, or else their connections to PMIx, are too many.
for count in 36 39 42; do
    run "${under[@]}" "-n $count" mpiexec -n 8 ./hello
    matches "$status $err" '^(0 $|(1|126) .*[Tt]oo many open files)'
done
run mpiexec -x ORIEL_NODE_SIZE=1 -x FI_PROVIDER='tcp;ofi_rxm' -n 2 "${under[@]}" '-n 32' ./hello
matches "$err" "warning: 'ulimit -n' is 32"
