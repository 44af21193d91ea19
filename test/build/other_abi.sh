#!/usr/bin/env bash
# The manual's recipe runs a binary whose DT_RPATH leads to another library of the standard ABI.
source test/build/common.bash

mkdir other
echo 'void *MPI_Init(void) { __builtin_trap(); }' |
    cc -shared -fPIC -Wl,-soname,libmpi_abi.so.1 -x c - -o other/libmpi_abi.so.1
cc ring.c -I"$TEST_PREFIX/include" -L"$TEST_PREFIX/lib" -lmpi_abi -Wl,--disable-new-dtags,-rpath,"$PWD/other" -o prog
[[ $(LD_LIBRARY_PATH=$TEST_PREFIX/lib ldd prog) == *"$PWD/other/"* ]] || fail "the other library is not in the way"

recipe=$(sed -n '/^### Binaries of the standard ABI/,/^##/{/^mpiexec /p}' "$source_tree/docs/building.md")
PREFIX=$TEST_PREFIX expect_output 'Oriel: rank 0 of 2 holds 101' bash -c "$recipe"
