#!/usr/bin/env bash
# Where other MPIs' options and variables, and the batch systems, put the ranks, and how they bind them.
# shellcheck disable=SC2016
. test/launch/common.sh

# advises PATTERN COMMAND...: it succeeds with one line that matches.
advises() {
    refuses 0 "$@"
}

printf 'a 2 all.q@a UNDEFINED\r\nb\t1 all.q@b 0,0:0,1\na 1 long.q@a <NULL>\n' >queues
printf 'a\na\nb\n' >hosts
printf 'c\nd\n' >others
PE_HOSTFILE=queues places 'a a b a'
PE_HOSTFILE=queues places 'a b' -ppn 1
PE_HOSTFILE=queues places 'c d' -f others
PE_HOSTFILE=queues places "$here $here" -rmk user -n 2
LSB_MCPU_HOSTS='a 2 b 1 ' LSB_HOSTS=c places 'a a b'
LSB_MCPU_HOSTS=$'a\t2 b 1\r\n' places 'a a b'
LSB_HOSTS='a a b' places 'a a b'
PBS_NODEFILE=others LSB_HOSTS='a a b' places 'a a b' -rmk lsf
for name in LSB_DJOB_HOSTFILE LOADL_HOSTFILE COBALT_NODEFILE I_MPI_HYDRA_HOST_FILE OMPI_MCA_orte_default_hostfile \
    PRTE_MCA_prte_default_hostfile; do
    export "$name=hosts"
    places 'a a b'
    places 'c d' -f others
    unset "$name"
done
OMPI_MCA_orte_default_hostfile=hosts places 'c d' --mca orte_default_hostfile others
PBS_NODEFILE=others OMPI_MCA_orte_default_hostfile=hosts places 'c d'
PBS_NODEFILE=others places 'a a b' --default-hostfile hosts
places 'a b' -hostlist a,b

# A setting that makes no sense stops nothing, and leaves nothing half done.
advises "PE_HOSTFILE is ignored: cannot read 'absent'" env PE_HOSTFILE=absent mpiexec -n 1 true
advises "LSB_MCPU_HOSTS is ignored: .*'' is not a number" env LSB_MCPU_HOSTS='a 2 b' mpiexec -n 1 true
advises 'I_MPI_PERHOST=some is ignored: -ppn takes a whole number' env I_MPI_PERHOST=some mpiexec -n 1 true
advises "ignored: .*'moon'" mpiexec --dry-run -host a:2,b --mca rmaps_base_mapping_policy ppr:1:node:moon true
same "$(cut -d' ' -f2 out | paste -sd' ')" 'a a b'
advises 'rank-by moon is ignored: give slot' mpiexec --rank-by moon -n 1 true
prints '' mpiexec -q --rank-by moon -n 1 true
refuses 2 "cannot read 'absent'" env HYDRA_HOST_FILE=absent mpiexec true

# Nor does one that forbids the job. overruled 'HOST...' PATTERN OPTION...
overruled() {
    advises "$2" mpiexec --dry-run "${@:3}" true
    same "$(cut -d' ' -f2 out | paste -sd' ')" "$1"
}
OMPI_MCA_rmaps_base_no_oversubscribe=1 overruled 'a a' 'subscribe=1 is overruled: 2 ranks do not fit' -host a -n 2
OMPI_MCA_rmaps_base_no_oversubscribe=1 places 'a a' -host a -n 2 --oversubscribe
overruled 'a a' 'overruled: 2 ranks' -host a -n 2 --mca rmaps_base_mapping_policy core:nooversubscribe
overruled "$here" 'overruled: .*name another' -n 1 --mca rmaps_base_no_schedule_local 1
refuses 2 'once this one is left out' mpiexec --nolocal true
printf 'a slots=0\n' >faulty
I_MPI_HYDRA_HOST_FILE=faulty PBS_NODEFILE=others overruled 'c d' 'ignored: the hosts have no slots'
LSB_MCPU_HOSTS='a 0' LSB_HOSTS=b overruled b 'ignored: the hosts have no slots'
printf 'a max_slots=1\nb max_slots=1\n' >faulty
I_MPI_HYDRA_HOST_FILE=faulty overruled 'a b a b' 'overruled: .*max_slots' -n 4
I_MPI_PERHOST=2 overruled 'a b' 'PERHOST=2 is overruled: .*max_slots of a' -f faulty
for text in 'rank 0=a' 'rank 0=a\nrank 1=a\nrank 1=b' 'rank 0=a\nrank 1=+n2'; do
    printf %b "$text" >faulty
    OMPI_MCA_orte_rankfile=faulty overruled 'c d' 'overruled: the rank file' -n 2 -f others
done
printf 'a:2 binding=user:0,1 ifhn=a-ib\nb port=22\n' >faulty
overruled 'a a b' 'ifhn= and port= are ignored: give' -f faulty
overruled "$here $here" 'LIST=1 is ignored: .*--rankfile' \
    -env I_MPI_PIN_PROCESSOR_LIST 0 true : -env I_MPI_PIN_PROCESSOR_LIST 1

I_MPI_PERHOST=$'2\r' places 'a a b b' -hosts a,b
I_MPI_PERHOST=2 places 'a b' -hosts a,b -ppn 1
I_MPI_PERHOST=3 places 'a a b b' -hosts a,b -genv I_MPI_PERHOST 2
OMPI_MCA_rmaps_base_mapping_policy=node places 'a b a' -f hosts
OMPI_MCA_rmaps_base_mapping_policy=ppr:1:node places 'a a b' -f hosts --map-by core
places 'a a b b' -hosts a,b --prtemca rmaps_default_mapping_policy ppr:2:node
places 'a b a a a a b' -host a:4,b --map-by node -n 7
places 'a b c b b' -host a,b:3,c --map-by node
places 'a b a a' -host a:3,b:3 -n 4 --rank-by node
places 'a a b b' -host a:3,b:3 -n 4 --map-by node --rank-by slot
places 'a b a b a a' -hosts a:3,b:3 --rank-by node -host a:2,b:2 true : -n 2
places 'a b a' -hosts a:4,b:4,a --map-by seq
places 'c d' --map-by seq:file=others:oversubscribe
places 'a a' -host localhost,a --nolocal -n 2
HWLOC_SYNTHETIC='package:2 core:4 pu:2' places 'a a b b a' -host a:8,b:8 -n 5 --map-by socket:span
HWLOC_SYNTHETIC='package:2 core:4 pu:2' places 'a a b b a a b b' -host a,b --map-by ppr:2:socket --rank-by span
printf 'a:2 user=me\n' >users
places 'me@a me@a' -f users

printf '\xef\xbb\xbf# ranks\r\nRANK 1 = b\tslot = 0\r\n\r\nrank 0=+n1 slot=1\nrank 2=a\n' >ranks
places 'd b a' --rankfile ranks -f others
places 'd b' --map-by rankfile:file=ranks -hosts c,c,d -n 2
refuses 2 'no line for rank 3' mpiexec -rf ranks -f others -n 4 true
refuses 2 'names host \+n1, but the job.s last is \+n0' mpiexec -rf ranks true
while IFS='|' read -r text complaint; do
    printf %b "$text" >ranks
    refuses 2 "$complaint" mpiexec --rankfile ranks true
done <<'END'
rank 0=a\nrank 0=b|two lines for rank 0
rank 0=a\nrank 2=b|no line for rank 1
a slots=2|ranks:1: expected 'rank N=HOST
\nrank x=a|ranks:2: 'x' is not a rank
rank 0=a slot=3-1|'3-1' is not a list of cores
rank 0=a slot=99999999999999999999|not a list of cores
rank 0=-oProxyCommand slot=0|not a host name
END

printf 'rank %s=localhost slot=%s\n' 2 '0:0,2;1:*' 0 1:0-1 1 '3, 5' >ranks
binds '8-11 6-7,10-11 0-1,4-5,8-15' --rankfile ranks --bind-to core
binds '8-9 3,5 0,2,8-15' --rankfile ranks --use-hwthread-cpus
binds '1,3 0 1,3' -n 3 -bind-to user:1+3,0
I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0 binds 0 -n 1 -bind-to user:0
binds '2-3 4-5 12-13' --cpu-set 1-2,6
binds '2-5 2-5' --cpu-set 1-2 -n 2 --bind-to none
binds '6-7 2-3' --map-by pe-list=3,1:ordered
binds '6-7 2-3' --cpu-list 3,1 --bind-to cpu-list:ordered
binds '0-1 2-3 8-9 10-11' -n 4 --map-by socket --bind-to core --rank-by core
binds '0-7 0-7 8-15' -n 3 --map-by socket --rank-by fill
binds '0-1 8-9 2-3 10-11' --map-by ppr:2:socket --bind-to core --rank-by socket
binds '3 0' -n 2 -binding user:3,0
binds '0-3 8-11' -n 2 --bind-to core --mca rmaps_base_mapping_policy socket:PE=2
I_MPI_PIN_ORDER=scatter binds '0-3 8-11 4-7 12-15' -n 4
binds '0 2 4' -n 3 -bind-to rr
binds '0-3 4-7' -n 2 --cpus-per-rank 2
binds '0-1 2-3' -n 2 --mca hwloc_base_binding_policy core
binds '0-1 2-3' -n 2 -genv I_MPI_PIN_DOMAIN core
while read -r expected settings; do
    read -ra variables <<<"$settings"
    export "${variables[@]}"
    binds "${expected//|/ }" -n 2
    binds '0-1 2-3' -n 2 --map-by core --bind-to core --cpu-set 0-7
    unset "${variables[@]%%=*}"
done <<'END'
bound|bound OMPI_MCA_hwloc_base_binding_policy=none
0-1|8-9 PRTE_MCA_rmaps_default_mapping_policy=package:PE=1
5|2 HYDRA_BINDING=user:5,2
bound|bound I_MPI_PIN=off I_MPI_PIN_DOMAIN=core
0-2|3-5 I_MPI_PIN_DOMAIN=omp:compact OMP_NUM_THREADS=3 I_MPI_PIN_PROCESSOR_LIST=7,8
0-3|4-7 I_MPI_PIN_DOMAIN=4
0-1|8-9 I_MPI_PIN_DOMAIN=core I_MPI_PIN_ORDER=scatter
0,2|4-7 I_MPI_PIN_DOMAIN=[5,0xF0]
6|7 I_MPI_PIN_PROCESSOR_LIST=6-7,1
8-11|12-15 I_MPI_PIN_PROCESSOR_EXCLUDE_LIST=0-7
bound|bound MV2_ENABLE_AFFINITY=0 MV2_CPU_MAPPING=1:2
0,4|9-11 MVP_CPU_MAPPING=0,4:9-11
0-1|8-9 MV2_CPU_BINDING_POLICY=scatter
0-3|4-7 MV2_CPU_BINDING_POLICY=hybrid MV2_THREADS_PER_PROCESS=2
0-7|0-7 MV2_CPU_BINDING_POLICY=bunch MV2_CPU_BINDING_LEVEL=socket
END
refuses 2 "takes processors such as 0-3,8, not 'one'" mpiexec --cpu-set one true
advises 'rank 0 .* cannot have all of the processors 8191: name some' mpiexec -n 1 -bind-to user:8191 true
advises 'cannot have its memory on NUMA nodes 999' mpiexec -n 1 -membind bind:999 true

# On this machine.
allowed=(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
all=$("${allowed[@]}") last=${all##*[,-]}
prints "$last|$last" mpiexec -n 2 -bind-to "user:$last" "${allowed[@]}"
prints "$last|$last" mpiexec "${pretend[@]}" -host localhost,far --cpu-set "p$last" --bind-to none "${allowed[@]}"
if [[ -r /proc/self/numa_maps ]] && grep -q '^Mems_allowed_list:\s*0' /proc/self/status; then
    run mpiexec -n 1 -membind interleave:0 head -1 /proc/self/numa_maps
    matches "$out$err" ' interleave:0 |Operation not permitted' # as in many containers
fi
