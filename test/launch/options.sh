#!/usr/bin/env bash
# The command line, host files and Slurm's variables, seen through where they put the ranks.
# shellcheck disable=SC2016
. test/launch/common.sh

for option in -n -np --np -c; do places "$here $here" $option 2; done
for option in -host -hosts -H --host; do places 'a a b' $option a:2,b; done
for option in -N -ppn -npernode --npernode; do places 'a a b b' $option 2 -host a,b,a; done
places 'a a b b' --map-by=ppr:2:node --host=a,b
places 'a b a b a' -host a,b -n5
places 'a a b a a' -host a:2,b -n 5 --oversubscribe --allow-run-as-root
places 'a b c a b a a b' -host a:3,b:2,c --map-by node -n 8
places 'n08 n09 n10 r1c2 r1c4 r2c2 r2c4' -host 'n[08-10],r[1-2]c[2,4]'
places "$here $here $here 127.0.0.2 me@a fe80::1 fe80::1" -host "localhost,127.0.0.1,$here,127.0.0.2,me@a,[fe80::1]:2"
places 'a b b' -n 1 -host a true : -n 2 -host b
places 'a a b' -hosts a:2,b -n 1 true : -n 2

# Each is the same host file.
while read -r text; do
    printf %b "$text" >hosts
    places 'a a b' -hostfile hosts
done <<'END'
a slots=2 max_slots=4\nb\n
a:2\nb:1\n
a\na\nb
\xef\xbb\xbfa:2\r\nb\r\n
a:2\rb\r
# the rack\n\n\t a\tSLOTS = 2   # two\n \nb  \n\n
a: 2\nidle slots=0\nb max-slots=1
a\nA\nb
END
printf 'a slots=1 max_slots=2\nb slots=2 max_slots=3\n' >hosts
for option in -f -machinefile --hostfile; do places 'a b b a b' $option hosts -n 5; done
places 'b b' -f hosts -host b
HYDRA_HOST_FILE=hosts places 'a b b'
refuses 2 'no room for rank 5' mpiexec -f hosts -n 6 true
refuses 2 '4 ranks do not fit in 3 slots' mpiexec -f hosts --nooversubscribe -n 4 true

while IFS='|' read -r text complaint; do
    printf %b "$text" >hosts
    refuses 2 "^mpiexec: hosts:$complaint" mpiexec -f hosts true
done <<'END'
a\r\n\r\nb slots=two|3: 'two' is not a number
a:-1|1: '-1' is not a number
a:99999999999999999999|1: '9+' is not a number
a 2|1: expected slots=N
a:2 slots=2|1: slots is given twice
a slots=3 max_slots=2|1: slots=3 is more than
a\n-oProxyCommand|2: '-oProxyCommand' is not a host name
me@-oProxyCommand|1: .* is not a host name
a;reboot|1: .*because of its ';'
a\xc2\xa0slots=2|1: .*byte 0xc2
\xff\xfea\0|1: .*UTF-16
# nobody| no host is named
END
refuses 2 "cannot read 'absent'" mpiexec -f absent true
refuses 2 'larger than' mpiexec -f /dev/zero true
refuses 2 'not a host name' mpiexec -host -oProxyCommand true
refuses 2 'more than 65536 hosts' mpiexec -host 'n[1-999999999]' true

slurm=(env SLURM_JOB_ID=1 'SLURM_JOB_NODELIST=n[1-2],gpu' 'SLURM_TASKS_PER_NODE=2(x2),1')
prints '0 n1 x|1 n1 x|2 n2 x|3 n2 x|4 gpu x' "${slurm[@]}" mpiexec --dry-run x
prints "0 $here x|1 n2 x|2 gpu x" "${slurm[@]}" SLURMD_NODENAME=n1 mpiexec --dry-run -ppn 1 x
refuses 2 'SLURM_TASKS_PER_NODE: .* each of 3 hosts' "${slurm[@]}" 'SLURM_TASKS_PER_NODE=2(x4)' mpiexec x

refuses 2 'no program is named' mpiexec -n 2
refuses 2 "no program is named after ':'" mpiexec true :
refuses 2 '-n needs a value' mpiexec -n
for count in 0 -1 2x 99999999999; do refuses 2 '-n takes a whole number' mpiexec -n $count true; done
refuses 2 "unknown option '--time'" mpiexec --time 3 true
refuses 2 'takes none' mpiexec --check=0 true
refuses 2 "does not know 'moon'" mpiexec --bind-to moon true
refuses 0 '--mca btl self is ignored' mpiexec --mca btl self -n 1 true
run mpirun --version
matches "$out" '^mpiexec \(Oriel\) [0-9]+\.[0-9]+\.[0-9]+$'

printf '# two programs\r\n-n 1 echo "a  b"\r\n\r\n-n 2 -env V c printenv V\r\n' >programs
prints 'a  b|c|c' mpiexec -configfile programs
prints '1 2 3 4=4|1 2 5' env A=1 mpiexec -x A -genv B 2 -env C 3 -env D=4=4 -n 1 sh -c 'echo $A $B $C $D' : \
    -x C=5 sh -c 'echo $A $B $C $D'
prints '1 eth7' mpiexec -n 1 --check -iface eth7 sh -c 'echo $ORIEL_CHECK $ORIEL_IFACE'
run mpiexec -n 1 --separate --weak=42 printenv ORIEL_WEAK ORIEL_SEPARATE
same "$err ${out/$'\n'/ }" 'mpiexec: weak mode, seed 42 42 1'
run mpiexec -n 2 --separate printenv ORIEL_WEAK
same "$out" "${err##* }"$'\n'"${err##* }"

binds '0-15' -n 1
binds '0-7 8-15' -n 2
binds '0-1 2-3 4-5 6-7 8-9 10-11 12-13 14-15'
binds '0 1 3 5 7 8 10 12 14' -n 9
binds "$(yes bound | head -17 | paste -sd' ')" -n 17
binds 'bound bound' -n 2 --bind-to none
binds 'bound bound' -n 2 -x OMP_NUM_THREADS=16
binds '0-1 2-3' -n 2 --bind-to core
binds '0 1' -n 2 -bind-to hwthread
binds '0-1 8-9 2-3' -n 3 --map-by socket --bind-to core
binds '0-7 8-15 0-7' -n 3 --map-by SOCKET
binds '0-3 4-7' -n 2 --map-by slot:PE=2
binds '0-3 4-7' -n 2 -bind-to core:2
binds '0-3 4-7 8-11 12-15' --map-by ppr:2:socket:PE=2

# On this machine, within the processors that mpiexec was given.
allowed=(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
all=$("${allowed[@]}") last=${all##*[,-]}
prints "$last|$last" taskset -c "$last" mpiexec -n 2 --bind-to core "${allowed[@]}"
prints "$all" mpiexec -n 1 "${allowed[@]}"
if (($(nproc) > 1)); then
    run mpiexec -n 2 "${allowed[@]}"
    same "$(sort -u out | wc -l)" 2
fi
