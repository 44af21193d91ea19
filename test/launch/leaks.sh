#!/usr/bin/env bash
# LeakSanitizer, with no suppressions, reports a program's own leaks and nothing else.
. test/launch/common.sh
unset LSAN_OPTIONS ASAN_OPTIONS

for sanitizer in address leak; do
    mpicc -I"$top" -fsanitize=$sanitizer "$top/test/launch/hello.c" -o hello || exit 77
    # The sanitizers of GCC 12 cannot place their shadow memory under a recent kernel's address randomisation.
    for node_size in 0 1; do
        prints '0/3|1/3|2/3' setarch -R mpiexec -x ORIEL_NODE_SIZE=$node_size -n 3 ./hello
    done
    run setarch -R mpiexec -n 2 ./hello leak
    matches "$(grep 'leak of' err)" '^Direct leak of [0-9]+ byte\(s\) in 9[0-9] object\(s\) allocated from:$'
done
