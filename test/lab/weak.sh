#!/usr/bin/env bash
# Correct programs pass in weak mode, and wrong ones show the surprising outcomes that MPI allows.
# seconds: 300
# repeats tests
. test/launch/common.sh
tests=("$top/test/run" --kinds mpi --without 'beyond the standard' --slow 2 --jobs 1)
"${tests[@]}" --paths node --launcher 'mpiexec --weak=1' mpi/rma/ || complain 'a test fails in weak mode'
"${tests[@]}" --paths mixed --launcher 'mpiexec --weak=4 --separate' mpi/rma/{active,passive,dynamic,transfer,threads} ||
    complain 'a test fails in the separate model'

outcomes() {
    oriel-explore "$@" | sed -n 's/^    \[.\] //p; /such as seed/{/ends normally/!p}' | sort | paste -sd'|'
}

for source in "$top"/docs/examples/litmus/*.c; do
    name=$(basename "$source" .c) options=(-n 2)
    [[ $name != independent_reads ]] || continue
    [[ $name != separate_model ]] || options+=(--separate)
    mpicc "$source" -o "$name" || exit
    mapfile -t listed < <(sed -nE 's/ \| /|/g; s/^ \* (Outcomes|With [^:]*): ([^*]*[^* ]).*/\2/p' "$source")
    shown=$(outcomes "${options[@]}" --seeds 20 "./$name")
    # Which of two ranks comes first is up to the machine, so only the surprising outcome must show.
    matches "$shown" "^${listed[0]%%|*}"
    matches "|$shown" "^(\|(${listed[0]}))+$"
    matches "|$(outcomes "${options[@]}" --seeds 6 "./$name" forbid)" "^(\|(${listed[1]}))+$"
done
matches "$(ORIEL_NODE_SIZE=1 outcomes -n 2 --seeds 8 ./message_passing)" '^data=0'

mpicc "$top/test/lab/explored.c" -o explored || exit
matches "$(outcomes -n 2 --seeds 8 ./explored last_word)" '^0'
matches "$(outcomes -n 2 --seeds 8 ./explored last_word 2)" '^0'
matches "$(ORIEL_NODE_SIZE=1 outcomes -n 2 --seeds 3 ./explored late_update)" '^0'
same "$(outcomes -n 2 --seeds 3 ./explored late_update 1)" 1
same "$(outcomes -n 2 --seeds 4 ./explored strided)" '135 1,6,15'
same "$(outcomes -n 2 --seeds 4 ./explored notified)" 2
matches "$(outcomes -n 2 --seeds 3 ./explored notified 1)" '^0'
matches "$(outcomes -n 2 --seeds 1 --timeout 1 ./explored head_to_head)" hangs

# One origin's choices are all that decides this outcome, so a seed repeats it.
for seed in {1..8}; do
    run mpiexec --weak="$seed" -n 2 ./accumulate_order
    same "$err $out" "mpiexec: weak mode, seed $seed $(mpiexec --weak="$seed" -n 2 ./accumulate_order 2>/dev/null)"
done
