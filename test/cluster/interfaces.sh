#!/usr/bin/env bash
# The choice of an interface, on hosts with misleading ones. It makes namespaces of its own, and needs root.
#
#   all      docker0  172.17.0.1 on every host
#            vpn0     one subnet that looks shared and sorts first, and loses every packet
#   a, b     eth0     10.77.0.0/24, and eth1, 10.88.0.0/24
#   a, six   eth6     IPv6 alone
#   far      nothing else
set -eu
(($$ == 1)) || exec unshare -n -u -m -p -f --kill-child --mount-proc "$0"
mount -t tmpfs tmpfs /mnt
mpicc test/cluster/show_address.c -o /mnt/show_address
cat >/mnt/enter <<'END'
#!/bin/sh
[ "$1" != -- ] || shift
host=$1
shift
exec nsenter --net="/mnt/$host.net" --uts="/mnt/$host.uts" sh -c "$*"
END
chmod +x /mnt/enter

number=0
for host in a b six far; do
    touch /mnt/$host.{net,uts}
    unshare --net=/mnt/$host.net --uts=/mnt/$host.uts sh -ec "hostname $host; ip link set lo up
        ip link add docker0 up type veth peer name guest; ip link set guest up
        ip address add 172.17.0.1/16 dev docker0
        ip link add vpn0 up arp off type veth peer name void; ip link set void up
        ip address add 10.8.0.$((++number))/24 dev vpn0"
done

# join HOST ADDRESS HOST ADDRESS INTERFACE
join() {
    /mnt/enter "$1" "ip link add $5 up type veth peer name $5 netns /mnt/$3.net; ip address add $2 dev $5"
    /mnt/enter "$3" "ip link set $5 up; ip address add $4 dev $5"
}
join a 10.77.0.1/24 b 10.77.0.2/24 eth0
join a 10.88.0.1/24 b 10.88.0.2/24 eth1
join a 'fd77::1/64 nodad' six 'fd77::3/64 nodad' eth6
until /mnt/enter a ip link show eth6 | grep -q 'state UP'; do sleep 0.1; done

# expect PATTERN SECONDS ARGUMENT...: of the job's sorted output, in one line.
expect() {
    local output
    output=$(timeout "$(($2 * ${TEST_SLOW:-1}))" nsenter --net=/mnt/a.net --uts=/mnt/a.uts \
        mpiexec --ssh /mnt/enter "${@:3}" /mnt/show_address 2>&1 | sort | paste -sd' ')
    # shellcheck disable=SC2053
    [[ $output == $1 ]] || { echo "mpiexec ${*:3}: expected '$1', got '$output'" && return 1; }
}

expect '*a transfer to rank * no connection within 20 s*' 40 -host a,b -n 2 -iface vpn0 &
expect '10.77.0.1 10.77.0.1 10.77.0.2 10.77.0.2' 10 -host a:2,b:2 -n 4
expect '10.77.0.1 10.77.0.1 10.77.0.2' 10 -host a:2,b -n 3 -x ORIEL_NODE_SIZE=1
expect '10.88.0.1 10.88.0.2' 10 -host a,b -n 2 -iface eth1
expect '10.88.0.1 10.88.0.2' 10 -host a,b -n 2 --mca btl_tcp_if_include 10.99.0.0/16,10.80.0.0/12
expect '10.88.0.1 10.88.0.2' 10 -host a,b -n 2 --mca btl_tcp_if_exclude lo,eth6,10.77.0.0/24
expect '10.77.0.1 10.88.0.2' 10 -host a -n 1 /mnt/show_address : -host b -n 1 env ORIEL_IFACE=eth1
expect '10.88.0.1 10.88.0.2' 10 -host a,b -n 2 -x FI_TCP_IFACE=eth1
expect '700[01] 700[01]' 10 -host a,b -n 2 -x SHOW_PORT=1 -x FI_TCP_PORT_LOW_RANGE=7000 -x FI_TCP_PORT_HIGH_RANGE=7001
# Only one host offers TCP without rxm.
expect '10.77.0.1 10.77.0.2' 10 -host a -n 1 /mnt/show_address : -host b -n 1 env 'FI_PROVIDER=tcp;ofi_rxm'
expect 'fd77::1 fd77::3' 20 -host a,six -n 2
expect '127.0.0.1 127.0.0.1' 10 -host a:2 -n 2 -x ORIEL_NODE_SIZE=1 -iface eth0
expect '*cannot be reached from the other hosts*vpn0 10.8.0.*-iface' 20 -host a,far -n 2
expect '*no provider has an address on interface eth9*' 10 -host a,b -n 2 -iface eth9
expect '*shm cannot serve a job on several hosts*' 10 -host a,b -n 2 -x FI_PROVIDER=shm

# Pretended adapters on those interfaces. eth2 joins the network of eth0, and eth1 is a rail apart.
join a 10.77.0.11/24 b 10.77.0.12/24 eth2
# shellcheck source=test/fabric/sysfs
. test/fabric/sysfs
read -ra fabric_flags < <(pkg-config --cflags libfabric)
cc -D_GNU_SOURCE -shared -fPIC -Wl,-Bsymbolic "${fabric_flags[@]}" test/fabric/pretend_adapters.c -o /mnt/pretend.so
for i in 0 1 2; do add_adapter /mnt/sys infiniband mlx5_$i mlx5_core ffff:0$i:00.0; done
until /mnt/enter a ip link show eth2 | grep -q 'state UP'; do sleep 0.1; done
export ORIEL_LIBFABRIC=/mnt/pretend.so SYSFS_PATH=/mnt/sys SHOW_NOTHING=1
export PRETEND='verbs;ofi_rxm/mlx5_0/eth0 verbs;ofi_rxm/mlx5_1/eth1 verbs;ofi_rxm/mlx5_2/eth2'
expect '0:*_0 1:*_2 2:*_0 3:*_0 4:*_2' 20 -host a:3,b:2 -n 5
expect '0:*_1 1:*_1 2:*_1' 20 -host a:2,b -n 3 -iface mlx5_1,eth9
PRETEND='verbs;ofi_rxm/mlx5_0/docker0' \
    expect '0:*/eth0 1:*/eth0 oriel: rank 0 on a: the hosts do not all reach each other * -iface' 20 -host a,b -n 2
wait $!
