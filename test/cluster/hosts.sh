# shellcheck shell=bash
# Builds a cluster on this kernel. The caller's own namespaces are host h1, and all ends when the caller does.
work=/run/oriel commands=0
declare -a holder # a process in each host's namespaces

on() {
    nsenter -t "${holder[$1]}" -n -u -m -i "${@:2}"
}

# Everything is run by an ordinary user, from copies, since the originals may be in a private directory.
as_user() {
    install -d -o tester "$work/tmp/$((++commands))"
    env -i -C $work/source HOME=$work/home TMPDIR=$work/tmp PATH="$work/prefix/bin:$PATH" \
        SLURM_CONF=$work/slurm.conf TEST_PREFIX=$work/prefix TEST_BUILD=$work/build TEST_SLOW="${TEST_SLOW:-1}" \
        TEST_TMP="$work/tmp/$commands" \
        setpriv --reuid tester --regid tester --clear-groups "$@"
}

# await COMMAND...
await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "FAIL: never true: $*" && tail -n 20 $work/*.log && exit 1; }
        sleep 0.05
    done
}

# cover FILE LINE: adds to a system file, for this cluster alone.
cover() {
    printf '%s\n' "$(cat "$1")" "$2" >"$work/${1##*/}"
    mount --bind "$work/${1##*/}" "$1"
}

# make_user SOURCE PREFIX
make_user() {
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -p /run/sshd $work/{source,build,tmp,home/.ssh}
    cp -r "$1/test" $work/source
    cp -a "$2/." $work/prefix
    cover /etc/passwd "tester:*:61234:61234::$work/home:/bin/sh"
    cover /etc/group 'tester:x:61234:'
    ssh-keygen -q -t ed25519 -N '' -f $work/host_key
    ssh-keygen -q -t ed25519 -N '' -f $work/home/.ssh/id_ed25519
    cp $work/home/.ssh/{id_ed25519.pub,authorized_keys}
    echo "* $(<$work/host_key.pub)" >$work/home/.ssh/known_hosts
    printf '%s\n' 'BatchMode yes' 'KexAlgorithms curve25519-sha256' >$work/home/.ssh/config
    printf '%s\n' "HostKey $work/host_key" 'UsePAM no' 'PasswordAuthentication no' 'PidFile none' \
        'AllowUsers tester' >$work/sshd.conf
    chown -R tester: $work/{source,prefix,build,tmp,home}
    cd $work || exit
}

is_apart() {
    [[ $(<"/proc/$1/comm") == sleep ]]
}

# make_hosts COUNT. Each has a container's small /dev/shm, and a container bridge that leads nowhere.
make_hosts() {
    local i
    for ((i = 1; i <= $1; i++)); do echo "10.77.0.$i h$i"; done | cat <(echo 127.0.0.1 localhost) - >$work/hosts
    mount --bind $work/hosts /etc/hosts
    holder[1]=$$
    ip link add eth0 type bridge
    for ((i = 2; i <= $1; i++)); do
        unshare -n -u -m -i sleep infinity &
        holder[i]=$!
        await is_apart $!
        ip link add "to$i" master eth0 up type veth peer name eth0 netns $!
    done
    for ((i = 1; i <= $1; i++)); do
        on "$i" sh -ec "hostname h$i
            mount -t sysfs sysfs /sys; mount -t tmpfs -o size=64m tmpfs /dev/shm; mount -t tmpfs tmpfs /tmp
            ip link set lo up; ip link set eth0 up; ip address add 10.77.0.$i/24 dev eth0
            ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0"
        on "$i" /usr/sbin/sshd -f $work/sshd.conf -E "$work/sshd$i.log" -o "ListenAddress=10.77.0.$i"
    done
    await as_user ssh "h$1" true
}

slurm_is_idle() {
    [[ $(as_user sinfo -h -t idle -o %D) == 2 ]]
}

# On h1 and h2.
start_slurm() {
    export SLURM_CONF=$work/slurm.conf
    mkdir $work/{state,spool.h1,spool.h2}
    echo CgroupPlugin=cgroup/v1 >$work/cgroup.conf
    cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=h1
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool.%n
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
END
    install -m 400 <(head -c 128 /dev/urandom) $work/munge.key
    munged --key-file=$work/munge.key --socket=$work/munge.socket --pid-file=$work/munge.pid \
        --seed-file=$work/munge.seed --log-file=$work/munge.log
    slurmctld -D -c -i &>$work/slurmctld.log &
    on 1 slurmd -D &>$work/slurmd1.log &
    on 2 slurmd -D &>$work/slurmd2.log &
    await slurm_is_idle
}
