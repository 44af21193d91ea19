#!/usr/bin/env bash
# Runs in an allocation of two tasks on each of h1 and h2.
# shellcheck disable=SC2016
in_allocation=yes
. test/launch/common.sh
need_actor

pairs='0/4 program 0 node of 2|1/4 program 0 node of 2|2/4 program 0 node of 2|3/4 program 0 node of 2'
prints "$pairs" srun --mpi=pmix "$actor" ring
prints "$pairs" mpiexec "$actor" ring
prints '0 h1|1 h1|2 h2|3 h2' mpiexec sh -c 'echo $ORIEL_RANK $(hostname)'
prints 'h2 in a step' mpiexec -host h2 -n 1 sh -c 'echo $SLURMD_NODENAME ${SLURM_STEP_ID:+in a step}'

run srun --mpi=pmix "$actor" abort 7
matches "$status $err" '^[1-9].*rank 3 on h2: .*MPI_Abort'
for flavour in none pmi2; do
    run srun --mpi=$flavour "$actor" ring
    matches "$status $out $err" '^1  .*without PMIx: use .srun --mpi=pmix'
done
