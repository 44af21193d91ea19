#!/usr/bin/env bash
# oriel-explore --all finds exactly the outcomes that MPI allows, and --replay repeats them.
# seconds: 300
# shellcheck disable=SC2016
. test/launch/common.sh
mpicc -g "$top/test/lab/explored.c" -o explored || exit

# Leaves in 'found' each outcome of a complete search: its ending, unless that is normal, and the ranks' lines.
search() {
    run oriel-explore --all --timeout $((10 * slow)) "$@"
    same "$* $status $err $(sed -n 2p out)" "$* 0  The search is complete."
    found=$(awk -v RS= -F '\n' 'NR > 1 {
        sub(/^[^:]*: (ends normally)?/, "", $1); text = $1
        for (i = 2; i <= NF; i++) if (sub(/^    \[.\] /, "", $i) && $i !~ /^(  #|oriel: )/) text = text (text == "" ? "" : " ") $i
        printf "%s%s", (NR > 2 ? "|" : ""), (text == "" ? "ends" : text) }' out)
}

for source in "$top"/docs/examples/litmus/*.c; do
    name=$(basename "$source" .c) options=(-n 2)
    [[ $name != independent_reads ]] || continue
    [[ $name != separate_model ]] || options+=(--separate)
    mpicc "$source" -o "$name" || exit
    mapfile -t listed < <(sed -nE 's/ \| /|/g; s/^ \* (Outcomes|With [^:]*): ([^*]*[^* ]).*/\2/p' "$source")
    search "${options[@]}" "./$name"
    same "$name $found" "$name ${listed[0]}"
    search "${options[@]}" "./$name" forbid
    same "$name $found" "$name ${listed[1]}"
done

# Orders that cannot differ are not run.
mpicc "$top/docs/examples/litmus/independent_reads.c" -o independent_reads || exit
search -n 4 ./independent_reads
matches "$out" '^16 outcomes in 16 runs'
search -n 4 ./independent_reads forbid
matches "$out" '^15 outcomes in 15 runs'
[[ $found != *'x=1 y=0 y=1 x=0'* ]] || complain 'the readers disagree in spite of their flushes'

unless='deadlocks unless a send is buffered or a call returns early:'
while read -r ranks case variant load_runs expected; do
    search --load-runs "$load_runs" -n "$ranks" ./explored "$case" "$variant"
    same "$case $variant $found" "$case $variant $expected"
done <<EOF
2 counter      0 0 2
2 counter      1 0 1|2
3 lock_order   0 0 0 1 2|0 2 1|1 0 2|1 2 0|2 0 1|2 1 0
2 two_locks    1 0 ends
2 lock_poll    0 0 ends
2 lock_poll    1 0 hangs: rank 0 polls for ever, rank 1 in MPI_Win_free
2 spin_lock    0 0 2
2 queue_lock   0 0 2
2 last_word    1 6 0|1
2 strided      0 0 135 1,6,15
2 late_update  0 0 0|1
2 late_update  1 0 1
2 read_twice   0 0 000|001|011|111
2 two_flags    0 0 0|1
3 fence        0 0 1|2
3 fence        1 0 3
2 lone_fence   0 0 deadlocks: rank 0 in MPI_Win_fence, rank 1 in MPI_Barrier
2 exposure     0 0 1
2 exposure     1 0 1
2 exposure     2 0 early 1|late 1
2 exposure     3 0 $unless rank 0 in MPI_Win_start, rank 1 in MPI_Win_start|1
4 wildcard     0 0 123|132|213|231|312|321
3 wildcard     1 0 12|21
3 wildcard     2 0 12|21
3 wildcard     3 0 12|21
3 overtake     0 0 1|2
3 wrong_match  0 0 $unless rank 0 in MPI_Recv, rank 1 in MPI_Send, rank 2 in MPI_Win_free 2|deadlocks: rank 0 in MPI_Recv, rank 1 in MPI_Win_free, rank 2 in MPI_Win_free 2|1
2 head_to_head 0 0 $unless rank 0 in MPI_Send, rank 1 in MPI_Send|ends
2 head_to_head 1 0 ends
2 test_once    0 0 0|1
2 test_once    1 0 0|1
3 collectives  0 0 3
2 early_root   0 0 $unless rank 0 in MPI_Bcast, rank 1 in MPI_Recv|ends
2 failure      0 0 crashes with signal 6 (ABRT) second|fails with exit status 5 second
2 notified     0 0 2
2 notified     1 0 0|1
2 shared       0 0 0 1|1 0|1 1
2 dynamic      0 0 1 0
2 dynamic      1 0 0 1
2 computes     0 0 0 1|1 0
EOF
matches "$out" 'plain loads were taken not to race with RMA'
search -n 2 ./explored two_locks
matches "$found" "^($unless rank 0 in MPI_Win_(un)?lock, rank 1 in MPI_Win_(un)?lock\|)+deadlocks: rank 0 in MPI_Win_unlock, rank 1 in MPI_Win_unlock\|ends$"
search --pieces 2 -n 2 ./explored last_word
same "$found" '0|1'
matches "$out" 'went round 8 times'
search --pieces 1 -n 2 ./explored last_word
same "$found" 1

search -n 2 ./store_buffering
cp out listed
while read -r key; do
    run oriel-explore --replay "$key" --trace=replayed.json -n 2 ./store_buffering
    same "$status $out" "0 $(grep -A 1 -F -- "--replay $key:" listed | sed 's/.*--replay //')"
    same "$(grep -c '"B".*MPI_Fetch_and_op' replayed.json)" 2
done < <(sed -n 's/.*--replay \([^:]*\):.*/\1/p' listed)

run oriel-explore --all -n 2 ./explored fickle
matches "$status $out" '^3 .*incomplete: the program did not repeat itself'
run oriel-explore --all --budget 1 -n 8 ./explored lock_order
matches "$status $out" '^3 .*incomplete: the time of --budget ran out'
search -n 2 echo plain
same "$found" 'plain plain'
refuses 2 'key that --all has printed' oriel-explore --replay 0-3 -n 2 ./store_buffering
refuses 2 'of another program' oriel-explore --replay 0-3.99 -n 2 ./store_buffering
refuses 2 'at most 16 ranks' oriel-explore --all -n 17 ./store_buffering
refuses 2 'give --trace=t with --replay' oriel-explore --all --trace=t -n 2 ./store_buffering
refuses 2 'use mpiexec --check' oriel-explore --all --check -n 2 ./store_buffering
refuses 2 'is for sampling' oriel-explore --all --seeds 3 -n 2 ./store_buffering
refuses 2 'needs --all' oriel-explore --polls 3 -n 2 ./store_buffering
refuses 127 "cannot run 'absent'" oriel-explore --all -n 2 absent
