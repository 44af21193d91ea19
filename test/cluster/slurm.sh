#!/usr/bin/env bash
# Runs in an allocation of two tasks on each of h1 and h2.
# shellcheck disable=SC2016
in_allocation=yes
. test/launch/common.sh
need_actor

# Slurm's limit on a fence, which it tests once a second, passes while the last rank keeps the others waiting.
mpicc "$top/test/cluster/far_apart.c" -o far_apart
for when in start end; do
    SLURM_PMIX_TIMEOUT=1 timeout $((60 * slow)) srun --mpi=pmix --overlap -K ./far_apart $when 4 >$when.out 2>$when.err &
    apart+=($!)
done
export SLURM_OVERLAP=1

pairs='0/4 program 0 node of 2|1/4 program 0 node of 2|2/4 program 0 node of 2|3/4 program 0 node of 2'
prints "$pairs" srun --mpi=pmix "$actor" ring
prints "$pairs" mpiexec "$actor" ring
prints '0 h1|1 h1|2 h2|3 h2' mpiexec sh -c 'echo $ORIEL_RANK $(hostname)'
prints 'h2 in a step' mpiexec -host h2 -n 1 sh -c 'echo $SLURMD_NODENAME ${SLURM_STEP_ID:+in a step}'

mpicc -I"$top" "$top/test/lab/traced.c" -o traced
ORIEL_TRACE=trace.json prints '' srun --mpi=pmix ./traced
python3 "$top/test/lab/read_trace.py" trace.json 4 whole || complain 'the trace under srun is wrong'

run srun --mpi=pmix "$actor" abort 7
matches "$status $err" '^[1-9].*rank 3 on h2: .*MPI_Abort'
for flavour in none pmi2; do
    run srun --mpi=$flavour "$actor" ring
    matches "$status $out $err" '^1  .*without PMIx: use .srun --mpi=pmix'
done

i=0
for when in start end; do
    wait "${apart[i++]}" || complain "ranks that are far apart at the $when: $(<$when.err)"
    same "$(grep -c '^4 ranks$' $when.out)" 4
done

# All daemons are one step, and a job on this host alone is none. Slurm numbers a job's steps in turn.
run mpiexec sh -c 'echo $SLURM_STEP_ID $SLURM_STEP_NUM_NODES'
step=${out%% *}
same "$status $(sort -u out)" "0 $step 2"
prints none mpiexec -host h1 -n 1 sh -c 'echo ${SLURM_STEP_ID:-none}'
prints "0 h2 $((step + 1))|1 h1 $((step + 1))|2 h2 $((step + 1))" \
    mpiexec -host h2:1,localhost:1,h2:1 sh -c 'echo $ORIEL_RANK $(hostname) $SLURM_STEP_ID'
prints none mpiexec --ssh ssh -host h2 -n 1 sh -c 'echo ${SLURM_STEP_ID:-none}'
# As from a login node, which is not of the allocation.
SLURM_JOB_NODELIST=h2 SLURM_TASKS_PER_NODE=2 prints 'h1 none|h2 1' \
    mpiexec -host h1:1,h2:1 sh -c 'echo $(hostname) ${SLURM_STEP_NUM_NODES:-none}'

# What Slurm sets for a host stands, unless an option names it. The counts are still the allocation's.
printf '%s\n' '#!/bin/sh' 'echo "export SLINGSHOT_SVC_IDS=of-$SLURMD_NODENAME"' \
    'echo "export CUDA_VISIBLE_DEVICES=$SLURM_NODEID"' 'echo "print a greeting"' >prolog
chmod +x prolog
site=(env SLURM_TASK_PROLOG="$PWD/prolog" SLINGSHOT_SVC_IDS=outer SLINGSHOT_VNIS=outer CUDA_VISIBLE_DEVICES=outer)
prints 'h1 of-h1 none 0 4 2(x2)|h2 of-h2 none 1 4 2(x2)' "${site[@]}" mpiexec -ppn 1 sh -c \
    'echo $(hostname) $SLINGSHOT_SVC_IDS ${SLINGSHOT_VNIS:-none} $CUDA_VISIBLE_DEVICES $SLURM_NTASKS $SLURM_TASKS_PER_NODE'
prints 'outer|outer' "${site[@]}" mpiexec -ppn 1 -x CUDA_VISIBLE_DEVICES printenv CUDA_VISIBLE_DEVICES
prints "$pairs" env SLURM_LABELIO=1 SLURM_UNBUFFEREDIO=1 SLURM_EXPORT_ENV=NONE SLURM_STDOUTMODE=none \
    SLURM_STDINMODE=0 SLURM_DISTRIBUTION=arbitrary mpiexec "$actor" ring

# The job's name is its secret.
run mpiexec -ppn 1 sh -c 'printenv PMIX_NAMESPACE | grep -lsFf - /proc/[0-9]*/cmdline; echo ${#PMIX_NAMESPACE}'
same "$status $out" $'0 38\n38'
prints 'h1|h1|h2|h2' mpiexec -ppn 1 mpiexec -ppn 1 hostname
# More input than srun has buffers for, after the other host has finished.
prints '30000000|h2' mpiexec -host h1 -n 1 sh -c 'sleep 0.3; wc -c' : -host h2 -n 1 hostname < <(head -c 30000000 /dev/zero)

refuses 1 '^mpiexec: rank 1 on h3: cannot reach the host: srun exited .*srun: error' mpiexec -host h1:1,h3 true
# Each host has a /tmp of its own, so h2 lacks this copy.
cp "$(command -v mpiexec)" /tmp/mpiexec
refuses 1 '^mpiexec: rank 2 on h2: cannot reach the host: srun .*h2: task 1: Exited' /tmp/mpiexec "$actor" ring
rm /tmp/mpiexec

mpiexec --host-timeout $((2 * slow)) "$actor" wait >out 2>err &
eventually grep -q ^ready out
read -r _ victim daemon <out
kill -STOP "$daemon"
wait $!
same "$? $(<err)" "1 mpiexec: rank 2 on h2: lost the host: it has been silent for $((2 * slow)) s"
eventually test ! -e "/proc/$victim" -a ! -e "/proc/$daemon"
