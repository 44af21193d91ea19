#!/usr/bin/env bash
# mpiexec --trace writes valid JSON with every epoch, operation and arrow, also on two hosts and after a failure.
# needs: python3:python3
. test/launch/common.sh
command -v python3 >/dev/null || exit 77
mpicc -I"$top" "$top/test/lab/traced.c" -o traced || exit

holds() {
    python3 "$top/test/lab/read_trace.py" "$@" || complain "the trace $1 is wrong"
}

prints '' mpiexec --trace='a trace.json' -n 3 ./traced
holds 'a trace.json' 3 whole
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
refuses 1 'use mpiexec --trace' env ORIEL_TRACE=t.json mpiexec -n 1 ./traced
