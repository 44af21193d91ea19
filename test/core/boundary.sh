#!/usr/bin/env bash
# What is seen from outside a program: the messages of fatal errors, and what a profiling library intercepts.
set -u
status=0

check() {
    if "${@:2}"; then
        echo "PASS: $1"
    else
        echo "FAIL: $1"
        cat "$TEST_TMP/output"
        status=1
    fi
}

# The job ends with that status, and one message.
# shellcheck disable=SC2317 # called through check
ends_with() {
    mpiexec -n "$1" "$TEST_TMP/misuse" "$2" >"$TEST_TMP/output" 2>&1
    [[ $? == "$3" && $(grep -cF "$4" "$TEST_TMP/output") == 1 ]]
}

mpicc -o "$TEST_TMP/misuse" test/core/misuse.c || exit 1
check "a call before MPI_Init" ends_with 1 early 5 "MPI_COMM_WORLD does not exist before MPI_Init"
check "a call after MPI_Finalize" ends_with 1 late 5 "MPI_COMM_WORLD does not exist after MPI_Finalize"
check "a communicator after MPI_Finalize" ends_with 1 leftover 5 "MPI_Finalize has been called"
check "a second MPI_Init" ends_with 2 twice 16 "MPI_Init has been called already"
check "an error on all ranks" ends_with 3 color 13 "MPI_Comm_split: invalid argument (MPI_ERR_ARG): the color -5"
check "the program's own error" ends_with 2 own 1 "MPI_Comm_call_errhandler: the %s teapot is empty"

mpicc -I. -o "$TEST_TMP/sessions" test/mpi/core/sessions.c || exit 1
check "a session around MPI_Init and MPI_Finalize" mpiexec -n 2 "$TEST_TMP/sessions" around

# A wrapper for every function that returns an error code, each printing its name.
{
    echo '#include <mpi.h>'
    echo '#include <stdio.h>'
    sed -nE '/\.\.\./d; s/^int (MPI_\w+)\((.*)\);$/\1 \2/p' include/mpi.h | while read -r name parameters; do
        echo "int $name($parameters) { puts(\"$name\"); return P$name(@$parameters@); }"
    done | sed -E 's/@void@//; :a; s/@[^,@]*[ *](\w+)(\[[0-9]*\])*(, |@)/\1\3@/; s/@@//; ta'
} >"$TEST_TMP/profiler.c"
mpicc -shared -fPIC -o "$TEST_TMP/libprofiler.so" "$TEST_TMP/profiler.c" || exit 1
mpicc -o "$TEST_TMP/profiled" test/core/profiled.c -L"$TEST_TMP" -Wl,-rpath,"$TEST_TMP" -lprofiler || exit 1
mpiexec -n 2 "$TEST_TMP/profiled" | sort >"$TEST_TMP/output"
check "a profiler sees each call once, and none of the library's" \
    diff "$TEST_TMP/output" <(grep -oE 'MPI_\w+\(' test/core/profiled.c | tr -d '(' | sed p | sort)
exit "$status"
