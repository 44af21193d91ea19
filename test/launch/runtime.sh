#!/usr/bin/env bash
# How MPI programs find their job: alone, under mpiexec, under a tool, and under the wrong launcher.
# needs: gdb:gdb
# shellcheck disable=SC2016
. test/launch/common.sh
need_actor

prints '0/1 program 0 node of 1' "$actor" ring
prints '0/3 program 0 node of 3|1/3 program 1 node of 3|2/3 program 1 node of 3' \
    mpiexec -n 1 "$actor" ring : -n 2 "$actor" ring
prints '0/4 program 0 node of 2|1/4 program 0 node of 1|2/4 program 0 node of 2|3/4 program 0 node of 1' \
    mpiexec "${pretend[@]}" -x ORIEL_NODE_SIZE=2 -host a,localhost,a,a "$actor" ring
prints '0/1 program 0 node of 1|0/1 program 0 node of 1' mpiexec -n 2 mpiexec -n 1 "$actor" ring

# A script runs programs in turn.
run mpiexec -n 3 sh -c 'for i in 1 2; do "$0" ring || exit; done' "$actor"
same "$status $err $(wc -l <out)" '0  6'

# A rank runs a serial tool that is linked with MPI, or a job of its own.
mpicc -I"$top" "$top/test/launch/hello.c" -o hello
prints '0/1|0/2|1/2' mpiexec -n 2 ./hello ./hello
prints '0/1|0/2|1/2' mpiexec -n 2 ./hello 'env -u PMIX_NAMESPACE SLURM_STEP_NUM_TASKS=2 ./hello'
prints '0/1|0/1' mpiexec -n 2 env -u PMIX_NAMESPACE ./hello
prints '0/2|0/3|1/2|1/3|2/3' mpiexec -n 2 ./hello 'mpiexec -n 3 ./hello'

read -ra pmix < <(pkg-config --cflags --libs pmix)
cc -D_GNU_SOURCE -I"$top" "$top"/test/launch/client.c "$top"/runtime/{job,runtime,settings,memory}.c "${pmix[@]}" -o client
count=$(nproc) one_core=(taskset -c "$(sed -n 's/^Cpus_allowed_list:.*[^0-9]//p' /proc/self/status)")
prints "oversubscribed 0, bound to $count of $count" ./client
prints "oversubscribed 0, bound to 1 of $count" mpiexec "${pretend[@]}" -host a,b --bind-to hwthread ./client
prints 'oversubscribed 1, bound to 1 of 1' "${one_core[@]}" mpiexec "${pretend[@]}" -host localhost:3,a:2 ./client
((count < 2)) || prints "oversubscribed 0, bound to 1 of $count" mpiexec -n 2 --bind-to hwthread ./client

# Strangers at the PMIx server's port: one silent, one that stops short, one that talks nonsense.
prints '0/2 program 0 node of 2|1/2 program 0 node of 2' mpiexec -n 2 bash -c '
    port=/dev/tcp/127.0.0.1/${PMIX_SERVER_URI41##*:}
    exec 5<>"$port" 6<>"$port" 7<>"$port"
    printf x >&6; printf %0900d 0 >&7
    exec "$0" ring' "$actor"

refuses 1 'without PMIx: use .srun --mpi=pmix' env SLURM_STEP_NUM_TASKS=2 "$actor" ring
refuses 1 "without PMIx: use Oriel's mpiexec" env PMI_SIZE=2 "$actor" ring
prints '0/1 program 0 node of 1' env SLURM_STEP_NUM_TASKS=1 PMI_SIZE=1 "$actor" ring
run mpiexec -n 1 env
mapfile -t stale < <(grep ^PMIX_ out)
run env "${stale[@]}" "$actor" ring
matches "$status $err" '^1 .*cannot reach the launcher'
refuses 1 "ORIEL_NODE_SIZE is 'two'" mpiexec -x ORIEL_NODE_SIZE=two -n 3 "$actor" ring

run mpiexec -n 1 gdb -nx -batch -ex 'break ring' -ex run -ex backtrace -ex delete -ex continue \
    --args "$actor" late 0 : -n 1 "$actor" late 0
matches "$status $out" '^0 .*in main .*0 outlived it.*exited normally'
