#!/usr/bin/env bash
# The choice among adapters, and the line that says why a job runs over TCP. The hosts are this machine under
# several names, and their adapters are made of a sysfs tree and pretend_adapters.c.
# needs: util-linux:taskset python3:python3
# seconds: 120
set -eu
# shellcheck source=test/fabric/sysfs
. test/fabric/sysfs
read -ra fabric_flags < <(pkg-config --cflags libfabric)
cc -D_GNU_SOURCE -shared -fPIC -Wl,-Bsymbolic "${fabric_flags[@]}" test/fabric/pretend_adapters.c -o "$TEST_TMP/pretend.so"
mpicc -x c - -o "$TEST_TMP/start" <<<'#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }'
launch=(mpiexec --ssh "'$PWD/test/launch/pretend-ssh'" --bind-to none)
unset ORIEL_NODE_SIZE "${!FI_@}" "${!SLURM_@}"
export ORIEL_LIBFABRIC=$TEST_TMP/pretend.so FI_TCP_IFACE=lo TEST_MARK=adapters
cd "$TEST_TMP"

# Each kind of host is a directory: its sysfs, and a program that starts a rank with its providers.
# host KIND PRETEND [CLASS NAME DRIVER PCI-ADDRESS [INTERFACE]]
host() {
    mkdir "$1"
    (($# == 2)) || add_adapter "$PWD/$1" "${@:3}"
    printf '#!/bin/sh\nSYSFS_PATH=%q PRETEND=%q exec %q\n' "$PWD/$1" "$2" "$PWD/start" >"$1/rank"
    chmod +x "$1/rank"
}
host plain ''
host efa efa/rdmap16s27-rdm/lo infiniband rdmap16s27 efa 0000:10:1b.0
host cxi cxi/cxi0/lo cxi cxi0 cxi_core 0000:41:00.0 hsn0
host ib 'verbs;ofi_rxm/mlx5_0/lo' infiniband mlx5_0 mlx5_core 0000:3b:00.0
host no_ip verbs/mlx5_0/ infiniband mlx5_0 mlx5_core 0000:3b:00.0
host no_provider '' infiniband efa_0 efa 0000:00:06.0
host omni 'verbs/hfi1_0/ opx/hfi1_0/lo' infiniband hfi1_0 hfi1 0000:3b:00.0
host down verbs/mlx5_0/ infiniband mlx5_0 mlx5_core 0000:3b:00.0
echo '1: DOWN' >down/class/infiniband/mlx5_0/ports/1/state

# job KINDS [OPTION]...: one host of each kind. Sets chosen and said, from the job's output and its errors.
job() {
    local kind number=0 parts=()
    for kind in $1; do parts+=(: -host "h$((number++))" -n 1 "$PWD/$kind/rank"); done
    run "${@:2}" "${parts[@]:1}"
}

run() {
    chosen=$("${launch[@]}" "$@" 2>errors | sort -n | cut -d: -f2 | paste -sd' ')
    said=$(grep -v '^Welcome' errors || true)
}

# expect CHOSEN [SAID]: patterns. At most one line is said.
expect() {
    # shellcheck disable=SC2053
    [[ $chosen == $1 && $said == ${2:-} && $said != *$'\n'* ]] && return
    echo "line ${BASH_LINENO[0]}: expected '$1' and '${2:-}', and got '$chosen' and '$said'"
    status=1
}
status=0 tcp='@(tcp|net)*/lo'
shopt -s extglob

# Names.
for name in rdmap16s27 rdmap16s27:1 eth9,rdmap16s27-rdm; do
    job 'efa efa' -iface $name && expect 'efa/rdmap16s27-rdm efa/rdmap16s27-rdm'
done
for name in cxi0 hsn0 ^eth9,docker0; do job 'cxi cxi' -iface $name && expect 'cxi/cxi0 cxi/cxi0'; done
for name in mlx5_0 mlx5_0:1 lo 127.0.0.0/8; do job 'ib ib' -iface $name && expect 'verbs*/mlx5_0 verbs*/mlx5_0'; done
mkdir -p ib/class/net/lo && echo 1 >ib/class/net/lo/dev_port
job 'ib ib' -iface mlx5_0:2 && expect 'verbs*/mlx5_0 verbs*/mlx5_0'
job 'ib ib' -iface mlx5_0:1,eth9 && expect '' '*no provider has an address on interface mlx5_0:1*'
job 'plain plain' --mca btl_tcp_if_include eth9 && said=${said%%$'\n'*} &&
    expect "$tcp $tcp" '*--mca btl_tcp_if_include eth9 is ignored*-iface*'

# Never slow in silence.
job 'plain plain' && expect "$tcp $tcp"
job 'efa plain plain efa' && expect "$tcp $tcp $tcp $tcp" '*rank 1 *over TCP*rank 0 has efa on rdmap16s27*'
job 'ib efa' && expect "$tcp $tcp" '*rank 1 *over TCP*rank 0 has verbs*'
job 'efa efa' -iface lo && expect "$tcp $tcp" '*rank 0 *over TCP*-iface lo leaves it out*-iface rdmap16s27*'
job 'ib no_ip no_ip' && expect "$tcp $tcp $tcp" '*rank 1 *over TCP and not on mlx5_0*no IP address*IPoIB*'
job 'no_provider efa' && expect "$tcp $tcp" '*rank 0 *not on efa_0*no provider efa*ORIEL_LIBFABRIC*'
job 'down down' && expect "$tcp $tcp" '*not on mlx5_0*no port of it is active*'
job 'omni omni' && expect "$tcp $tcp" '*not on hfi1_0*FI_PROVIDER=opx*'
job 'no_ip no_ip' -x FI_PROVIDER=^psm3 && expect "$tcp $tcp" '*no IP address*'
job 'no_ip no_ip' -x FI_PROVIDER=^verbs && expect "$tcp $tcp"
job 'no_ip no_provider' -x FI_PROVIDER=tcp,net && expect "$tcp $tcp"
job 'omni omni' -x FI_PROVIDER=opx,tcp && expect 'opx/hfi1_0 opx/hfi1_0'

# What libfabric finds in its environment.
job 'cxi cxi ib' -x PRETEND_SHOW=FI_MR_CACHE_MAX_COUNT && expect '*= *= *=0' '*over TCP*'
job 'cxi efa' -x PRETEND_SHOW=FI_MR_CACHE_MONITOR && expect '*= *=disabled' '*over TCP*'
job 'ib ib' -x PRETEND_SHOW=FI_MR_CACHE_MAX_COUNT -x FI_MR_CACHE_MONITOR=userfaultfd && expect '*= *='
for variable in FI_OPX_UUID FI_PSM3_UUID; do
    job 'plain plain' -x PRETEND_SHOW=$variable
    uuid=${chosen##*=} shape='^[0-9a-f]{32}$'
    [[ $variable == FI_OPX_UUID ]] || shape='^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$'
    [[ $uuid =~ $shape ]] || { echo "$variable is '$uuid'" && status=1; }
    expect "*=$uuid *=$uuid"
done
job 'plain plain' -x PRETEND_SHOW=FI_PSM3_UUID && expect "!(*$uuid*)"

# Nearness: two packages of one processor, each with two adapters. Names and packages are in opposite orders.
read -r near far _ < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
[[ $far ]] && ((far < 32)) || exit $status
host four 'cxi/cxi0/lo cxi/cxi1/lo cxi/cxi2/lo cxi/cxi3/lo'
for i in 0 1 2 3; do add_adapter "$PWD/four" cxi cxi$i cxi_core 0000:0$i:00.0; done

# sets CPU-MASK NODE-MASK
sets() {
    printf 'cpuset="0x%08x" complete_cpuset="0x%08x" nodeset="0x%08x" complete_nodeset="0x%08x"' "$1" "$1" "$2" "$2"
}
# package INDEX PROCESSOR BUS...
package() {
    local bus own
    own=$(sets $((1 << $2)) $((1 << $1)))
    echo "<object type=\"Package\" os_index=\"$1\" $own><object type=\"NUMANode\" os_index=\"$1\" $own/>"
    echo "<object type=\"PU\" os_index=\"$2\" $own/>"
    for bus in "${@:3}"; do
        echo "<object type=\"PCIDev\" pci_busid=\"0000:$bus:00.0\" pci_type=\"0200 [17db:0501] [0000:0000] 02\"/>"
    done
    echo '</object>'
}
cat >machine.xml <<END
<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" $(sets $((1 << near | 1 << far)) 3)
    allowed_cpuset="0xffffffff" allowed_nodeset="0x00000003">
$(package 0 "$near" 02 03)
$(package 1 "$far" 00 01)
</object>
</topology>
END

# bound PROCESSORS...: a rank on each, beside a host with one adapter.
bound() {
    local processors parts=()
    for processors; do
        parts+=(-host h0 -n 1 env HWLOC_XMLFILE="$PWD/machine.xml" taskset -c "$processors" "$PWD/four/rank" :)
    done
    run "${parts[@]}" -host h1 -n 1 "$PWD/cxi/rank"
    chosen=${chosen//cxi\//}
}
bound "$near" "$far" "$near" "$far" "$near" && expect 'cxi2 cxi0 cxi3 cxi1 cxi2 cxi0'
bound "$far" "$near,$far" "$near,$far" "$near,$far" && expect 'cxi0 cxi1 cxi2 cxi3 cxi0'
run -host h0:3 -n 3 -x ORIEL_NODE_SIZE=2 env HWLOC_XMLFILE="$PWD/machine.xml" taskset -c "$near" "$PWD/four/rank"
expect 'cxi/cxi2 cxi/cxi3 cxi/cxi2'
exit $status
