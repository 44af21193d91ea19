#!/usr/bin/env bash
# gdb and valgrind work on ranks, and valgrind has nothing to say of Oriel.
# needs: gdb:gdb valgrind:valgrind
# seconds: 120
source test/build/common.bash
require gdb valgrind

mpicc -g ring.c -o ring
valgrind=(valgrind -q --error-exitcode=9 --leak-check=full "--suppressions=$TEST_PREFIX/share/oriel/valgrind.supp")
expect_ring "${valgrind[@]}" ./ring
ORIEL_NODE_SIZE=1 expect_ring "${valgrind[@]}" ./ring
# rxm loses nothing, so there whatever is lost inside libfabric is Oriel's fault.
sed '/^}/q' "$TEST_PREFIX/share/oriel/valgrind.supp" >pmix.supp
ORIEL_NODE_SIZE=1 FI_PROVIDER='tcp;ofi_rxm' expect_ring "${valgrind[@]::4}" --suppressions=pmix.supp ./ring
mpicc -g "$source_tree/test/build/long_message.c" -o long_message
mpiexec -n 2 "${valgrind[@]}" ./long_message
mpiexec -n 2 gdb -nx -batch -ex 'break main' -ex run -ex 'break PMPI_Put' -ex continue -ex backtrace -ex delete \
    -ex continue ./ring | tee session
expect_output 2 grep -c 'in main .*ring.c' session
expect_output 2 grep -c 'exited normally' session
