#!/usr/bin/env bash
# The end of MPI, a session or a connection waits for freed and buffered sends, but not for ever. A long stop is
# explained.
. test/launch/common.sh
mpicc -I"$top" "$top/test/core/unwaited.c" -o unwaited || exit

for node_size in 0 1; do
    for model in world:Finalize session:Session_finalize comm:Comm_disconnect; do
        job=(mpiexec -x ORIEL_NODE_SIZE="$node_size" -n 2 ./unwaited "${model%:*}")
        prints '' "${job[@]}" late
        run "${job[@]}" never
        same "$status $(wc -l <err) $(grep -c "2097152 bytes with tag 0, was never received before MPI_${model#*:}" err)" '0 2 2'
    done
    run mpiexec -x ORIEL_NODE_SIZE="$node_size" -n 1 ./unwaited child
    matches "$status $err" '^0 .*was never received'
done

refuses 0 'rank 0 .*warning: a send has waited .*rank 1 .*256 MiB' mpiexec -n 2 ./unwaited world overwhelm err
