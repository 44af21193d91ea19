#!/usr/bin/env bash
# The pipelined stencil of the examples is right in both forms, on each path and in weak mode.
. test/launch/common.sh
mpicc -O2 -Wall -Wextra -Werror "$top/docs/examples/pipeline.c" -o pipeline || exit
for job in '0 -n 1' '0 -n 3' '2 -n 3' '1 -n 2' '0 -n 3 --weak=1'; do
    # shellcheck disable=SC2086 # several words
    ORIEL_NODE_SIZE=${job%% *} run mpiexec ${job#* } ./pipeline 2
    matches "$status $out" '^0 notified +[0-9.]+ us for each sweep: right.flags +[0-9.]+ us for each sweep: right$'
done
run mpiexec -n 2 ./pipeline 0
matches "$status $err" '^2 pipeline: give a number'
