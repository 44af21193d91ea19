#!/usr/bin/env bash
# Jobs over a real sshd: large ones, unreachable hosts, and the ports that a job opens.
. test/launch/common.sh
need_actor

run mpiexec -host 'h[1-8]' -ppn 8 "$actor" ring
same "$status $err $(grep -c '/64 program 0 node of 8$' out)" '0  64'
run mpiexec -n 128 "$actor" ring
same "$status $err $(grep -c '/128 program 0 node of 128$' out)" '0  128'

# An address on the cluster's network that no host has.
refuses 1 '^mpiexec: rank 1 on 10.77.0.99: cannot reach the host: ssh .*No route to host' \
    mpiexec -host h1,10.77.0.99 "$actor" ring

prints 'h1 127.0.0.1|h2 127.0.0.1' mpiexec -host h1,h2 sh -c \
    "ss -Hltunp | awk -v host=\$(hostname) '/\"mpiexec\"/ { sub(/:[0-9]+\$/, \"\", \$5); print host, \$5 }'"

run mpiexec -host 'h[1-3]' -ppn 2 oriel-info --selftest
matches "$status $err $out" '^0  .*h3: 2 ranks from 4, adapter eth0.* 6 of 6 .* 36 of 36 .*PASSED'
