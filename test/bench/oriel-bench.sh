#!/usr/bin/env bash
# oriel-bench runs each case that it lists, notices wrong data, and refuses a bad command line.
set -euo pipefail
cd "$TEST_TMP"
brief=(--csv --batches 1 --repetitions 3)

fail() {
    echo "$1" >&2
    exit 1
}

# expect_status STATUS COMMAND...
expect_status() {
    local status=0
    "${@:2}" >output 2>errors || status=$?
    ((status == $1)) || fail "'${*:2}' gave status $status, not $1: $(cat output errors)"
}

# expect_cases RANKS CASES...
expect_cases() {
    expect_status 0 mpiexec -n "$1" oriel-bench "${brief[@]}" "${@:2}"
    diff <(oriel-bench --list "${@:2}" | cut -d' ' -f1) <(awk -F, '$8 == "ok" && $5 > 0 { print $1 "/" $2 "/" $3 }' output)
}

expect_cases 2 main origins files threads '*/10' '*/malloc/4194304' '*/none/1024'
ORIEL_NODE_SIZE=2 expect_cases 3 '*/dynamic/8' '*/none/64' stream face '*/malloc/65536'

cat >lossy.c <<'EOF_C'
#include <mpi.h>
int MPI_Put(const void *origin, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win)
{
    return PMPI_Put(origin, count - 1, type, rank, at, target_count - 1, target_type, win);
}
int MPI_Bcast(void *words, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    PMPI_Bcast(words, 1, type, root, comm);
    return PMPI_Bcast((long *)words + 2, count - 2, type, root, comm);
}
EOF_C
mpicc -shared -fPIC lossy.c -o lossy.so
expect_status 1 mpiexec -n 2 env LD_PRELOAD="$PWD/lossy.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0" \
    oriel-bench "${brief[@]}" put/malloc/64 get/malloc/64 broadcast/none/64 stencil/malloc
[[ $(cut -d, -f1,8 output | xargs) == 'row,data put,wrong get,ok broadcast,wrong stencil,wrong' ]] || fail "a lost word went unseen: $(cat output)"

for bad in nonsense --nonsense --batches=0 --memory=tape; do
    expect_status 2 mpiexec -n 2 oriel-bench "$bad"
    [[ $(grep -cF -- "${bad#*=}'" errors) == 1 ]] || fail "'$bad' was not named once: $(cat errors)"
done
expect_status 2 oriel-bench
