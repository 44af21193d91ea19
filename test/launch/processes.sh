#!/usr/bin/env bash
# Spawned jobs and separate ones: where they run, what they share, and how they fail and end.
# seconds: 120
. test/launch/common.sh
mpicc -I"$top" "$top/test/launch/meeting.c" -o meeting || exit
export ORIEL_IFACE=lo

is_clean() {
    ! grep -qsxz "JOB_MARK=$TEST_MARK" /proc/[0-9]*/environ
}

# server OPTION...: starts a job beside the next one.
server() {
    rm -f port "$TEST_MARK"
    timeout $((30 * slow)) "$@" >served 2>server_err &
    server=$!
}

# served STATUS PATTERN: how it ended, and its sorted lines and errors.
served() {
    wait "$server"
    matches "$? $(sort served server_err | paste -sd'|')" "^$1 $2\$"
}

# Children take the free slots first. Two jobs on one host share memory, and the fabric opens when it is needed.
prints "high 0 $here 2|high 1 far 2|high 2 far 2|low 0 $here 2" \
    mpiexec "${pretend[@]}" -host localhost:2,far:2 -n 1 ./meeting spawn 3 - 'work part' work part
ORIEL_FABRIC_CONNECTED=1 prints "high 0 other 1|low 0 $here 2|low 1 $here 2" \
    mpiexec "${pretend[@]}" -n 2 ./meeting spawn 1 other work work
prints "[0] low 0 $here 2|[1] high 0 $here 2" mpiexec -prepend-pattern '[%r] ' -n 1 ./meeting spawn 1 localhost work work
# shellcheck disable=SC2016
prints "$(mpiexec echo . | wc -l)" mpiexec -n 1 sh -c 'echo $OMPI_UNIVERSE_SIZE'

# Only the first job is traced, and the two still agree on how to fence.
ORIEL_NODE_SIZE=1 prints "high 0 $here 1|low 0 $here 1" mpiexec --trace=trace.json -n 1 ./meeting spawn 1 - work work

# Neither the parent nor mpiexec keeps a descriptor for a job that has ended.
prints '' bash -c 'ulimit -n 48 && exec mpiexec -n 1 ./meeting many 50'

refuses 137 "^mpiexec: rank 1 of spawned job 1 \(./meeting\) on $here was killed by signal 9" \
    env JOB_MARK="$TEST_MARK" mpiexec -n 2 ./meeting spawn 2 - die wait
refuses 137 "^mpiexec: rank 1 on $here was killed by signal 9" \
    env JOB_MARK="$TEST_MARK" mpiexec -n 2 ./meeting spawn 1 - 'wait' die
eventually is_clean
JOB_MARK=$TEST_MARK mpiexec -n 1 ./meeting spawn 1 - 'work wait' work wait >killed &
eventually grep -q high killed
kill -KILL $!
eventually is_clean
run mpiexec "${pretend[@]}" -n 1 ./meeting spawn 1 unreachable work
matches "$status $err" '^[1-9].*MPI_ERR_SPAWN.*on unreachable: cannot reach the host: .*No route to host'
run mpiexec -nooversubscribe -host localhost:2 -n 1 ./meeting spawn 2 - work
matches "$status $err" '^[1-9].*MPI_ERR_SPAWN.*no free slot for rank 1'
run ./meeting spawn 1 - work
matches "$status $err" '^[1-9].*MPI_ERR_SPAWN.*without a launcher'

# Separate jobs meet by a published name, or by a port's name in a file, which needs no launcher.
server mpiexec -n 2 ./meeting offer "$TEST_MARK" work part
prints "high 0 $here 4|high 1 $here 4" mpiexec -n 2 ./meeting find "$TEST_MARK" work part
served 0 "low 0 $here 4\|low 1 $here 4"
server env FI_TCP_PORT_LOW_RANGE=20000 FI_TCP_PORT_HIGH_RANGE=20999 ./meeting serve port work
ORIEL_NODE_SIZE=1 prints "high 0 $here 1|high 1 $here 1" mpiexec -n 2 ./meeting call port work
served 0 "low 0 $here 1"
matches "$(<port)" '/20[0-9]{3}/'

# A job's death ends one that is connected to it, but not one that has disconnected. That lets go of its memory.
server mpiexec -n 1 ./meeting serve port wait
run mpiexec -n 2 ./meeting call port die
served 1 "mpiexec: rank 0 on $here: rank 1 on $here, of a job that is connected to this one, has ended .*"
server mpiexec -n 1 ./meeting serve port part await next serve next_port work files 2
run mpiexec -n 2 ./meeting call port part die
touch next
prints "high 0 $here 2" ./meeting call next_port work
served 0 "low 0 $here 2"
