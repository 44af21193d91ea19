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

# Where each limit begins to bite depends on the libraries, so these pass through it.
for ((kib = 12000; kib <= 36000; kib += 4000)); do
    run "${under[@]}" "-v $kib" mpiexec -n 2 ./hello
    ((status != 124)) || complain "a job hangs under 'ulimit -v $kib'"
done
for ((count = 6; count <= 52; count += 2)); do
    run "${under[@]}" "-n $count" mpiexec -n 8 ./hello
    matches "$count: $status $err" '^[0-9]+: (0 $|(1|126) .*[Tt]oo many open files)'
    [[ $err != *loopback* ]] || complain "$err"
done
