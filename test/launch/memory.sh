#!/usr/bin/env bash
# Requests for shared memory are held against the host and against control groups of both versions, nested as Slurm
# nests them. The kernel's files are mocks, in a mount namespace of the test's own.
# needs: util-linux:unshare
if [[ ${1:-} != inside ]]; then
    unshare -r -m mount -t tmpfs mock /sys/fs/cgroup || exit 77
    exec unshare -r -m "$0" inside
fi
# shellcheck source=test/launch/common.sh
. test/launch/common.sh
mpicc -I"$top" "$top/test/launch/ask.c" -o ask || exit
mount -t tmpfs mock /sys/fs/cgroup && touch meminfo && mount --bind meminfo /proc/meminfo || exit

# host AVAILABLE SWAP, in MiB like all sizes here
host() {
    printf 'MemTotal: %d kB\nMemAvailable: %d kB\nSwapFree: %d kB\n' $((1 << 26)) $(($1 << 10)) $(($2 << 10)) >meminfo
}

# put FILE SIZE...
put() {
    mkdir -p "${1%/*}"
    for ((i = 1; i < $#; i += 2)); do
        local file=${!i} size=${*:i+1:1}
        [[ $size == max ]] || size=$((size << 20))
        echo "$size" >"$file"
    done
}

# granted COUNTS SIZE [CAUSE]: what 4 ranks get that each ask for so much.
granted() {
    rm -f causes
    # shellcheck disable=SC2016
    prints "$1" mpiexec -n 4 sh -c 'mount --bind groups /proc/$$/cgroup && exec ./ask "$0"' "$2"
    matches "$(<causes)" "${3:-^$}"
}

echo 0::/ >groups
host 400 0
granted '3 0 0' 100 'the host has too little'
host 400 100
granted '4 4 4' 100

host 60000 0
job=/system.slice/slurmstepd.scope/job_7
echo "0::$job/step_0/user/task_0" >groups
job=/sys/fs/cgroup$job
put "$job/step_0/user/task_0/memory.max" max "$job/step_0/memory.max" 9000 "$job/memory.max" 1000 "$job/memory.current" 750
granted '2 0 0' 100 'control group'
printf 'anon 0\nfile %d\nshmem %d\ninactive_file %d\nactive_file %d\n' $((750 << 20)) $((550 << 20)) $((100 << 20)) \
    $((100 << 20)) >"$job/memory.stat"
granted '4 4 4' 100
granted '2 0 0' 200 'control group'
host 60000 1000
granted '4 4 4' 200
put "$job/memory.swap.max" 300 "$job/memory.swap.current" 50
granted '3 0 0' 200 'control group'

job=/slurm/uid_1000/job_7
printf '5:cpu,cpuacct:/elsewhere\n4:memory:%s/step_0/task_0\n0::/\n' $job >groups
job=/sys/fs/cgroup/memory$job
put "$job/step_0/task_0/memory.limit_in_bytes" $(((1 << 43) - 1)) "$job/memory.limit_in_bytes" 1000 \
    "$job/memory.usage_in_bytes" 750 "$job/memory.memsw.limit_in_bytes" 1100 "$job/memory.memsw.usage_in_bytes" 750
granted '3 0 0' 100 'control group'
host 60000 0
printf 'inactive_file 0\ntotal_inactive_file %d\n' $((200 << 20)) >"$job/memory.stat"
granted '2 0 0' 200 'control group'

# A container sees its own group at the root of the mount.
echo 4:memory:/docker/0123abcd >groups
put /sys/fs/cgroup/memory/memory.limit_in_bytes 150
granted '1 0 0' 100 'control group'

refuses 1 'ulimit -f' bash -c 'ulimit -f 20 && exec ./ask 1'
