# shellcheck shell=bash disable=SC2034
# What the launcher's test scripts share. Each runs all of its checks, and fails if any did.
# needs: procps:pgrep
set -u
ulimit -c 0
[[ ${in_allocation:-} ]] || unset "${!SLURM_@}"
unset ORIEL_NODE_SIZE PBS_NODEFILE PE_HOSTFILE OMP_NUM_THREADS PYTHONUNBUFFERED "${!LSB_@}" "${!OMPI_MCA_@}" "${!PRTE_MCA_@}" \
    "${!HYDRA_@}" "${!MPIEXEC_@}" "${!I_MPI_@}" "${!MV2_@}" "${!MVP_@}" "${!UCX_@}"
top=$PWD here=$(hostname) slow=${TEST_SLOW:-1} failures=0
pretend=(--ssh "'$top/test/launch/pretend-ssh'")
export TEST_MARK=$$-$RANDOM
cd "$TEST_TMP" || exit
trap 'exit $((failures || $?))' EXIT

# Compiled once for each installation. It appears by a rename, since scripts run side by side.
need_actor() {
    actor=$TEST_BUILD/test/programs/actor-$(cksum <<<"$TEST_PREFIX" | cut -d' ' -f1)
    [[ $actor -nt $top/test/launch/actor.c ]] && return
    mkdir -p "${actor%/*}"
    mpicc -g -I"$top" "$top/test/launch/actor.c" -o "$actor.$$" && mv "$actor.$$" "$actor" || exit
}

complain() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $1"
    failures=$((failures + 1))
}

same() {
    [[ $1 == "$2" ]] || complain "got '$1', not '$2'"
}

matches() {
    [[ $1 =~ $2 ]] || complain "'$1' does not match '$2'"
}

# Leaves a command's results in status, out and err.
run() {
    timeout -k 1 $((30 * slow)) "$@" >out 2>err
    status=$? out=$(<out) err=$(<err)
}

# prints LINES COMMAND...: it succeeds quietly with those lines, in any order. '|' ends each but the last.
prints() {
    run "${@:2}"
    same "$status $err" '0 '
    same "$(sort -V out | paste -sd'|')" "$1"
}

# refuses STATUS PATTERN COMMAND...: it fails with one line that matches.
refuses() {
    run "${@:3}"
    same "$status $(wc -l <err)" "$1 1"
    matches "$err" "$2"
}

# places 'HOST...' OPTION...: the hosts of the ranks.
places() {
    run mpiexec --dry-run "${@:2}" true
    same "$status $err$(cut -d' ' -f2 out | paste -sd' ')" "0 $1"
}

# binds 'PROCESSORS...' OPTION...: on a made-up machine of 2 packages with 4 cores of 2 threads each.
binds() {
    HWLOC_SYNTHETIC='package:2 core:4 pu:2' run mpiexec --report-bindings "${@:2}" true
    same "$(sort -V err | sed 's/.* //' | paste -sd' ')" "$1"
}

microseconds() {
    echo "${EPOCHREALTIME/[.,]/}"
}

# eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + 30 * slow))
    until "$@"; do
        ((SECONDS < deadline)) || { complain "never true: $*" && return 1; }
        sleep 0.02
    done
}
