#!/usr/bin/env bash
# The RMA tests on the paths that hardware takes, and on shm. Arguments, if any, name other tests to run.
# seconds: 300
# repeats tests
set -u
# shellcheck source=test/fabric/strict/build
. test/fabric/strict/build || exit
status=0 chosen=("$@")

# run LABEL PATHS SETTINGS TEST...
run() {
    local setting settings=() tests=("${@:4}")
    for setting in $3; do settings+=(--env "$setting"); done
    tests=("${tests[@]/#/test/mpi/rma/}")
    tests=("${tests[@]/rma\/..\//}")
    test/run --kinds mpi --label "$1" --paths "$2" --slow 2 "${settings[@]}" "${chosen[@]:-${tests[@]}}" || status=1
}

basic=(../p2p/partitions notify behind_local_flush transfer accumulate passive_target dynamic random)
export ORIEL_LIBFABRIC=$strict
# Sites with Slingshot export a monitor, which cxi refuses if Oriel turns the cache off.
run cxi mixed 'STRICT_RULES=cxi STRICT_NIC=1 FI_MR_CACHE_MONITOR=memhooks' "${basic[@]}" \
    active_target atomicity threads datatypes handover mechanisms
run ib fabric 'STRICT_RULES=ib STRICT_NIC=1' accumulate random atomicity handover mechanisms
run verbs fabric STRICT_RULES=verbs "${basic[@]}" many_windows memory.c giving_back
unset ORIEL_LIBFABRIC
run direct fabric ORIEL_FABRIC_DIRECT=1 "${basic[@]}" active_target flush_is_remote \
    block_order bystanders fairness footprint late_grants polling_thread wakeups
run shm fabric FI_PROVIDER=shm "${basic[@]}" atomicity
exit $status
