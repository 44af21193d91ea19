#!/usr/bin/env bash
# What scripts for other MPIs ask of the remote command, the environment, the network and the output.
# needs: python3:python3
# shellcheck disable=SC2016
. test/launch/common.sh
unset FI_PROVIDER ORIEL_IFACE

# The manual has the launcher's table, and each option that the table names as Oriel's own is one.
mpiexec --spellings >table
sed -n '/^| Option, parameter or variable /,/^$/p' "$top/docs/migrating.md" | sed '$d' | diff - table ||
    complain "docs/migrating.md differs from 'mpiexec --spellings'"
for option in $(sed 's/\\|//g' table | cut -d'|' -f4 | grep -oE '[` ]--?[a-z][a-z-]+' | tr -d '`' | sort -u); do
    mpiexec --dry-run "$option" 2>&1 | grep 'unknown option' && complain "the table names $option"
done
prints 'x|x' mpiexec.hydra -np 2 echo x

# Each of these remote commands notes how it was called.
mkdir -p bin sge/bin/arch
for name in bin/{ssh,rsh,agent,blaunch} sge/bin/arch/qrsh; do
    printf '#!/bin/sh\necho "${0##*/} $*" >called\nwhile [ "$1" != far ]; do shift; done\nexec "%s" "$@"\n' \
        "$top/test/launch/pretend-ssh" >"$name"
    chmod +x "$name"
done
# reaches_by 'WORDS' OPTION...
reaches_by() {
    PATH=$PWD/bin:$PATH prints far mpiexec -host far "${@:2}" printenv LOGIN_HOST
    same "$(sed 's/ far .*//' called)" "$1"
}
echo 'far 1 all.q@far UNDEFINED' >queues
SGE_ROOT=$PWD/sge ARC=arch PE_HOSTFILE=queues reaches_by 'qrsh -inherit'
SGE_ROOT=$PWD/sge ARC=arch PE_HOSTFILE=queues reaches_by ssh -launcher ssh
LSF_BINDIR=$PWD/bin LSB_JOBID=1 LSB_MCPU_HOSTS='far 1' reaches_by blaunch
LSF_BINDIR=$PWD/bin reaches_by ssh
reaches_by 'agent -a -b' --mca plm_rsh_agent 'agent -a' --mca plm_rsh_args -b
OMPI_MCA_plm_rsh_agent='ssh : rsh' reaches_by ssh
OMPI_MCA_plm_rsh_agent='absent:agent -a' reaches_by 'agent -a'
OMPI_MCA_plm_rsh_agent=absent OMPI_MCA_plm_rsh_args=-b reaches_by agent --ssh agent
I_MPI_HYDRA_BOOTSTRAP=rsh reaches_by rsh
HYDRA_LAUNCHER_EXTRA_ARGS=-b reaches_by 'agent -b' -launcher-exec agent
mkdir only_ssh && cp bin/ssh only_ssh
for setting in OMPI_MCA_plm_rsh_agent=absent I_MPI_HYDRA_BOOTSTRAP=lsf; do
    refuses 0 "$setting is .*--ssh" env PATH="$PWD/only_ssh:$PATH" "$setting" mpiexec -host far printenv LOGIN_HOST
    same "$out" far
done
# Slurm sets these two in every job.
HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher reaches_by ssh -launcher ssh
prints '0 1|1 1' mpiexec -launcher fork -hosts a,b sh -c 'echo $ORIEL_RANK $ORIEL_LOCAL_SIZE'

export A=1 B=2 AB=3
show=(sh -c 'echo ${A-_} ${B-_} ${AB-_} ${C-_}')
prints '1 2 3 _|_ _ _ 4' mpiexec -n 1 -envnone -env C 4 "${show[@]}" : "${show[@]}"
prints '_ 2 _ _|_ 2 _ _' mpiexec "${pretend[@]}" -host far,localhost -genvnone -x B "${show[@]}"
prints '1 2 3 _|1 2 _ _|1 _ _ _' mpiexec -genvnone -genvlist A "${show[@]}" : -envlist B "${show[@]}" : -envall "${show[@]}"
prints '1 2 3 _' mpiexec -n 1 -genvlist A -envlist B "${show[@]}"
prints '1 _ _ _' env HYDRA_ENV=none mpiexec -n 1 -genvlist A "${show[@]}"
prints '_ _ _ _' env HYDRA_ENV=none mpiexec -n 1 "${show[@]}"
prints '1 2 3 _' env HYDRA_ENV=none mpiexec -n 1 -genvall "${show[@]}"
prints '1 _ 3 _' mpiexec -n 1 -genvnone -x 'A*' "${show[@]}"
prints '_ 2 _ _' mpiexec -n 1 --unset-env 'A*' "${show[@]}"
prints '0:1 2,3 3 x' mpiexec -n 1 --prepend-env 'A[:]' 0 --append-env 'B[,]' 3 --set-env C=x "${show[@]}"
prints '5 7 3 6' mpiexec -n 1 -x B=7 --mca mca_base_env_list 'A=5;B=8;AB;C=6' "${show[@]}"
prints '5;6 8 3 _' mpiexec -n 1 --mca mca_base_env_list 'A=5;6+B=8' --mca mca_base_env_list_delimiter + "${show[@]}"
mkdir sub
prints "$PWD|$PWD/sub|$PWD/sub" mpiexec -gwdir sub pwd : pwd : -wdir "$PWD" pwd
prints '0 0 2 3|1 1 2 3' mpiexec -n 2 -usize 3 \
    sh -c 'echo $MV2_COMM_WORLD_RANK $MV2_COMM_WORLD_LOCAL_RANK $MV2_COMM_WORLD_LOCAL_SIZE $OMPI_UNIVERSE_SIZE'

network=(-n 1 sh -c 'echo ${ORIEL_IFACE-_} ${FI_PROVIDER-_}')
prints 'eth1,10.1.0.0/16 tcp,net' mpiexec --mca btl_tcp_if_include eth1,10.1.0.0/16 --mca btl self,vader,tcp "${network[@]}"
prints '^lo,docker0 _' env OMPI_MCA_btl_tcp_if_exclude=lo,docker0 OMPI_MCA_btl=^openib mpiexec "${network[@]}"
prints 'ib0 verbs' env I_MPI_HYDRA_IFACE=ib0 I_MPI_OFI_PROVIDER=verbs mpiexec "${network[@]}"
prints 'mlx5_0:1 _' env OMPI_MCA_btl_tcp_if_include=eth0 UCX_NET_DEVICES=mlx5_0:1 mpiexec "${network[@]}"
prints 'own own' env HYDRA_IFACE=ib0 I_MPI_FABRICS=shm:tcp FI_PROVIDER=own mpiexec -iface own "${network[@]}"
prints 'own _' env ORIEL_IFACE=own mpiexec --mca btl_tcp_if_include eth1 "${network[@]}"
prints '_ _' env I_MPI_ADJUST_BCAST=1 OMPI_MCA_coll_tuned_priority=0 MV2_SMP_EAGERSIZE=1 mpiexec "${network[@]}"
refuses 0 'btl tcp,self is obeyed in part: .*ORIEL_NODE_SIZE' mpiexec --mca btl tcp,self "${network[@]}"
same "$out" '_ tcp,net'
refuses 0 'I_MPI_OFI_PROVIDER=mlx is ignored: .*FI_PROVIDER' env I_MPI_OFI_PROVIDER=mlx mpiexec "${network[@]}"

# holds FILE LINES
holds() {
    same "$(sort "$1" | paste -sd'|')" "$2"
}
speak=(-n 2 sh -c 'echo out$ORIEL_RANK; echo err$ORIEL_RANK >&2')
echo stale >"$here.0"
prints '' mpiexec -outfile-pattern %h.%r -errfile-pattern logs/100%% -l "${speak[@]}"
holds "$here.0" '[0] out0'
holds "$here.1" '[1] out1'
holds logs/100% '[0] err0|[1] err1'
prints 'err0|err1|out0|out1' mpiexec --output-filename a%r,b --merge-stderr-to-stdout "${speak[@]}"
same "$(paste -sd' ' a%r,b.1.1.out a%r,b.1.1.err)" 'out1 err1'
prints x mpiexec -n 1 --output-filename run:tagged,times echo x
holds run:tagged,times.1.0.out x
prints '' mpiexec --output DIR=d:nocopy,tag "${speak[@]}"
holds d/1/rank.1/stderr '[1] err1'
prints "0@$here: a|0@$here: b" mpiexec -n 1 -prepend-pattern '%r@%h: ' printf 'a\nb'
run mpiexec -n 1 --timestamp-output --tag-output echo a
matches "$out" '^\[... ... .. ..:..:.. [0-9]{4}\]\[0\] a$'
# More files than descriptors.
(ulimit -n 400 && mpiexec -n 80 --output file=many/f:nocopy printenv ORIEL_RANK)
same "$(cat many/f.1.{00,79}.out | paste -sd' ')" '0 79'
refuses 1 "cannot write 'table/x'" mpiexec -n 1 -outfile-pattern table/x true
refuses 1 "cannot write '/dev/full': No space" mpiexec -n 1 -outfile-pattern /dev/full echo x
refuses 0 "nocopy is overruled: cannot write" env OMPI_MCA_orte_output_filename=table/x:nocopy mpiexec -n 2 echo x
same "$out" $'x\nx'
prints '' mpiexec -n 1 -outfile "a '\$b\" %%s.%r" -prepend-pattern '$(c) "%%n\ ' echo x
holds "a '\$b\" %s.0" '$(c) "%n\ x'
refuses 2 "does not know '%x'" mpiexec -prepend-pattern %x true
run mpiexec "${pretend[@]}" -host localhost:2,far -print-all-exitcodes sh -c 'exit $ORIEL_RANK'
same "$out" "mpiexec: Exit codes: [$here] 0,1 [far] 2"
run mpiexec -v -host localhost:3 -n 1 --bind-to none true
holds err "mpiexec: host $here has slots=3|mpiexec: rank 0 on $here is not bound"
prints "0 $here absent" mpiexec --do-not-launch -n 1 absent

: >out
mpiexec -n 2 sh -c 'trap "echo got; exit" ALRM; echo ready; while sleep 0.02; do :; done' >out &
eventually awk 'END { exit NR < 2 }' out
kill -ALRM $!
wait $!
same "$? $(grep -c got out)" '0 2'

# A crash loses no finished line and changes no byte, and the rank still writes to a pipe.
printf 'last\twords\r\n\377 False\n' >expected
crash='import os, sys; print("last\twords\r"); sys.stdout.buffer.write(b"\xff "); print(os.isatty(1)); os.abort()'
for host in localhost far; do
    run mpiexec "${pretend[@]}" -host $host python3 -c "$crash"
    cmp out expected || complain "Python's lines on $host are '$out'"
done
echo '#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) { return puts("early") && argc ? __builtin_trap(), 1 : MPI_Init(0, 0); }' |
    mpicc -x c - -o early
run mpiexec -n 1 ./early
same "$out" early
if command -v gfortran >/dev/null; then
    printf '%s\n' "write (*, '(a)') 'last words'" 'call kill(getpid(), 9)' end | gfortran -x f95 -ffree-form - -o crash
    run mpiexec -n 1 ./crash
    same "$status $out" '137 last words'
fi
