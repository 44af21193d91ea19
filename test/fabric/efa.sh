#!/usr/bin/env bash
# libfabric's efa provider on the stand-in device: the fabric layer by itself, and some RMA tests.
# EFA_TESTS names other tests, and EFA_GENERATIONS the devices for them. So all RMA tests on another
# libfabric are:   EFA_TESTS=rma/ ORIEL_LIBFABRIC=PATH tools/dev test --slow 10 fabric/efa.sh
# needs: libibverbs-dev:libibverbs.pc
# seconds: 180
# repeats tests
set -eu
# shellcheck source=test/fabric/efa/build
. test/fabric/efa/build
make -s -C "$TEST_BUILD" test/unit/fabric
unset FI_PROVIDER
export EFA_SEED=${EFA_SEED:-1} EFA_REPORT=$TEST_TMP/report
# Oriel overrules this: with it, efa gets sums within a host wrong, refuses long ones, and makes files.
export FI_EFA_ENABLE_SHM_TRANSFER=1

# layer GENERATION EVENTS [OPTION]...
layer() {
    local events traits=efa
    [[ $2 != *read* ]] || traits=efa-rdma
    : >"$EFA_REPORT"
    EFA_GENERATION=$1 ORIEL_NODE_SIZE=1 mpiexec "${@:3}" -n 4 "${on_efa[@]}" "$TEST_BUILD/test/unit/fabric" $traits
    events=$(sort -u "$EFA_REPORT" | paste -sd' ')
    [[ $events == "$2" ]] || { echo "on generation $1 the device saw '$events', not '$2'" && exit 1; }
}
# Before 1.18 libfabric has no RDMA writes, and reads unasked on later devices at most.
version=$(oriel-info | sed -n 's/^ *libfabric \([0-9.]*\)$/\1/p')
layer 0 overtaking -iface efa_0
case $version in
1.1[56]) FI_EFA_USE_DEVICE_RDMA=1 layer 2 'overtaking read' ;;
1.17) layer 2 'overtaking read' ;;
*)
    layer 1 'overtaking read'
    layer 2 'overtaking read write'
    ;;
esac

# test/run gives its launcher '-n RANKS PROGRAM'.
printf '#!/bin/sh\nexec mpiexec "$%s" "$%s" %s "$%s"\n' 1 2 "${on_efa[*]@Q} FI_PROVIDER=efa" 3 >"$TEST_TMP/launch"
chmod +x "$TEST_TMP/launch"
status=0

# run GENERATION PATHS TEST...
run() {
    test/run --kinds mpi --label "efa $1" --paths "$2" --slow $((2 * TEST_SLOW)) --env EFA_GENERATION="$1" \
        --launcher "${TEST_TMP@Q}/launch" "${@:3}" || status=1
}
if [[ ${EFA_TESTS:-} ]]; then
    read -ra tests <<<"$EFA_TESTS"
    for generation in ${EFA_GENERATIONS:-0 2}; do run "$generation" fabric,mixed "${tests[@]}"; done
else
    run 0 fabric rma/{transfer,accumulate,atomicity,passive_target,flush_is_remote}.c
    run 2 mixed rma/{transfer,accumulate,active_target,dynamic,random}.c
fi
exit $status
