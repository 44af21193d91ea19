#!/usr/bin/env bash
# mpiexec --trace writes valid JSON with every epoch, operation, message and arrow, also on two hosts, after a
# failure, and with no launcher's help. A trace of release 0.1 passes the same checks.
# needs: python3:python3
. test/launch/common.sh
command -v python3 >/dev/null || exit 77
mpicc -I"$top" "$top/test/lab/traced.c" -o traced || exit

holds() {
    python3 "$top/test/lab/read_trace.py" "$@" || complain "the trace $1 is wrong"
}

# shows FILE NAME...
shows() {
    python3 "$top/test/lab/read_messages.py" "$@" || complain "the messages in $1 are wrong"
}

prints '' mpiexec --trace='a trace.json' -n 3 ./traced
holds 'a trace.json' 3 whole
shows 'a trace.json' MPI_Barrier MPI_Win_allocate
holds "$top/test/lab/released.json" 1 whole
prints '' mpiexec "${pretend[@]}" -host "$here,other:2" --trace hosts.json --check -n 3 ./traced
holds hosts.json 3 whole
mpiexec --trace=/dev/stdout --weak=1 -n 2 ./traced | cat >piped.json
holds piped.json 2 whole
refuses 5 MPI_Abort mpiexec --trace=abort.json -n 3 ./traced abort
holds abort.json 3 cut
refuses 137 'signal 9' mpiexec --trace=crash.json -n 3 ./traced crash
holds crash.json 3 cut
refuses 1 "cannot write the trace '.*/absent/t.json'" mpiexec --trace=absent/t.json -n 2 ./traced
refuses 1 'No space left' mpiexec --trace=/dev/full -n 2 ./traced

# This is how srun and prterun are given a trace's file.
if command -v prterun >/dev/null; then
    prints '' prterun --allow-run-as-root --map-by :oversubscribe -x ORIEL_TRACE=own.json -n 3 ./traced
    holds own.json 3 whole
fi
echo stale >own.json
ORIEL_TRACE=own.json prints '' mpiexec -n 3 ./traced
holds own.json 3 whole
ORIEL_TRACE=own.json refuses 5 MPI_Abort mpiexec -n 3 ./traced abort
python3 -m json.tool own.json >/dev/null || complain 'an abort leaves no valid file'
ORIEL_TRACE=absent/t.json run mpiexec -n 1 ./traced
matches "$status $err" "^1 .*cannot write the trace 'absent/t.json': No such file"
ORIEL_TRACE=/dev/full run mpiexec -n 1 ./traced
matches "$status $err" '^1 .*cannot write the trace'

mpicc "$top/test/lab/explored.c" -o explored || exit
prints 3 mpiexec --trace=t.json -n 3 ./explored collectives
shows t.json MPI_Comm_dup MPI_Iallreduce MPI_Barrier
run mpiexec --trace=t.json --check -n 3 ./explored wildcard 3
shows t.json MPI_Send MPI_Irecv '1>0' '2>0'
run mpiexec --trace=t.json -n 3 ./explored wildcard 2
shows t.json MPI_Send MPI_Mrecv '1>0' '2>0'
ORIEL_TRACE=t.json prints '' mpiexec -n 2 ./explored head_to_head 1
shows t.json MPI_Sendrecv_replace '0>1' '1>0'
run mpiexec --trace=t.json --weak=1 -n 2 ./explored notified
shows t.json MPIX_Put_notify notified '1>0'
