#!/usr/bin/env bash
# Deadlocks and mismatches under --check, and with no flag the report on a time limit or QUIT and a crash's backtrace.
# seconds: 180
. test/launch/common.sh
source=$top/test/lab/hangs.c
mpicc -g -I"$top" "$source" -o hangs || exit

# expect LABEL STATUS 'CASE...' PATTERN COMMAND...: the jobs mostly sleep, so several run at once.
expect() {
    local line name
    while (($(jobs -rp | wc -l) >= 8)); do wait -n; done
    (
        mkdir "$1" && cd "$1" || exit
        run "${@:5}"
        same "$1 $status" "$1 $2"
        matches "$1 $err" "$4"
        for name in $3; do
            while read -r line; do
                matches "$1 $err" "hangs.c:$line\b"
            done < <(grep -n "; */\*[a-z_ ]* $name [a-z_ ]*\*/" "$source" | cut -d: -f1)
        done
    ) >>complaints &
}

# finds 'CASE...' PATTERN [STATUS]: every other one is run over TCP; with TEST_THOROUGH, each is run both ways.
finds() {
    local size
    turn=$((!${turn:-0}))
    for size in $turn ${TEST_THOROUGH:+$((!turn))}; do
        # shellcheck disable=SC2086
        expect "${1%% *}-$size" "${3:-66}" "$1" "$2" env ORIEL_NODE_SIZE="$size" mpiexec --check -n 3 ../hangs $1
    done
}

expect right-0 0 '' '^right-0 $' mpiexec --check -n 3 ../hangs right
expect right-1 0 '' '^right-1 $' env ORIEL_NODE_SIZE=1 mpiexec --check -n 3 ../hangs right
finds ring 'deadlock: rank 0 waits for 2, which waits for 1, which waits for 0.*ended the job after a deadlock'
finds wrong_tag 'deadlock.*rank 1 to receive its message with tag 7.*with tag 8 .*unreceived: one from rank 0 with tag 7'
finds long_sends 'deadlock.* rank 0 waits for 1, which waits for 0'
finds finalized 'deadlock.*MPI_Finalize at [^ ]* waits for rank 0 to call it'
finds wildcard 'deadlock.*a message from any rank with any tag'
finds wait_any 'deadlock.*from rank 1 .*, or for a message from rank 2'
finds beside_poller 'deadlock: rank 0 waits for 1, which waits for 0'
finds nonblocking 'deadlock.*rank 1 to begin a collective on MPI_COMM_WORLD'
finds crossed_comms 'deadlock.*rank 0 to call it on a communicator of 2'
finds fence 'deadlock.*ranks 0, 2: MPI_Win_fence at [^ ]* waits for rank 1 to call it in window "cells\?\[2J"'
finds start_first 'deadlock.*rank 1 to call MPI_Win_post'
finds wait_first 'deadlock.*rank 1 to call MPI_Win_complete'
finds locks 'deadlock.*an exclusive lock on rank 2 in .*, held by rank 1.*held by rank 0'
finds joined 'deadlock: rank 0 waits for 1, which waits for 0'
finds 'buffered_send buffered_wait' 'relies on buffering.*relies on buffering.*: 2 errors'
finds calls 'mismatch of collective calls'
finds fence_or_free 'mismatch of collective calls'
finds two_groups 'mismatch of collective calls'
finds crossed_order 'deadlock if collectives wait'
finds exposed 'lock on an exposed window'
finds crossed_message 'deadlock if collectives wait'
finds file 'deadlock: rank 0 waits for'
finds roots 'mismatch of roots.*root [01].*root [12]'
finds counts 'mismatch of type signatures.*2 MPI_INT.*1 MPI_INT'
finds 'operations blocks signatures left_out' 'MPI_SUM.*MPI_MAX.*: 8 errors'
finds bad_rank 'MPI_Send: .*rank 3 is not between 0 and 2, at ' 6

hosts=("${pretend[@]}" -host 'localhost:1,far:2')
holder='ranks 1-2: MPI_Win_[a-z]* at [^ ]* waits for an exclusive lock on rank 2 in window "cells\?\[2J", held by rank 0'
# A shell ignores QUIT in what it starts in the background.
# shellcheck disable=SC2016
quit='setsid env --default-signal=QUIT mpiexec "$@" >said & until [[ -s said ]]; do sleep 0.05; done; kill -QUIT -- $target$!; wait $!'
expect timeout 124 fence 'ranks 0, 2: MPI_Win_fence .*rank 1: MPI_Barrier .*time limit' \
    mpiexec --timeout $((2 * slow)) -n 3 ../hangs fence
expect quit 131 '' "$holder.*signal 3" bash -c "$quit" - "${hosts[@]}" ../hangs sleeper
expect group 131 '' "$holder.*signal 3" env target=- bash -c "$quit" - -n 3 ../hangs sleeper
# Where a process may not trace its children, only the waits are told.
if [[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [23] ]]; then
    expect script 131 sleeper 'rank 0: outside MPI, in sleeper at' bash -c "$quit" - -n 3 sh -c '../hangs sleeper; :'
fi
expect overflow 139 overflow 'rank 1 got signal 11 .*#1 descend at .*killed by signal 11' mpiexec -n 3 ../hangs overflow
expect aborts 134 aborts 'rank 1 got signal 6 .* aborts at .* main at .*killed by signal 6' mpiexec "${hosts[@]}" ../hangs aborts
wait
same "$(<complaints)" ''
