#!/usr/bin/env bash
# The checker takes only the order that MPI and C promise, and sees each kind of access.
# seconds: 180
. test/launch/common.sh
source=$top/test/lab/races.c
mpicc --check -O1 -pthread -I"$top" "$source" -o races || exit

# marked LINES: the lines that race, among those that sed selects.
marked() {
    grep -n '' "$source" | sed -n "$1" | grep '/\* races \*/' | cut -d: -f1 | paste -sd' '
}

# names LINES SETTING...
names() {
    run env "${@:2}" mpiexec --check -n 4 ./races wrong
    same "$status $(sed -n 's/^  rank .*races\.c:\([0-9]*\) .*/\1/p' err | sort -nu | paste -sd' ')" "66 $(marked "$1")"
    prints '' env "${@:2}" mpiexec --check -n 4 ./races right
}

names p
names '/A shared window/q; p' ORIEL_NODE_SIZE=1
