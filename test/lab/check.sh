#!/usr/bin/env bash
# mpiexec --check reports each kind of mistake with its lines, and nothing once the mistake is put right.
# seconds: 180
. test/launch/common.sh
source=$top/test/lab/mistakes.c
mpicc -g -fopenmp -I"$top" "$source" -o plain && mpicc --check -O1 -fopenmp -I"$top" "$source" -o instrumented || exit

# finds PROGRAM CASE STATUS PATTERN
finds() {
    local line size
    for size in 0 2; do
        ORIEL_NODE_SIZE=$size run mpiexec --check -n 3 "./$1" "$2" wrong
        same "$2 $status" "$2 $3"
        matches "$err" "$4"
        while read -r line; do
            matches "$2 $err" "mistakes.c:$line\b"
        done < <(grep -n "/\*[a-z_ ]* $2 [a-z_ ]*\*/" "$source" | cut -d: -f1)
        ORIEL_NODE_SIZE=$size run mpiexec --check -n 3 "./$1" "$2" right
        same "$2 $status $err" "$2 0 "
    done
}

finds plain two_puts 66 'data race on bytes 0 to 3 of rank 2, in window "cells\?\[2J".*fix: put an MPI_Win_fence.*: 1 error'
finds plain strides 66 'data race on bytes 56 to 59 of rank 2'
for name in local_flush message partition collective flag unseen_poll shared_lock; do
    finds plain $name 66 'data race.*fix: complete the first with MPI_Win_flush'
done
finds plain changed_buffer 66 'origin buffer changed'
finds plain mixed_types 66 'the same basic type'
finds plain no_precede 66 'false assertion MPI_MODE_NOPRECEDE'
finds plain no_succeed 66 'false assertion MPI_MODE_NOSUCCEED'
finds plain no_put 66 'false assertion MPI_MODE_NOPUT'
finds plain no_check_lock 66 'false assertion MPI_MODE_NOCHECK'
finds plain no_check_start 66 'false assertion MPI_MODE_NOCHECK'
finds plain overlap 66 'overlapping datatype'
finds plain open_epoch 66 'epoch left open'
finds plain open_window 66 'window not freed'
finds plain open_request 66 '1 request left open'
finds plain unfreed_type 0 'warning: .* 1 datatype not freed'
finds plain mutex 0 'warning: lock used as a mutex'
finds instrumented no_store 66 'false assertion MPI_MODE_NOSTORE'
finds instrumented load 66 'data race.*a load at'
finds instrumented locked_poll 66 'data race'
ORIEL_NODE_SIZE=1 prints '' mpiexec --check -n 3 ./instrumented locked_poll right
finds instrumented early_result 66 'until MPI_Wait'
finds instrumented team 66 'synchronise the two threads'
finds instrumented shared_epoch 66 'data race'
finds instrumented constructs 66 'data race'

prints '' mpiexec -n 3 ./instrumented constructs wrong
