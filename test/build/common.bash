# What the tests of the installation share. They run in their own empty directory.
# shellcheck shell=bash
set -euo pipefail
source_tree=$PWD
cd "$TEST_TMP"
cp "$source_tree/test/build/ring.c" ring.c
cp ring.c ring.cpp
cp "$source_tree/test/build/ring.f90" ring.f90
unset LD_LIBRARY_PATH

fail() {
    echo "$*" >&2
    exit 1
}

# Skips the test unless these programs are installed.
require() {
    local program
    for program; do
        command -v "$program" >/dev/null || { echo "$program is not installed" && exit 77; }
    done
}

# expect_output TEXT COMMAND...
expect_output() {
    local output
    output=$("${@:2}") || fail "'${*:2}' failed: $output"
    [[ $output == "$1" ]] || fail "'${*:2}' printed '$output', not '$1'"
}

# expect_refusal PART-OF-THE-MESSAGE COMMAND...
expect_refusal() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "'${*:2}' succeeded"
    [[ $output == *"$1"* ]] || fail "'${*:2}' said '$output', without '$1'"
}

# The command is a build of ring.c, and must run as a job of two ranks.
expect_ring() {
    expect_output 'Oriel: rank 0 of 2 holds 101' mpiexec -n 2 "$@"
}

require_fortran() {
    [[ -e $TEST_PREFIX/include/mpif.h ]] || { echo "Oriel was built without Fortran" && exit 77; }
}
