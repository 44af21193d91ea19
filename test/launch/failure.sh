#!/usr/bin/env bash
# Each way in which a job can fail: its status, its one message, that it is prompt and leaves nothing.
# With no arguments this runs on one host, and then on two pretend ones. The cluster tests give it real ones:
# 'failure.sh FAR_HOST OPTION...', where the options put rank 3 of 4 on FAR_HOST.
# shellcheck disable=SC2016
# seconds: 120
. test/launch/common.sh
need_actor
mkdir -p files

# The processes of jobs, on any host. mpiexec has the mark, and so has all that inherits its environment.
survivors() {
    grep -lsxz "JOB_MARK=$TEST_MARK" /proc/[0-9]*/environ
}

is_clean() {
    [[ -z $(survivors) ]]
}

start() {
    : >out
    JOB_MARK=$TEST_MARK TMPDIR=$PWD/files mpiexec "${options[@]}" -n 4 "$@" >out 2>err &
    job=$!
}

# Starts a job that runs until it is ended, and learns the processes of rank 3 and its parent.
start_waiting() {
    start "${@:-$actor}" wait
    eventually grep -q ^ready out
    read -r _ victim daemon < <(grep ^ready out)
    since=$(microseconds)
}

# ends STATUS PATTERN
ends() {
    wait "$job" 2>/dev/null
    local ended=$?
    sed -i '/^oriel: rank 3 got signal .* Backtrace:$/d; /^  #[0-9]/d' err
    same "$ended $(wc -l <err)" "$1 $((${#2} > 0))"
    matches "$(<err)" "$2"
    eventually is_clean
    local fault
    fault=$(sed -n 's/^fault at //p' out)
    (($(microseconds) - ${fault:-$since} < 2000000 * slow)) || complain "the job took over 2 s to end"
    same "$(ls -A files)" ''
}

fail_in_every_way() {
    local far=$1
    options=("${@:2}") since=0

    start "$actor" signal 11
    ends 139 "^mpiexec: rank 3 on $far was killed by signal 11 "
    start "$actor" abort 7
    ends 7 "^mpiexec: rank 3 on $far: .*MPI_Abort"
    start "$actor" exit 5
    ends 5 "^mpiexec: rank 3 on $far exited with status 5 without calling MPI_Finalize"
    start "$actor" exit 0
    ends 1 "^mpiexec: rank 3 on $far exited with status 0 without calling MPI_Finalize"
    for code in 0 6; do
        start sh -c '[ "$ORIEL_RANK" = 3 ] || exec "$0" ring; date "+fault at %s%6N"; exit $1' "$actor" $code
        ends $((code ? code : 1)) "^mpiexec: rank 3 on $far exited with status $code before MPI_Init"
    done

    start_waiting
    kill -INT "$job"
    ends 130 '^mpiexec: ended the job on signal 2 '
    # Ranks that ignore SIGTERM, behind a wrapper, with children that have left its session.
    start_waiting sh -c 'trap "" TERM; setsid sleep 100 & "$0" "$1"; :' "$actor"
    kill -TERM "$job"
    ends 143 '^mpiexec: ended the job on signal 15 '
    start_waiting sh -c 'setsid sleep 100 & "$0" "$1"; :' "$actor"
    kill -KILL "$job"
    ends 137 ''
    start_waiting
    kill -KILL "$victim"
    ends 137 "^mpiexec: rank 3 on $far was killed by signal 9 "
    start_waiting
    kill -KILL "$daemon"
    ends 1 "^mpiexec: rank [02] on $far: lost the host: "
    if [[ ${in_allocation:-} ]]; then
        start_waiting
        kill -KILL "$(ps -o ppid= "$daemon" | tr -d ' ')"
        ends 1 "^mpiexec: rank 2 on $far: lost the host: srun .*$far: task 1: Killed"
        start_waiting
        kill -KILL "$(pgrep -P "$job" -x srun)"
        ends 1 "^mpiexec: rank 0 on $here: lost the host: srun was killed by signal 9 "
    elif [[ $far != "$here" ]]; then
        start_waiting
        kill -KILL "$(pgrep -P "$job" -f -- "$far .*--daemon")"
        ends 1 "^mpiexec: rank 2 on $far: lost the host: .* was killed by signal 9 "
    fi

    refuses 127 "^mpiexec: rank [02] on .*: cannot run 'absent': No such file" \
        mpiexec "${options[@]}" -n 4 absent
    refuses 2 "^mpiexec: unknown option '--bogus'" mpiexec "${options[@]}" --bogus "$actor"
    refuses 9 "^mpiexec: rank 3 on $far exited with status 9$" mpiexec "${options[@]}" -n 4 "$actor" late 9
    same "$(grep -c outlived out)" 3
}

if (($#)); then
    fail_in_every_way "$@"
    exit
fi
fail_in_every_way "$here"
fail_in_every_way far "${pretend[@]}" -host localhost:2,far:2

# A host whose daemon stops answering. Once it wakes, it finds itself alone.
options=("${pretend[@]}" -host 'localhost:2,far:2' --host-timeout $((2 * slow)))
start_waiting
kill -STOP "$daemon"
wait "$job"
same "$? $(<err)" "1 mpiexec: rank 2 on far: lost the host: it has been silent for $((2 * slow)) s"
kill -CONT "$daemon"
eventually is_clean

refuses 1 '^mpiexec: rank 1 on unreachable: cannot reach the host: .*No route to host$' \
    mpiexec "${pretend[@]}" -host localhost,unreachable "$actor" ring
refuses 1 "cannot reach the host: cannot run 'absent'" mpiexec --ssh absent -host a,b true
refuses 124 'time limit of 1 s' mpiexec "${pretend[@]}" --timeout 1 -host localhost,stuck sleep 30
refuses 126 "cannot run './out': Permission denied" mpiexec -n 2 ./out
refuses 1 "cannot enter the directory '/absent'" mpiexec -n 2 -wdir /absent true
refuses 1 'rank 1 .*MPI_Abort' mpiexec -n 2 "$actor" abort 256
refuses 1 'rank 1 .*second MPI program' mpiexec -n 2 sh -c '"$0" exit 3; "$0" ring' "$actor"

# Without MPI nobody waits for anybody, so every rank runs to its end.
refuses 3 'rank 0 .* exited with status 3$' mpiexec -n 3 sh -c '[ $ORIEL_RANK = 0 ] && exit 3; sleep 0.2; echo end'
same "$out" $'end\nend'
