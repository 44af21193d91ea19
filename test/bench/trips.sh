#!/usr/bin/env bash
# trips runs and names each of its rows, and refuses a bad command line. Its figures are not judged.
set -euo pipefail
mpicc tools/bench/trips.c -o "$TEST_TMP/trips"
cd "$TEST_TMP"

# expect_rows 'NAME...' ARGUMENT...
expect_rows() {
    ORIEL_NODE_SIZE=1 mpiexec -n 3 ./trips "${@:2}" >output
    diff <(xargs -n 1 <<<"$1") <(sed -E 's/ [0-9]+\.[0-9]$//' output)
}

expect_rows 'put_flush put_each_flush_all fetch_16_flush update_then_fetch sum_64k_twice strided_get
    lock_put_unlock lock_4_gets_unlock lock_all_get_each pscw_all_to_all fence_all_to_all contended_lock
    window_cycle allreduce coll_barrier coll_reduce_bcast coll_gather_scatter coll_alltoall coll_allreduce_64k
    coll_allgather_256k pingpong_256k flag_pingpong notify_pingpong notify_pingpong_64k notify_16_flush' 40
expect_rows 'pscw_all_to_all fence_all_to_all' 40 all_to_all

for bad in '2 ./trips' '2 ./trips 0' '2 ./trips 40ms' '2 ./trips 40 nonsense' '1 ./trips 40'; do
    status=0
    # shellcheck disable=SC2086 # several words
    mpiexec -n $bad 2>errors || status=$?
    [[ $status == 2 && $(grep -c '^trips: ' errors) == 1 ]] || { echo "'$bad' gave $status: $(cat errors)" && exit 1; }
done
