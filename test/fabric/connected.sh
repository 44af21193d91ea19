#!/usr/bin/env bash
# The connected endpoints that verbs uses, here over tcp.
# seconds: 180
set -eu
make -s -C "$TEST_BUILD" test/unit/fabric
mpicc -D_GNU_SOURCE -I. test/fabric/connections.c -o "$TEST_TMP/connections"
export ORIEL_NODE_SIZE=1 ORIEL_FABRIC_CONNECTED=1 FI_PROVIDER=^cxi,efa,verbs TMPDIR=$TEST_TMP

mpiexec -n 4 "$TEST_BUILD/test/unit/fabric" connected
"$TEST_BUILD/test/unit/fabric" connected
mpiexec -n 2 "$TEST_TMP/connections" computing

# ends HOW CAUSE
ends() {
    local output host
    host=$(uname -n)
    if output=$(mpiexec -n 2 "$TEST_TMP/connections" "$1" 2>&1) ||
        [[ $output != *"rank "[01]" on $host: the connection to rank "[01]" on $host over "*"failed: $2"* ]]; then
        echo "a $1 connection should end the job and name both hosts, but gave: $output"
        return 1
    fi
}
ends refused 'Connection refused' &
ends lost 'it was lost'
wait $!

test/run --kinds mpi --label connected --paths mixed test/mpi/rma/{transfer,passive_target,random,bystanders,descriptors}.c
