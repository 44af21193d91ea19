#!/usr/bin/env bash
# The fabric layer by itself on TCP with and without rxm, on shm and under the strict layer, and its errors for
# unusable providers.
# seconds: 180
set -eu
# shellcheck source=test/fabric/strict/build
. test/fabric/strict/build
make -s -C "$TEST_BUILD" test/unit/fabric
job=(mpiexec -n 4 "$TEST_BUILD/test/unit/fabric")
export ORIEL_NODE_SIZE=1

FI_PROVIDER=tcp FI_TCP_IFACE=other "${job[@]}" tcp
FI_PROVIDER=^cxi,efa,verbs FI_TCP_IFACE=other "${job[@]}" bare
FI_PROVIDER=^cxi,efa,verbs "${job[-1]}" bare
FI_PROVIDER='tcp;ofi_rxm' "${job[@]}" rxm
FI_PROVIDER=shm "${job[@]}" shm
ORIEL_LIBFABRIC=$strict STRICT_RULES=cxi "${job[@]}" cxi
ORIEL_LIBFABRIC=$strict STRICT_RULES=verbs "${job[@]}" verbs
# Enough stopped ranks to fill the queue that all peers share, if each could have its full share.
ORIEL_LIBFABRIC=$strict STRICT_RULES=cxi mpiexec -n 10 "${job[-1]}" cxi

# refused MESSAGE NAME=VALUE...
refused() {
    local output
    if output=$(env "${@:2}" "${job[@]}" tcp 2>&1) || [[ $output != *"$1"* ]]; then
        echo "with ${*:2}, expected a failure that says '$1', and got: $output"
        exit 1
    fi
}
refused 'FI_PROVIDER=nonesuch cannot serve' FI_PROVIDER=nonesuch
refused 'inside a Slurm allocation' -u SLINGSHOT_VNIS ORIEL_LIBFABRIC="$strict" STRICT_RULES=cxi
refused 'none of the providers' FI_PROVIDER=^cxi,efa,verbs,tcp
refused "$TEST_TMP/missing.so cannot be loaded" ORIEL_LIBFABRIC="$TEST_TMP/missing.so"
